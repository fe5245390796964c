"""Training of the CCS network and its confidence model."""
