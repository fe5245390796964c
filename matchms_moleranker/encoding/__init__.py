"""The spectrum encoder and the two towers that compare a spectrum with a structure."""
