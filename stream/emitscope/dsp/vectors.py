"""Four complex64 values in one register, for Numba kernels whose loops the compiler will not vectorise by itself.

They are LLVM's portable vectors, so any CPU runs them. Indices count through an array's memory, and are not checked.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 4
_FLOATS = ir.VectorType(ir.FloatType(), 2 * LANES)
_FUSED = ["contract"]


class _Vector(types.Type):
    pass


_VECTOR = _Vector("emitscope.vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, _FLOATS), align=4)

    return _VECTOR(array, types.intp), code


@intrinsic
def repeated(_: Any, array: Any, index: Any) -> Any:
    """One value in every lane."""

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = builder.load(_address(context, builder, array, values, ir.VectorType(ir.FloatType(), 2)), align=4)
        return _shuffled(builder, pair, [0, 1] * LANES)

    return _VECTOR(array, types.intp), code


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, _FLOATS), align=4)

    return types.void(array, types.intp, vector), code


@intrinsic
def interleaved(_: Any, one: Any, other: Any) -> Any:
    """Two vectors with their lanes taken in turn. Twice over, that transposes four."""
    pair = types.UniTuple(_VECTOR, 2)

    def code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        picks = [2 * (lane + LANES * source) + part for lane in range(LANES) for source in (0, 1) for part in (0, 1)]
        halves = picks[: 2 * LANES], picks[2 * LANES :]
        return context.make_tuple(builder, pair, [_shuffled(builder, values[0], half, values[1]) for half in halves])

    return pair(one, other), code


def _address(context: Any, builder: Any, kind: Any, values: Any, pointee: Any) -> Any:
    array, index = values[:2]
    element = builder.gep(context.make_array(kind)(context, builder, array).data, [index])
    return builder.bitcast(element, pointee.as_pointer())


def _shuffled(builder: Any, vector: Any, picks: list[int], other: Any = None) -> Any:
    indices = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(vector, other or vector, indices)


def _product(builder: Any, one: Any, other: Any) -> Any:
    """What depends on ``other`` alone is worked out once, if a loop leaves that unchanged."""
    parts = range(2 * LANES)
    real, imag = (_shuffled(builder, other, [at // 2 * 2 + part for at in parts]) for part in (0, 1))
    imag = builder.fmul(imag, ir.Constant(_FLOATS, [-1.0, 1.0] * LANES))
    crossed = builder.fmul(_shuffled(builder, one, [at ^ 1 for at in parts]), imag, flags=_FUSED)
    return builder.fadd(builder.fmul(one, real, flags=_FUSED), crossed, flags=_FUSED)


def _define(operation: Any, build: Any) -> None:
    @intrinsic
    def apply(_: Any, one: Any, other: Any) -> Any:
        return _VECTOR(one, other), lambda context, builder, signature, values: build(builder, *values)

    overload(operation)(lambda one, other: (lambda one, other: apply(one, other)) if one == other == _VECTOR else None)


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, _product)
