import pytest
import torch

from subtool.errors import UsageError
from subtool.pipeline.runner import ModelConfig, load_model
from subtool.whisper.backends.selection import select_device


@pytest.fixture
def gpu_mocker(monkeypatch):

    def mock_gpus(gpu_count, built=True, failure=None):
        def create_ones(size, device):
            if failure:
                raise RuntimeError(failure)
            return torch.full([size], 1.0)

        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: built)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu_count > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
        monkeypatch.setattr(torch, "ones", create_ones)

    return mock_gpus


def test_select_device_uses_working_gpu_and_falls_back_to_cpu(gpu_mocker, caplog):
    gpu_mocker(2)
    selected = [str(select_device(name)) for name in ("auto", "cuda:1", "cpu")]
    assert selected == ["cuda", "cuda:1", "cpu"]
    gpu_mocker(1, failure="no kernel image is available")
    assert select_device("auto").type == "cpu"
    gpu_mocker(0)
    assert select_device("auto").type == "cpu"
    [warning] = caplog.messages
    assert warning.startswith("Using the CPU: the GPU is out of memory")


@pytest.mark.parametrize(
    ("name", "gpu_setup", "cause"),
    [
        ("cuda", (0, False), "this build of torch has no CUDA"),
        ("cuda", (0,), "torch finds no GPU"),
        ("cuda:2", (2,), "the last GPU is cuda:1"),
        ("cuda:0", (1, True, "no kernel image"), "too old"),
        ("mps", (0,), "Apple silicon"),
        ("cuda:01", (2,), "unknown device"),
        ("gpu", (1,), "unknown device"),
    ],
)
def test_unusable_device_raises_single_line_usage_error(gpu_mocker, name, gpu_setup, cause):
    gpu_mocker(*gpu_setup)
    with pytest.raises(UsageError, match=cause) as raised:
        select_device(name)
    assert "\n" not in str(raised.value)


def test_missing_gpu_raises_before_model_lookup(gpu_mocker):
    gpu_mocker(0)
    stages = []
    with pytest.raises(UsageError, match="torch finds no GPU"):
        load_model(ModelConfig("tiny", "cuda", "auto"), stages.append)
    assert not stages
