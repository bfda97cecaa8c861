"""Short vectors as numba values, for loops that LLVM does not vectorise well on its own.

These are LLVM's generic vectors, which it splits into whatever the processor has: AVX-512,
AVX2, SSE or NEON. They take + - * / & | << >> and comparisons, with a vector or a scalar on
the right. `load` and `store` index a C-contiguous array as if it were flat, and check nothing.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from textond.pipeline.jit.kernel_cache import inlined

FLOATS = 16  # float32 lanes in 512 bits
SHORTS = 32  # 16-bit lanes in 512 bits

_INDEX = ir.IntType(32)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)


def padded(count: int, lanes: int = FLOATS) -> int:
    """`count`, rounded up to whole vectors."""
    return -(-count // lanes) * lanes


@inlined
def aligned_zeros(count: int, dtype: Any) -> Any:
    """Zeros that start on a cache line."""
    room = np.zeros(count + 64, dtype)
    start = (-np.int64(room.ctypes.data) & 63) // room.itemsize
    return room[start : start + count]


class Vector(types.Type):  # type: ignore[misc]
    """The numba type of `lanes` values of one dtype."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = types.unliteral(dtype), lanes
        self.real = isinstance(self.dtype, types.Float)
        super().__init__(f"Vector({self.dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _spread(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    """`value` as a vector: itself, or a scalar in every lane."""
    if isinstance(source, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, source, vector.dtype), _INDEX(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INDEX, vector.lanes), None))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    index = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, vector: Vector, result: Any, *args: Any, **options: Any) -> Any:
    suffix = f"v{vector.lanes}{'f' if vector.real else 'i'}{vector.dtype.bitwidth}"
    shape = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}")
    return builder.call(function, args, **options)


@_intrinsic
def load(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`lanes` successive values, from a flat index on. `lanes` must be a constant."""
    if array.layout != "C" or not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, index, lanes), emit


@_intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """The reverse of `load`."""
    if array.layout != "C" or not isinstance(vector, Vector) or array.dtype != vector.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.none(array, index, vector), emit


@_intrinsic
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """One value in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(value, lanes.literal_value)
    return vector(value, lanes), lambda context, builder, _, args: _spread(
        context, builder, args[0], value, vector
    )


@_intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """`chosen`, a vector, in the lanes where `mask` holds; elsewhere `other`."""
    return chosen(mask, chosen, other), lambda context, builder, _, args: builder.select(
        args[0], args[1], _spread(context, builder, args[2], other, chosen)
    )


@_intrinsic
def to_float(typing: Any, vector: Any) -> Any:
    """Each whole-numbered lane as float32."""
    result = Vector(types.float32, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convert = builder.sitofp if vector.dtype.signed else builder.uitofp
        return convert(args[0], context.get_value_type(result))

    return result(vector), emit


@_intrinsic
def to_int(typing: Any, vector: Any) -> Any:
    """Each lane as int32, rounded towards zero."""
    result = Vector(types.int32, vector.lanes)
    return result(vector), lambda context, builder, _, args: builder.fptosi(
        args[0], context.get_value_type(result)
    )


@_intrinsic
def lane_numbers(typing: Any) -> Any:
    """0, 1, 2 and so on, as FLOATS lanes of int32."""
    result = Vector(types.int32, FLOATS)
    return result(), lambda context, *_: ir.Constant(context.get_value_type(result), list(range(FLOATS)))


@_intrinsic
def pick(typing: Any, table: Any, places: Any) -> Any:
    """table[places], lane by lane. LLVM makes it one shuffle where the processor has a wide enough one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picked = ir.Constant(args[0].type, ir.Undefined)
        for lane in map(_INDEX, range(table.lanes)):
            value = builder.extract_element(args[0], builder.extract_element(args[1], lane))
            picked = builder.insert_element(picked, value, lane)
        return picked

    return table(table, places), emit


@_intrinsic
def reinterpret(typing: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as another dtype of the same width."""
    result = Vector(dtype.instance_type, vector.lanes)
    return result(vector, dtype), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


@_intrinsic
def first(typing: Any, mask: Any) -> Any:
    """The lowest lane in which `mask` holds; the last lane if it holds in none."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = ir.IntType(64)
        bits = builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), word)
        return builder.cttz(builder.or_(bits, word(1 << (mask.lanes - 1))), ir.IntType(1)(1))

    return types.int64(mask), emit


@_intrinsic
def any_lane(typing: Any, mask: Any) -> Any:
    """Whether `mask` holds in some lane."""
    word = ir.IntType(mask.lanes)
    return types.boolean(mask), lambda context, builder, _, args: builder.icmp_unsigned(
        "!=", builder.bitcast(args[0], word), word(0)
    )


@_intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, in any order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        real = ir.FloatType()
        return _call(builder, "vector.reduce.fadd", vector, real, real(-0.0), args[0], fastmath=["reassoc"])

    return types.float32(vector), emit


@_intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The highest lane. None may be NaN."""
    return types.float32(vector), lambda context, builder, _, args: _call(
        builder, "vector.reduce.fmax", vector, ir.FloatType(), args[0], fastmath=["nnan", "nsz"]
    )


@_intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    """The square root of each lane."""
    return vector(vector), lambda context, builder, _, args: _call(
        builder, "sqrt", vector, args[0].type, args[0]
    )


def _define(operation: Any, build: Callable[..., Any], compares: bool = False) -> None:
    @_intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        result = Vector(types.boolean, left.lanes) if compares else left
        return result(left, right), lambda context, builder, _, args: build(
            builder, left, args[0], _spread(context, builder, args[1], right, left)
        )

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if isinstance(left, Vector) else None

    overload(operation, strict=False)(choose)


def _arithmetic(name: str, whole: str | None, real: str | None) -> None:
    def build(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        if vector.real:
            return getattr(builder, str(real))(left, right, flags=["contract"])
        return getattr(builder, str(whole))(left, right)

    _define(getattr(operator, name), build)
    _define(getattr(operator, "i" + name.rstrip("_")), build)


def _comparison(name: str, symbol: str) -> None:
    def build(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        if vector.real:
            return builder.fcmp_ordered(symbol, left, right)
        return (builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned)(symbol, left, right)

    _define(getattr(operator, name), build, compares=True)


_arithmetic("add", "add", "fadd")
_arithmetic("sub", "sub", "fsub")
_arithmetic("mul", "mul", "fmul")
_arithmetic("truediv", None, "fdiv")
_arithmetic("and_", "and_", None)
_arithmetic("or_", "or_", None)
_arithmetic("lshift", "shl", None)
_arithmetic("rshift", "ashr", None)
_comparison("gt", ">")
_comparison("lt", "<")
_comparison("eq", "==")
_comparison("ne", "!=")


@inlined
def maximum(vector: Any, other: Any) -> Any:
    """The higher of two, lane by lane."""
    return where(vector > other, vector, other)


@inlined
def minimum(vector: Any, other: Any) -> Any:
    """The lower of two, lane by lane."""
    return where(vector < other, vector, other)


@inlined
def exp(power: Any) -> Any:
    """e to each lane, within 1e-4 of its value, for lanes up to 80; lanes under -60 count as -60."""
    binary = maximum(power, -60.0) * 1.442695
    # Adding 1.5 * 2**23 leaves the nearest whole number in the mantissa's low bits.
    whole = reinterpret(binary + 12582912.0, np.int32) - 0x4B400000
    rest = binary - to_float(whole)
    value = ((rest * 0.05517165 + 0.24261114) * rest + 0.69326099) * rest + 0.99992807
    return reinterpret(reinterpret(value, np.int32) + (whole << 23), np.float32)


@inlined
def log(value: Any) -> Any:
    """The natural logarithm of each positive lane, within 1e-4."""
    bits = reinterpret(value, np.int32)
    mantissa = reinterpret((bits & 0x007FFFFF) | 0x3F800000, np.float32)
    ratio = (mantissa - 1.41421356) / (mantissa + 1.41421356)
    return (to_float(bits >> 23) - 126.5) * 0.69314718 + ratio * (ratio * ratio * 0.67669 + 2.0)
