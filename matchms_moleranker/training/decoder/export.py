"""Write the decoder as ONNX, from a small example of its inputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.denovo.steps import Steps, describe_spelling
from matchms_moleranker.denovo.tokens import Vocabulary
from matchms_moleranker.training.decoder.examples import true_example
from matchms_moleranker.training.decoder.network import AXES, HEAD, LAYERS, Decoder
from matchms_moleranker.training.onnx_io import export_model

_CACHE = [LAYERS, 2 * HEAD]


def export_decoder(network: Decoder, settings: Mapping[str, Any], folder: Path) -> None:
    """``settings`` holds the ``vocabulary``, the ``threshold`` and the weights for ranking."""
    vocabulary = Vocabulary.of(settings["vocabulary"])
    example = true_example(vocabulary, Molecules.from_table(prepare_structures(["CCC(C)=O"])), 0)
    assert example is not None
    clues = example.clues(0)
    steps = Steps.zeros(6, len(clues.items))
    for first in 0, 3:
        describe_spelling(vocabulary, clues, example.tokens[:3], steps, first)
    inputs = {"items": clues.items[None], "weights": clues.weights[None], **steps.by_draft(2)}
    inputs["past"] = np.random.default_rng(0).integers(-1, 2, (2, 2, *_CACHE)).astype(np.float32)
    inputs["parents"] = np.array([1, 0])
    tensors = {name: torch.from_numpy(value) for name, value in inputs.items()}
    outputs = "log_probabilities", "cache"
    export_model(network, tensors, AXES, outputs, folder / "decoder.onnx", {**settings, "cache": _CACHE})
