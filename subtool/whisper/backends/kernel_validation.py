"""Validating each Triton kernel on the current GPU before it is used."""

import logging
import math
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from subtool.whisper.backends.cuda_graphs import capture_graph, summarize_error
from subtool.whisper.backends.reference import MAX_TEXT_TOKENS, WINDOW_FRAMES, LayerNorm
from subtool.whisper.backends.static import PORTABLE_KERNELS, Kernels
from subtool.whisper.catalog import HEAD_DIM
from subtool.whisper.dtw import CostMatrix

log = logging.getLogger(__name__)

# Used only if faster than torch's attention.
BENCHMARKED_KERNELS = ("compute_cross_attention", "compute_cached_self_attention")
TOLERANCE = 5e-3  # relative and absolute, for float16 results
TIMING_REPLAY_COUNT = 5  # a guess


def select_kernels(device: torch.device) -> Kernels:
    """Return the kernels to use: Triton's where their output on `device` matches the reference.

    Those in BENCHMARKED_KERNELS must also be faster. Any exception disables all Triton kernels.
    """
    if not find_spec("triton"):
        return PORTABLE_KERNELS
    selected_kernels = {}
    try:
        from subtool.whisper.backends import triton_kernels

        for name, arguments in build_sample_arguments(device).items():
            kernel = getattr(triton_kernels, name)
            run_triton = partial(kernel, *arguments)
            run_reference = partial(getattr(PORTABLE_KERNELS, name), *arguments)
            if not is_output_equivalent(run_triton(), run_reference()):
                log.warning("Triton kernel %s failed validation on this GPU; using torch.", name)
            elif name not in BENCHMARKED_KERNELS or measure_graph_ms(run_triton) < measure_graph_ms(
                run_reference
            ):
                selected_kernels[name] = kernel
    except Exception as error:  # the type varies: no C compiler, an old GPU, a read-only cache
        log.warning("Running without Triton, which is slower: %s", summarize_error(error))
        return PORTABLE_KERNELS
    return Kernels(**selected_kernels)


def build_sample_arguments(
    device: torch.device, window_count: int = 12, head_count: int = 20, beam_count: int = 4
) -> dict[str, tuple[Any, ...]]:
    """Return random arguments of realistic shapes for testing each kernel, by kernel name."""
    generator = torch.Generator(device).manual_seed(0)
    d_model = head_count * HEAD_DIM
    row_count = window_count * beam_count

    def sample_normal(*size: int, dtype: torch.dtype = torch.float16) -> Tensor:
        return torch.randn(size, generator=generator, dtype=dtype, device=device)

    def sample_integers(limit: int, *size: int) -> Tensor:
        return torch.randint(limit, size, generator=generator, device=device)

    def sample_cost_matrix(matrix_rows: int, frame_count: int) -> CostMatrix:
        is_optional = torch.arange(matrix_rows, device=device) % 5 == 0
        return CostMatrix(sample_normal(matrix_rows, frame_count, dtype=torch.float32), is_optional)

    residual = sample_normal(row_count, 1, d_model).float()
    norm = LayerNorm(*sample_normal(2, d_model).float())
    cross_attention_cache = sample_normal(2 * window_count, 2 * head_count, WINDOW_FRAMES, HEAD_DIM)
    self_attention_cache = sample_normal(row_count, MAX_TEXT_TOKENS, 2 * d_model)
    slots = torch.arange(2 * window_count - 1, 0, -2, device=device)
    beam_indices = sample_integers(row_count, row_count, MAX_TEXT_TOKENS)
    positions = sample_integers(MAX_TEXT_TOKENS // 2, row_count, 1)
    return {
        "apply_layer_norm": (residual, norm, torch.float16),
        "compute_cross_attention": (
            4 * sample_normal(window_count, beam_count, d_model),
            cross_attention_cache,
            slots,
        ),
        "compute_cached_self_attention": (
            sample_normal(row_count, 1, 3 * d_model),
            self_attention_cache,
            beam_indices,
            positions,
        ),
        "apply_median_filter": (sample_normal(row_count, WINDOW_FRAMES - 1).float(),),
        "compute_dtw_paths": ([sample_cost_matrix(141, 170), sample_cost_matrix(8, 31)],),
    }


def is_output_equivalent(actual: Any, expected: Any) -> bool:
    if isinstance(actual, Tensor):
        return torch.allclose(actual.float(), expected.float(), TOLERANCE, TOLERANCE)
    return [path.tolist() for path in actual] == [path.tolist() for path in expected]


def measure_graph_ms(function: Callable[[], Any]) -> float:
    """Return the fastest of several CUDA graph replays of a warmed-up `function`, in ms."""
    graph, min_ms = capture_graph(function), math.inf
    for _ in range(TIMING_REPLAY_COUNT):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        min_ms = min(min_ms, start.elapsed_time(end))
    return min_ms
