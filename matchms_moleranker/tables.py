"""The tables of an ``Annotation``, from a finished ranking."""

import numpy as np
import pandas as pd
import pyarrow as pa

from matchms_moleranker.candidates.search import Candidates
from matchms_moleranker.case import Case
from matchms_moleranker.chemistry.elements import ELEMENTS, format_formulas
from matchms_moleranker.chemistry.inchikeys import inchikeys
from matchms_moleranker.fragmentation.explanation import explain
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.plugin.registry import registered
from matchms_moleranker.ranking import Ranking
from matchms_moleranker.results import CANDIDATE_COLUMNS, EXPLAINED_RANKS
from matchms_moleranker.segments import ranks
from matchms_moleranker.study import Study

_LEAST_EXPLAINING = 2e-5  # a fragment less likely than this is a match by chance


def feature_ids(study: Study, features: np.ndarray) -> pd.Series:
    return pd.Series([feature.id for feature in study.features], dtype=str).take(features).reset_index(drop=True)


def describe_structures(candidates: Candidates) -> pd.DataFrame:
    """``smiles``, ``inchikey`` (where the record has one), ``name``, ``formula``, ``adduct`` and ``mass_error_ppm``."""
    table = candidates.records.select(["smiles", "inchikey", "name"]).take(candidates.row).to_pandas()
    table["formula"] = pd.Series(format_formulas(candidates.molecules.formulas[candidates.row]), dtype=str)
    table["adduct"] = np.array([adduct.name for adduct in candidates.adducts], str)[
        candidates.ion_adducts[candidates.ion]
    ]
    table["mass_error_ppm"] = candidates.ion_errors[candidates.ion].round(2)
    return table


def candidate_table(ranking: Ranking) -> pd.DataFrame:
    case = ranking.case
    features, places = case.candidates.feature, ranks(case.scores, case.candidates.feature)
    hits = np.lexsort((places, features))
    hits = hits[places[hits] < case.settings.top]
    table = describe_structures(case.candidates.take(hits))
    table["feature_id"], table["rank"], table["score"] = (
        feature_ids(case.study, features[hits]),
        places[hits] + 1,
        case.scores[hits].round(4),
    )
    table["probability"] = np.floor(1e4 * case.probabilities[hits]) / 1e4
    unknown = table.inchikey == ""
    keys = inchikeys(table.smiles[unknown].tolist(), case.settings.threads, case.settings.progress)
    table.loc[unknown, "inchikey"] = table.smiles[unknown].map(keys).astype(str)
    evidence = [name for name in registered("evidence") if name in ranking.shares]
    shares = {name: ranking.shares[name][hits, ranking.column].astype(float).round(3) + 0.0 for name in evidence}
    return table[[*CANDIDATE_COLUMNS, "mass_error_ppm"]].assign(**shares)


def statuses(ranking: Ranking) -> list[tuple[str, str]]:
    """Each feature's status, and the same in words."""
    features, ppm = ranking.case.study.features, ranking.case.settings.ppm
    nothing = (
        "its list holds no usable structure" if ranking.case.settings.candidates else f"no structure within {ppm:g} ppm"
    )
    return [
        (f.fault, f.detail) if f.fault else ("ranked", f.detail) if count else ("no_candidates", nothing)
        for f, count in zip(features, ranking.counts, strict=True)
    ]


def feature_table(ranking: Ranking, candidates: pd.DataFrame) -> pd.DataFrame:
    features = ranking.case.study.features
    table = pd.DataFrame(statuses(ranking), columns=["status", "detail"], dtype=str)
    table.insert(0, "feature_id", [feature.id for feature in features])
    table["precursor_mz"] = [feature.precursor_mz for feature in features]
    table["retention_time"] = [feature.retention_time for feature in features]
    table["candidates"] = ranking.counts
    best = candidates.loc[candidates["rank"] == 1, CANDIDATE_COLUMNS[2:]]
    return table.join(best.set_axis(np.flatnonzero(ranking.counts)))


def edge_table(case: Case) -> pd.DataFrame:
    edges = Edges.join(list(case.edges.values()))
    relations = np.repeat(np.array(list(case.edges), str), [len(part.source) for part in case.edges.values()])
    columns = {
        "source": feature_ids(case.study, edges.source),
        "target": feature_ids(case.study, edges.target),
        "relation": relations,
    }
    return pd.DataFrame(columns | {"weight": edges.weight.astype(float).round(4)})


def fragment_table(case: Case) -> pd.DataFrame:
    if "explanations" not in case.memo:
        return pd.DataFrame(columns=["feature_id", "rank", "mz", "ion", "atoms"])
    fragmented, prediction = case.memo["explanations"]
    places = ranks(case.scores, case.candidates.feature)[fragmented]
    shown = np.flatnonzero(places < min(EXPLAINED_RANKS, case.settings.top))
    candidates = case.candidates.take(fragmented[shown])
    carriers = np.array([adduct.carrier for adduct in candidates.adducts]).reshape(-1, len(ELEMENTS))
    cells = np.where(prediction.probabilities[shown] >= _LEAST_EXPLAINING, prediction.cells[shown], -1)
    found = explain(candidates.molecules, candidates.row, carriers[candidates.ion_adducts[candidates.ion]], cells)
    features = candidates.feature[found.candidates]
    signs = np.where(candidates.ions.polarities[candidates.ion[found.candidates]] > 0, "+", "-")
    return pd.DataFrame(
        {
            "feature_id": feature_ids(case.study, features),
            "rank": places[shown][found.candidates] + 1,
            "mz": case.spectra.mz[case.spectra.offsets[features] + found.peaks],
            "ion": pd.Series(format_formulas(found.formulas), dtype=str) + signs,
            "atoms": pd.arrays.ArrowExtensionArray(pa.LargeListArray.from_arrays(found.atom_offsets, found.atoms)),
        }
    )
