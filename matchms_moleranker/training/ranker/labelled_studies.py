"""Studies with known answers, real or put together from a library, to run the engine on while training."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from matchms_moleranker.candidates.database import EMBEDDED, open_database
from matchms_moleranker.candidates.library import SpectralLibrary
from matchms_moleranker.case import Case
from matchms_moleranker.check.study import check_study
from matchms_moleranker.chemistry.elements import formula_keys
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.engine.calibration import OUTCOMES
from matchms_moleranker.engine.cascade import Bar, Cascade
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.joining import join_shortlists
from matchms_moleranker.engine.plan import plan_run, with_formulas
from matchms_moleranker.engine.ranking import build_edges, hear_neighbours
from matchms_moleranker.engine.screening import screen, screened_presence, weigh_study
from matchms_moleranker.engine.shortlisting import shortlist
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.numerics.segments import first_rows, ranks
from matchms_moleranker.reading import read_candidates, read_study
from matchms_moleranker.runtime.checkpoints import InMemory
from matchms_moleranker.runtime.progress import progress_bar
from matchms_moleranker.settings import Settings, as_paths
from matchms_moleranker.study import Study
from matchms_moleranker.training.library import Library
from matchms_moleranker.training.processes import work_ahead
from matchms_moleranker.training.ranker.towers import degrade

_OUTCOME_SHARES = 0.45, 0.35, 0.2
_THOROUGH = Cascade(Bar(1e-4, 0.87, 40, 150), Bar(1e-3, 0.87, 16, 40))
_LOG_DECOY_SHARES = -2, 4  # a third of the lists are thinned, to as little as a hundredth
_MANY_CORES, _THREADS_EACH = 8, 3
_SHARED_IONS, _WITH_LIBRARY = 20, 400
_LONE_SHARE = 0.1  # of the lists keep one candidate, as a list of suspects does
_FAME, _USUAL_PROMINENCE = 0.3, 2.7
"""Databases seldom lack a well-known compound, so a list that lost one counts less than a list that lost an obscure."""


@dataclass(frozen=True)
class LabelledStudy:
    name: str
    study: Study
    settings: Settings
    structures: Molecules
    """Each feature's answer, with the key 0 where it is unknown."""
    weight: float = 1.0
    library: SpectralLibrary | None = None
    gaps: int | None = None
    """With this seed, some answers or their whole formulas are taken off their lists, and some lists shrink."""
    thorough: bool = False
    """Fragment the leaders of every list, so that a fit does not depend on the weights that chose them."""

    @property
    def answers(self) -> np.ndarray:
        return self.structures.keys

    def stages(self) -> tuple[list[Scored], Scored]:
        """Run the engine: each chunk after screening, and the whole study at the end."""
        checked = check_study(self.study, self.settings)
        plan = plan_run(checked.study, checked.settings, self.library)
        edges = build_edges(plan.study, plan.settings)
        plan = with_formulas(plan, lambda: edges)
        if self.thorough:
            plan = replace(plan, cascade=_THOROUGH)
        if self.gaps is not None:
            plan = replace(plan, select=self._thinned)
        screened = weigh_study(screen(plan, InMemory()))
        joined = join_shortlists(plan, shortlist(screened, screened_presence(screened)))
        chunks = [screened.scored(chunk) for chunk in screened.chunks]
        return chunks, hear_neighbours(joined, edges)

    def _thinned(self, case: Case) -> np.ndarray:
        """The same for a chunk whenever it is asked."""
        size, rng = len(self.answers), np.random.default_rng(self.gaps)
        features = self.features(case)
        decoys = np.minimum(10 ** rng.uniform(*_LOG_DECOY_SHARES, size), 1)[features]
        outcome = rng.choice(len(_OUTCOME_SHARES), size, p=_OUTCOME_SHARES)[features]
        kept = (rng.random(len(decoys)) < decoys) & ~(self.is_isomer(case) & (outcome == OUTCOMES.index("neither")))
        kept = np.where(self.is_right(case), outcome == OUTCOMES.index("structure"), kept)
        merit = 4 * kept + 2 * self.is_right(case) + self.is_isomer(case) + rng.random(len(kept))
        return kept & ((rng.random(size) >= _LONE_SHARE)[features] | (ranks(merit, features) == 0))

    def features(self, case: Case) -> np.ndarray:
        """Each candidate's feature as this study numbers it, also in a chunk."""
        rows = {feature.id: row for row, feature in enumerate(self.study.features)}
        return np.array([rows[feature.id] for feature in case.study.features], int)[case.candidates.feature]

    def prominence(self) -> np.ndarray:
        """Of each feature's answer in the database; 0 if that lacks it."""
        records = open_database(as_paths(self.settings.db or EMBEDDED)[0]).records
        known = pd.Series(records["prominence"].to_numpy(), records["key"].to_numpy())
        return known.reindex(self.answers, fill_value=0).to_numpy()

    def outcomes(self, case: Case) -> tuple[np.ndarray, np.ndarray]:
        """For each feature that has candidates: which of the ``OUTCOMES`` it is, and its weight in a fit."""
        starts = first_rows(case.candidates.feature)
        outcomes = np.minimum.reduceat(np.select([self.is_right(case), self.is_isomer(case)], [0, 1], 2), starts)
        weights = np.full(len(starts), self.weight, np.float32)
        if self.settings.prior:
            fame = self.prominence()[self.features(case)[starts]] - _USUAL_PROMINENCE
            weights *= np.where(outcomes > 0, np.exp(-_FAME * fame), 1)
        return outcomes, weights

    def is_right(self, case: Case) -> np.ndarray:
        return case.candidates.molecules.keys[case.candidates.row] == self.answers[self.features(case)]

    def is_isomer(self, case: Case) -> np.ndarray:
        formulas = formula_keys(case.candidates.molecules.formulas)
        return formulas[case.candidates.row] == formula_keys(self.structures.formulas)[self.features(case)]


def map_studies[Result](
    function: Callable[[LabelledStudy], Result], studies: Sequence[LabelledStudy], label: str
) -> list[Result]:
    """With many cores, several studies run at once on the CPU: that scales better than the threads of one run."""
    workers = studies[0].settings.threads
    if workers < _MANY_CORES:
        return [function(own) for own in progress_bar(studies, label)]
    shared = [replace(own, settings=replace(own.settings, workers=_THREADS_EACH, device="cpu")) for own in studies]
    return list(progress_bar(work_ahead(function, shared, workers), label, len(shared)))


def real_study(folder: Path, settings: Settings, banned: np.ndarray) -> LabelledStudy:
    """A folder with ``spectra.*`` and ``answers.tsv``, and perhaps ``quant.*``, ``samples.*`` or ``candidates.*``.

    Answers that are ``banned`` molecules are left out.
    """
    spectra, quant, samples, listed = (
        next(folder.glob(f"{name}.*"), None) for name in ("spectra", "quant", "samples", "candidates")
    )
    if spectra is None:
        raise MoleRankerError(f"{folder} holds no file named spectra.*.")
    study, labels = read_study(spectra, quant, samples), read_candidates(folder / "answers.tsv")
    smiles = dict(zip(labels.feature_id, labels.smiles, strict=True))
    molecules = Molecules.from_table(prepare_structures([smiles.get(feature.id, "") for feature in study.features]))
    molecules.keys[np.isin(molecules.keys, banned)] = 0
    own = replace(settings, candidates=listed, db=(), prior=False) if listed else settings
    return LabelledStudy(folder.name, study, own, molecules)


def library_study(
    name: str, library: Library, groups: np.ndarray, settings: Settings, rng: np.random.Generator, as_study: bool
) -> LabelledStudy:
    """One spectrum per group with a noisy precursor. As in a study, it can be degraded and state no adduct."""
    features, spread = [], rng.uniform(1.5, 2.5)
    for group in groups:
        feature = library.draw(group, rng, merge=0.2, stand_in=0.05)
        feature = replace(feature, precursor_mz=feature.precursor_mz * (1 + 1e-6 * rng.normal(0, spread)), charge=1)
        if as_study:
            feature = replace(degrade(feature, rng), adduct="")
        features.append(feature if len(feature.peaks) else replace(feature, fault="no_ms2"))
    return LabelledStudy(name, Study(features), settings, library.molecules.take(library.rows[groups]))


def held_out_studies(
    library: Library, structures: Sequence[Path], settings: Settings, rng: np.random.Generator
) -> Iterator[LabelledStudy]:
    """Studies of molecules that no network was trained on: with long lists, as studies, and with a library."""
    long_lists, usual = replace(settings, db=structures), replace(settings, db=structures[:1])
    first, second = np.array_split(rng.permutation(len(library.rows)), 2)
    plans = [
        ("long lists, no prior", first, replace(long_lists, prior=False), False),
        ("long lists without popularity", second, replace(long_lists, without=["popularity"]), False),
        ("as a study", first, usual, True),
        ("as a study, embedded database", second, replace(settings, db=()), True),
        ("with their adducts", second, usual, False),
    ]
    for name, groups, own, as_study in plans:
        if len(groups):
            yield replace(library_study(name, library, groups, own, rng, as_study), weight=0.5 if as_study else 1)
    shared = np.flatnonzero([len(set(sources)) > 1 for sources in library.sources])
    if len(shared) >= _SHARED_IONS:  # other labs' spectra of the same ions serve as a library
        groups = np.union1d(rng.permutation(shared)[:_WITH_LIBRARY], first[:_WITH_LIBRARY])
        labelled = library_study("with a library", library, groups, usual, rng, True)
        yield replace(labelled, library=_other_labs(library, labelled.study), weight=0.5)


def _other_labs(library: Library, study: Study) -> SpectralLibrary:
    """Reference spectra for the study's molecules, from other sources than the spectra that it holds."""
    references = []
    for feature in study.features:
        group = int(feature.id)
        for peaks, source in zip(library.peaks[group], library.sources[group], strict=True):
            if source != feature.metadata.get("source", source):
                references.append(replace(library.feature(group, peaks), metadata={"smiles": library.smiles[group]}))
    return SpectralLibrary.of(references)
