"""An online forecast of one or more series from their own past, for the tracker.

Each series is divided by its recent mean size, and remembered as three discounted sums. Ridge
regression, shared by the series, maps the sums to the next value. It is fitted twice: on all the past,
and on the recent past.
"""

import numpy as np

from leaderlab.kernels import inlined, larger, smaller, where
from leaderlab.kernels.lanes import Mask, Row, Value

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
def mean_size(state: Row) -> Value:
    return state[_SIZE] / larger(state[_COUNT], 1.0)


@inlined
def forecast(state: Row, fit: int, out: Row) -> None:
    """Each series' next value, by the given fit. It solves (moments + ridge)·β = products by elimination."""
    m = state[_FITS + fit * _FIT_LENGTH :]
    first = 1.0 / (m[0] + RIDGE[0])
    a10, a20 = m[1] + RIDGE[1], m[3] + RIDGE[3]
    l10, l20 = a10 * first, a20 * first
    second = 1.0 / (m[2] + RIDGE[2] - l10 * a10)
    a21 = m[4] + RIDGE[4] - l20 * a10
    l21, c1 = a21 * second, m[7] - l10 * m[6]
    slow = (m[8] - l20 * m[6] - l21 * c1) / (m[5] + RIDGE[5] - l20 * a20 - l21 * a21)
    middle = c1 * second - l21 * slow
    fast, size = m[6] * first - l10 * middle - l20 * slow, mean_size(state)
    for i in range(len(out)):
        at = SUMS + 3 * i
        out[i] = size * (fast * state[at] + middle * state[at + 1] + slow * state[at + 2])


@inlined
def observe(state: Row, values: Row, known: Mask) -> None:
    """Take in a value of each series. Nothing changes where they are not `known`, or have all been 0 so far."""
    total = SIZE_DISCOUNT * state[_SIZE]
    for i in range(len(values)):
        total += 1 / len(values) * abs(values[i])
    known = known & (total >= 1e-290)
    state[_SIZE] = where(known, total, state[_SIZE])
    state[_COUNT] = where(known, SIZE_DISCOUNT * state[_COUNT] + 1.0, state[_COUNT])
    per_size = state[_COUNT] / total
    m00 = m10 = m11 = m20 = m21 = m22 = c0 = c1 = c2 = where(known, 0.0, 0.0)
    for i in range(len(values)):
        at = SUMS + 3 * i
        value = smaller(larger(values[i] * per_size, -LARGEST_VALUE), LARGEST_VALUE)
        s0, s1, s2 = state[at], state[at + 1], state[at + 2]
        m00, m10, m11 = m00 + s0 * s0, m10 + s1 * s0, m11 + s1 * s1
        m20, m21, m22 = m20 + s2 * s0, m21 + s2 * s1, m22 + s2 * s2
        c0, c1, c2 = c0 + s0 * value, c1 + s1 * value, c2 + s2 * value
        for k in range(3):
            state[at + k] = where(known, DISCOUNTS[k] * state[at + k] + value, state[at + k])
    news, share = (m00, m10, m11, m20, m21, m22, c0, c1, c2), where(known, 1 / len(values), 0.0)
    for fit in range(len(FORGETTING)):
        kept = where(known, FORGETTING[fit], 1.0)
        for k in range(_FIT_LENGTH):
            at = _FITS + fit * _FIT_LENGTH + k
            state[at] = kept * state[at] + share * news[k]
