"""Relations between features: similar spectra, co-occurrence, and ions of one molecule."""
