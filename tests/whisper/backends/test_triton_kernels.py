import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from subtool.whisper.backends import kernel_validation
from subtool.whisper.backends.reference import MAX_TEXT_TOKENS, WINDOW_FRAMES, LayerNorm
from subtool.whisper.backends.static import PORTABLE_KERNELS, Kernels
from subtool.whisper.catalog import HEAD_DIM
from subtool.whisper.checkpoint import Checkpoint
from subtool.whisper.decoding import DecodeRequest
from subtool.whisper.dtw import CostMatrix
from subtool.whisper.engine import Engine
from tests.whisper.backends.fakes import FakeCudaBackend
from tests.whisper.backends.test_static import assert_results_match, process_window
from tests.whisper.tasks import run_task

pytestmark = pytest.mark.triton
kernels = pytest.importorskip("subtool.whisper.backends.triton_kernels")
DEVICE = torch.device("cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda")
MIN_SHARED_MEMORY_BYTES = 64 * 1024  # of any GPU that Triton supports


@pytest.fixture(autouse=True)
def fixed_seed():
    torch.manual_seed(0)


def sample_normal(*size, dtype=torch.float16):
    return torch.randn(size, device=DEVICE).to(dtype)


def assert_matches_reference(name, *arguments):
    actual = getattr(kernels, name)(*arguments)
    expected = getattr(PORTABLE_KERNELS, name)(*arguments)
    torch.testing.assert_close(
        actual, expected, rtol=kernel_validation.TOLERANCE, atol=kernel_validation.TOLERANCE
    )


@pytest.mark.parametrize("width", [64, 384, 1280])
def test_layer_norm_accepts_values_beyond_float16_range(width):
    x = sample_normal(2, 3, width, dtype=torch.float32) * 1e5 + 3e5
    assert_matches_reference(
        "apply_layer_norm",
        x,
        LayerNorm(*sample_normal(2, width, dtype=torch.float32)),
        torch.float16,
    )


@pytest.mark.parametrize(("query_count", "query_scale"), [(1, 1), (5, 8), (16, 1), (17, 1)])
def test_cross_attention_matches_reference(query_count, query_scale):
    cache, slots = sample_normal(3, 4, WINDOW_FRAMES, HEAD_DIM), torch.tensor([2, 0], device=DEVICE)
    assert_matches_reference(
        "compute_cross_attention",
        query_scale * sample_normal(2, query_count, 2 * HEAD_DIM),
        cache,
        slots,
    )


def test_self_attention_reads_only_beam_indices_up_to_position():
    positions = torch.tensor([[0], [63], [64], [MAX_TEXT_TOKENS - 2]], device=DEVICE)
    beam_indices = torch.randint(3, (4, MAX_TEXT_TOKENS), device=DEVICE)
    cache = sample_normal(4, MAX_TEXT_TOKENS, 4 * HEAD_DIM)
    beam_indices[torch.arange(MAX_TEXT_TOKENS, device=DEVICE) > positions] = 3
    cache[3] = torch.nan
    assert_matches_reference(
        "compute_cached_self_attention",
        sample_normal(4, 1, 6 * HEAD_DIM),
        cache,
        beam_indices,
        positions,
    )


@pytest.mark.parametrize("size", [(1, 1), (3, 1), (2, 2), (5, 1499)])
def test_median_filter_matches_reference(size):
    values = sample_normal(*size, dtype=torch.float32)
    assert torch.equal(
        kernels.apply_median_filter(values), PORTABLE_KERNELS.apply_median_filter(values)
    )


def test_dtw_paths_match_numba_including_ties():
    generator, matrices = np.random.default_rng(0), []
    for row_count in [1, 2, 2, 3, 3, 4, 5, 6, 7, 9, 12, 30]:
        is_optional = (generator.random(row_count) < 0.7) & (
            np.arange(row_count) % 2 == generator.integers(2)
        )
        is_optional &= row_count > 1
        frame_count = (~is_optional).sum() + generator.integers(6)
        costs = torch.tensor(
            generator.integers(-2, 3, (row_count, frame_count)), dtype=torch.float32
        )
        matrices.append(CostMatrix(costs.to(DEVICE), torch.tensor(is_optional, device=DEVICE)))
    assert kernel_validation.is_output_equivalent(
        kernels.compute_dtw_paths(matrices), PORTABLE_KERNELS.compute_dtw_paths(matrices)
    )


def test_dtw_path_stays_in_bounds_with_nan_costs():
    costs = torch.full((kernels.MIN_DTW_BLOCK_ROWS + 1, 4), torch.nan, device=DEVICE)
    matrices = [CostMatrix(costs, torch.arange(len(costs), device=DEVICE) % 2 == 0)]
    assert kernel_validation.is_output_equivalent(
        kernels.compute_dtw_paths(matrices), PORTABLE_KERNELS.compute_dtw_paths(matrices)
    )


@pytest.mark.skipif(DEVICE.type != "cpu", reason="the gpu test covers this")
def test_window_results_match_portable_kernels(random_model_directory, english_samples):
    results = []
    for source in kernels, PORTABLE_KERNELS:
        backend = FakeCudaBackend()
        selected = {name: getattr(source, name) for name in Kernels._fields}
        backend.kernels = Kernels(
            **selected | {"apply_layer_norm": PORTABLE_KERNELS.apply_layer_norm}
        )  # slow to interpret
        engine = Engine(Checkpoint(random_model_directory), backend, slot_count=1)
        request = DecodeRequest(engine.tokenizer.build_prefix("en"), width=2, max_new_tokens=3)
        results.append(
            [run_task(engine, process_window(engine.tokenizer, english_samples, request))]
        )
    assert_results_match(*results)


def test_every_kernel_compiles_for_h100():
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    command = [sys.executable, Path(__file__).with_name("compile_kernels.py"), "90"]
    output = subprocess.check_output(command, env=environment, text=True)
    compiled = [line.split() for line in output.splitlines()]
    assert len(compiled) == len(Kernels._fields)
    assert all(int(size) and int(shared) <= MIN_SHARED_MEMORY_BYTES for _, size, shared in compiled)


@pytest.fixture
def small_sample_arguments(monkeypatch):
    samples = kernel_validation.build_sample_arguments(
        DEVICE, window_count=1, head_count=1, beam_count=2
    )
    del samples["compute_dtw_paths"]
    monkeypatch.setattr(kernel_validation, "build_sample_arguments", lambda device: samples)


@pytest.mark.usefixtures("small_sample_arguments")
def test_incorrect_or_slower_kernel_is_not_selected(monkeypatch, caplog):
    times_ms = {kernels.compute_cross_attention: 3, kernels.compute_cached_self_attention: 1}
    monkeypatch.setattr(
        kernel_validation, "measure_graph_ms", lambda function: times_ms.get(function.func, 2)
    )
    monkeypatch.setattr(kernels, "apply_median_filter", torch.clone)
    selected = kernel_validation.select_kernels(DEVICE)
    assert selected == Kernels(
        apply_layer_norm=kernels.apply_layer_norm,
        compute_cached_self_attention=kernels.compute_cached_self_attention,
    )
    assert caplog.messages == [
        "Triton kernel apply_median_filter failed validation on this GPU; using torch."
    ]


@pytest.mark.usefixtures("small_sample_arguments")
def test_triton_failure_selects_portable_kernels(monkeypatch, caplog):
    def raise_compiler_error(*arguments):
        raise RuntimeError("Failed to find C compiler.\nMore about it")

    monkeypatch.setattr(kernels, "apply_layer_norm", raise_compiler_error)
    assert kernel_validation.select_kernels(DEVICE) == PORTABLE_KERNELS
    assert caplog.messages == [
        "Running without Triton, which is slower: Failed to find C compiler."
    ]
