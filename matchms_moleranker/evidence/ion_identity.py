"""Co-eluting features that agree on a molecular mass vouch for each other's adducts and formulas."""

import numpy as np
import pandas as pd

from matchms_moleranker.case import PerIon, Survey
from matchms_moleranker.evidence.priors import log_frequencies
from matchms_moleranker.graph.ion_identity import adduct_pairs


@PerIon
def ion_identity(survey: Survey) -> np.ndarray | None:
    if not survey.settings.graph:
        return None
    adducts = list(dict.fromkeys([*survey.adducts, *survey.settings.searched_adducts]))
    (source, target, weight), source_adduct, target_adduct = adduct_pairs(survey.study, adducts)
    if not len(source):
        return None
    # A feature under one adduct has a number; a partner under a rare adduct is more often chance.
    windows, size = survey.ions.feature * len(adducts) + survey.ions.adduct, len(survey.study.features) * len(adducts)
    own, other = source * len(adducts) + source_adduct, target * len(adducts) + target_adduct
    partners = np.bincount(own, weight * np.exp(log_frequencies(adducts)[target_adduct] / 3), size)[windows]

    ions = pd.DataFrame({"window": windows, "formula": survey.ions.formula})
    heard = pd.DataFrame({"own": own, "window": other, "weight": weight}).merge(
        ions.assign(belief=survey.ions.belief), on="window"
    )
    votes = (heard.weight * heard.belief).groupby([heard.own, heard.formula]).sum()
    agreed = votes.reindex(pd.MultiIndex.from_frame(ions), fill_value=0).to_numpy()
    return np.log1p(2 * np.c_[partners, agreed])
