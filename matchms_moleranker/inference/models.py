"""Trained models: an ONNX file with a JSON manifest, run by ONNX Runtime."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime

from matchms_moleranker.errors import MoleRankerError
from matchms_moleranker.inference.vectors import TOLERANCE, read_vectors
from matchms_moleranker.settings import Device, Settings

MANIFEST_VERSION = 1
FEATURISER_VERSION = 1
"""Rises whenever a structure or spectrum turns into other numbers; models and prepared databases must agree with it."""

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "onnx_models" if (_PACKAGE / "onnx_models").is_dir() else _PACKAGE.parent / "onnx_models"
_RANKING_MODELS = (
    "common_fragments", "encoder", "tower", "ranker", "peak_formulas", "peak_tower", "quick_fragmenter", "fragmenter",
    "fusion", "calibration", "confidence", "retention",
)  # fmt: skip
_FORMULA_MODELS = ("formula_prior", "formula_ranker")
_CLASS_MODELS = ("spectrum_classes", "structure_classes")
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_OLDEST_DRIVERS = {"13": 580}
"""For each major version of CUDA, from NVIDIA's table of minor version compatibility."""


class Model:
    """One ONNX file, checked against its manifest. It computes on the calling thread, and threads may share it."""

    def __init__(self, path: Path, device: Device = "auto") -> None:
        content = path.read_bytes()
        self.manifest = _read_manifest(path, content)
        self.settings: dict[str, Any] = self.manifest["settings"]
        self.device = choose_device(device)
        self.batch_scale = 16 if self.device == "cuda" else 1
        """Batches that fit a processor's cache are too small for a GPU."""
        self._name = path.name
        with self._naming_gpu_faults():
            self._session = _open_session(content, self.device == "cuda")

    def __call__(self, **inputs: np.ndarray) -> list[np.ndarray]:
        with self._naming_gpu_faults():
            return self._session.run(None, inputs)

    @contextmanager
    def _naming_gpu_faults(self) -> Iterator[None]:
        """A GPU can run out of memory at any call. The run then stops, so that it never changes device unseen."""
        try:
            yield
        except Exception as error:
            if self.device == "cpu":
                raise
            raise MoleRankerError(f"{self._name} failed on the GPU ({_one_line(error)}); try --device cpu.") from error


def model_files(folder: Path | None = None) -> list[Path]:
    """The ONNX files in the user's ``folder`` or, without one, the shipped ones."""
    if paths := sorted(Path(folder or SHIPPED).glob("*.onnx")):
        return paths
    raise MoleRankerError(f"{folder} is no model folder: it holds no ONNX file.")


def model_path(name: str, folder: Path | None = None) -> Path:
    """The ONNX file in the user's ``folder`` or, where that lacks this model, the shipped one."""
    own = Path(folder or SHIPPED) / f"{name}.onnx"
    return own if folder is not None and own in model_files(folder) else SHIPPED / own.name


def load_model(name: str, folder: Path | None = None, device: Device = "auto") -> Model:
    state = (path := model_path(name, folder)).stat()
    return _load(path.absolute(), (state.st_ino, state.st_mtime_ns), device)


def model_of(settings: Settings, name: str) -> Model:
    """The model that a run uses."""
    return load_model(name, settings.model_folder, settings.device)


def ranking_checksums(settings: Settings) -> dict[str, str]:
    names = _RANKING_MODELS + _FORMULA_MODELS + _CLASS_MODELS
    return {name: model_of(settings, name).manifest["sha256"] for name in names}


@lru_cache(32)
def _load(path: Path, state: tuple[int, int], device: Device) -> Model:
    return Model(path, device)


def _read_manifest(path: Path, content: bytes) -> dict[str, Any]:
    try:
        manifest = json.loads(path.with_suffix(".json").read_bytes())
    except (OSError, ValueError) as error:
        raise MoleRankerError(f"The manifest of {path} cannot be read: {error}.") from error
    for field, expected, cause in (
        ("format_version", MANIFEST_VERSION, "another version of MoleRanker wrote it"),
        ("featuriser_version", FEATURISER_VERSION, "the model was trained on other features, so train it again"),
        ("sha256", hashlib.sha256(content).hexdigest(), "the ONNX file is damaged, or is not the one it describes"),
    ):
        given = manifest.get(field) if isinstance(manifest, dict) else None
        if given != expected:
            raise MoleRankerError(f"The manifest of {path} gives {field} {given}, not {expected}: {cause}.")
    return manifest


def _open_session(content: bytes, cuda: bool) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # shapes differ from call to call
    options.log_severity_level = 3
    _share_one_arena()
    options.add_session_config_entry("session.use_env_allocators", "1")
    # TF32, the default, keeps three digits: too few for the fragmenter's differences of sums.
    providers = [(_CUDA, {"use_tf32": "0"}), _CPU] if cuda else [_CPU]
    session = onnxruntime.InferenceSession(content, options, providers, enable_fallback=False)
    session.disable_fallback()
    # Only the session tells the truth: the GPU wheel lists CUDA as available on machines that have none.
    if cuda and _CUDA not in session.get_providers():
        raise RuntimeError("NVIDIA's libraries did not load; the [cuda] extra installs them")
    return session


@cache
def _share_one_arena() -> None:
    """An arena keeps the most memory that it has needed. With one for each model, those peaks would add up."""
    arena, usual = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, onnxruntime.OrtMemType.DEFAULT
    onnxruntime.create_and_register_allocator(onnxruntime.OrtMemoryInfo("Cpu", arena, 0, usual), None)


def choose_device(device: Device) -> Literal["cpu", "cuda"]:
    """Where the models run. The answer is the same for all of them."""
    if device == "cuda" and cuda_fault():
        raise MoleRankerError(f"CUDA does not work here: {cuda_fault()}.")
    return "cpu" if device == "cpu" or cuda_fault() else "cuda"


@cache
def cuda_fault() -> str:
    """Why the models cannot run on a GPU here; empty if a shipped one does, and reproduces its test vectors."""
    if _CUDA not in onnxruntime.get_available_providers():
        return _wheel_fault()
    if not shutil.which("nvidia-smi"):  # asking for CUDA without a driver prints a page of errors
        return "there is no NVIDIA driver (nvidia-smi is not on the PATH)"
    probe = SHIPPED / "fragmenter.onnx"
    vectors = read_vectors(probe)
    try:
        onnxruntime.preload_dlls()
        deviation = vectors.deviation(_open_session(probe.read_bytes(), True).run(None, vectors.inputs))
    except Exception as error:  # ONNX Runtime's errors share no other base
        return _one_line(error) + _cuda_needs()
    return f"its results are off by {deviation:.1e} on the test vectors" if deviation > TOLERANCE else ""


def _wheel_fault() -> str:
    """The two wheels share their files, so uninstalling either would break the other."""
    try:
        wheel = f"onnxruntime-gpu=={metadata.version('onnxruntime-gpu')}"
    except metadata.PackageNotFoundError:
        return "this build of ONNX Runtime lacks it, and pip installs onnxruntime-gpu only on x86-64 Linux and Windows"
    return f"onnxruntime has overwritten onnxruntime-gpu; run 'pip install --force-reinstall --no-deps {wheel}'"


def _cuda_needs() -> str:
    major = (onnxruntime.cuda_version or "").partition(".")[0]
    if major not in _OLDEST_DRIVERS:
        return ""
    return f" (ONNX Runtime {onnxruntime.__version__} needs CUDA {major} and driver {_OLDEST_DRIVERS[major]} or later)"


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")
