"""Predict each structure's retention index: a number without a unit, which rises with the time of elution."""

import numpy as np

from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.inference.models import Model
from matchms_moleranker.numerics.segments import batches_by_size

MODEL = "retention"
COUNTED_ELEMENTS = 10  # up to iodine
_BITS_PER_BATCH = 20_000


def order_inputs(molecules: Molecules, rows: np.ndarray) -> dict[str, np.ndarray]:
    """``on_bits`` are counted from 1 and padded with 0. ``elements`` are the counts of the first elements."""
    return {
        "on_bits": molecules.padded_bits(rows, -1) + 1,
        "elements": molecules.formulas[rows, :COUNTED_ELEMENTS].astype(np.float32),
    }


def retention_indices(model: Model, molecules: Molecules, rows: np.ndarray) -> np.ndarray:
    distinct, places = np.unique(rows, return_inverse=True)
    indices = np.empty(len(distinct))
    for batch in batches_by_size(np.diff(molecules.bit_offsets)[distinct], _BITS_PER_BATCH * model.batch_scale):
        (indices[batch],) = model(**order_inputs(molecules, distinct[batch]))
    return indices[places]
