"""Compounds and transformation products: how right they are, what they cost, and the weights of the links."""

import time
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import FITTING_STUDIES, SCORED_STUDIES, annotated, parser, read_tsv, score, show, study_arguments
from scipy.optimize import minimize

from matchms_moleranker import api
from matchms_moleranker.chemistry.adducts import DEFAULT_ADDUCTS, parse_adduct
from matchms_moleranker.compounds import elution, links
from matchms_moleranker.engine import ranking
from matchms_moleranker.engine.grouping import linker_of
from matchms_moleranker.reading import read_study
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Feature, Study

METABOLITES = {"4194": "N-demethylation of 4511", "4973": "N-oxidation of 4511", "3770": "N-glucuronidation of 4511"}
"""Of diphenhydramine in plasma_skin. Each of these reactions has one site."""
SAME_ION = 0.01  # dalton
FIT_SECONDS, FIT_STIFFNESS = 25.0, 0.3
FIRST_WEIGHTS = [[4, 1, 2, 0.4], [3, 1, 2, 0], [2, 1, 2, 0], [5, 1, 2, 1], [1, 0, 2, 0]]


def annotate(*arguments: object) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The features, by their ids, and the candidates."""
    tables = annotated(*arguments)
    return tables["features"].set_index("feature_id"), tables["candidates"]


def study_in(folder: Path) -> Study:
    return read_study(*(next(folder.glob(f"{name}.*"), None) for name in ("spectra", "quant", "samples")))


def products(shared: Path, names: list[str]) -> None:
    rows = {}
    for name in names or ["products"]:
        folder = shared / "benchmarks" / name
        features, hits = annotate(folder / "spectra.mgf", "--db", folder / "structures.parquet")
        sure = hits.query("origin == 'transformation' and probability > 0.5").feature_id
        for role, answers in read_tsv(folder / "answers.tsv").groupby("role"):
            own = answers[answers.feature_id.isin(sure)]
            right = (features.inchikey[own.feature_id].str[:14].to_numpy() == own.inchikey14).sum()
            rows[f"{name}, {role}"] = score(shared, answers, hits) | {"proposals above 0.5": len(own), "right": right}
    show(rows, ["n", "hits@1", "hits@1_ci95", "hits@5", "proposals above 0.5", "right"])


def studies(shared: Path, names: list[str]) -> None:
    known, rows, groupings = shared / "data" / "structures_known.parquet", {}, {}
    for name in names or SCORED_STUDIES:
        folder = shared / "studies" / name
        study, labels = study_in(folder), read_tsv(folder / "answers.tsv")
        features, hits = annotate(*study_arguments(folder), "--db", known)
        _, alone = annotate(*study_arguments(folder), "--db", known, "--no-graph")
        lost = labelled_fragments(study, features, labels)
        print(f"{name}: labels that are in-source fragments\n{lost.to_string()}\n")
        whole = labels[~labels.feature_id.isin(lost.index)]
        print(f"Other labels that the graph changes\n{changed_labels(features, alone, whole).to_string()}\n")
        rows[name] = {"labels": len(labels), "whole": len(whole), "merged": false_merges(study, features, labels)}
        for part, answers in ("all", labels), ("whole", whole):
            for run, table in ("", hits), (", no graph", alone):
                rows[name][f"right of {part}{run}"] = round(
                    len(answers) * score(shared, answers, table)["hits@1"] / 100
                )
        groupings[name] = describe_grouping(folder, study, features)
    show(rows | {"pooled": pd.DataFrame(rows).sum(axis=1).to_dict()})
    show(groupings)


def shows(heavier: Feature, lighter: Feature) -> bool:
    below = lighter.precursor_mz < heavier.precursor_mz - 1
    return below and bool((abs(heavier.peaks[:, 0] - lighter.precursor_mz) < SAME_ION).any())


def labelled_fragments(study: Study, features: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Labels of a smaller molecule than their compound's, whose precursor another ion of that compound shows."""
    by_id, members = {feature.id: feature for feature in study.features}, features.groupby("compound_id").groups
    own = features.loc[labels.feature_id].assign(label=labels.smiles.array, label_adduct=labels.adduct.array)
    lost = own.ion.str.contains(r"in-source|-[23]?H2O|-NH3", na=False) & (own.ion != own.label_adduct)
    shown = [
        any(shows(by_id[other], by_id[ion]) for other in members[compound]) for ion, compound in own.compound_id.items()
    ]
    return own.loc[lost & np.array(shown), ["label", "ion", "compound_id", "name", "probability"]]


def changed_labels(features: pd.DataFrame, alone: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    before, after = (
        alone.query("rank == 1").set_index("feature_id").reindex(labels.feature_id),
        features.loc[labels.feature_id],
    )
    was_right, is_right = (table.inchikey.str[:14] == labels.inchikey14.array for table in (before, after))
    columns = {"gained": is_right, "before": before.name.str[:40], "after": after.name.str[:40]}
    return pd.DataFrame(columns).join(after[["ion", "origin", "probability"]])[was_right != is_right]


def false_merges(study: Study, features: pd.DataFrame, labels: pd.DataFrame) -> int:
    """Labels in one compound with another, where no spectrum shows the lighter and no usual adducts join the two."""
    by_id, adducts, merged = (
        {feature.id: feature for feature in study.features},
        map(parse_adduct, DEFAULT_ADDUCTS),
        set(),
    )
    pairs_of_adducts = [pair for pair in combinations(adducts, 2) if pair[0].name in ("[M+H]+", "[M-H]-")]
    for _, own in labels.groupby(features.compound_id[labels.feature_id].array):
        for first, second in combinations(own.itertuples(), 2):
            one, other = by_id[first.feature_id], by_id[second.feature_id]
            adduct = any(
                abs(usual.mass(a.precursor_mz) - further.mass(b.precursor_mz)) < SAME_ION
                for usual, further in pairs_of_adducts
                for a, b in [(one, other), (other, one)]
                if usual.polarity == further.polarity
            )
            if first.inchikey14 != second.inchikey14 and not (adduct or shows(one, other) or shows(other, one)):
                print(f"Merged: {first.feature_id} {first.smiles} and {second.feature_id} {second.smiles}")
                merged |= {first.feature_id, second.feature_id}
    return len(merged)


def pairs_within(groups: pd.Series) -> np.ndarray:
    """(2, pairs) of rows."""
    return np.array([pair for rows in groups.groupby(groups).indices.values() for pair in combinations(rows, 2)]).T


def describe_grouping(folder: Path, study: Study, features: pd.DataFrame) -> dict[str, float]:
    """Shares are percentages."""
    (first, second), times = pairs_within(features.compound_id), features.retention_time.to_numpy()
    proposed = features.query("origin == 'transformation' and feature_id == compound_id")
    row = {"features": len(features), "compounds": features.compound_id.nunique(), "pairs": len(first)}
    row |= {"proposals first": len(proposed), "above 0.5": (proposed.probability > 0.5).sum()}
    if (table := study.abundances) is None:
        return row
    for columns, chosen in ("injections", slice(None)), ("samples", np.array(table.roles) == "sample"):
        areas = pd.DataFrame(np.nan_to_num(table.values[:, chosen]))
        correlations = (
            areas.iloc[first].reset_index(drop=True).corrwith(areas.iloc[second].reset_index(drop=True), axis=1)
        )
        row[f"doubtful over {columns}"] = round(
            100 * ((abs(times[first] - times[second]) > 6) | (correlations < 0.4)).mean(), 1
        )
    mzmine = pd.read_csv(path, dtype={"row ID": str}) if (path := folder / "quant.csv").exists() else pd.DataFrame()
    if "annotation network number" in mzmine and mzmine["annotation network number"].notna().any():
        first, second = pairs_within(mzmine.set_index("row ID")["annotation network number"].reindex(features.index))
        row["MZmine's pairs"] = len(first)
        for title, column in ("same compound", "compound_id"), ("same best hit", "inchikey"):
            codes = pd.factorize(features[column])[0]  # -1 where there is no hit, which counts as a miss
            row[title] = round(100 * ((codes[first] == codes[second]) & (codes[first] >= 0)).mean(), 1)
    return row


def metabolites(shared: Path, _: list[str]) -> None:
    features, _ = annotate(*study_arguments(shared / "studies" / "plasma_skin"))
    found = features.loc[list(METABOLITES), ["name", "smiles", "probability", "derivation"]]
    print(found.assign(expected=list(METABOLITES.values())).to_string())


def cost(shared: Path, names: list[str]) -> None:
    """CPU seconds on one thread: of a whole ranking, and from the features' own lists to the tables."""
    study = study_in(shared / "studies" / (names or ["plasma_skin"])[0])
    settings, start = Settings(db=shared / "data" / "structures_known.parquet", workers=1), time.process_time()
    with patch.object(ranking, "rank_compounds", wraps=ranking.rank_compounds) as stage:
        done = ranking.rank_study(study, settings)
    print(f"The whole ranking, with its first reading of models and kernels: {time.process_time() - start:.1f} s")
    plan, scored, edges = stage.call_args.args
    for title, run in [("with", True), ("without", False)] * 2:  # the first round fills the store of InChIKeys
        start = time.process_time()
        own = replace(scored, case=replace(scored.case, edges=edges))
        if run:
            own = ranking.joined(plan, ranking.rank_compounds(plan, scored, edges))
            own = ranking.weigh_products(ranking.joined(plan, ranking.rank_products(plan, own)))
        finished = replace(done, scored=ranking.hear_neighbours(own, own.case.edges))
        with patch.object(api, "rank_study", return_value=finished):
            api.annotate_study(study, settings)
        print(f"The rest, {title} compounds and products: {time.process_time() - start:.1f} s")


def fit_links(shared: Path, names: list[str]) -> None:
    """No labels are needed: among pairs within 25 s, true links gather at no gap, and chance ones lie evenly."""
    seen, settings = (
        [],
        Settings(db=shared / "data" / "structures_known.parquet", without="ion_identity,transformation"),
    )
    for name in names or [*FITTING_STUDIES, "yeast"]:
        done = ranking.rank_study(study_in(shared / "studies" / name), settings)
        linker = replace(linker_of(done.case, done.plan.search), seconds=FIT_SECONDS)
        seen.append((linker.elution, linker.matched(done.case.edges["spectral"])))
    size, start = np.size(FIRST_WEIGHTS), np.r_[np.ravel(FIRST_WEIGHTS), 2, np.full(len(seen), np.log(0.5))]

    def loss(values: np.ndarray) -> float:
        weights, total = values[:size].reshape(len(links.Kind), -1), FIT_STIFFNESS * np.square(values - start).sum()
        for (own, found), log_width in zip(seen, values[size + 1 :], strict=True):
            log_odds = weights[found.kind, 0] + (found.signs * weights[found.kind, 1:]).sum(1)
            first, log_odds, _ = found._replace(log_odds=log_odds).by_pair()
            ion, source, times = found.ion[first], found.source[first], own.precursors.time
            log_odds += own.correlation_odds(ion, source, values[size]) - own.log_crowds(ion)
            total -= elution.gap_likelihood(times[ion] - times[source], log_odds, np.exp(log_width), FIT_SECONDS)
        return total

    bounds = [(-12, 12)] * (size + 1) + [(np.log(0.1), np.log(3))] * len(seen)
    # Two fragments of one compound often differ as two rare adducts do. Such a link is true, but not its adducts, which
    # would then rule out the right structure. The gaps cannot show that, so the weight of the adducts is held.
    bounds[3] = start[3], start[3]
    fitted = minimize(loss, start, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60}).x
    print(f"WEIGHTS\n{fitted[:size].reshape(len(links.Kind), -1).round(1)}\nCORRELATION_WEIGHT {fitted[size]:.1f}")
    print("Widths in seconds", np.exp(fitted[size + 1 :]).round(2))


if __name__ == "__main__":
    parts = {"products": products, "studies": studies, "metabolites": metabolites, "cost": cost, "links": fit_links}
    options = parser(__doc__)
    options.add_argument("part", choices=parts)
    options.add_argument("names", nargs="*", help="the sets or studies to run, in place of the usual ones")
    arguments = options.parse_args()
    parts[arguments.part](arguments.shared, arguments.names)
