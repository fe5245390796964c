import re
import shlex
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.usefixtures("study_files")
@pytest.mark.parametrize("page", ["annotate.md", "matchms.md", "plugins.md"])
def test_the_examples_run(page, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    examples, names = re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text(), re.DOTALL), {}
    assert examples
    for language, code in examples:
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            Path("workflow.yaml").write_text(code)
        elif language == "bash":
            status, said = command(*shlex.split(code)[1:])
            assert status == 0, said
