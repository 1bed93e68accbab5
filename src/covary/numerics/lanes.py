"""Short vectors as a Numba type, so that code written for one pair of variables runs on eight at once.

A `Lanes` value is `WIDTH` float64 numbers and a `Words` value `WIDTH` unsigned 64-bit integers; narrower
types have more lanes, such as `WIDE` of float32. Operators act lane by lane and accept a plain number on
either side. They become LLVM's portable vector instructions, which it fits to the processor at hand.
Everything but `aligned_zeros` works only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from covary.data.arrays import Array

WIDTH, WIDE = 8, 16
_BYTES = 64

Lanes: TypeAlias = Any
Words: TypeAlias = Any
#: An array whose elements are `Lanes` or `Words`, from `as_lanes`.
LaneArray: TypeAlias = Any


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any) -> None:
        self.element, self.width = element, 8 * _BYTES // element.bitwidth
        super().__init__(name=f"{element}x{self.width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic
_literal_intrinsic: Callable[[Callable[..., Any]], Any] = intrinsic(prefer_literal=True)
_LANES, _SINGLES = VectorType(types.float64), VectorType(types.float32)


def aligned_zeros(*shape: int, dtype: type = np.float64) -> Array:
    """Zeros with a further last axis of lanes, placed so that no vector straddles two cache lines."""
    itemsize = np.dtype(dtype).itemsize
    width = _BYTES // itemsize
    size = math.prod(shape) * width
    padded: Array = np.zeros(size + width, dtype=dtype)
    start = -padded.ctypes.data % _BYTES // itemsize
    return padded[start : start + size].reshape(*shape, width)


def _view(known: tuple[int, ...], context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """An array's memory under the signature's return type, whose last strides are `known`.

    A view of plain numbers starts at the lane that the second argument names.
    """
    wanted = signature.return_type
    source = context.make_array(signature.args[0])(context, builder, arguments[0])
    view = context.make_array(wanted)(context, builder)
    strides = cgutils.unpack_tuple(builder, source.strides)[: wanted.ndim - len(known)]
    data = builder.bitcast(source.data, view.data.type)
    context.populate_array(
        view,
        data=data if isinstance(wanted.dtype, VectorType) else builder.gep(data, arguments[1:]),
        shape=cgutils.unpack_tuple(builder, source.shape)[: wanted.ndim],
        strides=[*strides, *map(cgutils.intp_t, known)],
        itemsize=context.get_abi_sizeof(context.get_data_type(wanted.dtype)),
        meminfo=None,
    )
    return view._getvalue()


def _vectors(array: Any, known: tuple[int, ...], *others: Any) -> Any:
    # One layout for all tables keeps each routine from being compiled again for a slice or a transpose.
    layout = "C" if array.ndim == 2 and array.layout == "C" and array.dtype == types.uint16 else "A"
    signature = types.Array(VectorType(array.dtype), array.ndim - 1, layout, aligned=False)(array, *others)
    return signature, partial(_view, known if array.layout == "C" else ())


@_intrinsic
def as_lanes(_: Any, array: Any) -> Any:
    """View the last axis of an array like those of `aligned_zeros` as vectors. The view owns no memory."""
    return _vectors(array, (_BYTES,))


@_literal_intrinsic
def as_lane_rows(_: Any, array: Any, length: Any) -> Any:
    """As `as_lanes`, if the rows have a constant `length`. Inlined routines then compute few addresses."""
    return _vectors(array, (_BYTES * length.literal_value, _BYTES), length)


@_intrinsic
def one_lane(_: Any, array: Any, lane: Any) -> Any:
    """View one lane of a `LaneArray` as an array of plain numbers."""
    signature = types.Array(array.dtype.element, array.ndim, "A")(array, types.intp)
    return signature, partial(_view, ())


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Any:
    if isinstance(given, VectorType):
        return value
    blank = context.get_value_type(wanted)(ir.Undefined)
    first = builder.insert_element(
        blank, context.cast(builder, value, given, wanted.element), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), wanted.width)(None))


def _lanewise(emit: Callable[..., Any], *given: Any, result: Callable[[Any], Any] = lambda same: same) -> Any:
    """The signature and code of an operation that `emit` writes, with plain numbers copied to every lane."""
    vector = next((operand for operand in given if isinstance(operand, VectorType)), _LANES)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (
            _as_vector(context, builder, *pair, vector) for pair in zip(arguments, given, strict=True)
        )
        return emit(builder, context.get_value_type(signature.return_type), *operands)

    return result(vector)(*given), generate


def _unary(emit: Callable[..., Any], **options: Any) -> Any:
    return intrinsic(lambda _, value: _lanewise(emit, value, **options))


def _choice(order: str) -> Any:
    def emit(builder: Any, _: Any, left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered(order, left, right), left, right)

    return intrinsic(lambda _, left, right: _lanewise(emit, left, right))


def _define(names: str, for_floats: str | None, for_integers: str | None) -> None:
    """Give Python operators their LLVM instruction for each type of vector."""

    def result_type(left: Any, right: Any) -> Any:
        vector, other = (left, right) if isinstance(left, VectorType) else (right, left)
        if not isinstance(vector, VectorType) or not (other == vector or isinstance(other, types.Number)):
            return None
        return vector if (for_floats if isinstance(vector.element, types.Float) else for_integers) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = signature.return_type
        # "contract" lets a product and a sum fuse into one instruction.
        floating = isinstance(vector.element, types.Float)
        instruction, flags = (for_floats, ["contract"]) if floating else (for_integers, [])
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
_define("or_", None, "or_")
_define("xor", None, "xor")
_define("lshift", None, "shl")
_define("rshift", None, "lshr")


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, returns: Any, value: Any) -> Any:
        full_name = f"llvm.{name}.v{value.type.count}{value.type.element.intrinsic_name}"
        signature = ir.FunctionType(returns, [value.type])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), [value])

    return emit


def _select(builder: Any, _: Any, test: Any, positive: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, test.type(None)), positive, otherwise)


def _bitcast(builder: Any, returns: Any, value: Any) -> Any:
    return builder.bitcast(value, returns)


def _to_singles(builder: Any, returns: Any, value: Any) -> Any:
    return builder.sitofp(value, returns)


def _largest(builder: Any, _: Any, value: Any) -> Any:
    """LLVM's own reduction goes lane by lane, for the sake of NaN."""
    count = value.type.count
    for step in (count >> halvings for halvings in range(1, count.bit_length())):
        places = ir.VectorType(ir.IntType(32), count)([lane ^ step for lane in range(count)])
        other = builder.shuffle_vector(value, value, places)
        value = builder.select(builder.fcmp_ordered(">", other, value), other, value)
    return builder.extract_element(value, ir.IntType(32)(0))


def _any_positive(builder: Any, _: Any, value: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered(">", value, value.type(None)), ir.IntType(value.type.count))
    return builder.icmp_unsigned("!=", mask, mask.type(0))


@_intrinsic
def like(_: Any, array: Any, value: Any) -> Any:
    """A number in every lane of a vector of the type that a `LaneArray` holds."""
    return array.dtype(array, value), lambda context, builder, _, arguments: _as_vector(
        context, builder, arguments[1], value, array.dtype
    )


#: A number in every lane.
lanes = _unary(lambda _, __, value: value)
#: The same bits, seen as the other type.
to_bits = _unary(_bitcast, result=lambda vector: VectorType(getattr(types, f"uint{vector.element.bitwidth}")))
from_bits = _unary(
    _bitcast, result=lambda words: VectorType(getattr(types, f"float{words.element.bitwidth}"))
)
#: A vector of narrower integers, seen as uint32.
to_pairs = _unary(_bitcast, result=lambda _: VectorType(types.uint32))
#: uint32 below 2**31 as float32.
to_singles = _unary(_to_singles, result=lambda _: _SINGLES)
sqrt, rounded = _unary(_llvm("sqrt")), _unary(_llvm("rint"))
#: The largest lane, as a plain number. None may be NaN.
largest = _unary(_largest, result=lambda vector: vector.element)
any_positive = _unary(_any_positive, result=lambda _: types.boolean)
maximum, minimum = _choice(">"), _choice("<")
#: `if_positive(test, a, b)` is `a` in the lanes where `test` > 0, and `b` in the others.
if_positive = intrinsic(lambda _, test, a, b: _lanewise(_select, test, a, b))


@_intrinsic
def lane_of(_: Any, vector: Any, lane: Any) -> Any:
    """One lane, as a plain number."""
    return vector.element(vector, lane), lambda _, builder, __, arguments: builder.extract_element(*arguments)
