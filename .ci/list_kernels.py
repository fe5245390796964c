"""Write runtime/signatures.json from the kernels that the demo calls. Run it when their arguments have changed."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from numba import types
from numba.extending import is_jitted

from matchms_moleranker.cli.annotate import demo
from matchms_moleranker.runtime.first_run import SIGNATURES


def describe(kind: types.Type) -> str | dict[str, list]:
    """As ``numba_type`` reads it."""
    if isinstance(kind, types.BaseNamedTuple):
        record = kind.instance_class
        return {f"{record.__module__}:{record.__name__}": list(map(describe, kind))}
    return f"{kind.dtype}[{kind.ndim}]" if isinstance(kind, types.Array) else str(kind)


with tempfile.TemporaryDirectory() as out:
    # Once all is compiled, only the kernels that Python calls get a signature, and not their helpers.
    subprocess.run([sys.executable, "-m", "matchms_moleranker", "demo", "--out", out], check=True)
    demo(Path(out))
kernels = {
    f"{item.__module__}:{item.__name__}": item.signatures[0]
    for name, module in list(sys.modules.items())
    for item in (vars(module).values() if name.startswith("matchms_moleranker.") else ())
    if is_jitted(item) and item.signatures
}
lines = [f' "{name}": {json.dumps(list(map(describe, kernels[name])))}' for name in sorted(kernels)]
SIGNATURES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
