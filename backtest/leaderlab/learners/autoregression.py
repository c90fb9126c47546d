"""An online forecast of one or more series from their own past, for the tracker.

Each series is divided by its recent mean size, and remembered as three discounted sums. Ridge
regression, shared by the series, maps the sums to the next value. It is fitted twice: on all the past,
and on the recent past.
"""

from typing import TypeVar

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import inlined

Number = TypeVar("Number", float, Floats)  # studies solve for a path in each lane

DISCOUNTS = (0.3, 0.85, 0.98)  # memories of about 1.5, 7 and 50 steps
FORGETTING = (1.0, 0.996)  # each fit's memory: all, and about 250 steps
SIZE_DISCOUNT = 0.99
LARGEST_VALUE = 5.0  # in mean sizes, so that one jump cannot own the fit

# The state: the discounted sums of sizes and of 1; for each fit, the six moments of the three sums and
# their three products with the value; and then the sums, series by series.
_SIZE, _COUNT, _FITS, _FIT_LENGTH = 0, 1, 2, 9
SUMS = _FITS + len(FORGETTING) * _FIT_LENGTH


def _ridge() -> tuple[float, ...]:
    """The prior, worth 20 steps of evidence along weights that fall as 1/lag and 500 across them.

    1/lag is how the best forecast of fractional noise starts out on either side of H = ½.
    """
    discounts = np.array(DISCOUNTS)
    gram = 1 / (1 - np.outer(discounts, discounts))
    harmonic = -np.log1p(-discounts) / discounts
    along = np.outer(harmonic, harmonic) / (harmonic @ np.linalg.solve(gram, harmonic))
    prior = 20 * along + 500 * (gram - along)
    return tuple(round(float(entry), 6) for entry in prior[np.tril_indices(3)])


RIDGE = _ridge()


@inlined
def coefficients(
    m00: Number, m10: Number, m11: Number, m20: Number, m21: Number, m22: Number, c0: Number, c1: Number, c2: Number
) -> tuple[Number, Number, Number]:
    """Solve (moments + ridge)·β = c by elimination."""
    first = 1 / (m00 + RIDGE[0])
    a10, a20 = m10 + RIDGE[1], m20 + RIDGE[3]
    l10, l20 = a10 * first, a20 * first
    second = 1 / (m11 + RIDGE[2] - l10 * a10)
    a21 = m21 + RIDGE[4] - l20 * a10
    l21 = a21 * second
    c1 = c1 - l10 * c0
    slow = (c2 - l20 * c0 - l21 * c1) / (m22 + RIDGE[5] - l20 * a20 - l21 * a21)
    middle = c1 * second - l21 * slow
    return c0 * first - l10 * middle - l20 * slow, middle, slow


@inlined
def mean_size(state: Floats) -> float:
    return float(state[_SIZE] / max(state[_COUNT], 1.0))


@inlined
def forecast(state: Floats, fit: int, out: Floats) -> None:
    """Each series' next value, by the given fit."""
    m = state[_FITS + fit * _FIT_LENGTH :]
    fast, middle, slow = coefficients(m[0], m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8])
    size = mean_size(state)
    for i in range(len(out)):
        at = SUMS + 3 * i
        out[i] = size * (fast * state[at] + middle * state[at + 1] + slow * state[at + 2])


@inlined
def observe(state: Floats, values: Floats) -> None:
    share, total = 1 / len(values), SIZE_DISCOUNT * state[_SIZE]
    for i in range(len(values)):
        total += share * abs(values[i])
    if total < 1e-290:
        return
    state[_SIZE], state[_COUNT] = total, SIZE_DISCOUNT * state[_COUNT] + 1
    per_size = state[_COUNT] / total
    m00 = m10 = m11 = m20 = m21 = m22 = c0 = c1 = c2 = 0.0
    for i in range(len(values)):
        at = SUMS + 3 * i
        value = min(max(values[i] * per_size, -LARGEST_VALUE), LARGEST_VALUE)
        s0, s1, s2 = state[at], state[at + 1], state[at + 2]
        m00, m10, m11 = m00 + s0 * s0, m10 + s1 * s0, m11 + s1 * s1
        m20, m21, m22 = m20 + s2 * s0, m21 + s2 * s1, m22 + s2 * s2
        c0, c1, c2 = c0 + s0 * value, c1 + s1 * value, c2 + s2 * value
        for k in range(3):
            state[at + k] = DISCOUNTS[k] * state[at + k] + value
    news = (m00, m10, m11, m20, m21, m22, c0, c1, c2)
    for fit in range(len(FORGETTING)):
        for k in range(_FIT_LENGTH):
            at = _FITS + fit * _FIT_LENGTH + k
            state[at] = FORGETTING[fit] * state[at] + share * news[k]
