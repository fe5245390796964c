"""Co-eluting features that agree on a molecular mass vouch for each other's adducts and formulas."""

import numpy as np
import pandas as pd

from matchms_moleranker.case import Case
from matchms_moleranker.chemistry.elements import formula_keys
from matchms_moleranker.evidence.priors import log_frequencies
from matchms_moleranker.graph.ion_identity import adduct_pairs


def ion_identity(case: Case) -> np.ndarray | None:
    if not case.settings.graph:
        return None
    candidates = case.candidates
    adducts = list(dict.fromkeys([*candidates.adducts, *case.settings.searched_adducts]))
    (source, target, weight), source_adduct, target_adduct = adduct_pairs(case.study, adducts)
    if not len(source):
        return None
    # A feature under one adduct has a number; a partner under a rare adduct is more often chance.
    windows, size = (
        candidates.ions.spectra * len(adducts) + candidates.ion_adducts,
        len(case.study.features) * len(adducts),
    )
    own, other = source * len(adducts) + source_adduct, target * len(adducts) + target_adduct
    partners = np.bincount(own, weight * np.exp(log_frequencies(adducts)[target_adduct] / 3), size)[windows]

    formulas = np.zeros(len(windows), np.int64)
    formulas[candidates.ion] = formula_keys(candidates.molecules.formulas)[candidates.row]
    ions = pd.DataFrame({"window": windows, "formula": formulas})
    heard = pd.DataFrame({"own": own, "window": other, "weight": weight}).merge(
        ions.assign(belief=np.bincount(candidates.ion, case.beliefs, len(windows))), on="window"
    )
    votes = (heard.weight * heard.belief).groupby([heard.own, heard.formula]).sum()
    agreed = votes.reindex(pd.MultiIndex.from_frame(ions), fill_value=0).to_numpy()
    return np.log1p(2 * np.c_[partners, agreed])[candidates.ion]
