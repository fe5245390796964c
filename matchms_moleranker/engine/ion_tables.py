"""Give every ion its compound's answer, with its own adduct or loss and its own mass error."""

from dataclasses import replace

import numpy as np
import pandas as pd

from matchms_moleranker.candidates.search import Candidates
from matchms_moleranker.case import Case, shown_probabilities
from matchms_moleranker.check.study import CheckedStudy
from matchms_moleranker.chemistry.adducts import Adduct, parse_adduct
from matchms_moleranker.chemistry.elements import ELEMENTS, parse_formula
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.claims import Columns
from matchms_moleranker.compounds.forms import Readings, ion_forms
from matchms_moleranker.compounds.labels import label_ions, label_links
from matchms_moleranker.compounds.record import Compounds
from matchms_moleranker.engine import result_tables as tables
from matchms_moleranker.evidence.fragmentation import fragmentation
from matchms_moleranker.results import CANDIDATE_COLUMNS, EXPLAINED_RANKS, Annotation
from matchms_moleranker.spectra import Ions
from matchms_moleranker.study import Study

ION_HELPS = {
    "compound_id": "The compound of which it is an ion, by the id of the feature that represents it.",
    "ion": "Which ion of the compound it is: an adduct, an isotope peak or an in-source fragment.",
}


def answer_ions(annotation: Annotation, checked: CheckedStudy, compounds: Compounds | None) -> Annotation:
    """In ``annotation``, only the representatives have hits so far."""
    features, study = annotation.features.copy(), annotation.study
    if compounds is not None and not compounds.represents.all():
        ids = pd.Index(features.feature_id)
        hits = share_hits(
            annotation.candidates.set_axis(ids.get_indexer(annotation.candidates.feature_id)), checked, compounds
        )
        best = hits[hits["rank"] == 1]
        for name in *CANDIDATE_COLUMNS[2:], "origin":
            features[name] = best[name]
        features = features.assign(**doubted_columns(features, compounds))
        statuses = share_statuses(list(zip(features.status, features.detail, strict=True)), compounds)
        features["status"], features["detail"] = map(list, zip(*statuses, strict=True))

        shown = (~compounds.represents & ~compounds.is_isotope)[best.index] & best.adduct.notna()
        parts = annotation.fragments, explain_hits(checked, best[shown])
        fragments = pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)
        edges = annotation.edges.copy()
        edges.loc[edges.relation == "ion_identity", "label"] = label_links(compounds, features.adduct)
        annotation = replace(annotation, candidates=hits.reset_index(drop=True), fragments=fragments, edges=edges)
    features = features.assign(**ion_columns(study, compounds, features.adduct))
    return replace(annotation, features=features, feature_results=annotation.feature_results | ION_HELPS)


def share_hits(hits: pd.DataFrame, checked: CheckedStudy, compounds: Compounds) -> pd.DataFrame:
    """``Annotation.candidates`` for all ions, from the representatives'. The index is each hit's feature."""
    rows, ions = compounds.further_ions(hits.index.to_numpy())
    own = hits.iloc[rows].set_axis(ions)
    forms = ion_forms(compounds, ions, Readings.of(_formulas(own), *_adducts(own)))
    own = own.assign(
        feature_id=tables.feature_ids(checked.study, ions).array,
        adduct=pd.array([adduct.name for adduct in forms.adducts], hits.adduct.dtype).take(
            forms.chosen, allow_fill=True
        ),
        probability=shown_probabilities(own.probability.to_numpy() * compounds.trust[ions]),
        mass_error_ppm=checked.measured_errors(ions, forms.errors).round(2),
    )
    return pd.concat([hits, own]).sort_index(kind="stable")


def doubted_columns(columns: Columns, compounds: Compounds) -> dict[str, np.ndarray]:
    """The probabilities that hold for an ion only if it belongs to its compound. Its class may hold either way."""
    names = [name for name in ("close_probability", "formula_probability", "lipid_probability") if name in columns]
    return {name: shown_probabilities(np.asarray(columns[name], float) * compounds.trust) for name in names}


def share_statuses(own: list[tuple[str, str]], compounds: Compounds) -> list[tuple[str, str]]:
    """An ion is ranked if its compound is. One without a spectrum still says so in its detail."""
    result = []
    for (status, detail), representative, adduct in zip(own, compounds.representative, compounds.adduct, strict=True):
        shared, reason = own[representative]
        if status == "no_ms2":
            result.append(("ranked" if shared == "ranked" else status, detail))
        elif shared == "no_candidates" and adduct >= 0:
            result.append((shared, f"{reason}, under the adducts of its compound"))
        else:
            result.append((shared, reason))
    return result


def ion_columns(study: Study, compounds: Compounds | None, adducts: pd.Series) -> dict[str, pd.Series]:
    """Those of ``ION_HELPS``. ``adducts`` are those of each feature's best hit."""
    if compounds is None:
        return {"compound_id": tables.feature_ids(study, np.arange(len(adducts))), "ion": adducts}
    ions = pd.Series([text or None for text in label_ions(compounds, adducts)], dtype=adducts.dtype)
    return {"compound_id": tables.feature_ids(study, compounds.representative), "ion": ions}


def explain_hits(checked: CheckedStudy, hits: pd.DataFrame) -> pd.DataFrame:
    """The explained peaks of those ``hits`` whose rank is shown with them. The index is each hit's feature."""
    hits = hits[hits["rank"] <= EXPLAINED_RANKS]
    rows, smiles = pd.factorize(hits.smiles)
    records, (adducts, chosen), count = prepare_structures(smiles.tolist()), _adducts(hits), len(hits)
    ions = Ions.of(hits.index.to_numpy(), _formulas(hits), adducts, chosen)
    molecules = Molecules.from_table(records)
    candidates = Candidates(records, molecules, adducts, ions, chosen, np.zeros(count), np.arange(count), rows)
    scores = -hits["rank"].to_numpy(float)
    case = Case(checked.study, checked.settings, candidates, scores, contenders=np.ones(count, bool))
    if count:
        fragmentation(case)
    table = tables.fragment_table(case, checked)
    among_these = pd.MultiIndex.from_arrays([hits.feature_id, hits.groupby(level=0).cumcount() + 1])
    places = among_these.get_indexer(pd.MultiIndex.from_frame(table[["feature_id", "rank"]]))
    return table.assign(rank=hits["rank"].to_numpy()[places])


def _formulas(hits: pd.DataFrame) -> np.ndarray:
    rows, texts = pd.factorize(hits.formula)
    return np.array(list(map(parse_formula, texts)), np.int16).reshape(-1, len(ELEMENTS))[rows]


def _adducts(hits: pd.DataFrame) -> tuple[list[Adduct], np.ndarray]:
    chosen, names = pd.factorize(hits.adduct)
    return list(map(parse_adduct, names)), chosen
