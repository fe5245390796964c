"""Choosing a device, with a stand-in for the GPU that computes on the CPU and can go wrong as a real one does."""

import onnxruntime
import pandas as pd
import pytest

from matchms_moleranker import MoleRankerError
from matchms_moleranker.inference import models
from matchms_moleranker.inference.models import SHIPPED, Model, model_files
from matchms_moleranker.inference.vectors import read_vectors

CUDA = "CUDAExecutionProvider"
TOWER = SHIPPED / "tower.onnx"


@pytest.fixture
def gpu(monkeypatch):
    class Session(onnxruntime.InferenceSession):
        fault = ""

        def __init__(self, content, options, providers, **others):
            self.cuda = len(providers) > 1 and self.fault != "libraries"
            super().__init__(content, options, providers[-1:], **others)

        def get_providers(self):
            return [CUDA] * self.cuda + super().get_providers()

        def run(self, names, inputs):
            if self.cuda and self.fault == "memory":
                raise RuntimeError("out of\nmemory")
            wrong = self.cuda and self.fault in ("results", *inputs)
            return [1.01 * output if wrong else output for output in super().run(names, inputs)]

    cpu = ["CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CUDA] * (Session.fault != "wheel") + cpu)
    monkeypatch.setattr(onnxruntime, "cuda_version", "13.0")
    monkeypatch.setattr(models.shutil, "which", lambda name: Session.fault != "driver")
    caches = models.cuda_fault, models._load
    for cache in caches:
        cache.cache_clear()
    yield Session
    for cache in caches:
        cache.cache_clear()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("wheel", "onnxruntime-gpu"),
        ("driver", "no NVIDIA driver"),
        ("libraries", r"\[cuda\] extra.* needs CUDA 13 and driver 580"),
        ("memory", "out of memory"),
        ("results", "off by"),
    ],
)
def test_auto_avoids_a_broken_gpu_and_cuda_says_why(gpu, fault, reason):
    gpu.fault = fault
    assert Model(TOWER, "auto").device == "cpu"
    with pytest.raises(MoleRankerError, match=f"CUDA does not work here: .*{reason}"):
        Model(TOWER, "cuda")


def test_a_gpu_that_fails_later_stops_the_run(gpu):
    model, gpu.fault = Model(TOWER, "auto"), "memory"
    with pytest.raises(MoleRankerError, match=r"tower\.onnx failed on the GPU \(out of memory\)"):
        model(**read_vectors(TOWER).inputs)


def test_annotate_says_which_device_ran_and_large_batches_change_nothing(gpu, study_files, tmp_path, command):
    for device, ran in ("auto", "CUDA"), ("cpu", "CPU"):
        status, said = command("annotate", study_files[0], "--out", tmp_path / ran, "--device", device)
        assert status == 0 and f"ran on the {ran}" in said
    tables = (pd.read_csv(tmp_path / ran / "features.tsv", sep="\t") for ran in ("CUDA", "CPU"))
    pd.testing.assert_frame_equal(*tables, atol=2e-3)


def test_devices_checks_and_times_every_model_on_both(gpu, command):
    status, said = command("devices", "--copies", 3)
    rows = {line.split()[0]: line.split()[1:] for line in said.splitlines()}
    assert status == 0 and "takes CUDA" in said
    assert all(len(list(map(float, rows[path.stem]))) == 4 for path in model_files())
    gpu.fault = "on_bits"
    status, said = command("devices", "--copies", 1)
    assert status == 1 and said.endswith("for peak_tower on cuda, retention on cuda, tower on cuda.")


def test_devices_without_a_gpu_gives_the_reason(gpu, command):
    gpu.fault = "driver"
    status, said = command("devices", "--copies", 1)
    assert status == 0 and "takes the CPU: there is no NVIDIA driver" in said and "cuda ms" not in said
    assert command("devices", "--device", "cuda")[0] == 1


def test_a_wheel_is_advised_only_where_it_was_installed(gpu, monkeypatch):
    gpu.fault = "wheel"
    monkeypatch.setattr(models.metadata, "version", lambda name: "1.32.0")
    assert "pip install --force-reinstall --no-deps onnxruntime-gpu==1.32.0" in models.cuda_fault.__wrapped__()
    monkeypatch.setattr(models.metadata, "version", lambda name: models.metadata.distribution("no-such-wheel"))
    assert "only on x86-64" in models.cuda_fault.__wrapped__()
