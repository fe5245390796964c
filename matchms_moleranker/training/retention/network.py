"""From a fingerprint and a formula to a retention index."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from matchms_moleranker.chemistry.fingerprints import FINGERPRINT_BITS
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.retention.order import COUNTED_ELEMENTS, order_inputs
from matchms_moleranker.training.layers import below_zeros, mlp, sum_rows
from matchms_moleranker.training.onnx_io import export_model

_AXES = {"on_bits": ["molecules", "bits"], "elements": ["molecules"]}
_BIT_DROPOUT = 0.1
_USUAL_COUNT = 10  # of an element
_EXAMPLE = "NC(Cc1ccccc1)C(=O)O", "CCOC(=O)c1ccc(N)cc1", "CCCCCCCCCCCC(=O)O"


class RetentionOrder(nn.Module):
    """As in estimates of logP, atoms and groups add their shares. A small network corrects the sum."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.bits = nn.Parameter(0.02 * torch.randn(FINGERPRINT_BITS, width))
        self.elements = nn.Linear(2 * COUNTED_ELEMENTS, width)
        self.line, self.curve = nn.Linear(width, 1), mlp(width, 2 * width, 1, 0.1)

    def forward(self, on_bits: Tensor, elements: Tensor) -> Tensor:
        table = below_zeros(self.bits)
        if self.training:
            groups = sum_rows(table, on_bits * (torch.rand_like(on_bits, dtype=torch.float32) > _BIT_DROPOUT))
        else:  # ``sum_rows`` would fix the number of bits in the exported file
            groups = (1 - _BIT_DROPOUT) * table[on_bits].sum(1)
        states = groups + self.elements(torch.cat([elements / _USUAL_COUNT, elements.log1p()], 1))
        return (self.line(states) + self.curve(states))[:, 0].float()

    def export(self, path: Path) -> None:
        molecules = Molecules.from_table(prepare_structures(_EXAMPLE))
        example = order_inputs(molecules, np.arange(molecules.size))
        export_model(self, {name: torch.from_numpy(own) for name, own in example.items()}, _AXES, ["indices"], path)
