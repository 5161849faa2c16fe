"""Several values in one register, for Numba kernels whose loops the compiler will not vectorise by itself.

They are LLVM's portable vectors, so any CPU runs them. Indices count through an array's memory, and are not checked.
"""

import itertools
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

COMPLEX_LANES, REAL_LANES = 4, 16
"""In a vector from a complex64 array, and from a float32 one."""
_FUSED = ["contract"]


class _Vector(types.Type):
    def __init__(self, lanes: int, parts: int) -> None:
        super().__init__(f"emitscope.vector({lanes} x {parts})")
        self.lanes, self.parts, self.floats = lanes, parts, ir.VectorType(ir.FloatType(), lanes * parts)


_COMPLEX, _REAL = _Vector(COMPLEX_LANES, 2), _Vector(REAL_LANES, 1)
_VECTORS = {types.complex64: _COMPLEX, types.float32: _REAL}
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.floats))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    kind = _VECTORS[array.dtype]

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, kind.floats), align=4)

    return kind(array, types.intp), code


@intrinsic
def repeated(_: Any, array: Any, index: Any) -> Any:
    """One value in every lane."""
    kind = _VECTORS[array.dtype]

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values, ir.VectorType(ir.FloatType(), kind.parts))
        return _shuffled(builder, builder.load(address, align=4), [*range(kind.parts)] * kind.lanes)

    return kind(array, types.intp), code


@intrinsic
def filled(_: Any, value: Any) -> Any:
    """One real number in every lane."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(ir.Constant(_REAL.floats, None), values[0], ir.IntType(32)(0))
        return _shuffled(builder, first, [0] * REAL_LANES)

    return _REAL(types.float32), code


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, vector.floats), align=4)

    return types.void(array, types.intp, vector), code


@intrinsic
def larger(_: Any, one: Any, other: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return _REAL(one, other), code


@intrinsic
def any_greater(_: Any, one: Any, other: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(REAL_LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(builder.fcmp_ordered(">", *values), bits), bits(0))

    return types.boolean(one, other), code


@intrinsic
def store_lanes(_: Any, array: Any, index: Any, vectors: Any) -> Any:
    """Four complex vectors, transposed: first each one's first lane. Storing halves spares the slow, wide shuffles."""
    half = ir.VectorType(ir.FloatType(), 4)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, rows = _address(context, builder, array, values, half), cgutils.unpack_tuple(builder, values[2])
        for pair, lane in itertools.product(range(2), range(COMPLEX_LANES)):
            picks = [2 * lane + part + source for source in (0, 2 * COMPLEX_LANES) for part in (0, 1)]
            place = builder.gep(target, [ir.IntType(32)(2 * lane + pair)])
            builder.store(_shuffled(builder, rows[2 * pair], picks, rows[2 * pair + 1]), place, align=4)

    return types.void(array, types.intp, vectors), code


def _address(context: Any, builder: Any, kind: Any, values: Any, pointee: Any) -> Any:
    array, index = values[:2]
    element = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(element, pointee.as_pointer())


def _shuffled(builder: Any, vector: Any, picks: list[int], other: Any = None) -> Any:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(vector, other or vector, indices)


def _product(builder: Any, one: Any, other: Any, flags: list[str]) -> Any:
    """What depends on ``other`` alone is hoisted from a loop, and x86 adds and subtracts in one instruction."""
    if one.type == _REAL.floats:
        return builder.fmul(one, other, flags=flags)
    parts = range(2 * COMPLEX_LANES)
    real, imag = (_shuffled(builder, other, [at // 2 * 2 + part for at in parts]) for part in (0, 1))
    straight = builder.fmul(one, real, flags=flags)
    crossed = builder.fmul(_shuffled(builder, one, [at ^ 1 for at in parts]), imag)
    difference, total = builder.fsub(straight, crossed, flags=flags), builder.fadd(straight, crossed, flags=flags)
    return _shuffled(builder, difference, [at + at % 2 * len(parts) for at in parts], total)


def _define(operation: Any, build: Any) -> None:
    @intrinsic
    def apply(_: Any, one: Any, other: Any) -> Any:
        return one(one, other), lambda context, builder, signature, values: build(builder, *values, flags=_FUSED)

    overload(operation)(
        lambda one, other: (lambda one, other: apply(one, other)) if isinstance(one, _Vector) and one == other else None
    )


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, _product)
