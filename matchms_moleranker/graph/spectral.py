"""Edges between features with similar spectra, by matchms's modified cosine."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from matchms_moleranker.graph.edges import MAX_NEIGHBOURS, Edges, mutual_best
from matchms_moleranker.settings import Settings
from matchms_moleranker.spectra import Spectra
from matchms_moleranker.study import Feature, Study

MIN_COSINE = 0.6
MIN_MATCHES = 3


class Matches(NamedTuple):
    query: np.ndarray
    reference: np.ndarray
    cosine: np.ndarray
    peaks: np.ndarray
    """How many peaks match."""


def similar_spectra(
    queries: Sequence[Feature], references: Sequence[Feature], count: int, settings: Settings
) -> Matches:
    """The ``count`` best references of each query's polarity, on square-rooted intensities."""
    found = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32), np.empty(0, np.int64))]
    for polarity in {feature.polarity for feature in queries}:
        asking = np.flatnonzero([f.polarity == polarity and not f.fault for f in queries])
        known = np.flatnonzero([f.polarity * polarity >= 0 and not f.fault for f in references])
        if not len(asking) or len(known) < 1 + (queries is references):
            continue
        from matchms.similarity import ModifiedCosine  # importing matchms takes seconds

        similarity = ModifiedCosine(noise_cutoff=None, remove_precursor=False)
        prepared = similarity.prepare_queries(_as_matchms([queries[i] for i in asking.tolist()]))
        same = queries is references and len(known) == len(asking)
        library = prepared if same else similarity.prepare_queries(_as_matchms([references[i] for i in known.tolist()]))
        best = similarity.search_prepared_topk(
            prepared,
            similarity.build_index_prepared(library),
            k=count,
            min_score=MIN_COSINE,
            progress_bar=settings.progress and len(asking) > 10_000,
            n_jobs=settings.threads,
        )
        row, slot = np.nonzero(best.indices >= 0)
        found.append((asking[row], known[best.indices[row, slot]], best.scores[row, slot], best.matches[row, slot]))
    return Matches(*map(np.concatenate, zip(*found, strict=True)))


def _as_matchms(features: Sequence[Feature]) -> list:
    from matchms import Spectrum

    spectra = Spectra.of(features)
    return [
        Spectrum(spectra.mz[start:stop], spectra.weights[start:stop], {"precursor_mz": mz}, False)
        for start, stop, mz in zip(spectra.offsets[:-1], spectra.offsets[1:], spectra.precursor_mz, strict=True)
    ]


def spectral_edges(study: Study, settings: Settings) -> Edges:
    # A feature finds itself, and some of its best matches rest on too few peaks.
    matches = similar_spectra(study.features, study.features, 3 * MAX_NEIGHBOURS, settings)
    edges = Edges(matches.query, matches.reference, np.minimum(matches.cosine, 1)).take(matches.peaks >= MIN_MATCHES)
    return mutual_best(edges, [feature.id for feature in study.features])
