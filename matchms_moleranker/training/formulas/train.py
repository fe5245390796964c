"""Train the formula prior and the network that ranks formulas, and compare them with the shipped ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from matchms_moleranker.candidates.database import EMBEDDED
from matchms_moleranker.chemistry.elements import formula_keys
from matchms_moleranker.formulas import prior, scoring
from matchms_moleranker.formulas.inference import infer_formulas
from matchms_moleranker.formulas.peaks import MAX_FRAGMENTS
from matchms_moleranker.inference.models import model_of, model_path
from matchms_moleranker.numerics.segments import batches_by_size
from matchms_moleranker.study import Study
from matchms_moleranker.training.checkpoint import copy_model
from matchms_moleranker.training.decoder.weights import questions
from matchms_moleranker.training.formulas.examples import Contest, Example, Examples
from matchms_moleranker.training.formulas.network import FormulaRanker, export_ranker, negative_log_likelihood
from matchms_moleranker.training.formulas.prior import choose_limits, count_formulas, export_prior, fit_prior
from matchms_moleranker.training.library import Library
from matchms_moleranker.training.onnx_io import load_weights
from matchms_moleranker.training.phases import Phase, Supervisor
from matchms_moleranker.training.ranker.simulation import draw_structures, simulate, trained_fragmenter
from matchms_moleranker.training.report import Report, describe_job, trained_on, verdict
from matchms_moleranker.training.run import NO_TEST_SPLIT, TrainingRun

_NAME = "formulas"
_PRIOR_STEPS = 8000
_EPOCH, _CHECKED, _COMPARED = 20_000, 3000, 1500  # examples
_AFRESH, _FINE_TUNING = (24, 3e-3, 0.1), (6, 4e-4, 0.0)  # epochs, rate and decay
_SIMULATED, _SIMULATED_SHARE = 80_000, 0.4  # how many structures get a spectrum, and their share of the examples
_PEAKS_PER_STEP, _PEAKS_PER_EXAMPLE = 1800, 10  # an example costs as much as these many peaks besides its own


class FormulaTrainer(TrainingRun):
    """Only ``from_scratch`` trains the prior too, simulates spectra, and chooses the vocabulary."""

    def train(self) -> Report:
        labelled, resumed = self.labelled, (self.out / f"{scoring.MODEL}.onnx").exists() and not self.from_scratch
        job = self._job(resumed)
        self.checkpoint = self._open_checkpoint(_NAME, job)
        self.folder = self.checkpoint.folder
        if not self.checkpoint.done:
            for path in model_path(prior.MODEL), model_path(scoring.MODEL), *self.out.glob("*.onnx"):
                copy_model(path, self.folder)
        self.say(f"{labelled.summary}\nTraining on: {self.processor.type}")

        if self.from_scratch and prior.MODEL not in self.checkpoint.done:
            self._prior()
        self._ranker()
        seen = np.r_[labelled.keys("train"), labelled.keys("val")]
        seen = np.r_[seen, trained_on(self.out, _NAME, seen)] if resumed else seen
        report = self._compare(Library.of(labelled, "test") if len(labelled.keys("test")) else None, seen)
        report = report._replace(facts=[*describe_job(job | {"device": self.processor.type}), *report.facts])
        report.write(self.out, _NAME, seen)
        self.checkpoint.finish([prior.MODEL, scoring.MODEL])
        return report

    def _prior(self) -> None:
        known = count_formulas(self.structures or [EMBEDDED], self.barred, self.rng, self.settings.threads)
        limits = choose_limits(known)
        export_prior(fit_prior(known, limits, self._scaled(_PRIOR_STEPS), self.rng), limits, self.folder)
        self.checkpoint.record(prior.MODEL, 1)

    def _ranker(self) -> None:
        network, tables = FormulaRanker(), prior.prior_tables(model_of(self.settings, prior.MODEL))
        if self.from_scratch and scoring.MODEL not in self.checkpoint.done:
            network.learn_vocabulary(self.library)
        else:
            load_weights(network, self.folder / f"{scoring.MODEL}.onnx")
        epochs, rate, decay = _AFRESH if self.from_scratch else _FINE_TUNING
        fixed, sources = np.random.default_rng(self.seed), [(Examples(self.library), 1.0)]
        if self.from_scratch:
            sources = [(sources[0][0], 1 - _SIMULATED_SHARE), (Examples(self._simulate()), _SIMULATED_SHARE)]
        size = max(round(min(_EPOCH, 2 * len(self.library.rows)) * min(self.effort * epochs, 1)), 50)
        checked = Examples(self.held_out).draw(min(_CHECKED, 3 * len(self.held_out.rows)), fixed)
        contests = [Contest.of(step, tables) for step in _plan_steps(checked, fixed)]

        def epoch() -> list[list[Example]]:
            drawn = [example for source, share in sources for example in source.draw(round(share * size), self.rng)]
            return _plan_steps(drawn, self.rng)

        Supervisor(self.checkpoint, not self.from_scratch, self.say).fit(
            scoring.MODEL,
            network.to(self.processor),
            [Phase(self._scaled(epochs), epoch, rate, decay)],
            lambda own, step: negative_log_likelihood(own, Contest.of(step, tables)).mean(),
            lambda average: float(
                torch.cat([negative_log_likelihood(average, contest) for contest in contests]).mean()
            ),
            lambda average: export_ranker(average, self.folder),
        )

    def _simulate(self) -> Library:
        """Spectra from the fragmenter, for more chemistry than libraries hold."""
        fragmenter, lists = trained_fragmenter(self.folder), self.structures or [EMBEDDED]
        molecules = draw_structures(lists, self._scaled(_SIMULATED), self.barred, self.rng, self.settings.threads)
        return simulate(fragmenter, molecules, self.library, self.rng, self.settings.threads)

    def _compare(self, tested: Library | None, seen: np.ndarray) -> Report:
        asked = questions(tested or self.held_out, _COMPARED, np.random.default_rng(self.seed))
        asked = list({own.key: own for own in asked if not tested or own.key not in seen}.values())
        molecules = pd.DataFrame({"smiles": [own.smiles for own in asked]})
        answers = np.array([formula_keys(own.formula) for own in asked], np.int64)
        figures: dict[str, dict[str, float]] = {"shipped": {}, "new": {}}
        for name, settings in ("shipped", replace(self.settings, models=None)), ("new", self.settings):
            for told in "given", "unknown":
                features = [own.feature if told == "given" else replace(own.feature, adduct="") for own in asked]
                found = infer_formulas(Study(features), settings)
                best = found.take(found.best)
                right = best.feature[formula_keys(best.formulas) == answers[best.feature]]
                molecules[f"{name}_{told}"] = molecules.index.isin(right).astype(int)
                figures[name][f"formula first, adduct {told}, %"] = 100 * molecules[f"{name}_{told}"].mean()
        facts = [f"Checked on one spectrum each of {len(asked):,} molecules, with no database."]
        gains = 50 * (molecules.new_given + molecules.new_unknown - molecules.shipped_given - molecules.shipped_unknown)
        facts += [] if tested else [NO_TEST_SPLIT]
        return Report(facts, pd.DataFrame(figures), molecules, verdict(gains.to_numpy(), "right formulas"))


def _plan_steps(examples: Sequence[Example], rng: np.random.Generator) -> list[list[Example]]:
    """Spectra of similar length together, in random order."""
    sizes = np.minimum([len(example.feature.peaks) for example in examples], MAX_FRAGMENTS) + _PEAKS_PER_EXAMPLE
    steps = batches_by_size(sizes + 4 * rng.random(len(sizes)), _PEAKS_PER_STEP)
    return [[examples[row] for row in steps[place]] for place in rng.permutation(len(steps))]
