"""The kinds of evidence for a candidate, one module each."""
