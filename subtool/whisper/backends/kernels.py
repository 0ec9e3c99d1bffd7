"""numba kernels that quantize activations for the next matmul, in one pass over memory.

Row lengths must be multiples of LANES.
"""

from typing import Any

import numba as nb
import numpy as np

from subtool.whisper.backends import simd
from subtool.whisper.backends.numba_cache import create_jit_decorator
from subtool.whisper.backends.simd import LANES, broadcast_float32, load_vector, store_vector

Array = np.ndarray
f32 = np.float32
# Without "reassoc". numba optimises a kernel again for its disk cache, so reordered sums would
# round differently on the first run and on later ones.
FAST_MATH = {"afn", "arcp", "contract", "ninf", "nnan", "nsz"}
compile_inline = nb.njit(fastmath=FAST_MATH, error_model="numpy", inline="always")
compile_serial = create_jit_decorator(fastmath=FAST_MATH, error_model="numpy")
compile_parallel = create_jit_decorator(
    fastmath=FAST_MATH, error_model="numpy", parallel=True, nogil=True
)

ZERO_POINT = 128  # activations are stored as uint8


@compile_inline
def approximate_exp2(x: Any, scale: float) -> Any:
    """Return `scale * 2**x` for the SIMD vector `x`, within 1e-4, using a cubic polynomial."""
    x = simd.maximum(x, -60)
    integer_part = simd.floor(x)
    fraction = x - integer_part
    quadratic = (fraction * (0.077067 * scale) + 0.227645 * scale) * fraction + 0.695117 * scale
    cubic = quadratic * fraction + scale
    exponent_bits = simd.truncate_to_int32(integer_part) << 23
    return simd.bitcast_to_float32(simd.bitcast_to_int32(cubic) + exponent_bits)


@compile_inline
def quantize_row(row: Array, out: Array, limit: float, zero_point: int) -> Any:
    """Write `round(row / scale) + zero_point` to `out`; return scale = max(abs(row)) / `limit`."""
    max_magnitude = broadcast_float32(1e-9)
    for offset in range(0, len(row), LANES):
        max_magnitude = simd.maximum(max_magnitude, simd.absolute(load_vector(row, offset)))
    scale = simd.reduce_max(max_magnitude) / f32(limit)
    # Adding 128.5 makes values positive, so truncation rounds to nearest.
    for offset in range(0, len(row), LANES):
        rounded = simd.truncate_to_int32(load_vector(row, offset) * (f32(1) / scale) + 128.5)
        store_vector(out, offset, rounded + (zero_point - 128))
    return scale


@compile_parallel
def quantize_rows(rows: Array, out: Array, scales: Array) -> None:
    for i in nb.prange(len(rows)):
        scales[i] = quantize_row(rows[i], out[i], 127, ZERO_POINT)


@compile_parallel
def quantize_layer_norm(x: Array, weight: Array, bias: Array, out: Array, scales: Array) -> None:
    for i in nb.prange(len(x)):
        scales[i] = quantize_row(_normalize_row(x[i], weight, bias), out[i], 127, ZERO_POINT)


@compile_serial
def _normalize_row(source: Array, weight: Array, bias: Array) -> Array:
    width = len(weight)
    row = np.empty(width, f32)
    sums = squares = broadcast_float32(0)
    for offset in range(0, width, LANES):
        sums = sums + load_vector(source, offset)
    mean = simd.reduce_sum(sums) / f32(width)
    for offset in range(0, width, LANES):
        centered = load_vector(source, offset) - mean
        squares = squares + centered * centered
    inverse_std = f32(1) / np.sqrt(simd.reduce_sum(squares) / f32(width) + f32(1e-5))
    for offset in range(0, width, LANES):
        scaled = (load_vector(source, offset) - mean) * inverse_std * load_vector(weight, offset)
        store_vector(row, offset, scaled + load_vector(bias, offset))
    return row


@compile_parallel
def quantize_gelu(y: Array, out: Array, scales: Array) -> None:
    """Write tanh-approximated GELU(`y`) to uint8 `out`, with each row's scale in `scales`."""
    for i in nb.prange(len(y)):
        source, row = y[i], np.empty(y.shape[1], f32)
        for offset in range(0, len(row), LANES):
            x = load_vector(source, offset)
            exponent = simd.minimum((x * x * -0.1029432 - 2.3022082) * x, 60)
            store_vector(row, offset, x / (approximate_exp2(exponent, 1.0) + 1))
        scales[i] = quantize_row(row, out[i], 127, ZERO_POINT)
