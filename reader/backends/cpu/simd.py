"""Vector types for numba kernels.

LLVM maps a vector of any width onto the registers that the processor has, so one kernel serves AVX-512,
AVX2 and NEON, and adds up in the same order whatever the size of the batch.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)


class Vector(types.Type):  # type: ignore[misc]
    """float32 lanes."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


class Words(types.Type):  # type: ignore[misc]
    """32-bit lanes, each a sum or a pair of 16-bit integers."""

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Words{width}")


@register_model(Vector)
@register_model(Words)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Vector | Words) -> None:
        super().__init__(
            manager, kind, ir.VectorType(_INT if isinstance(kind, Words) else _FLOAT, kind.width)
        )


def _primitive(typer: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(typer)


def _like(vector: Any, element: Any) -> Any:
    return ir.VectorType(element, vector.type.count)


def _integers(vector: Any, value: int) -> Any:
    return ir.Constant(_like(vector, _INT), [value] * vector.type.count)


def _lanes(start: int, stop: int, step: int = 1) -> Any:
    lanes = list(range(start, stop, step))
    return ir.Constant(ir.VectorType(_INT, len(lanes)), lanes)


def _fill(builder: Any, scalar: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _INT(0)), empty, _integers(empty, 0))


def _spread(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    """The value as a vector: a scalar fills every lane."""
    if isinstance(kind, Vector):
        return value
    return _fill(builder, context.cast(builder, value, kind, types.float32), width)


def _llvm(builder: Any, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.{name}.v{arguments[-1].type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, fastmath=flags)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, width: int) -> tuple[Any, Any]:
    stored = ir.VectorType(context.get_data_type(kind.dtype), width)
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), stored.as_pointer()), stored


def _rounded_bits(builder: Any, vector: Any) -> Any:
    """Adding 1.5 * 2**23 leaves the nearest integer in the low bits."""
    shifted = builder.fadd(vector, ir.Constant(vector.type, [1.5 * 2**23] * vector.type.count))
    return builder.bitcast(shifted, _like(vector, _INT))


def _define(function: Callable[..., Any], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Let a binary function take two vectors, or a vector and a scalar."""

    def typer(left: Any, right: Any) -> Any:
        return next((kind for kind in (left, right) if isinstance(kind, Vector)), None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width = signature.return_type.width
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, kind, width) for value, kind in pairs))

    type_callable(function)(lambda context: typer)
    for kinds in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
        lower_builtin(function, *kinds)(lower)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=("contract",)))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=("contract",)))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=("contract",)))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))


@_primitive
def splat(typing: Any, value: Any, width: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], signature.args[0], width.literal_value)

    return Vector(width.literal_value)(value, width), lower


@_primitive
def load(typing: Any, array: Any, index: Any, width: Any) -> Any:
    """From a flat index of a C-ordered array. A uint16 array holds bfloat16, and an int32 one words."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, stored = _address(context, builder, array, values[0], values[1], width.literal_value)
        vector = builder.load(address, align=1, typ=stored)
        if array.dtype != types.uint16:
            return vector
        bits = builder.shl(builder.zext(vector, _like(vector, _INT)), _integers(vector, 16))
        return builder.bitcast(bits, _like(vector, _FLOAT))

    kind = Words if array.dtype == types.int32 else Vector
    return kind(width.literal_value)(array, types.intp, width), lower


@_primitive
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write at a flat index, rounding to what the array holds."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, stored = _address(context, builder, array, values[0], values[1], vector.width)
        value = values[2]
        if array.dtype in (types.uint8, types.int16):
            value = builder.trunc(_rounded_bits(builder, value), stored)
        elif array.dtype == types.uint16:
            bits = builder.add(builder.bitcast(value, _like(value, _INT)), _integers(value, 0x8000))
            value = builder.trunc(builder.lshr(bits, _integers(value, 16)), stored)
        builder.store(value, address, align=1)

    return types.void(array, types.intp, vector), lower


def _choice(comparison: str) -> Any:
    """Lane by lane. The right side may be a scalar, and a NaN on the left is kept."""

    def typer(typing: Any, left: Any, right: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            other = _spread(context, builder, values[1], signature.args[1], left.width)
            return builder.select(builder.fcmp_ordered(comparison, other, values[0]), other, values[0])

        return left(left, right), lower

    return _primitive(typer)


@_primitive
def pair(typing: Any, low: Any, high: Any) -> Any:
    """Two vectors, rounded to 16-bit integers, side by side in each word."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = (_rounded_bits(builder, value) for value in values)
        return builder.or_(
            builder.and_(first, _integers(first, 0xFFFF)), builder.shl(second, _integers(first, 16))
        )

    return Words(low.width)(low, high), lower


@_primitive
def add_dot(typing: Any, sums: Any, pairs: Any, word: Any) -> Any:
    """`sums` plus each pair's dot product with one pair. LLVM makes this a vpdpwssd or a pmaddwd."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        before, left, scalar = values
        lanes = 2 * sums.width
        right = _fill(builder, scalar, sums.width)
        halves, wide = ir.VectorType(ir.IntType(16), lanes), ir.VectorType(_INT, lanes)
        products = builder.mul(*(builder.sext(builder.bitcast(side, halves), wide) for side in (left, right)))
        even, odd = (builder.shuffle_vector(products, products, _lanes(first, lanes, 2)) for first in (0, 1))
        return builder.add(before, builder.add(even, odd))

    return sums(sums, pairs, types.int32), lower


@_primitive
def add_byte_dot(typing: Any, sums: Any, signed: Any, unsigned: Any) -> Any:
    """The same for pairs of bytes, with two 16-bit sums in each word, for two registers of AVX2 or AVX-512.

    A pair's dot product saturates, and the sums wrap around. LLVM would not choose pmaddubsw by itself.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        before, left, scalar = values
        size = 2 * sums.width  # of a register, in bytes
        register, result = ir.VectorType(ir.IntType(8), size), ir.VectorType(ir.IntType(16), size // 2)
        name = {32: "llvm.x86.avx2.pmadd.ub.sw", 64: "llvm.x86.avx512.pmaddubs.w.512"}[size]
        dot = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [register] * 2), name)
        right = builder.bitcast(_fill(builder, scalar, sums.width // 2), register)
        left = builder.bitcast(left, ir.VectorType(ir.IntType(8), 2 * size))
        low, high = (
            builder.call(dot, [right, builder.shuffle_vector(left, left, _lanes(first, first + size))])
            for first in (0, size)
        )
        dots = builder.shuffle_vector(low, high, _lanes(0, size))
        return builder.bitcast(builder.add(builder.bitcast(before, dots.type), dots), before.type)

    return sums(sums, signed, types.int32), lower


def _unary(result: Callable[[Any], Any], emit: Callable[[Any, Any], Any]) -> Any:
    def typer(typing: Any, vector: Any) -> Any:
        return result(vector)(vector), lambda context, builder, signature, values: emit(builder, values[0])

    return _primitive(typer)


def _power_of_two(builder: Any, vector: Any) -> Any:
    exponent = builder.add(_rounded_bits(builder, vector), _integers(vector, 127))
    return builder.bitcast(builder.shl(exponent, _integers(vector, 23)), vector.type)


def _hadamard(builder: Any, vector: Any) -> Any:
    lanes = range(vector.type.count)
    for bit in (1 << stage for stage in range(vector.type.count.bit_length() - 1)):
        partners = ir.Constant(_like(vector, _INT), [lane ^ bit for lane in lanes])
        signs = ir.Constant(vector.type, [-1.0 if lane & bit else 1.0 for lane in lanes])
        signed = builder.fmul(vector, signs, flags=("contract",))
        vector = builder.fadd(signed, builder.shuffle_vector(vector, vector, partners), flags=("contract",))
    return vector


def _lanewise(emit: Callable[[Any, Any], Any]) -> Any:
    return _unary(lambda vector: vector, emit)


def _reduction(name: str, *start: Any) -> Any:
    return _unary(
        lambda vector: types.float32,
        lambda builder, vector: _llvm(builder, name, _FLOAT, *start, vector, flags=("reassoc", "nnan")),
    )


maximum, minimum = _choice(">"), _choice("<")
absolute = _lanewise(lambda builder, vector: _llvm(builder, "fabs", vector.type, vector))
nearest = _lanewise(lambda builder, vector: _llvm(builder, "rint", vector.type, vector))
power_of_two = _lanewise(_power_of_two)  # of the nearest integer, from -126 to 127
hadamard = _lanewise(_hadamard)  # not normalised
total = _reduction("vector.reduce.fadd", _FLOAT(0))
largest = _reduction("vector.reduce.fmax")
as_floats = _unary(
    lambda words: Vector(words.width), lambda builder, words: builder.sitofp(words, _like(words, _FLOAT))
)
