"""Candidate structures for each feature: from a mass index or from a list."""
