from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from matchms_moleranker import annotate
from matchms_moleranker.api import annotate_study
from matchms_moleranker.candidates.database import open_database
from matchms_moleranker.chemistry.elements import parse_formula
from matchms_moleranker.engine.calibration import Verdicts, estimate_presence
from matchms_moleranker.engine.cascade import Cascade, narrow
from matchms_moleranker.engine.evidence_table import EvidenceTable
from matchms_moleranker.engine.fusion import Scored
from matchms_moleranker.engine.plan import plan_run
from matchms_moleranker.evidence.mass import mass
from matchms_moleranker.formulas.isotopes import expected_ratios
from matchms_moleranker.reading import feature_from_spectrum
from matchms_moleranker.settings import Settings
from matchms_moleranker.study import Feature, Study

COCAINE = "ZPUCINDJVBIVPJ"


def presence(log_likelihoods):
    return estimate_presence(Verdicts(log_likelihoods, np.zeros(len(log_likelihoods))))


def ranked(features, tmp_path, smiles):
    pd.DataFrame({"smiles": smiles}).to_csv(tmp_path / "db.csv")
    return annotate_study(Study(features), Settings(db=tmp_path / "db.csv")).candidates.set_index("smiles")


def test_the_studys_drift_is_learned():
    rng, records = np.random.default_rng(0), open_database().records
    masses = records["mass"].to_numpy()
    masses = rng.choice(masses[(masses > 120) & (masses < 250) & (records["charge"].to_numpy() == 0)], 200)
    mz = (masses + 1.007276) * (1 + 1e-6 * rng.normal(5, 0.7, 200))
    features = [Feature(str(i), value, adduct="[M+H]+") for i, value in enumerate(mz)]
    case = plan_run(Study(features), Settings(bind_adducts=True)).case(0)
    assert case.candidates.ion_errors[case.candidates.ion[mass(case).argmax()]] == pytest.approx(5, abs=1)


def test_a_list_that_screening_distrusts_keeps_its_leaders_as_contenders():
    case = plan_run(Study([Feature("1", 166.0863, adduct="[M+H]+")]), Settings(bind_adducts=True)).case(0)
    leaders, size = Cascade().shortlist.fewest + 2, len(case.candidates)
    case = replace(case, scores=np.where(np.arange(size) < leaders, 20.0, 0), presence=np.array([1e-4]))
    scored = Scored(case, EvidenceTable(), {}, np.array([size]))
    assert narrow(scored, Cascade().shortlist)[0].case.contenders.sum() == leaders < size
    without_leaders = replace(scored, case=replace(case, scores=np.zeros(size)))
    assert narrow(without_leaders, Cascade().shortlist)[0].case.contenders.sum() == 1


def test_isotope_ratios_are_the_textbook_ones():
    ratios = expected_ratios(np.array([parse_formula("C6H5Cl"), parse_formula("C40H56")]))
    np.testing.assert_allclose(ratios, [[0.0655, 0.3218], [0.439, 0.094]], atol=0.002)


def test_a_chlorine_pattern_counts_for_the_chlorinated_candidate(tmp_path):
    atrazine, other = "CCNc1nc(Cl)nc(NC(C)C)n1", "COC(=O)c1cc(C)nc2ccc(C)cc12"
    pattern = np.array([[216.1014, 100], [217.104, 10.5], [218.0985, 32]])
    feature = Feature("1", 216.1014, np.array([[174.054, 1.0]]), pattern, adduct="[M+H]+")
    hits = ranked([feature], tmp_path, [atrazine, other])
    assert hits.isotopes[atrazine] > hits.isotopes[other] + 1


def test_a_measured_ccs_counts_for_the_candidate_of_that_size(tmp_path):
    compact, long = "O=c1c2ccccc2c2ccccc2n1C1CCCC1", "C=CCCCOc1ccc(cc1)-c1ccc(cc1)C#N"
    feature = Feature("1", 264.1383, np.array([[196.0757, 1.0]]), adduct="[M+H]+")
    assert "ccs" not in ranked([feature], tmp_path, [compact, long])
    small, large = (ranked([replace(feature, ccs=ccs)], tmp_path, [compact, long]).ccs for ccs in (155.0, 180.0))
    assert small[compact] > small[long] and large[long] > large[compact]


def test_a_partner_ion_vouches_for_an_adduct(study_files, tmp_path):
    listed = tmp_path / "listed.csv"  # with the user's own lists, each ion keeps its rivals
    annotate(*study_files, graph=False).candidates[["feature_id", "smiles"]].to_csv(listed)
    hits = annotate(*study_files, candidates=listed).candidates.query("feature_id == 'sodiated'")
    own = hits.inchikey.str.startswith(COCAINE)
    assert (hits.adduct[own] == "[M+Na]+").all() and hits.ion_identity[own].item() > hits.ion_identity[
        hits.adduct == "[M+H]+"
    ].max() >= 0


def test_a_confident_neighbour_lifts_its_analogue(study_files):
    hits = annotate(*study_files).candidates.query("feature_id == 'ester'")
    assert hits.smiles[hits.neighbours.idxmax()].count("C(=O)") == 2 and hits.neighbours.max() > 0
    assert "neighbours" not in annotate(*study_files, graph=False).candidates


def test_a_library_match_counts_and_brings_its_structure(tmp_path, reference_spectra):
    spectrum = reference_spectra["cocaine"]
    unlisted = "COC(=O)C12CCC(CC(C1)OC(=O)c1ccccc1)N2C"
    peaks = "".join(f"{mz} {height}\n" for mz, height in spectrum.peaks.to_numpy)
    (tmp_path / "library.mgf").write_text(
        f"BEGIN IONS\nNAME=mine\nSMILES={unlisted}\nPEPMASS=304.1543\nCHARGE=1+\n{peaks}END IONS\n"
    )
    hits = annotate([spectrum], library=tmp_path / "library.mgf", prior=False).candidates
    mine = hits.name == "mine"
    assert hits["rank"][mine].item() <= 2 and hits.library[mine].item() > hits.library[~mine].max() + 3


def test_the_top_hit_looks_unsure_without_the_answer(tmp_path, reference_spectra):
    feature = replace(feature_from_spectrum(reference_spectra["cocaine"], ""), polarity=1)
    hits = annotate_study(Study([feature]), Settings(prior=False)).candidates
    assert hits.inchikey[0].startswith(COCAINE) and hits.probability[0] > 0.6 and hits.probability.sum() < 1
    assert ranked([feature], tmp_path, hits.smiles[hits.score < hits.score[0] - 4].head(1)).probability.max() < 0.5


def test_presence_learns_how_often_the_database_has_the_answer():
    clean = [0, 0, -9]
    found, isomers, noise = (presence(np.array([clean] + [row] * 500, float))[0] for row in 4 * np.eye(3))
    assert found > noise > 0.8 > 0.65 > isomers
