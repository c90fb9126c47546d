"""Net gain against the fee. The learner is rerun at each fee, as it sees gains net of costs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from leaderlab.arrays import Floats

_DOUBLING_FEES = np.append(0.0, 0.5 / 2.0 ** np.arange(14, -1, -1))  # from 0.3 basis points
_POINTS = 13


@dataclass(frozen=True)
class FeeSweep:
    fees: Floats
    gains: Floats
    break_even: float | None
    """The first fee at which the gain falls to zero. None if it loses with no fee, or never does."""


def sweep_fees(gain_at: Callable[[float], float], fee: float) -> FeeSweep:
    gain_at = cache(gain_at)
    break_even = _first_zero(gain_at, _DOUBLING_FEES)
    reach = min(1.5 * max(break_even or 0.002 / 1.5, fee), max(_DOUBLING_FEES[-1], fee))
    fees = np.unique(np.append(np.linspace(0, reach, _POINTS), fee))
    # The gain need not fall steadily with the fee, so the finer grid may show an earlier loss.
    earlier = _first_zero(gain_at, fees[fees < (break_even or np.inf) * (1 - 1e-3)])
    return FeeSweep(fees, np.array([gain_at(each) for each in fees]), earlier or break_even)


def _first_zero(gain_at: Callable[[float], float], fees: Floats) -> float | None:
    first_loss = next((place for place, fee in enumerate(fees) if gain_at(fee) <= 0), None)
    if not first_loss:
        return None
    from scipy.optimize import brentq

    return float(brentq(gain_at, fees[first_loss - 1], fees[first_loss], rtol=1e-4))
