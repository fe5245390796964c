"""A stranger's evidence with descriptors, from fitting to the report."""

import json
import re

import pandas as pd
import pytest
from matchms import Spectrum

from matchms_moleranker import add_ranked_hits, annotate, attached

HELP = "Does our lab's assay find this structure?"
PLUGIN = f'''
from pathlib import Path

import numpy as np
from matchms_moleranker import Evidence, FeatureResult, Per, Stage, hookimpl

def assay(case):
    """Its first descriptor says nothing, so it counts only once it is fitted."""
    found = Path(__file__).with_name("found.txt").read_text().split()
    case.kept["found"] = np.isin(case.candidates.records["smiles"].to_pylist(), found)[case.candidates.row]
    return np.c_[np.zeros(len(case.candidates)), 3.0 * case.kept["found"]]

def count(case):
    return dict(assay_hits=np.bincount(case.candidates.feature, case.kept["found"], len(case.study.features)))

ASSAY = Evidence(Stage.SCREEN, assay, "{HELP}", descriptors=["nothing", "found"], keeps=dict(found=Per.CANDIDATE))
moleranker_evidence = hookimpl(lambda: dict(assay=ASSAY))
moleranker_feature_results = hookimpl(lambda: dict(counts=FeatureResult(count, dict(assay_hits="Found by the assay"))))
'''


def test_a_plugins_descriptors_are_fitted_and_shown(toy, tmp_path, install_plugin, command, request):
    install_plugin(PLUGIN)
    spectra, db = pd.read_parquet(toy / "spectra.parquet"), toy / "structures.parquet"
    held_out = spectra.query("split == 'val'").groupby(spectra.smiles.str.count("[Cc]")).head(6)
    pd.concat([spectra.query("split == 'train'").head(4), held_out]).to_parquet(tmp_path / "few.parquet")
    (tmp_path / "found.txt").write_text("\n".join(held_out.smiles))
    models = tmp_path / "models"
    status, said = command(
        "train", "ranker", tmp_path / "few.parquet", "--structures", db, "--parts", "fusion", "--out", models
    )
    assert status == 0 and re.search(r"Warning: .* rest on \d+ val molecules and 0 studies", said), said
    assert json.loads((models / "fusion.json").read_text())["settings"]["descriptors"]["assay"] == ["nothing", "found"]

    example = held_out.iloc[0]
    precursor = pd.read_parquet(db).set_index("smiles").mass[example.smiles] + 1.007276
    spectrum = Spectrum(example.mz.copy(), example.intensity.copy(), {"precursor_mz": precursor, "adduct": "[M+H]+"})
    options = {"db": db, "models": models, "top": 500}
    found = annotate([spectrum], out=tmp_path / "run", **options).candidates.set_index("smiles")
    assert not annotate([spectrum], db=db).candidates.assay.any()  # with the shipped models
    assert attached(add_ranked_hits(spectrum, **options), "hits")["assay_hits"] == (found.assay > 0).sum() > 0
    (tmp_path / "found.txt").write_text("")
    missed = annotate([spectrum], **options).candidates.set_index("smiles")
    assert missed.probability[example.smiles] < found.probability[example.smiles]
    assert missed.probability.sum() < found.probability.sum()

    assert pd.read_csv(tmp_path / "run" / "candidates.tsv", sep="\t").assay.max() == pytest.approx(found.assay.max())
    for name in "features.tsv", "network.graphml", "annotations.mztab":
        assert "assay_hits" in (tmp_path / "run" / name).read_text()
    page = request.getfixturevalue("browser").new_page(offline=True)
    page.goto((tmp_path / "run" / "report.html").as_uri())
    assert page.get_by_title(HELP).inner_text().lower() == "assay"
    assert "Found by the assay" in page.locator("#detail").inner_text()
