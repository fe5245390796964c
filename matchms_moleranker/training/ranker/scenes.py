"""Studies with known answers, real or put together from a library, to run the engine on while training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from matchms_moleranker.candidates.database import EMBEDDED, open_database
from matchms_moleranker.candidates.library import SpectralLibrary
from matchms_moleranker.chemistry.elements import formula_keys
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.ranking import Ranking, build_edges
from matchms_moleranker.reading import read_candidates, read_study
from matchms_moleranker.settings import Settings, as_paths
from matchms_moleranker.study import Study
from matchms_moleranker.training.ranker.library import Library
from matchms_moleranker.training.ranker.towers import degrade

_OUTCOME_SHARES = 0.45, 0.35, 0.2


@dataclass(frozen=True)
class Scene:
    name: str
    study: Study
    settings: Settings
    answers: np.ndarray
    """Each feature's molecule key; 0 where it is unknown."""
    formulas: np.ndarray
    """The keys of their formulas."""
    weight: float = 1.0
    library: SpectralLibrary | None = None
    gaps: int | None = None
    """With this seed, some answers or their whole formulas are taken off their lists, and some lists shrink."""

    def screen(self) -> Ranking:
        ranking = Ranking(self.study, self.settings, self.library)
        if self.gaps is not None:
            case, rng, size = ranking.case, np.random.default_rng(self.gaps), len(self.answers)
            decoys = np.minimum(10 ** rng.uniform(-2, 4, size), 1)[case.candidates.feature]
            outcome = rng.choice(len(_OUTCOME_SHARES), size, p=_OUTCOME_SHARES)[case.candidates.feature]
            kept = (rng.random(len(decoys)) < decoys) & ~(self.is_isomer(ranking) & (outcome == 2))
            kept = np.where(self.is_right(ranking), outcome == 0, kept)
            case.candidates, case.scores = case.candidates.take(kept), case.scores[kept]
            ranking.counts = np.bincount(case.candidates.feature, minlength=size)
        ranking.screen()
        return ranking

    def finish(self, ranking: Ranking) -> Ranking:
        ranking.shortlist()
        ranking.finish(build_edges(self.study, self.settings))
        return ranking

    def prominence(self) -> np.ndarray:
        """Of each feature's answer in the database; 0 if that lacks it."""
        records = open_database(as_paths(self.settings.db or EMBEDDED)[0]).records
        known = pd.Series(records["prominence"].to_numpy(), records["key"].to_numpy())
        return known.reindex(self.answers, fill_value=0).to_numpy()

    def is_right(self, ranking: Ranking) -> np.ndarray:
        candidates = ranking.case.candidates
        return candidates.molecules.keys[candidates.row] == self.answers[candidates.feature]

    def is_isomer(self, ranking: Ranking) -> np.ndarray:
        candidates = ranking.case.candidates
        return formula_keys(candidates.molecules.formulas)[candidates.row] == self.formulas[candidates.feature]


def real_scene(folder: Path, settings: Settings, banned: np.ndarray) -> Scene:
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
    answers = molecules.keys
    answers[np.isin(answers, banned)] = 0
    own = replace(settings, candidates=listed, db=(), prior=False) if listed else settings
    return Scene(folder.name, study, own, answers, formula_keys(molecules.formulas))


def library_scene(
    name: str, library: Library, groups: np.ndarray, settings: Settings, rng: np.random.Generator, as_study: bool
) -> Scene:
    """One spectrum per group with a noisy precursor. As in a study, it can be degraded and state no adduct."""
    features, spread = [], rng.uniform(1.5, 2.5)
    for group in groups:
        feature = library.draw(group, rng, merge=0.2, stand_in=0.05)
        feature = replace(feature, precursor_mz=feature.precursor_mz * (1 + 1e-6 * rng.normal(0, spread)), charge=1)
        if as_study:
            feature = replace(degrade(feature, rng), adduct="")
        features.append(feature if len(feature.peaks) else replace(feature, fault="no_ms2"))
    answers = library.molecules.take(library.rows[groups])
    return Scene(name, Study(features), settings, answers.keys, formula_keys(answers.formulas))


def held_out_scenes(
    library: Library, structures: Sequence[Path], settings: Settings, draws: int, rng: np.random.Generator
) -> Iterator[Scene]:
    """Scenes from molecules that no network was trained on: with long lists, as studies, and with a library."""
    groups, weight = np.arange(len(library.rows)), 1 / draws
    long_lists, usual = replace(settings, db=structures, prior=False), replace(settings, db=structures[:1])
    for draw in range(draws):
        yield replace(library_scene("held out, long lists", library, groups, long_lists, rng, False), weight=weight)
        scene = library_scene("held out, as a study", library, groups, usual, rng, True)
        if draw % 2:
            scene = replace(scene, name="held out, with a library", library=_other_labs(library, scene.study))
        yield replace(scene, weight=weight / 2)


def _other_labs(library: Library, study: Study) -> SpectralLibrary:
    """Reference spectra for the study's molecules, from other sources than the spectra that it holds."""
    references = []
    for feature in study.features:
        group = int(feature.id)
        for peaks, source in zip(library.peaks[group], library.sources[group], strict=True):
            if source != feature.metadata.get("source", source):
                references.append(replace(library.feature(group, peaks), metadata={"smiles": library.smiles[group]}))
    return SpectralLibrary.of(references)
