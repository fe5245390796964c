"""Readers for what chemists have: spectra, feature tables, sample sheets and structure lists."""

from matchms_moleranker.reading.join import read_study
from matchms_moleranker.reading.matchms_objects import feature_from_spectrum, features_from_spectra
from matchms_moleranker.reading.spectra import read_spectra
from matchms_moleranker.reading.structures import read_candidates, read_structures
from matchms_moleranker.reading.tables import find_column, read_table

__all__ = [
    "feature_from_spectrum",
    "features_from_spectra",
    "find_column",
    "read_candidates",
    "read_spectra",
    "read_structures",
    "read_study",
    "read_table",
]
