"""Small building blocks that train quickly on a CPU and export to plain ONNX operators."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from matchms_moleranker.runtime.kernels import vector_kernel


def mlp(inputs: int, hidden: int, outputs: int, dropout: float = 0.0) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Dropout(dropout), nn.Linear(hidden, outputs)
    )


def below_zeros(table: Tensor) -> Tensor:
    """With a first row of zeros, for indices that are padding. Of weights alone, ONNX Runtime computes it once."""
    return nn.functional.pad(table, (0, 0, 1, 0))


def clipped_exp(logits: Tensor, lowest: float, highest: float) -> Tensor:
    """``hardtanh`` is exported as one operator, and ``clamp`` as two slower ones."""
    return nn.functional.hardtanh(logits.float(), lowest, highest).exp()


def sum_rows(table: Tensor, rows: Tensor) -> Tensor:
    """``table[rows].sum(1)``, without the large tensor in between."""
    if torch.onnx.is_in_onnx_export():
        first, *others = (table.index_select(0, column) for column in rows.unbind(1))
        return sum(others, first)
    if not table.is_cpu:
        return nn.functional.embedding_bag(rows, table.float(), mode="sum")
    return _SumRows.apply(table.float(), rows)


class _SumRows(torch.autograd.Function):
    """Several times as fast as ``embedding_bag``, whose backward pass sorts."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor) -> Tensor:
        context.rows, context.size = rows.numpy(), len(table)
        return torch.from_numpy(_gather(table.detach().contiguous().numpy(), context.rows))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return torch.from_numpy(_scatter(gradient.float().contiguous().numpy(), context.rows, context.size)), None


@vector_kernel
def _gather(table: np.ndarray, rows: np.ndarray) -> np.ndarray:
    out = np.zeros((len(rows), table.shape[1]), np.float32)
    for i in range(len(rows)):
        target = out[i]
        for row in rows[i]:
            source = table[row]
            for j in range(len(target)):
                target[j] += source[j]
    return out


@vector_kernel
def _scatter(gradient: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    out = np.zeros((size, gradient.shape[1]), np.float32)
    for i in range(len(rows)):
        source = gradient[i]
        for row in rows[i]:
            target = out[row]
            for j in range(len(target)):
                target[j] += source[j]
    return out
