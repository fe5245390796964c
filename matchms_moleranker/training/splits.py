"""Which molecules are trained on, and which are held out."""

import numpy as np

from matchms_moleranker.errors import MoleRankerError

SPLITS = ("train", "val", "test")
_VAL_SHARE = 0.1


def assign_splits(keys: np.ndarray, stated: np.ndarray, seed: int, test_share: float = 0.0) -> np.ndarray:
    """Each row's split, alike for all rows with one molecule's key, whatever their order.

    Where the ``stated`` splits of a molecule differ, the later of ``SPLITS`` counts; an empty one is ``train``. If none
    is ``val``, a tenth of the training molecules become so; if none is ``test`` either, ``test_share`` of them do.
    """
    names, place = np.unique(np.char.lower(np.asarray(stated, str)), return_inverse=True)
    if odd := set(names.tolist()) - {"", *SPLITS}:
        raise MoleRankerError(f"The split column holds {min(odd)!r}; use train, val or test.")
    distinct, molecule = np.unique(keys, return_inverse=True)
    codes = np.zeros(len(distinct), int)
    np.maximum.at(codes, molecule, np.array([SPLITS.index(name or "train") for name in names], int)[place])
    if "val" not in names:
        free = np.random.default_rng(seed).permutation(np.flatnonzero(codes == 0))
        val, test = (round(share * len(free)) for share in (_VAL_SHARE, test_share * ("test" not in names)))
        codes[free[:val]], codes[free[val : val + test]] = 1, 2
    return np.array(SPLITS)[codes[molecule]]
