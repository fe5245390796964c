"""Training the model of retention order."""
