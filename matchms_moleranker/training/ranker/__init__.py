"""Training of the models that rank candidates: fragmenter, encoder, towers and fusion."""
