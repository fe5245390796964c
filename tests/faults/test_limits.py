"""Past a stated limit one feature is refused by name, and the others are ranked as before."""

from pathlib import Path

import numpy as np
import pytest

from matchms_moleranker import annotate
from matchms_moleranker.chemistry.topology import MAX_ATOMS
from matchms_moleranker.reading.headers import HEAVIEST_ION, MOST_PEAKS


def block(name, mz, peaks=3, charge=1):
    lines = "".join(f"{position:.4f} {1 + n % 97}\n" for n, position in enumerate(np.linspace(50, 1000, peaks)))
    return f"\nBEGIN IONS\nFEATURE_ID={name}\nPEPMASS={mz}\nCHARGE={charge}+\n{lines}END IONS\n"


def test_the_run_goes_on(study_files, tmp_path):
    spectra, _ = study_files
    before = annotate(spectra).features
    extreme = {
        "dense": (block("dense", 195.0877, MOST_PEAKS), "ranked"),
        "denser": (block("denser", 195.0877, MOST_PEAKS + 1) + block("denser", 195.0877), "too_many_peaks"),
        "heavy": (block("heavy", HEAVIEST_ION), "no_candidates"),
        "heavier": (block("heavier", 1e25), "too_heavy"),
        "protein": (block("protein", 1000.5, charge=20), "too_heavy"),
        "overcharged": (block("overcharged", 51.7777, charge=10**30), "no_candidates"),
    }
    spectra.write_text(spectra.read_text() + "".join(text for text, _ in extreme.values()))
    after = annotate(spectra, out=tmp_path / "out").features.set_index("feature_id")
    assert after["status"].tolist() == [*before["status"], *(status for _, status in extreme.values())]
    assert "100,001 peaks; the limit is 100,000" in after["detail"]["denser"]
    assert "20,010 Da; the limit is 20,000" in after["detail"]["protein"]


@pytest.mark.parametrize("limit", [MOST_PEAKS, HEAVIEST_ION, MAX_ATOMS])
def test_the_manual_states_it(limit):
    section = (Path(__file__).parents[2] / "docs" / "annotate.md").read_text(encoding="utf-8").split("## Limits")[1]
    assert f"| {limit:,}" in section
