"""Collision cross sections (CCS) in nitrogen, predicted from structures, each with a confidence."""

from matchms_moleranker.ccs.predictor import CcsPrediction, CcsPredictor
from matchms_moleranker.ccs.tables import predict_ccs

__all__ = ["CcsPrediction", "CcsPredictor", "predict_ccs"]
