import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from matchms_moleranker.candidates.database import EMBEDDED
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.fragmentation.enumeration import enumerate_fragments

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """Isomers of a few formulas, whose made-up spectra show the pieces that one broken bond leaves."""
    folder, rng = tmp_path_factory.mktemp("toy"), np.random.default_rng(0)
    structures = pd.read_parquet(EMBEDDED).query("formula in ('C9H11NO2', 'C10H13NO2', 'C8H9NO3') and charge == 0")
    structures = structures.assign(split=rng.choice(["train", "train", "val", "test"], len(structures)))
    structures.to_parquet(folder / "structures.parquet")
    molecules, rows, blocks = Molecules.from_table(prepare_structures(structures.smiles.tolist())), [], []
    for row, structure in enumerate(structures.itertuples()):
        own = molecules.take(np.r_[row])
        mz = np.unique(enumerate_fragments(own.atoms, own.bonds).masses[1:9]) / 1e6 - 0.00055
        rows += [(lab, structure.split, structure.smiles, "[M+H]+", mz, rng.random(len(mz))) for lab in "ab"]
        peaks = "".join(f"{position:.5f} {height:.4f}\n" for position, height in zip(*rows[-1][-2:], strict=True))
        blocks.append(f"BEGIN IONS\nPEPMASS={own.masses[0] + 1.00728}\nSMILES={structure.smiles}\n{peaks}END IONS\n")
    pd.DataFrame(rows, columns=["source", "split", "smiles", "adduct", "mz", "intensity"]).to_parquet(
        folder / "spectra.parquet"
    )
    (folder / "standards.mgf").write_text("".join(blocks))
    return folder


@pytest.fixture
def one_device():
    """Within it, an operation on tensors of two devices fails, as on a GPU. The meta device can stand in for that."""

    class OneDevice(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            leaves = tree_leaves((arguments, options))
            assert len({leaf.device for leaf in leaves if torch.is_tensor(leaf) and leaf.ndim}) <= 1, operation
            return operation(*arguments, **options or {})

    return OneDevice()


@pytest.fixture(scope="session")
def ccs_table():
    """Invented values for homologous series."""
    torch.set_num_threads(1)
    heads = {"C(=O)O": 0, "N": -6, "c1ccccc1O": 14, "C(=O)NCCO": 12}
    rows = [
        ("C" * length + head, adduct, 115 + 4 * length + size + extra, "val" if length % 4 == 0 else "train")
        for head, size in heads.items()
        for length in range(2, 15)
        for adduct, extra in (("[M+H]+", 0), ("[M+Na]+", 6))
    ]
    return pd.DataFrame(rows, columns=["smiles", "adduct", "measured_ccs", "split"])


@pytest.fixture
def example(toy, tmp_path, monkeypatch, command):
    """Run the commands of the example that holds some words, with further options for training."""
    shutil.copytree(toy, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(page, words, *options):
        (code,) = (code for code in re.findall(r"```bash\n(.*?)```", (DOCS / page).read_text(), re.S) if words in code)
        answers = []
        for arguments in map(shlex.split, code.replace("\\\n", "").splitlines()):
            status, said = command(*arguments[1:], *options * (arguments[1] == "train"))
            assert status == 0, said
            answers.append(said)
        return answers

    return run
