"""The x86 kernels against the reference backend, at sizes that leave partial blocks."""

import numba
import pytest
import torch

from subtool.whisper.backends import simd
from subtool.whisper.backends.int8 import Int8Backend
from subtool.whisper.backends.reference import Backend, LayerNorm

pytestmark = pytest.mark.skipif(not simd.HAS_AVX2, reason="needs x86 with AVX2")
D_MODEL = 128


def compute_layer_update(backend, row_count):
    """Return the residual that attention and the MLP add to `row_count` random rows."""
    generator = torch.Generator().manual_seed(row_count)

    def sample_normal(*size):
        return torch.randn(*size, generator=generator)

    def create_linear(output_count, input_count):
        return backend.prepare_linear(
            [sample_normal(output_count, input_count) / input_count**0.5],
            sample_normal(output_count) / 10,
        )

    norm = LayerNorm(1 + sample_normal(D_MODEL) / 10, sample_normal(D_MODEL) / 10)
    initial = sample_normal(2, row_count, D_MODEL)
    x = initial.clone()
    qkv = backend.apply_norm_linear(x, norm, create_linear(3 * D_MODEL, D_MODEL))
    backend.add_projection(
        x,
        backend.compute_attention(qkv, 1 + torch.arange(row_count) % 8),
        create_linear(D_MODEL, D_MODEL),
    )
    backend.add_feed_forward(
        x, norm, create_linear(4 * D_MODEL, D_MODEL), create_linear(D_MODEL, 4 * D_MODEL)
    )
    return x - initial


@pytest.mark.parametrize("row_count", [1, 5, 7, 63, 65, 131])
def test_int8_layer_matches_reference(row_count):
    expected = compute_layer_update(Backend(torch.device("cpu")), row_count)
    error = compute_layer_update(Int8Backend(), row_count) - expected
    assert (error.norm(dim=2) / expected.norm(dim=2)).max() < 0.06


def test_result_is_independent_of_thread_count():
    backend, default_thread_count, results = Int8Backend(), numba.get_num_threads(), []
    for thread_count in (1, numba.config.NUMBA_NUM_THREADS, default_thread_count):
        numba.set_num_threads(thread_count)
        results.append(compute_layer_update(backend, 131))
    assert torch.equal(results[0], results[1])


def test_largest_products_do_not_overflow():
    generator, backend = torch.Generator().manual_seed(0), Int8Backend()
    is_nonzero = torch.rand(64, D_MODEL, generator=generator) < torch.linspace(1, 0.1, 64)[:, None]
    weights = torch.cat([is_nonzero.float(), -is_nonzero.float()])
    out = torch.zeros(1, len(weights))
    backend.add_projection(
        out, torch.ones(1, D_MODEL), backend.prepare_linear([weights], torch.zeros(len(weights)))
    )
    torch.testing.assert_close(out[0], weights.sum(1), rtol=0.02, atol=0)
