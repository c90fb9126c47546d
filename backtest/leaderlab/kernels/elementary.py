"""exp, log, sine and cosine on a float or on lanes, each good to about 1e-13 and with no special cases."""

import math

import numpy as np

from leaderlab.kernels.compiled import inlined
from leaderlab.kernels.lanes import Value, bits_of, from_bits, larger, sqrt, where

_LN2 = math.log(2)
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves the nearest integer, plus a float's bias, in the low bits
_TWO_TO_52_BITS = np.float64(2.0**52).view(np.uint64)
_SQRT_HALF_BITS = np.float64(math.sqrt(0.5)).view(np.uint64)
_SQRT_HALF_TO_ONE = np.float64(1.0).view(np.uint64) - _SQRT_HALF_BITS
_MANTISSA = np.uint64(2**52 - 1)
# (e^r − 1 − r)/r² on ±ln(2)/2, fitted at Chebyshev nodes: as good as two more terms of Taylor's series.
_EXP = (
    0.4999999999958823,
    0.16666666666608274,
    0.04166666699570826,
    0.008333333372209987,
    0.0013888806726919892,
    0.00019841183550962935,
    2.4882618340430314e-05,
    2.7635658361661254e-06,
)
_LOG = tuple(2 / (2 * k + 1) for k in range(8))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(8))
_COS = tuple((-1) ** k / math.factorial(2 * k) for k in range(8))


@inlined
def _polynomial(c: tuple[float, ...], x: Value) -> Value:
    x2 = x * x
    return ((c[0] + c[1] * x) + (c[2] + c[3] * x) * x2) + ((c[4] + c[5] * x) + (c[6] + c[7] * x) * x2) * (x2 * x2)


@inlined
def exp(x: Value) -> Value:
    """e^x for x <= 709. It is 0 below -708."""
    rounded = x * (1 / _LN2) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LN2
    return where(x < -708.0, 0.0, ((1.0 + r) + _polynomial(_EXP, r) * (r * r)) * from_bits(bits_of(rounded) << 52))


@inlined
def log(x: Value) -> Value:
    """ln x for a positive normal float."""
    shifted = bits_of(x) + _SQRT_HALF_TO_ONE
    twos = from_bits((shifted >> 52) | _TWO_TO_52_BITS) - (2.0**52 + 1023)
    mantissa = from_bits((shifted & _MANTISSA) + _SQRT_HALF_BITS)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return twos * _LN2 + s * _polynomial(_LOG, s * s)


@inlined
def hypot(a: Value, b: Value) -> Value:
    """√(a² + b²), with no square that could overflow."""
    unit = larger(larger(abs(a), abs(b)), 1e-300)
    a, b = a / unit, b / unit
    return unit * sqrt(a * a + b * b)


@inlined
def sin_and_cos(angle: Value) -> tuple[Value, Value]:
    """For angles within ±π/4."""
    return angle * _polynomial(_SIN, angle * angle), _polynomial(_COS, angle * angle)
