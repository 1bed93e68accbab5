"""Arithmetic on `Lanes`. The C library's log and exp take one number at a time, so these are series."""

import math

from covary.numerics.jit import HAS_AVX512, merged_subroutine, subroutine
from covary.numerics.lanes import (
    WIDTH,
    LaneArray,
    Lanes,
    Words,
    from_bits,
    if_positive,
    lane_of,
    lanes,
    like,
    maximum,
    minimum,
    to_bits,
    to_singles,
)

ROUGH_LOG_ERROR = 5.5e-4

_TWO_TO_52 = 2.0**52
_TWO_TO_52_BITS = 0x433 << 52
_LOG_2 = math.log(2)
# Adding this to a float64's bits carries into the exponent when the mantissa exceeds sqrt(2).
_SQRT_2_CARRY = (1 << 53) - int(math.sqrt(2) * _TWO_TO_52)


@subroutine
def to_lanes(small: Words) -> Lanes:
    """Integers below 2**52 as floats. Only AVX-512 has an instruction for this."""
    return from_bits(small + _TWO_TO_52_BITS) - _TWO_TO_52


@subroutine
def sum_of_lanes(vector: Lanes) -> float:
    total = 0.0
    for lane in range(WIDTH):
        total += lane_of(vector, lane)
    return total


@subroutine
def reciprocal(value: Lanes) -> Lanes:
    """1 / value where the value is positive, and 0 elsewhere."""
    return if_positive(value, 1.0 / value, 0.0)


@subroutine
def log(value: Lanes) -> Lanes:
    """The natural logarithm of positive numbers, to within 1e-12."""
    exponent = (to_bits(value) + _SQRT_2_CARRY) >> 52
    mantissa = value / from_bits(exponent << 52)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = lanes(0.0)
    for odd in range(13, 0, -2):
        series = series * square + 2.0 / odd
    return ratio * series + (to_lanes(exponent) - 1023.0) * _LOG_2


@subroutine
def rough_log(value: Lanes) -> Lanes:
    """The logarithm of positive float32 numbers to within `ROUGH_LOG_ERROR`: their bits, bent by a cubic."""
    bits = to_bits(value)
    mantissa = from_bits((bits & 0x7FFFFF) | 0x3F800000)
    bend = ((0.10788758 * mantissa - 0.72125719) * mantissa + 1.40845456) * mantissa
    return to_singles(bits) * (_LOG_2 / 2**23) + (bend - (0.79464073 + 127 * _LOG_2))


@subroutine
def exp(value: Lanes) -> Lanes:
    """The exponential to a relative 1e-12, with the argument clipped to [-300, 300]."""
    value = minimum(maximum(value, -300.0), 300.0)
    # Adding 2**52 rounds to an integer and leaves it in the low bits.
    biased = value * (1 / _LOG_2) + (_TWO_TO_52 + 1023.0)
    remainder = value - (biased - (_TWO_TO_52 + 1023.0)) * _LOG_2
    series, coefficient = lanes(0.0), 1.0 / 3628800
    for order in range(10, -1, -1):
        series = series * remainder + coefficient
        coefficient *= order
    return series * from_bits(to_bits(biased) << 52)


@merged_subroutine
def row_products(
    left: LaneArray, right: LaneArray, out: LaneArray, rows: int, columns: int, depth: int
) -> None:
    """out[:rows, :columns] = left[:rows, :depth] @ right[:columns, :depth].T, in every lane.

    It works in blocks of up to 2 x 4 that stay in registers, so `rows` is rounded up to a multiple of 2 and
    `columns` to one of 4. The arrays must be that large, and the extra entries of `out` mean nothing.
    """
    for i in range(0, rows, 2):
        for j in range(0, columns, 4 if HAS_AVX512 else 2):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = like(out, 0.0)
            for k in range(depth):
                a, b, r0, r1 = left[i, k], left[i + 1, k], right[j, k], right[j + 1, k]
                a0, a1, b0, b1 = a0 + a * r0, a1 + a * r1, b0 + b * r0, b1 + b * r1
                if HAS_AVX512:
                    r2, r3 = right[j + 2, k], right[j + 3, k]
                    a2, a3, b2, b3 = a2 + a * r2, a3 + a * r3, b2 + b * r2, b3 + b * r3
            out[i, j], out[i, j + 1], out[i + 1, j], out[i + 1, j + 1] = a0, a1, b0, b1
            if HAS_AVX512:
                out[i, j + 2], out[i, j + 3], out[i + 1, j + 2], out[i + 1, j + 3] = a2, a3, b2, b3
