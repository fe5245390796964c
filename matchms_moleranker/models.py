"""Trained models: an ONNX file with a JSON manifest, run by ONNX Runtime."""

import hashlib
import json
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime

from matchms_moleranker.errors import MoleRankerError

Device = Literal["auto", "cpu", "cuda"]

MANIFEST_VERSION = 1
FEATURISER_VERSION = 1
"""Rises whenever a structure or spectrum turns into other numbers; models and prepared databases must agree with it."""

_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE / "onnx_models" if (_PACKAGE / "onnx_models").is_dir() else _PACKAGE.parent / "onnx_models"
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class Model:
    """One ONNX file, checked against its manifest. It computes on the calling thread, and threads may share it."""

    def __init__(self, path: Path, device: Device = "auto") -> None:
        content = path.read_bytes()
        self.manifest = _read_manifest(path, content)
        self.settings: dict[str, Any] = self.manifest["settings"]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # shapes differ from call to call
        options.log_severity_level = 3
        cuda = device != "cpu" and _has_nvidia_driver()
        self._session = onnxruntime.InferenceSession(content, options, [_CUDA, _CPU] if cuda else [_CPU])
        self._session.disable_fallback()
        # Only the session tells the truth: the GPU wheel lists CUDA as available on machines that have none.
        self.device = "cuda" if _CUDA in self._session.get_providers() else "cpu"
        self.batch_scale = 16 if self.device == "cuda" else 1
        """Batches that fit a processor's cache are too small for a GPU."""
        if device == "cuda" and self.device != "cuda":
            raise MoleRankerError(
                "CUDA does not work here; install the [cuda] extra on an NVIDIA machine, or use the CPU."
            )

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, inputs)


def model_path(name: str, folder: Path | None = None) -> Path:
    """The ONNX file in the user's ``folder`` or, where that lacks this model, the shipped one."""
    if folder is not None and not any(Path(folder).glob("*.onnx")):
        raise MoleRankerError(f"{folder} is no model folder: it holds no ONNX file.")
    own = Path(folder or SHIPPED) / f"{name}.onnx"
    return own if own.exists() else SHIPPED / own.name


def load_model(name: str, folder: Path | None = None, device: Device = "auto") -> Model:
    path = model_path(name, folder)
    return _load(path.resolve(), path.stat().st_mtime_ns, device)


@lru_cache(16)
def _load(path: Path, modified: int, device: Device) -> Model:
    return Model(path, device)


def _read_manifest(path: Path, content: bytes) -> dict[str, Any]:
    try:
        manifest = json.loads(path.with_suffix(".json").read_bytes())
    except (OSError, ValueError) as error:
        raise MoleRankerError(f"The manifest of {path} cannot be read: {error}.") from error
    for field, expected in (
        ("format_version", MANIFEST_VERSION),
        ("featuriser_version", FEATURISER_VERSION),
        ("sha256", hashlib.sha256(content).hexdigest()),
    ):
        if manifest.get(field) != expected:
            raise MoleRankerError(f"The manifest of {path} gives {field} {manifest.get(field)}, not {expected}.")
    return manifest


@lru_cache(1)
def _has_nvidia_driver() -> bool:
    """Asking for CUDA without a driver prints a page of errors, so look first."""
    if _CUDA not in onnxruntime.get_available_providers() or not shutil.which("nvidia-smi"):
        return False
    onnxruntime.preload_dlls()
    return True
