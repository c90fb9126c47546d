"""Net gain against the fee. The learner is rerun at each fee, as it sees gains net of costs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leaderlab.arrays import Floats

_HIGHEST_FEE = 0.5
_POINTS = 13


@dataclass(frozen=True)
class FeeSweep:
    fees: Floats
    gains: Floats
    break_even: float | None
    """The first fee at which the gain falls to zero. None if it loses with no fee, or never does."""


def sweep_fees(gain_at: Callable[[float], float], fee: float, value_traded: float) -> FeeSweep:
    free = gain_at(0.0)
    reach = 1.5 * free / value_traded if free > 0 and value_traded > 0 else 0.002
    reach = min(max(reach, 1.5 * fee), max(_HIGHEST_FEE, fee))
    while free > 0 and reach < _HIGHEST_FEE and gain_at(reach) > 0:
        reach = min(4 * reach, _HIGHEST_FEE)
    fees = np.unique(np.append(np.linspace(0, reach, _POINTS), fee))
    gains = np.array([free, *map(gain_at, fees[1:])])
    if free <= 0 or gains.min() > 0:
        return FeeSweep(fees, gains, None)
    from scipy.optimize import brentq

    first_loss = int(np.argmax(gains <= 0))
    return FeeSweep(fees, gains, float(brentq(gain_at, fees[first_loss - 1], fees[first_loss], rtol=1e-4)))
