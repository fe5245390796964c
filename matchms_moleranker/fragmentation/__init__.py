"""The fragmenter: how well the fragments of a candidate explain a spectrum."""
