"""exp and log without calls or branches, so that loops over them use vector instructions.

Both are good to a few units in the last place.
"""

import math

import numpy as np

from leaderlab.compiled import inlined

_LN2_HIGH = 0.6931471803691238  # its low bits are zero, so whole multiples of it are exact
_LN2_LOW = 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in a float's low bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_E = tuple(1 / math.factorial(power) for power in range(14))
_L = tuple(2 / (2 * power + 1) for power in range(10))


@inlined
def exp(x: float) -> float:
    """e^x for x <= 709. It is 0 below -708."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    twos = rounded - _ROUNDER
    r = (x - twos * _LN2_HIGH) - twos * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    low = (_E[2] + _E[3] * r) + (_E[4] + _E[5] * r) * r2
    middle = (_E[6] + _E[7] * r) + (_E[8] + _E[9] * r) * r2
    high = (_E[10] + _E[11] * r) + (_E[12] + _E[13] * r) * r2
    series = 1.0 + (r + r2 * (low + (middle + high * r4) * r4))
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < -708.0 else float(series * power)


@inlined
def log(x: float) -> float:
    """ln x for a positive normal float. It is about -709 at 0."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    twos = np.int64(exponent + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    z2 = z * z
    z4 = z2 * z2
    low = (_L[0] + _L[1] * z) + (_L[2] + _L[3] * z) * z2
    middle = (_L[4] + _L[5] * z) + (_L[6] + _L[7] * z) * z2
    series = s * (low + (middle + (_L[8] + _L[9] * z) * z4) * z4)
    return float(twos * _LN2_HIGH + (series + twos * _LN2_LOW))


@inlined
def power(base: float, exponent: float) -> float:
    """base^exponent for base <= 1 and exponent >= 1. It is 0 where the base is not positive."""
    return exp(exponent * log(base)) if base > 1e-300 else 0.0
