from dataclasses import replace

import numpy as np
import pytest
from known_spectra import ion_mz
from matchms import SpectraCollection, Spectrum

from matchms_moleranker import MoleRankerError, add_ranked_hits, attached
from matchms_moleranker.api import annotate_study
from matchms_moleranker.chemistry.elements import MASSES, parse_formula
from matchms_moleranker.chemistry.molecules import Molecules
from matchms_moleranker.chemistry.smiles import prepare_structures
from matchms_moleranker.graph.shared_peaks import shared_peaks
from matchms_moleranker.settings import Settings
from matchms_moleranker.spectra import Spectra
from matchms_moleranker.study import Feature, Study
from matchms_moleranker.transformations.differences import write_differences
from matchms_moleranker.transformations.elution import column_direction, elution_odds
from matchms_moleranker.transformations.reactions import read_reactions
from matchms_moleranker.transformations.record import Parents
from matchms_moleranker.transformations.sites import Reactor

MINUS = "\N{MINUS SIGN}"
LIDOCAINE = "CCN(CC)CC(=O)Nc1c(C)cccc1C"
IONS = {
    "parent": ("C14H23N2O", "C5H12N C3H8N C8H12N C8H9", 300),
    "deethyl": ("C12H19N2O", "C3H8N C8H12N C8H9", 270),
    "hydroxy": ("C14H23N2O2", "C5H12N C3H8N C8H12NO", 200),
    "both": ("C12H19N2O2", "C3H8N C8H12NO C8H9O", 170),
    "propionyl": ("C17H27N2O2", "C5H12N C3H8N C8H12N C8H9", 400),
    "unrelated": ("C15H25N2O", "C4H4N C10H7 C11H9O C5H5O", 500),
}
PROBES = [
    "CN(C)CCOc1ccc(CCCCC=CC(=O)O)cc1", "Oc1ccccc1", "CCNc1nc(Cl)nc(N)n1", "CCOP(=S)(OCC)Oc1ccc([N+](=O)[O-])cc1",
    "COc1c(Br)cc(F)cc1I", "CSCCC(N)C(N)=O", "CS(=O)CC1CO1", "O=CC(C)NC(C)=O", "Cn1cnc2c1c(=O)[nH]c(=O)n2C",
    "N#CC1CCC(=O)O1", "C[N+](C)([O-])CCN", "OCC1OC(Oc2ccccc2)C(O)C(O)C1O", "CC1OC(OC)C(O)C(O)C1O",
    "OC(=O)C1OC(OC)C(O)C(O)C1O", "OS(=O)(=O)OCCOP(=O)(O)O", "CNCCOCCO", LIDOCAINE, "CC(O)COCC(C)O",
    "[Na+].[O-]C(=O)[C@@H](N)C/C=C/C",
]  # fmt: skip


def feature(name):
    formula, fragments, seconds = IONS[name]
    mz = np.array([ion_mz(fragment, 1) for fragment in fragments.split()])
    peaks = np.c_[mz, 1000 / (1 + np.arange(len(mz))) ** 1.5][mz.argsort()]
    return Feature(name, ion_mz(formula, 1), peaks, polarity=1, charge=1, retention_time=seconds)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    path = tmp_path_factory.mktemp("db") / "db.csv"
    path.write_text(f"name,smiles\nlidocaine,{LIDOCAINE}.Cl\n")
    return Settings(db=path, workers=1)


@pytest.fixture(scope="module")
def annotation(settings):
    return annotate_study(Study(list(map(feature, IONS))), settings)


def test_a_hit_proposes_its_products(annotation):
    found = annotation.features.set_index("feature_id")
    assert found.loc["deethyl", ["name", "smiles", "origin", "derivation"]].tolist() == [
        f"lidocaine {MINUS} C2H4", "CCNCC(=O)Nc1c(C)cccc1C", "transformation", "N-deethylation of parent",
    ]  # fmt: skip
    assert 0.3 < found.probability["deethyl"] <= found.probability["parent"]
    assert found.name["both"].startswith(f"lidocaine + O {MINUS} C2H4") and " and " in found.derivation["both"]
    assert not found.probability["unrelated"] > 0.1
    edges = annotation.edges.query("relation == 'transformation' and source == 'deethyl'")
    assert edges[["target", "label"]].to_numpy().tolist() == [["parent", f"{MINUS}C2H4"]]
    hits = annotation.candidates
    np.testing.assert_allclose(hits[list(annotation.evidence)].sum(axis=1), hits.score, atol=0.01)


def test_an_open_site_is_said_with_the_shares(annotation):
    hits = annotation.candidates.query("feature_id == 'hydroxy'")
    shares = hits.name.str.extract(r"^lidocaine \+ O \(site open, (\d+)%\)$")[0].astype(int)
    assert len(shares) > 1 and shares.sum() == pytest.approx(100, abs=4) and shares.is_monotonic_decreasing
    assert f"hydroxylation {shares.iloc[0]}%, " in annotation.features.set_index("feature_id").sites["hydroxy"]


def test_a_feature_without_a_good_hit_is_an_analogue(settings):
    study = Study([feature("parent"), feature("propionyl")])
    found = annotate_study(study, replace(settings, without="transformation")).features
    assert found.analogue.fillna("").tolist() == ["", "analogue of parent, +C3H4O"]
    assert found.status[1] == "no_candidates"


def test_the_filter_attaches_products_and_compounds(settings):
    sodiated = replace(feature("parent"), id="sodiated", precursor_mz=ion_mz("C14H22N2ONa", 1))
    spectra = SpectraCollection(
        Spectrum(
            *f.peaks.T.copy(),
            {"feature_id": f.id, "precursor_mz": f.precursor_mz, "retention_time": f.retention_time, "charge": 1},
        )
        for f in (feature("parent"), feature("deethyl"), sodiated)
    )
    _, product, adduct = (attached(spectrum, "hits") for spectrum in add_ranked_hits(spectra, db=settings.db))
    assert (product["hits"][0]["origin"], product["derivation"]) == ("transformation", "N-deethylation of parent")
    assert (adduct["compound_id"], adduct["ion"], adduct["hits"][0]["name"]) == ("parent", "[M+Na]+", "lidocaine")


def test_a_suspect_without_a_hit_is_a_parent_unless_the_list_is_long(settings, monkeypatch):
    study, own = Study([feature("deethyl")]), Settings(suspects=settings.db, sources=(), workers=1)
    best = annotate_study(study, own).features.iloc[0]
    assert (best["name"], best.derivation) == (f"lidocaine {MINUS} C2H4", "N-deethylation of lidocaine")
    assert 0 < best.probability <= 0.3 and not best.suspect
    monkeypatch.setattr("matchms_moleranker.engine.suspects.MAX_SUSPECT_PARENTS", 0)
    annotation = annotate_study(study, own)
    assert annotation.candidates.empty and "only those with a hit" in annotation.run["notes"][-1]


def test_users_add_reactions_and_hear_of_a_wrong_change(settings, tmp_path):
    study, path = Study([feature("parent"), feature("propionyl")]), tmp_path / "reactions.csv"
    path.write_text('Name;SMARTS;Gain;Likelihood\npropionylation;"[NH;X3:1]>>[N:1]C(=O)CC";C3H4O;0,9\n')
    own = replace(settings, reactions=path)
    assert annotate_study(study, own).features.derivation[1] == "propionylation of parent"
    path.write_text("name,smarts,gain\nmistaken,[NH:1]>>[N:1]C(=O)C,C3H4O\n")
    assert "'mistaken' gave no product" in annotate_study(study, own).run["notes"][-1]


def test_a_cation_that_becomes_a_zwitterion_casts_no_doubt_on_the_reaction(tmp_path):
    (tmp_path / "choline.smi").write_text("C[N+](C)(C)CCO\n")
    betaine = Feature("betaine", ion_mz("C5H12NO2", 1), np.array([[58.0651, 9], [59.073, 5]]), polarity=1, charge=1)
    notes = annotate_study(Study([betaine]), Settings(suspects=tmp_path / "choline.smi", sources=())).run["notes"]
    assert not [note for note in notes if "gave no product" in note]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,nonsense,O,,,", "needs a reaction SMARTS"),
        ("a,[C:1].[O:2]>>[C:1][O:2],O,,,", "one parent and one product"),
        ("a,C>>CO,O,,,", "needs a reaction SMARTS"),
        ("a,[C:1]>>[C:1]O,+O,,,", "plain formula"),
        ("a,[C:1]>>[C:1]O,O,O,,", "gains what it loses"),
        ("a,[C:1]>>[C:1]O,O,,often,", "likelihood"),
        ("a,[C:1]>>[C:1]O,O,,,soon", "earlier or later"),
        (",[C:1]>>[C:1]O,O,,,", "needs a name"),
    ],
)
def test_a_faulty_reaction_is_named(tmp_path, row, message):
    (tmp_path / "reactions.csv").write_text(f"name,smarts,gain,loss,likelihood,elutes\n{row}\n")
    with pytest.raises(MoleRankerError, match=message):
        read_reactions([tmp_path / "reactions.csv"])


def test_each_built_in_reaction_makes_its_stated_change():
    reactor, parents = Reactor(), Molecules.from_table(prepare_structures(PROBES)).formulas
    for reaction in read_reactions():
        made = [(row, product) for row, probe in enumerate(PROBES) for product in reactor.react(probe, reaction)]
        assert made, reaction.name
        products = prepare_structures([product for _, product in made])
        assert not products["refusal"].to_numpy().any(), (reaction.name, made)
        changes = Molecules.from_table(products).formulas - parents[[row for row, _ in made]]
        assert (changes @ MASSES < 0 if reaction.change is None else changes == reaction.change).all(), (
            reaction.name,
            made,
        )


def test_differences_are_written_as_formulas_where_one_is_simple():
    masses = [float(parse_formula(text) @ MASSES) for text in ("O", "C6H8O6", "C2H2O", "SO3", "H2O")]
    masses = np.array([*masses[:4], -masses[4], 0.0002, 0.5, np.nan])
    assert write_differences(masses, np.full(8, 0.001)) == [
        "+O", "+C6H8O6", "+C2H2O", "+SO3", f"{MINUS}H2O", "isomer", "+0.5000", "",
    ]  # fmt: skip


def test_peaks_are_shared_as_they_are_or_shifted():
    first, second = (Feature("", 300.0, np.c_[mz, np.ones(4)]) for mz in ([50, 80, 116, 150], [50, 90, 100, 170]))
    shared = shared_peaks(Spectra.of([first, second]), np.zeros(2, int), np.ones(2, int), np.array([0, 16]))
    np.testing.assert_allclose(shared, [[0.25, 0.25], [0.5, 0.5]])


def test_the_order_of_elution_is_learned_from_the_hits():
    count = 20
    parents = Parents.of(["C" * (2 + n) + "O" for n in range(count)], [""] * count)._replace(features=np.arange(count))
    times = 60.0 + 10 * np.arange(count)
    unordered = times[np.argsort(abs(np.arange(count) - 9.5))]
    assert [column_direction(parents, own, Reactor()) for own in (times, times[::-1], unordered)] == [1, -1, 0]
    early, late, unknown, either = elution_odds(np.array([-1, -1, -1, 0]), np.array([-30, 30, np.nan, 30]))
    assert early > unknown == either == 0 > late
