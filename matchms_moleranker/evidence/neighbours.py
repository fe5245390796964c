"""Evidence from the graph: confident neighbours lift the structures that resemble theirs."""

import numpy as np

from matchms_moleranker.case import Case
from matchms_moleranker.encoding.towers import RELATIONS, bit_vectors, graph_inputs, query_vectors, structure_vectors
from matchms_moleranker.evidence.analogues import Analogues, resemblance
from matchms_moleranker.evidence.encoder import encoding
from matchms_moleranker.graph.edges import Edges
from matchms_moleranker.segments import expand_ranges, ranks

_HITS = 2  # of each neighbour
_SAME_MASS = 0.01


def neighbours(case: Case) -> np.ndarray | None:
    """Resemblance along spectral edges, co-occurrence edges and plugins' edges, and MoleRanker's convolutions.

    Neighbours with the same precursor are kept apart: they tend to repeat a feature's own mistake.
    """
    if not any(len(edges.source) for edges in case.edges.values()):
        return None
    mz = case.spectra.precursor_mz
    spectral = case.edges.get("spectral", Edges.join())
    others = Edges.join([edges for name, edges in case.edges.items() if name not in ("spectral", "ion_identity")])
    twins = abs(mz[spectral.source] - mz[spectral.target]) < _SAME_MASS
    groups = (
        spectral.take(~twins),
        others.take(abs(mz[others.source] - mz[others.target]) >= _SAME_MASS),
        spectral.take(twins),
    )
    return np.column_stack([*(_resemblance(case, edges.both_ways()) for edges in groups), _convolution_gain(case)])


def _resemblance(case: Case, edges: Edges) -> np.ndarray:
    candidates = case.candidates
    probabilities = case.probabilities
    hits = np.flatnonzero((ranks(case.scores, candidates.feature) < _HITS) & (probabilities > 0.05))
    edge, hit = expand_ranges(
        *(np.searchsorted(candidates.feature[hits], edges.target, side) for side in ("left", "right"))
    )
    analogues = Analogues(edges.source[edge], candidates.row[hits[hit]], edges.weight[edge] * probabilities[hits[hit]])
    return resemblance(candidates.molecules, candidates.feature, candidates.row, candidates.molecules, analogues)


def ranker_inputs(case: Case) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """MoleRanker's inputs for the ions that still have candidates, and each candidate's place among those ions."""
    candidates = case.candidates
    ions, place = np.unique(candidates.ion, return_inverse=True)
    features, nodes = np.unique(candidates.ions.spectra[ions], return_inverse=True)
    inputs = {"embeddings": encoding(case).embeddings[ions], "candidates": encoding(case).means[ions], "nodes": nodes}
    inputs["leads"] = place[ranks(case.scores, candidates.feature) == 0]
    return inputs | graph_inputs({name: case.edges[name] for name in RELATIONS if name in case.edges}, features), place


def _convolution_gain(case: Case) -> np.ndarray:
    """The towers' score with the graph, less that without."""
    candidates, ranker = case.candidates, case.settings.model("ranker")
    inputs, place = ranker_inputs(case)
    change = ranker(**inputs)[0] - query_vectors(ranker, inputs["embeddings"], inputs["candidates"])
    table = bit_vectors(case.settings.model("tower"))
    vectors, _ = structure_vectors(table, candidates.molecules, candidates.row, place, len(change))
    return np.einsum("ij,ij->i", vectors, change[place])
