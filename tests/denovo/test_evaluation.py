import pytest

import matchms_moleranker as m
from matchms_moleranker.evaluation import summarise

ANSWERS = "feature_id\tsmiles\n1\tC[C@H](N)C(=O)O\n2\tCCCCO\n3\tc1ccccc1\n"


@pytest.fixture
def files(tmp_path):
    (tmp_path / "answers.tsv").write_text(ANSWERS)
    rows = ["2,OCCCC,0.1", "1,NC(C)C(=O)O,3", "2,CCC(C)O,0.9", "2,no structure,0.5", "9,CC,1"]
    (tmp_path / "hits.csv").write_text("\n".join(["Feature ID,SMILES,Score", *rows]))
    return tmp_path / "answers.tsv", tmp_path / "hits.csv"


def test_the_measures_are_massspecgyms(files):
    judged = m.evaluate(*files, workers=1)
    assert judged.top_1_accuracy.tolist() == [1, 0, 0]
    assert judged.top_10_accuracy.tolist() == judged.top_10_tanimoto.tolist() == [1, 1, 0]
    assert 0 < judged.top_1_tanimoto[1] < 0.5
    assert judged.top_1_mces.tolist() == [0, 2, 100]  # moving one bond costs two; no structure counts 100
    assert judged.top_10_mces.tolist() == [0, 0, 100]
    summary = summarise(judged)
    assert summary["mean"]["top_10_accuracy"] == pytest.approx(200 / 3)
    assert ((summary.low <= summary["mean"]) & (summary["mean"] <= summary.high)).all()


def test_the_command_prints_a_table(files, command):
    status, said = command("evaluate", *files, "--no-mces")
    assert status == 0
    assert "top_1_accuracy\t33.333" in said
    assert "mces" not in said


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (ANSWERS + "1\tCCO\n", "several answers for feature '1'"),
        (ANSWERS + "4\tC1CC\n", "feature '4' .* cannot be read"),
        ("feature_id\tsmiles\nx\tCCO\n", "No feature_id"),
        ("feature_id\tname\n1\tethanol\n", "needs the columns"),
    ],
)
def test_bad_answers_are_refused(answers, cause, files):
    files[0].write_text(answers)
    with pytest.raises(m.MoleRankerError, match=cause):
        m.evaluate(*files, mces=False)
