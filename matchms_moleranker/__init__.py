"""Name unknown small molecules from LC-MS/MS data."""
