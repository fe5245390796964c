import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from matchms_moleranker.inference.models import SHIPPED, Model, load_model, model_files
from matchms_moleranker.inference.vectors import TOLERANCE, deviation, read_vectors, vectors_path
from matchms_moleranker.runtime.files import checksum
from matchms_moleranker.training.onnx_io import export_model

CHECKOUT = Path(__file__).parents[2]
PAGE = (CHECKOUT / "docs" / "hosts.md").read_text()
OTHER_PAGES = "classes.md", "denovo.md", "formulas.md", "retention.md"
needs_node = pytest.mark.skipif(
    not (CHECKOUT / "hosts" / "node" / "node_modules").is_dir(), reason="run npm install in hosts/node"
)


def node(folder):
    done = subprocess.run(["node", CHECKOUT / "hosts" / "node" / "check.mjs", folder], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def edit(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.fixture
def folder(tmp_path):
    for path in SHIPPED.glob("fusion.*"):
        shutil.copy(path, tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    class Masked(torch.nn.Linear):
        def forward(self, rows, hidden):
            return super().forward(rows).masked_fill(hidden[:, None], -torch.inf), ~hidden, rows.argmax(1)

    torch.manual_seed(0)
    network, path = Masked(3, 1000), tmp_path_factory.mktemp("exported") / "masked.onnx"
    example = {"rows": torch.randn(500, 3), "hidden": torch.arange(500) % 2 == 0}
    export_model(network, example, dict.fromkeys(example, ("rows",)), ["scores", "shown", "best"], path)
    return network, path


@pytest.mark.parametrize("path", model_files(), ids=lambda path: path.stem)
def test_each_shipped_model_has_vectors_and_is_documented(path):
    model, vectors = Model(path, "cpu"), read_vectors(path)
    assert vectors.deviation(model(**vectors.inputs)) <= TOLERANCE
    pages = PAGE + "".join((CHECKOUT / "docs" / name).read_text() for name in OTHER_PAGES)
    assert not [name for name in (path.name, *vectors.inputs, *vectors.outputs) if f"`{name}`" not in pages]


def test_an_export_brings_small_vectors_that_torch_agrees_with(exported):
    network, path = exported
    vectors = read_vectors(path)
    outputs = [output.detach().numpy() for output in network(*map(torch.from_numpy, vectors.inputs.values()))]
    assert vectors.deviation(outputs) <= TOLERANCE < vectors.deviation([1.01 * outputs[0], *outputs[1:]])
    assert vectors_path(path).stat().st_size < 20_000


@pytest.mark.parametrize("found", [[1, 2, 0], [1, np.nan, -np.inf], [1, 2, np.inf], [1, 2.1, -np.inf]])
def test_no_wrong_value_passes(found):
    assert deviation(np.array(found), np.array([1, 2, -np.inf])) > TOLERANCE


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda stem: stem.with_suffix(".onnx").write_bytes(b"cut short"), "gives sha256 .* is damaged"),
        (lambda stem: edit(stem.with_suffix(".json"), featuriser_version=0), "featuriser_version 0, .* train it again"),
        (lambda stem: edit(stem.with_suffix(".json"), format_version=9), "format_version 9, .* another version"),
        (lambda stem: stem.with_suffix(".json").write_text("[]"), "format_version None"),
        (lambda stem: stem.with_suffix(".json").unlink(), "cannot be read"),
    ],
)
def test_a_folder_that_does_not_fit_is_refused_with_the_reason(folder, study_files, command, damage, reason):
    damage(folder / "fusion")
    for arguments in ("annotate", study_files[0], "--out", folder / "run"), ("devices",):
        status, said = command(*arguments, "--models", folder)
        assert status == 1 and re.search(f"Error: The manifest of .*fusion.onnx.*{reason}", said)


def test_a_folder_needs_no_vectors_to_load_but_stale_ones_fail_the_check(folder, command):
    edit(folder / "fusion.vectors.json", sha256="0")
    assert "test vectors" in command("devices", "--models", folder)[1]
    (folder / "fusion.vectors.json").unlink()
    assert load_model("fusion", folder).manifest["sha256"] == checksum(folder / "fusion.onnx")
    status, said = command("devices", "--models", folder)
    assert status == 0 and "not checked" in said


@needs_node
def test_node_reproduces_a_new_export_and_notices_a_wrong_answer(exported, folder):
    assert node(exported[1].parent)[0] == 0
    outputs = json.loads((folder / "fusion.vectors.json").read_text())["outputs"]
    outputs["shares"]["data"][-1] += 0.5
    edit(folder / "fusion.vectors.json", outputs=outputs)
    status, said = node(folder)
    assert status == 1 and "fusion: FAILED, the outputs deviate" in said


@needs_node
def test_the_examples_run(command):
    """All but npm install, which has run if this test does."""
    lines = "".join(re.findall(r"```bash\n(.*?)```", PAGE, re.DOTALL)).splitlines()
    for program, *arguments in map(shlex.split, lines):
        if program == "moleranker":
            assert command(*arguments, "--copies", 2)[0] == 0
        elif program != "npm":
            said = subprocess.run(
                [program, *arguments], cwd=CHECKOUT, capture_output=True, text=True, check=True
            ).stdout
            assert said.count("agrees") == len(model_files())
