"""Follow the most promising leads, and draw their products."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from matchms_moleranker.candidates.records import prepare_records
from matchms_moleranker.chemistry.elements import format_formulas
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.transformations.differences import write_changes
from matchms_moleranker.transformations.elution import column_direction, elution_odds
from matchms_moleranker.transformations.leads import Leads, Scout
from matchms_moleranker.transformations.reactions import Reaction
from matchms_moleranker.transformations.record import Products
from matchms_moleranker.transformations.routes import elution, likelihood
from matchms_moleranker.transformations.sites import Product, Reactor

TRANSFORMATION = "transformation"
"""The ``origin`` of a product that no database has."""
BASE, RANKING_TIE_WEIGHT = 6.0, 0.5
"""The log odds of a parent's only product by the commonest reaction, and what its tie to the parent adds."""
_SURE_PARENT, _PARENT_DOUBT = 1.5, 3
"""What a sure hit adds as a parent, and how steeply that falls with the log of its probability. That probability is
still a hopeful one here, and the products of doubtful parents would displace right hits."""
LEAST_PROMISE = -4.5
_USUAL_PARENTS = 100  # the more there are, the smaller is each one's share of the study's products
_LEADS_PER_FEATURE = 3
_LEAST_BUDGET, _BUDGET_PER_FEATURE = 2000, 1.0
"""How many structures are drawn at most."""


def propose_products(scout: Scout, reactions: Sequence[Reaction], times: np.ndarray, notes: list[str]) -> Products:
    """``times`` are the features' retention times."""
    reactor, parents, targets = Reactor(), scout.parents, scout.targets
    leads = scout.leads(reactions, reactor)
    lead, drawn = _follow(scout, leads, reactor)
    target, parent = leads.target[lead], leads.parent[lead]
    features, sources = targets.features[target], parents.features[parent]

    expected = column_direction(parents, times, reactor) * np.array([elution(product.route) for product in drawn])
    delays = np.where((sources >= 0) & (times[sources] > 0), times[features] - times[sources], np.nan)
    shares = parents.weights[parent] / max(parents.weights.sum() / _USUAL_PARENTS, 1)
    log_odds = BASE + np.log(shares * [product.likelihood for product in drawn]) + elution_odds(expected, delays)
    log_odds += RANKING_TIE_WEIGHT * leads.ties[lead] + targets.log_room[target]
    log_odds += np.where(sources >= 0, _SURE_PARENT + _PARENT_DOUBT * np.log(parents.weights[parent]), 0)

    row, smiles = pd.factorize(pd.Series([product.smiles for product in drawn], dtype=str))
    records = prepare_records(pd.DataFrame({"smiles": smiles})).take(row)
    fits = abs(records["mass"].to_numpy() - targets.masses[target]) <= targets.tolerances[target]
    recharged = records["charge"].to_numpy() != targets.charges[target]  # a cation's new acid makes it a zwitterion
    notes += _misstated(drawn, fits | recharged)
    kept = np.flatnonzero(fits & (records["refusal"].to_numpy() == 0))
    kept = kept[np.argsort(-log_odds[kept].round(4), kind="stable")]
    kept = kept[~pd.MultiIndex.from_arrays([features[kept], records["key"].to_numpy()[kept]]).duplicated()]

    records, parent = records.take(kept), parent[kept]
    changes = Molecules.from_table(records).formulas - scout.molecules.formulas[parent]
    words = np.array([" and ".join(step.name for step in drawn[row].route) for row in kept], object)
    return Products(
        parents,
        _named(records, scout, parent, changes),
        features[kept],
        parent,
        changes,
        words,
        log_odds[kept],
        leads.ties[lead[kept]],
    )


def _follow(scout: Scout, leads: Leads, reactor: Reactor) -> tuple[np.ndarray, list[Product]]:
    """Each product's lead, and the products. The most promising leads go first, until the budget is spent."""
    budget = _LEAST_BUDGET + _BUDGET_PER_FEATURE * len(np.unique(scout.targets.features))
    promising = np.flatnonzero(leads.promise > LEAST_PROMISE)
    ties = scout.targets.masses[leads.target[promising]], leads.parent[promising]
    followed, owners, products = Counter[int](), list[int](), list[Product]()
    for lead in promising[np.lexsort((*ties, -leads.promise[promising].round(4)))]:
        feature, routes = scout.targets.features[leads.target[lead]], leads.routes[lead]
        if len(products) >= budget:
            break
        if followed[feature] < _LEADS_PER_FEATURE:
            least = likelihood(routes[0]) * np.exp(LEAST_PROMISE - leads.promise[lead])
            likely = [route for route in routes if likelihood(route) >= least]
            found = reactor.products(scout.parents.smiles[leads.parent[lead]], likely)
            followed[feature] += bool(found)
            owners += [lead] * len(found)
            products += found
    return np.array(owners, np.int64), products


def _misstated(drawn: list[Product], fits: np.ndarray) -> list[str]:
    """A sentence for each reaction that never gave the mass that its table promises."""
    tried = [product.route[0] for product in drawn if len(product.route) == 1 and product.route[0].change is not None]
    right = {step for product, fit in zip(drawn, fits, strict=True) if fit for step in product.route}
    wrong = sorted({reaction.name for reaction in set(tried) - right})
    return [f"The reaction {name!r} gave no product with its stated gain and loss; check those." for name in wrong]


def _named(records: pa.Table, scout: Scout, parent: np.ndarray, changes: np.ndarray) -> pa.Table:
    """Each after its parent, or after that one's formula."""
    formulas = format_formulas(scout.molecules.formulas[parent])
    parts = zip(scout.parents.names[parent], formulas, write_changes(changes, " "), strict=True)
    names = pa.array([(name or formula) + change for name, formula, change in parts], pa.large_string())
    records = records.set_column(records.column_names.index("name"), "name", names)
    return records.append_column("origin", pa.repeat(pa.scalar(TRANSFORMATION, pa.large_string()), len(records)))
