"""Short vectors as a Numba type, so that code written for one pair of variables runs on eight at once.

A `Lanes` value is `WIDTH` float64 numbers and a `Words` value `WIDTH` unsigned 64-bit integers. Operators act
lane by lane and accept a plain number on either side. They become LLVM's portable vector instructions, which
it fits to the processor at hand. Everything but `aligned_zeros` works only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from covary.data.arrays import Array

WIDTH = 8

Lanes: TypeAlias = Any
Words: TypeAlias = Any
#: An array whose elements are `Lanes` or `Words`, from `as_lanes`.
LaneArray: TypeAlias = Any


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(name=f"{element}x{WIDTH}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, WIDTH))


_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic
_LANES, _WORDS = VectorType(types.float64), VectorType(types.uint64)


def aligned_zeros(*shape: int, dtype: type = np.float64) -> Array:
    """Zeros of shape (*shape, WIDTH), placed so that no vector straddles two cache lines."""
    size = math.prod(shape) * WIDTH
    padded: Array = np.zeros(size + WIDTH, dtype=dtype)
    start = -padded.ctypes.data % 64 // 8
    return padded[start : start + size].reshape(*shape, WIDTH)


def _view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """An array's memory under the signature's return type, from the lane that a second argument names."""
    wanted = signature.return_type
    source = context.make_array(signature.args[0])(context, builder, arguments[0])
    view = context.make_array(wanted)(context, builder)
    data = builder.bitcast(source.data, view.data.type)
    context.populate_array(
        view,
        data=builder.gep(data, arguments[1:]) if len(arguments) > 1 else data,
        shape=cgutils.unpack_tuple(builder, source.shape)[: wanted.ndim],
        strides=cgutils.unpack_tuple(builder, source.strides)[: wanted.ndim],
        itemsize=8 * WIDTH if isinstance(wanted.dtype, VectorType) else 8,
        meminfo=None,
    )
    return view._getvalue()


@_intrinsic
def as_lanes(_: Any, array: Any) -> Any:
    """View a float64 or uint64 array's last axis, of length WIDTH, as vectors. The view owns no memory."""
    return types.Array(VectorType(array.dtype), array.ndim - 1, "A", aligned=False)(array), _view


@_intrinsic
def one_lane(_: Any, array: Any, lane: Any) -> Any:
    """View one lane of a `LaneArray` as an array of plain numbers."""
    return types.Array(array.dtype.element, array.ndim, "A")(array, types.intp), _view


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    if isinstance(given, VectorType):
        return value
    blank = context.get_value_type(wanted)(ir.Undefined)
    first = builder.insert_element(
        blank, context.cast(builder, value, given, wanted.element), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lanewise(emit: Callable[..., Any], operands: VectorType, result: Any, *given: Any) -> Any:
    """The signature and code of an operation that `emit` writes, with plain numbers copied to every lane."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pairs = zip(arguments, given, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair, operands) for pair in pairs))

    return result(*given), generate


def _unary(emit: Callable[..., Any], operand: VectorType = _LANES, result: Any = _LANES) -> Any:
    return intrinsic(lambda _, value: _lanewise(emit, operand, result, value))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, left, right: _lanewise(emit, _LANES, _LANES, left, right))


def _define(names: str, for_lanes: str | None, for_words: str | None) -> None:
    """Give Python operators their LLVM instruction for each type of vector."""

    def result_type(left: Any, right: Any) -> Any:
        vector, other = (left, right) if isinstance(left, VectorType) else (right, left)
        defined = (vector == _LANES and for_lanes) or (vector == _WORDS and for_words)
        return vector if defined and (other == vector or isinstance(other, types.Number)) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = signature.return_type
        # "contract" lets a product and a sum fuse into one instruction.
        instruction, flags = (for_lanes, ["contract"]) if vector == _LANES else (for_words, [])
        pairs = zip(arguments, signature.args, strict=True)
        operands = (_as_vector(context, builder, *pair, vector) for pair in pairs)
        return getattr(builder, str(instruction))(*operands, flags=flags)

    for name in names.split():
        type_callable(getattr(operator, name))(lambda _: result_type)
        for operands in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
            lower_builtin(getattr(operator, name), *operands)(generate)


_define("add iadd", "fadd", "add")
_define("sub isub", "fsub", None)
_define("mul imul", "fmul", None)
_define("truediv itruediv", "fdiv", None)
_define("and_", None, "and_")
_define("lshift", None, "shl")
_define("rshift", None, "lshr")


def _llvm(name: str, builder: Any, value: Any, returns: Any) -> Any:
    signature = ir.FunctionType(returns, [value.type])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{WIDTH}f64"), [value]
    )


def _select(builder: Any, test: Any, positive: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, test.type(None)), positive, otherwise)


#: A number in every lane.
lanes = _unary(lambda _, value: value)
words = _unary(lambda _, value: value, _WORDS, _WORDS)
#: The same bits, seen as the other type.
to_bits = _unary(
    lambda builder, value: builder.bitcast(value, ir.VectorType(ir.IntType(64), WIDTH)), _LANES, _WORDS
)
from_bits = _unary(
    lambda builder, value: builder.bitcast(value, ir.VectorType(ir.DoubleType(), WIDTH)), _WORDS
)
sqrt = _unary(lambda builder, value: _llvm("sqrt", builder, value, value.type))
#: The largest lane, as a plain number.
largest = _unary(
    lambda builder, value: _llvm("vector.reduce.fmax", builder, value, ir.DoubleType()), _LANES, types.float64
)
maximum = _binary(
    lambda builder, left, right: builder.select(builder.fcmp_ordered(">", left, right), left, right)
)
minimum = _binary(
    lambda builder, left, right: builder.select(builder.fcmp_ordered("<", left, right), left, right)
)
#: `if_positive(test, a, b)` is `a` in the lanes where `test` > 0, and `b` in the others.
if_positive = intrinsic(lambda _, test, a, b: _lanewise(_select, _LANES, _LANES, test, a, b))


@_intrinsic
def lane_of(_: Any, vector: Any, lane: Any) -> Any:
    """One lane, as a plain number."""
    return vector.element(vector, lane), lambda _, builder, __, arguments: builder.extract_element(*arguments)
