"""Train the ranking models part by part, and write each as ONNX."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import torch
from torch import nn

from matchms_moleranker.candidates.database import open_database
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.models import model_path
from matchms_moleranker.progress import progress_bar
from matchms_moleranker.settings import Settings, as_names
from matchms_moleranker.training.onnx_io import load_weights
from matchms_moleranker.training.ranker import fragmenter, fusion, scenes, towers
from matchms_moleranker.training.ranker.decoys import Decoys
from matchms_moleranker.training.ranker.export import export
from matchms_moleranker.training.ranker.fragmenter_network import Fragmenter
from matchms_moleranker.training.ranker.fusion_network import Calibration, Fusion
from matchms_moleranker.training.ranker.graph import train_graph
from matchms_moleranker.training.ranker.library import Library
from matchms_moleranker.training.ranker.moleranker_network import MoleRanker
from matchms_moleranker.training.ranker.optimiser import optimise
from matchms_moleranker.training.ranker.simulation import simulate

PARTS = ("fragmenter", "encoder", "graph", "fusion")
_CHECKPOINT_SECONDS = 600
_SIMULATED = 260_000

Network = TypeVar("Network", bound=nn.Module)


@dataclass
class Trainer:
    """One method per part. Each starts from the weights in ``out`` or the shipped ones, unless ``from_scratch``."""

    spectra: Path
    structures: Sequence[Path]
    studies: Sequence[Path]
    out: Path
    from_scratch: bool = False
    effort: float = 1.0
    """Scales every part's number of epochs, steps and simulated spectra."""
    seed: int = 0
    workers: int | None = None
    report: Callable[[str], None] = print

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.seed)
        self.library, self.held_out = Library.read(self.spectra, "train"), Library.read(self.spectra, "val")
        torch.manual_seed(self.seed)
        torch.set_num_threads(self.settings.threads)
        torch.set_flush_denormal(True)

    @property
    def settings(self) -> Settings:
        return Settings(
            db=self.structures[:1], models=self.out if any(self.out.glob("*.onnx")) else None, workers=self.workers
        )

    def train(self, parts: str | Sequence[str] = PARTS) -> None:
        if unknown := set(as_names(parts)) - set(PARTS):
            raise MoleRankerError(f"{min(unknown)!r} is no part; choose from {', '.join(PARTS)}.")
        for part in as_names(parts):
            self.report(f"Training the {part}")
            getattr(self, part)()

    def fragmenter(self) -> None:
        network = self._start("fragmenter", Fragmenter(), self.from_scratch)

        @torch.no_grad()
        def check(average: Fragmenter) -> float:
            rng = np.random.default_rng(0)
            batches = fragmenter.similar_sized_batches(self.held_out, 32, rng)
            return fmean([fragmenter.likelihood_loss(average, self.held_out, groups, rng) for groups in batches])

        average = optimise(
            network,
            self._scaled(46),
            lambda: fragmenter.similar_sized_batches(self.library, 64, self.rng),
            lambda groups: fragmenter.likelihood_loss(network, self.library, groups, self.rng),
            self._after_epoch(check, lambda average: export("fragmenter", average, self.out)),
            rate=3e-3,
            decay=0.15,
        )
        export("fragmenter", average, self.out)

    def encoder(self) -> None:
        """The encoder and both towers, on real and simulated spectra."""
        network = towers.Towers()
        for name, part in network.named_children():
            self._start(name, part, self.from_scratch)
        simulated = self._simulate(self._scaled(_SIMULATED))
        tables = [open_database(path, self.settings.threads, True).records for path in self.structures]
        decoys = Decoys.of([*tables, *(part.molecules.to_table() for part in (self.library, self.held_out, simulated))])
        batches = towers.Batches(decoys, self.rng)

        def epoch(ratio: float) -> list[towers.Batch]:
            count = min(int(ratio * len(self.library.epoch)), len(simulated.rows))
            return batches.of(
                (self.library, self.library.epoch), (simulated, self.rng.choice(len(simulated.rows), count, False))
            )

        @torch.no_grad()
        def check(average: towers.Towers) -> float:
            fixed = towers.Batches(decoys, np.random.default_rng(0))
            return fmean([fixed.loss(average, batch) for batch in fixed.of((self.held_out, self.held_out.epoch))])

        def save(average: towers.Towers) -> None:
            for name, part in average.named_children():
                export(name, part, self.out)

        after_epoch = self._after_epoch(check, save)
        # Mostly simulated spectra first, then real ones.
        for epochs, ratio, rate, decay in (24, 2.0, 3e-3, 0.1), (8, 0.25, 1.5e-3, 0.1), (20, 0.0, 3e-3, 0.3):
            loss = partial(batches.loss, network)
            network = optimise(network, self._scaled(epochs), partial(epoch, ratio), loss, after_epoch, rate, decay)
        save(network)

    def graph(self) -> None:
        """The convolutions, on studies put together from training spectra and on the real ones."""
        self._ensure_fusion()
        ranker = self._start("ranker", MoleRanker(), False)
        count = min(self._scaled(4000), len(self.library.rows))
        draws = (self.rng.choice(len(self.library.rows), count, False) for _ in range(2))
        made = [
            scenes.library_scene("training", self.library, groups, self.settings, self.rng, True) for groups in draws
        ]
        train_graph(ranker, made, self.real_scenes(), self._scaled(40))
        export("ranker", ranker, self.out)

    def fusion(self) -> None:
        """Fusion, then calibration, on molecules that the networks have not seen and on the real studies."""
        self._ensure_fusion()
        made = [
            *scenes.held_out_scenes(self.held_out, self.structures, self.settings, self._scaled(4), self.rng),
            *self.real_scenes(),
        ]
        screened, finished = fusion.observe(progress_bar(made, "Gathering evidence"), fusion.Lists.of)
        export("fusion", fusion.fit_fusion(fusion.Lists.join(screened), fusion.Lists.join(finished)), self.out)
        gappy = [
            replace(scene, settings=replace(scene.settings, models=self.out), gaps=int(self.rng.integers(2**31)))
            for scene in made
        ]
        early, late = fusion.observe(progress_bar(gappy, "Withholding answers"), fusion.BestHits.of)
        export("calibration", fusion.fit_calibration(early + late), self.out)

    def real_scenes(self) -> list[scenes.Scene]:
        return [scenes.real_scene(folder, self.settings, self._test_keys) for folder in self.studies]

    def _simulate(self, count: int) -> Library:
        """Spectra of ``train`` structures, more from the first file. A file without a ``split`` column gives none."""
        smiles: list[str] = []
        for path, share in zip(
            self.structures, [0.65] + [0.35 / max(len(self.structures) - 1, 1)] * len(self.structures), strict=False
        ):
            if path.suffix == ".parquet" and "split" in pq.read_schema(path).names:
                own = pd.read_parquet(path, columns=["smiles"], filters=[("split", "==", "train")]).smiles
                smiles += own.sample(min(int(share * count), len(own)), random_state=self.rng).tolist()
        molecules = Molecules.from_table(prepare_structures(smiles, self.settings.threads, True))
        sizes = np.diff(molecules.atom_offsets)
        usable = (
            (sizes >= 4)
            & (sizes <= 70)
            & ~np.isin(molecules.keys, np.r_[self.held_out.molecules.keys, self._test_keys])
        )
        network = self._start("fragmenter", Fragmenter(), False)
        return simulate(network, molecules.take(np.flatnonzero(usable)), self.library, self.rng)

    @cached_property
    def _test_keys(self) -> np.ndarray:
        tests = pd.read_parquet(self.spectra, columns=["smiles"], filters=[("split", "==", "test")]).smiles.unique()
        return prepare_structures(list(tests))["key"].to_numpy()

    def _ensure_fusion(self) -> None:
        """Scenes need some fusion model. Unfitted, it adds up each kind of evidence's first descriptor."""
        if self.from_scratch and not (self.out / "fusion.onnx").exists():
            export("fusion", Fusion(), self.out)
            export("calibration", Calibration(), self.out)

    def _start(self, name: str, network: Network, from_scratch: bool) -> Network:
        if not from_scratch:
            load_weights(network, model_path(name, self.settings.model_folder))
        return network

    def _scaled(self, amount: int) -> int:
        return max(round(amount * self.effort), 1)

    def _after_epoch(
        self, check: Callable[[Network], float], save: Callable[[Network], None]
    ) -> Callable[[int, Network], None]:
        saved = time.monotonic()

        def after_epoch(epoch: int, average: Network) -> None:
            nonlocal saved
            self.report(f"Epoch {epoch + 1}: loss on held-out molecules {check(average):.3f}")
            if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                save(average)
                saved = time.monotonic()

        return after_epoch
