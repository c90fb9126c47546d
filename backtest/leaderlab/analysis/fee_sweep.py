"""Net gain against the fee. The learner is rerun at each fee, as it sees gains net of costs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.engine.replays import Replays
from leaderlab.engine.trades import Trades
from leaderlab.engine.trading import Strategy

_DOUBLING_FEES = np.append(0.0, 0.5 / 2.0 ** np.arange(14, -1, -1))  # from 0.3 basis points
_POINTS = 13
_FEES_A_REFINEMENT = 8


@dataclass(frozen=True)
class FeeSweep:
    fees: Floats
    gains: Floats
    break_even: float | None
    """The first fee at which the gain falls to zero. None if it loses with no fee, or never does."""
    gains_as_traded: Floats
    """Of the run's own positions, which do not adapt to the fee."""
    break_even_as_traded: float | None


def _gains_at(replays: Replays, strategy: Strategy, fees: Floats) -> Floats:
    rates = np.column_stack([replace(strategy.costs, fees=fee).rates for fee in fees])
    rates = np.pad(rates, [(0, 0), (0, -len(fees) % replays.width)])
    groups = np.split(rates, rates.shape[1] // replays.width, axis=1)
    return np.concatenate([replays.final_gains(strategy.player.learner, group) for group in groups])[: len(fees)]


def sweep_fees(trades: Trades) -> FeeSweep:
    strategy = trades.strategy
    rerun, charged = partial(_gains_at, Replays.of(trades).on_the_same_prices(), strategy), strategy.costs.fees
    gains, paid = trades.net_gains(replace(strategy.costs, fees=0.0))
    paid_in_full = trades.net_gains(replace(strategy.costs, fees=1.0))[1]
    free, per_fee = float(gains.sum()), float((paid_in_full - paid).sum())
    as_traded = free / per_fee if 0 < free < per_fee else None
    break_even = _first_zero(rerun, _DOUBLING_FEES, rerun(_DOUBLING_FEES))
    widest = max(break_even or 0.0, as_traded or 0.0) or 0.002 / 1.5
    reach = min(1.5 * max(widest, charged), max(_DOUBLING_FEES[-1], charged))
    fees = np.unique(np.append(np.linspace(0, reach, _POINTS), charged))
    gains = rerun(fees)
    # The gain need not fall steadily with the fee, so the finer grid may show an earlier loss.
    before = fees < (break_even or np.inf) * (1 - 1e-3)
    earlier = _first_zero(rerun, fees[before], gains[before])
    return FeeSweep(fees, gains, earlier or break_even, free - per_fee * fees, as_traded)


def _first_zero(rerun: Callable[[Floats], Floats], fees: Floats, gains: Floats) -> float | None:
    if not (loss := int(np.argmax(gains <= 0))):
        return None
    for _ in range(3):  # to a part in 700, and then along a straight line
        fees = np.linspace(fees[loss - 1], fees[loss], _FEES_A_REFINEMENT + 2)
        gains = np.concatenate([[gains[loss - 1]], rerun(fees[1:-1]), [gains[loss]]])
        loss = int(np.argmax(gains <= 0))
    return float(np.interp(0.0, gains[[loss, loss - 1]], fees[[loss, loss - 1]]))
