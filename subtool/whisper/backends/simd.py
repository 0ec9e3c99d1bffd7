"""64-lane SIMD vectors for numba, and an int8 dot product that its vectorizer cannot generate.

LLVM splits a vector across as many registers as the CPU needs. These intrinsics are usable only in
compiled kernels. They access flat arrays at an element offset, without bounds checks.
"""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import batched
from typing import Any

import numba as nb
from llvmlite import ir
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, overload, register_model

intrinsic: Any = nb.extending.intrinsic  # its type annotation does not match its use as a decorator

LANES = 64
CACHE_LINE_WORDS = 16  # int32 words
CPU_FEATURES = set((vars(config)["CPU_FEATURES"] or get_host_cpu_features()).split(","))
HAS_AVX2 = "+avx2" in CPU_FEATURES
DOT_LANES = 16 if "+avx512vnni" in CPU_FEATURES else 8
# Dot products process a vector in subvectors of this many lanes, so that the sums of six rows stay
# in registers.
SUBVECTOR_LANES = LANES if "+avx512vnni" in CPU_FEATURES else 16
HAS_VNNI = bool(CPU_FEATURES & {"+avx512vnni", "+avxvnni"})
HAS_BFLOAT16 = "+avx512bf16" in CPU_FEATURES
# The largest for which a dot product with any int8 values cannot saturate.
MAX_UNSIGNED_OPERAND = 255 if HAS_VNNI else 127

I8, I16, I32, F32 = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()


class Vector(nb.types.Type):
    def __init__(self, scalar: Any, element: ir.Type, lane_count: int = LANES) -> None:
        self.scalar, self.llvm_type = scalar, ir.VectorType(element, lane_count)
        super().__init__(f"Vector({scalar}, {lane_count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm_type)


FLOAT32_VECTOR, INT32_VECTOR = Vector(nb.float32, F32), Vector(nb.int32, I32)
INT32_SUBVECTOR = Vector(nb.int32, I32, SUBVECTOR_LANES)


def _call_intrinsic(builder: Any, name: str, result: ir.Type, *args: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}")
    return builder.call(function, args, **options)


def _shuffle_lanes(builder: Any, first: Any, second: Any, lane_indices: Any) -> Any:
    mask = ir.VectorType(I32, len(lane_indices))(list(lane_indices))
    return builder.shuffle_vector(first, second, mask)


def _broadcast_scalar(builder: Any, value: Any, lane_count: int = LANES) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    first_lane = builder.insert_element(ir.VectorType(value.type, lane_count)(None), value, I32(0))
    return _shuffle_lanes(builder, first_lane, first_lane, [0] * lane_count)


def _get_vector_pointer(
    context: Any, builder: Any, signature: Any, args: Any, lane_count: int = LANES
) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector_type = ir.VectorType(context.get_data_type(signature.args[0].dtype), lane_count)
    return builder.bitcast(builder.gep(data, [args[1]]), vector_type.as_pointer())


@intrinsic
def load_vector(_typing: Any, array: Any, offset: Any) -> Any:
    """Return the 64 elements of `array` that start at index `offset`, as a SIMD vector.

    An int32 array gives an int32 vector. float32, bfloat16 (viewed as uint16) and float16 (viewed
    as int16) arrays give a float32 vector.
    """

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(_get_vector_pointer(context, builder, signature, args), align=1)
        if array.dtype == nb.int16:
            halves = builder.bitcast(lanes, ir.VectorType(ir.HalfType(), LANES))
            return builder.fpext(halves, FLOAT32_VECTOR.llvm_type)
        if array.dtype != nb.uint16:
            return lanes
        bits = builder.shl(builder.zext(lanes, INT32_VECTOR.llvm_type), INT32_VECTOR.llvm_type(16))
        return builder.bitcast(bits, FLOAT32_VECTOR.llvm_type)

    return (INT32_VECTOR if array.dtype == nb.int32 else FLOAT32_VECTOR)(array, nb.intp), emit_ir


@intrinsic
def store_vector(_typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write `vector` to `array`, starting at index `offset`.

    A uint16 `array` receives bfloat16 values, and an 8-bit `array` the low byte of each lane.
    """

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = args[2]
        if array.dtype == nb.uint16:
            int32_type = INT32_VECTOR.llvm_type
            rounded = builder.add(builder.bitcast(lanes, int32_type), int32_type(0x8000))
            lanes = builder.trunc(builder.lshr(rounded, int32_type(16)), ir.VectorType(I16, LANES))
        elif array.dtype.bitwidth == 8:
            lanes = builder.trunc(lanes, ir.VectorType(I8, LANES))
        builder.store(lanes, _get_vector_pointer(context, builder, signature, args), align=1)

    return nb.void(array, nb.intp, vector), emit_ir


@intrinsic
def load_subvector(_typing: Any, array: Any, offset: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_vector_pointer(context, builder, signature, args, SUBVECTOR_LANES)
        return builder.load(pointer, align=1)

    return INT32_SUBVECTOR(array, nb.intp), emit_ir


@intrinsic
def store_subvectors(_typing: Any, array: Any, offset: Any, subvectors: Any) -> Any:
    """Write each SIMD vector `subvectors[i]` to `array`, starting at index `offset + 64 * i`."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> None:
        first = _get_vector_pointer(context, builder, signature, args, SUBVECTOR_LANES)
        for index, lanes in enumerate(cgutils.unpack_tuple(builder, args[2])):
            builder.store(
                lanes, builder.gep(first, [I32(index * LANES // SUBVECTOR_LANES)]), align=1
            )

    return nb.void(array, nb.intp, subvectors), emit_ir


@intrinsic
def sum_bytes(_typing: Any, array: Any, offset: Any) -> Any:
    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(_get_vector_pointer(context, builder, signature, args), align=1)
        words = builder.zext(lanes, INT32_VECTOR.llvm_type)
        return _call_intrinsic(builder, "vector.reduce.add.v64i32", I32, words)

    return nb.int32(array, nb.intp), emit_ir


@intrinsic
def prefetch_cache_line(_typing: Any, array: Any, offset: Any) -> Any:
    """Prefetch `array[offset]` into the CPU cache. `offset` may be out of bounds."""

    def emit_ir(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _get_vector_pointer(context, builder, signature, args)
        address = builder.bitcast(pointer, I8.as_pointer())
        _call_intrinsic(builder, "prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))

    return nb.void(array, nb.intp), emit_ir


def _define_unary_intrinsic(source: Any, result: Any, build_ir: Callable[[Any, Any], Any]) -> Any:
    def resolve_signature(_typing: Any, value: Any) -> Any:
        return result(source), lambda _context, builder, _, args: build_ir(builder, args[0])

    return intrinsic(resolve_signature)


def _define_cast(source: Vector, result: Vector, instruction: str) -> Any:
    return _define_unary_intrinsic(
        source, result, lambda builder, x: getattr(builder, instruction)(x, result.llvm_type)
    )


def _define_float_function(name: str) -> Any:
    return _define_unary_intrinsic(
        FLOAT32_VECTOR, FLOAT32_VECTOR, lambda builder, x: _call_intrinsic(builder, name, x.type, x)
    )


def _define_binary_intrinsic(build_ir: Callable[[Any, Any, Any], Any]) -> Any:
    """Return a numba intrinsic f(vector, vector or scalar) whose LLVM IR comes from `build_ir`."""

    def resolve_signature(_typing: Any, first: Any, second: Any) -> Any:
        def emit_ir(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return build_ir(builder, args[0], _broadcast_scalar(builder, args[1]))

        return first(first, second if isinstance(second, Vector) else first.scalar), emit_ir

    return intrinsic(resolve_signature)


def _overload_operator(symbol: Any, vector_type: Vector, instruction: str, **options: Any) -> None:
    operation = _define_binary_intrinsic(
        lambda builder, a, b: getattr(builder, instruction)(a, b, **options)
    )
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if a == vector_type else None)


for _symbol, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul")):
    _overload_operator(getattr(operator, _symbol), FLOAT32_VECTOR, _instruction, flags=["contract"])
_overload_operator(operator.truediv, FLOAT32_VECTOR, "fdiv")
for _symbol, _instruction in (("add", "add"), ("mul", "mul"), ("or_", "or_"), ("xor", "xor")):
    _overload_operator(getattr(operator, _symbol), INT32_VECTOR, _instruction)
_overload_operator(operator.lshift, INT32_VECTOR, "shl")

maximum = _define_binary_intrinsic(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
minimum = _define_binary_intrinsic(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
broadcast_float32 = _define_unary_intrinsic(nb.float32, FLOAT32_VECTOR, _broadcast_scalar)
broadcast_int32 = _define_unary_intrinsic(nb.int32, INT32_VECTOR, _broadcast_scalar)
broadcast_subvector = _define_unary_intrinsic(
    nb.int32, INT32_SUBVECTOR, lambda b, x: _broadcast_scalar(b, x, SUBVECTOR_LANES)
)
convert_to_float32 = _define_cast(INT32_VECTOR, FLOAT32_VECTOR, "sitofp")
truncate_to_int32 = _define_cast(FLOAT32_VECTOR, INT32_VECTOR, "fptosi")
bitcast_to_float32 = _define_cast(INT32_VECTOR, FLOAT32_VECTOR, "bitcast")
bitcast_to_int32 = _define_cast(FLOAT32_VECTOR, INT32_VECTOR, "bitcast")
absolute = _define_float_function("fabs.v64f32")
floor = _define_float_function("floor.v64f32")
reduce_max = _define_unary_intrinsic(
    FLOAT32_VECTOR,
    nb.float32,
    lambda b, x: _call_intrinsic(b, "vector.reduce.fmax.v64f32", F32, x, fastmath=["fast"]),
)


def _sum_lanes(builder: Any, vector: Any) -> Any:
    """Emit IR that sums `vector` pairwise, because LLVM's own reduction has no fixed order."""
    while half := vector.type.count // 2:
        low, high = (
            _shuffle_lanes(builder, vector, vector, range(offset, offset + half))
            for offset in (0, half)
        )
        # Explicit flags stop numba from adding its own.
        vector = builder.fadd(low, high, flags=["nnan"])
    return builder.extract_element(vector, I32(0))


reduce_sum = _define_unary_intrinsic(FLOAT32_VECTOR, nb.float32, _sum_lanes)


def _emit_register_dot_product(builder: Any, sums: Any, *operands: Any) -> Any:
    pairs = batched(operands, 2)
    if HAS_VNNI:
        name = f"x86.avx512.vpdpbusd.{32 * DOT_LANES}"
        for pair in pairs:
            sums = _call_intrinsic(builder, name, sums.type, sums, *pair)
        return sums
    int8_vector, int16_vector = ir.VectorType(I8, 32), ir.VectorType(I16, 16)
    products = []
    for pair in pairs:
        int8_pair = [builder.bitcast(x, int8_vector) for x in pair]
        products.append(_call_intrinsic(builder, "x86.avx2.pmadd.ub.sw", int16_vector, *int8_pair))
    int16_sums = reduce(builder.add, products)
    widened = _call_intrinsic(builder, "x86.avx2.pmadd.wd", sums.type, int16_sums, int16_vector(1))
    return builder.add(sums, widened)


@intrinsic
def accumulate_dot_products(_typing: Any, sums: Any, operands: Any) -> Any:
    """Return the int32 SIMD vector `sums` plus byte dot products, like x86's VPDPBUSD.

    `operands` is (a, b) or (a, b, a2, b2): vectors with four bytes per lane, uint8 in a and int8 in
    b. Each lane gains `a[0] * b[0] + ... + a[3] * b[3]` for each pair. Without VNNI, the products
    of bytes 0 and 1, summed over all pairs, must fit in 16 bits, as must those of bytes 2 and 3.
    """

    def emit_ir(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        subvectors = args[0], *cgutils.unpack_tuple(builder, args[1])
        parts = []
        for offset in range(0, SUBVECTOR_LANES, DOT_LANES):
            lane_indices = range(offset, offset + DOT_LANES)
            registers = [_shuffle_lanes(builder, each, each, lane_indices) for each in subvectors]
            parts.append(_emit_register_dot_product(builder, *registers))
        while len(parts) > 1:
            lane_indices = range(2 * parts[0].type.count)
            parts = [_shuffle_lanes(builder, a, b, lane_indices) for a, b in batched(parts, 2)]
        return parts[0]

    return sums(sums, operands), emit_ir
