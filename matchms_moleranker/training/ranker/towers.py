"""Train the encoder and both towers together, on lone spectra."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from matchms_moleranker.chemistry.adducts import DEFAULT_ADDUCTS, parse_adduct
from matchms_moleranker.chemistry.fingerprints import FINGERPRINT_BITS
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.encoding.batch import build_batch
from matchms_moleranker.encoding.subformulas import annotate_peaks
from matchms_moleranker.spectra import Ions, Spectra
from matchms_moleranker.study import Feature
from matchms_moleranker.training.layers import sum_rows
from matchms_moleranker.training.library import Library
from matchms_moleranker.training.optimiser import device_of, tensors
from matchms_moleranker.training.ranker.decoys import Decoys
from matchms_moleranker.training.ranker.encoder_network import Encoder
from matchms_moleranker.training.ranker.moleranker_network import MoleRanker, StructureTower

type Job = tuple[list[tuple[Library, int]], np.random.Generator]
"""The groups of one batch, each with its library, and the batch's own source of chance."""

_ISOMERS = 7
_RIVAL_ADDUCTS = [adduct for adduct in map(parse_adduct, DEFAULT_ADDUCTS) if abs(adduct.charge) == 1]


class Towers(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder, self.ranker, self.tower = encoder, MoleRanker(), StructureTower()

    def lone_queries(self, embeddings: Tensor, candidates: Tensor) -> Tensor:
        node = torch.zeros(len(embeddings), dtype=torch.long, device=embeddings.device)
        edges, weights = node.new_zeros((2, 0)), torch.zeros(0, device=node.device)
        return self.ranker(embeddings, candidates, node, node[:1], edges, weights, edges, weights)


def embed_bits(tower: StructureTower, bits: Tensor) -> Tensor:
    """Unit vectors for the output of ``padded_bits``. In training, a tenth of the bits are dropped."""
    table = torch.cat([tower.bits, torch.zeros_like(tower.bits[:1])])
    if tower.training:
        bits = torch.where(torch.rand(bits.shape, device=bits.device) < 0.1, FINGERPRINT_BITS, bits)
    return functional.normalize(sum_rows(table, bits.flatten(0, -2)), dim=-1).unflatten(0, bits.shape[:-1])


def padded_bits(molecules: Molecules, rows: np.ndarray) -> Tensor:
    """The on-bits of each of ``rows`` along a new last axis, padded with ``FINGERPRINT_BITS``."""
    return torch.from_numpy(molecules.padded_bits(rows, FINGERPRINT_BITS))


def bpr_loss(right: Tensor, wrong: Tensor, valid: Tensor) -> Tensor:
    """Bayesian personalised ranking: each right score should beat each of its valid wrong ones."""
    return (functional.softplus(wrong - right[:, None]) * valid).sum() / valid.sum().clamp(min=1)


def degrade(feature: Feature, rng: np.random.Generator) -> Feature:
    """The spectrum as a study might have recorded it: weak peaks lost, heights and m/z off, noise added."""
    mz, heights = feature.peaks.T
    heights = heights * rng.lognormal(0, 0.4, len(mz))
    mz = mz + rng.normal(0, 0.001 * rng.random(), len(mz))
    floor = heights.max() * 10 ** rng.uniform(-4.5, -1.2)
    kept = (heights > floor) & (rng.random(len(mz)) > 0.25 * rng.random())
    noise = rng.integers(30) if rng.random() < 0.3 else 0
    mz = np.concatenate([mz[kept], 50 + rng.random(noise) ** 2 * (feature.precursor_mz - 50)])
    heights = np.concatenate([heights[kept], floor * rng.uniform(1, 1.5, noise)])
    order = mz.argsort()
    return replace(feature, peaks=np.stack([mz[order], heights[order]], 1))


def _with_rivals(
    features: Sequence[Feature], answers: np.ndarray, decoys: Decoys, count: int, rng: np.random.Generator
) -> tuple[Ions, np.ndarray]:
    """The true ions, then for the first ``count`` an ion of another structure that fits the precursor; their rows."""
    adducts = [parse_adduct(feature.adduct) for feature in features]
    for true in adducts[:count]:
        other = _RIVAL_ADDUCTS[rng.integers(len(_RIVAL_ADDUCTS))]
        adducts.append(other if other.polarity == true.polarity and other.name != "[M]+" else true)
    masses = np.array(
        [adduct.mass(f.precursor_mz) for adduct, f in zip(adducts[len(features) :], features, strict=False)]
    )
    rows = np.r_[answers, decoys.draw_near(masses, 10, rng)]
    distinct = list(dict.fromkeys(adducts))
    chosen = np.array([distinct.index(adduct) for adduct in adducts])
    return Ions.of(np.r_[: len(features), :count], decoys.molecules.formulas[rows], distinct, chosen), rows


def plan_batches(size: int, rng: np.random.Generator, *selections: tuple[Library, np.ndarray]) -> list[Job]:
    """Some groups of each library, shuffled together and batched by their number of peaks."""
    pairs = [(library, group) for library, groups in selections for group in groups.tolist()]
    order = np.argsort([len(library.peaks[group][0]) for library, group in pairs] * rng.uniform(0.6, 1.4, len(pairs)))
    batches = np.array_split(order, max(len(order) // size, 1))
    chosen = [[pairs[row] for row in rng.permutation(batches[i])] for i in rng.permutation(len(batches))]
    return list(zip(chosen, rng.spawn(len(chosen)), strict=True))


def build(decoys: Decoys, job: Job) -> list[np.ndarray]:
    """Degraded spectra with rival ions and isomers: the encoder's inputs, the candidates' bits, and three masks."""
    pairs, rng = job
    features = [degrade(library.draw(group, rng, merge=0.35), rng) for library, group in pairs]
    answers = decoys.find(np.array([library.molecules.keys[library.rows[group]] for library, group in pairs]))
    size, rivals, spectra = len(features), len(features) // 3, Spectra.of(features)
    ions, rows = _with_rivals(features, answers, decoys, rivals, rng)
    candidates = np.c_[rows, decoys.draw_isomers(rows, _ISOMERS, rng)]
    wrong, differs = candidates[:size, 1:] != answers[:, None], (ions.cores[:rivals] != ions.cores[size:]).any(1)
    repeats = answers[:, None] == candidates[:size].ravel()
    inputs = build_batch(spectra, ions, annotate_peaks(spectra, ions))
    return [*inputs, padded_bits(decoys.molecules, candidates).numpy(), wrong, differs[:, None], repeats]


def loss(network: Towers, batch: list[np.ndarray]) -> Tensor:
    """Fingerprint cross-entropy, BPR against isomers and rival ions, and contrast with the whole batch."""
    *inputs, bits, wrong, differs, repeats = tensors(batch, device := device_of(network))
    size, rivals, embeddings = len(wrong), len(differs), network.encoder.embed(*inputs)
    vectors = embed_bits(network.tower, bits)
    queries = network.lone_queries(embeddings, vectors.mean(1).detach()).float()
    scores = (vectors * queries[:, None]).sum(-1)
    ranking = bpr_loss(scores[:size, 0], scores[:size, 1:], wrong)

    plausibility = network.encoder.plausibility(embeddings).float()
    formula = bpr_loss(plausibility[:rivals, 0], plausibility[size:], differs)

    similarities = (queries[:size] @ vectors[:size].flatten(0, 1).T).float()
    targets = torch.arange(size, device=device) * (_ISOMERS + 1)
    repeats = repeats.scatter(1, targets[:, None], False)
    contrast = functional.cross_entropy(similarities.masked_fill(repeats, -1e4), targets)

    truth = torch.zeros(size, FINGERPRINT_BITS + 1, device=device).scatter(1, bits[:size, 0], 1.0)[:, :-1]
    logits = network.encoder.fingerprint(embeddings[:size]).float()
    fingerprint = functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum") / size
    return 0.03 * fingerprint + 2 * ranking + 0.5 * contrast + formula
