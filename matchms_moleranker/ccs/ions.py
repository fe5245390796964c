"""The ions that the CCS model tells apart: adducts and instrument types."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from matchms_moleranker.chemistry.adducts import Adduct, parse_adduct
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.topology import ANION, CATION

ADDUCTS = tuple(map(parse_adduct, (
    "[M+H]+", "[M]+", "[M+Na]+", "[M+K]+", "[M+NH4]+", "[M+H-H2O]+", "[M+H-2H2O]+", "[M+H-NH3]+", "[M+2Na-H]+",
    "[2M+H]+", "[2M+Na]+", "[M+2H]2+",
    "[M-H]-", "[M+HCOO]-", "[M+CH3COO]-", "[M+Cl]-", "[M-H-H2O]-", "[M+Na-2H]-", "[M-CH3]-", "[2M-H]-", "[2M+Na-2H]-",
    "[M-2H]2-",
)))  # fmt: skip
UNSUPPORTED, IMPOSSIBLE = -1, -2
_PROTONATED, _BARE = 0, 1
_CHANGES = np.array([adduct.change for adduct in ADDUCTS], np.int16)
_CODES = {adduct: code for code, adduct in enumerate(ADDUCTS)}

METHODS = ("unknown", "DT", "TW", "TIMS")
_METHOD_CODES = {
    spelling: code
    for code, spellings in enumerate(
        (
            ("", "unknown"),
            ("dt", "dtim", "dtims", "drifttube", "singlefield", "steppedfield"),
            ("tw", "twim", "twims", "twave", "travellingwave", "travelingwave", "slim", "cyclic"),
            ("tims", "timstof", "trapped"),
        )
    )
    for spelling in spellings
}


def adduct_codes(molecules: Molecules, adducts: Sequence[Adduct]) -> np.ndarray:
    """Each ion's index in ``ADDUCTS``, or ``UNSUPPORTED``, or ``IMPOSSIBLE`` if the molecule cannot form it.

    A permanent cation is one ion whether it is written [M]+ or [M+H]+, and it counts as protonated. That leaves [M]+
    to radical cations.
    """
    codes = np.array([_CODES.get(adduct, UNSUPPORTED) for adduct in adducts], np.int64)
    drawn = np.r_[0, np.cumsum(molecules.atoms[:, CATION].astype(np.int32) - molecules.atoms[:, ANION])]
    codes[(codes == _BARE) & (np.diff(drawn[molecules.atom_offsets]) > 0)] = _PROTONATED
    codes[molecules.charges > (codes == _PROTONATED)] = UNSUPPORTED
    lacking = (molecules.formulas + _CHANGES[codes] < 0).any(axis=1) | (np.diff(molecules.atom_offsets) == 0)
    codes[lacking & (codes >= 0)] = IMPOSSIBLE
    return codes


def method_codes(methods: Sequence[str]) -> np.ndarray:
    """Each instrument type's index in ``METHODS``, or -1 for a name that is none of them."""
    rows, names = pd.factorize(pd.Series(methods, dtype=object).fillna(""))
    codes = [_METHOD_CODES.get("".join(filter(str.isalnum, str(name))).lower(), -1) for name in names]
    return np.array(codes, np.int64)[rows]
