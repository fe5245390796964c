"""No command replaces a file unasked, or leaves two runs mixed."""


def test_ccs_replaces_a_file_only_when_asked(command, tmp_path):
    (ions := tmp_path / "ions.csv").write_text("smiles,adduct\nNC(Cc1ccccc1)C(=O)O,M+H\n")
    (out := tmp_path / "notes.csv").write_text("mine")
    status, said = command("ccs", ions, "--out", out)
    assert (status, out.read_text()) == (1, "mine") and "--overwrite" in said
    assert command("ccs", ions, "--out", out, "--overwrite")[0] == 0 and "predicted_ccs" in out.read_text()


def test_a_workflow_that_fails_late_leaves_the_earlier_results(command, study_files, tmp_path):
    (workflow := tmp_path / "a.yaml").write_text("spectra_1: spectra.mgf\nout: out\n")
    assert command("run", workflow)[0] == 0
    (result := tmp_path / "out" / "spectra_1.mgf").write_text("earlier")
    assert "--overwrite" in command("run", workflow)[1]
    workflow.write_text(workflow.read_text() + "score_computations: [[mask, {operation: '>', value: 1}]]\n")
    assert "A mask follows" in command("run", workflow, "--overwrite")[1]
    assert list(result.parent.iterdir()) == [result] and result.read_text() == "earlier"


def test_the_demo_keeps_a_strangers_file(command, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "would be lost" in command("demo", "--out", tmp_path)[1]
    assert (tmp_path / "report.html").read_text() == "mine"
