import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from rdkit.Chem import Descriptors, rdMolDescriptors

from matchms_moleranker.candidates.database import EMBEDDED
from matchms_moleranker.chemistry.elements import format_formulas
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import REFUSALS, prepare_structures

SAMPLE = pd.read_parquet(EMBEDDED).query("charge == 0").smiles.sample(3000, random_state=0).tolist()


def standard(*smiles):
    return Molecules.from_table(prepare_structures(smiles))


@pytest.mark.parametrize(
    "forms",
    [
        ("CC(=O)O", "CC(=O)[O-].[Na+]", "CC(=O)O[Na]", "[H]OC(=O)C([H])([H])[H]"),
        ("CN(C)C(=N)NC(N)=N", "CN(C)C(=N)N=C(N)N.Cl", "CN(C)C(=[NH2+])NC(N)=N.Cc1ccc(cc1)S([O-])(=O)=O"),
        ("C[C@H](N)C(=O)O", "C[C@@H]([NH3+])C([O-])=O", "CC(N)C(O)=O.O"),
        ("C/C=C/C(=O)O", "C/C=C\\C(=O)O"),
        ("CC(=O)Nc1ccc(O)cc1", "CC(O)=Nc1ccc(O)cc1", "CC(=O)NC1=CC=C(O)C=C1"),
        ("O=c1cccc[nH]1", "Oc1ccccn1"),
        ("Cc1cnc[nH]1", "Cc1c[nH]cn1"),
        ("Nc1nc2[nH]cnc2c(=O)[nH]1", "Nc1nc(O)c2[nH]cnc2n1", "N=c1[nH]c(O)c2ncnc-2[nH]1"),
        ("CC(=O)CC(=O)c1ccccc1", "CC(O)=CC(=O)c1ccccc1", "CC(=O)C=C(O)c1ccccc1"),
        ("O=c1cc(O)c2ccccc2o1", "Oc1cc(=O)c2ccccc2o1"),
        ("C[N+](C)(C)CC(=O)[O-]", "C[N+](C)(C)CC(=O)O.[Cl-]"),
        ("CS(C)=O", "C[S+](C)[O-]"),
        ("c1ccccc1N(=O)=O", "[O-][N+](=O)c1ccccc1"),
    ],
)
def test_forms_of_one_structure_have_one_identity_formula_and_fingerprint(forms):
    molecules = standard(*forms)
    assert len(set(molecules.keys)) == 1 and molecules.keys[0] != 0
    assert len(set(format_formulas(molecules.formulas))) == 1
    assert len({tuple(bits) for bits in np.split(molecules.bits, molecules.bit_offsets[1:-1])}) == 1


@pytest.mark.parametrize(
    "isomers",
    [
        ("Cc1ccccc1O", "Cc1cccc(O)c1", "Cc1ccc(O)cc1", "OCc1ccccc1"),
        tuple("C" * i + "C=C" + "C" * (27 - i) + "C(=O)O" for i in range(8, 20)),
        ("C1CCC2CCCCC2C1", "C1CCC(C1)C1CCCC1"),
        ("Cn1cnc2c1c(=O)[nH]c(=O)n2C", "Cn1c(=O)c2[nH]cnc2n(C)c1=O"),
    ],
)
def test_isomers_stay_apart(isomers):
    assert len(set(standard(*isomers).keys)) == len(isomers)


def test_formulas_and_masses_agree_with_rdkit():
    plain = [text for text in SAMPLE if "+" not in text and "-]" not in text and Chem.MolFromSmiles(text)]
    molecules, mols = standard(*plain), [Chem.MolFromSmiles(text) for text in plain]
    np.testing.assert_allclose(molecules.masses, [Descriptors.ExactMolWt(mol) for mol in mols], atol=1e-6)
    organic = molecules.formulas[:, 0] > 0
    assert format_formulas(molecules.formulas[organic]) == [
        rdMolDescriptors.CalcMolFormula(mols[i]) for i in organic.nonzero()[0]
    ]


@given(st.sampled_from(SAMPLE), st.integers(1, 1000))
def test_atom_order_does_not_matter(smiles, seed):
    molecules = standard(smiles, *Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 3, seed))
    assert len(set(molecules.keys)) == 1


def test_only_permanent_cations_are_charged():
    assert standard("C[N+](C)(C)CCO", "C[NH3+]", "C[N+](C)(C)CC(=O)O", "C[N+](C)(C)[O-]").charges.tolist() == [
        1,
        0,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("smiles", "reason"),
    [
        ("", "unreadable"),
        ("c1cccc1", "unreadable"),
        ("CC(C)(C)(C)C", "unreadable"),
        ("CCO\u00e9CC", "unreadable"),
        ("C" * 251, "more than 250"),
        ("C" * 100_000, "more than 250"),
        ("*CC", "wildcard"),
        ("C[U]C", "element"),
        ("[2H]C([2H])([2H])O", "isotope"),
        ("[Na+]", "unsupported"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_their_cause_and_spare_the_neighbours(smiles, reason):
    table = prepare_structures(["CCO", smiles, "CCO"])
    assert reason in REFUSALS[table["refusal"][1].as_py()]
    assert table.take([0]).equals(table.take([2]))
