"""Prices → experts' orders → gains → learner → position. Reruns at other fees and on other prices use it too."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.experts import Expert
from leaderlab.game.loop import play_rounds
from leaderlab.game.modes import follow
from leaderlab.game.result import Player
from leaderlab.game.scores import Played, mixed_gains
from leaderlab.inputs import bar_text, time_text
from leaderlab.learners.frictions import LEVELS
from leaderlab.trading.costs import Costs, fill_frictions


@dataclass(frozen=True)
class Setup:
    pool: dict[str, Expert]
    player: Player
    costs: Costs
    stake: float | None = None
    delay: int = 0


@dataclass(frozen=True)
class Orders:
    """The shares that each expert asks for, from the first bar at which all are ready."""

    shares: Floats
    first_fill: int
    last_ready: str


@dataclass(frozen=True)
class Trades:
    played: Played
    prices: Floats
    """From the first fill on."""
    position: Floats
    """Held from each of those prices, and then the orders that still wait for their fill."""
    costs: Floats
    expert_costs: Floats


def place_orders(prices: Floats, times: pd.Index, setup: Setup) -> Orders:
    wanted = np.empty((len(setup.pool), len(prices)))
    ready = {}
    for row, (name, expert) in zip(wanted, setup.pool.items(), strict=True):
        row[:] = expert.positions(prices, times)
        ready[name] = _warm_up(name, row, times)
    slowest = max(ready, key=ready.__getitem__)
    start = ready[slowest]
    if start + setup.delay >= len(prices) - 1:
        late = f" and the delay {setup.delay:,}" if setup.delay else ""
        raise InputError(
            f"No step is left to play: the warm-up of {slowest!r} takes {start:,} of the {len(prices):,} "
            f"prices{late}. Give more prices or a shorter lookback."
        )
    shares = np.ascontiguousarray(wanted[:, start:].T)
    if setup.stake is not None:
        if (bad := np.flatnonzero(prices[start:] <= 0)).size:
            raise InputError(
                f"A stake needs positive prices, and the price at {time_text(times[start + bad[0]])} is "
                f"{prices[start + bad[0]]:g}. Leave out the stake to size positions in shares."
            )
        shares *= (setup.stake / prices[start:])[:, np.newaxis]
    return Orders(shares, start + setup.delay, slowest)


def _warm_up(name: str, positions: Floats, times: pd.Index) -> int:
    """The number of leading NaNs. Nothing after them may be missing."""
    missing = np.isnan(positions)
    start = len(positions) if missing.all() else int(np.argmin(missing))
    if not (finite := np.isfinite(positions[start:])).all():
        bar = start + int(np.argmin(finite))
        raise InputError(
            f"The expert {name!r} gives {positions[bar]} at {bar_text(times, bar)}. "
            "Only the warm-up may be NaN: give 0 to stay flat."
        )
    return start


def holding(all_prices: Floats, orders: Orders, setup: Setup) -> tuple[float, Floats]:
    """A steady long position of the experts' typical size, in shares or with a stake in money, and its shares."""
    sized_at = all_prices[orders.first_fill - setup.delay : len(all_prices) - setup.delay]
    unit = np.ones(len(sized_at)) if setup.stake is None else 1 / sized_at
    sizes = np.abs(orders.shares[: len(unit) - 1])
    bars_in = np.count_nonzero(sizes, axis=0)
    totals = np.einsum("t,ti->i", 1 / unit[:-1], sizes)
    size = float(np.median(totals[bars_in > 0] / bars_in[bars_in > 0])) if bars_in.any() else 0.0
    return size, size * unit


def trade(all_prices: Floats, orders: Orders, setup: Setup) -> Trades:
    prices, costs, player = all_prices[orders.first_fill :], setup.costs, setup.player
    held = orders.shares[: len(prices)]
    gains, expert_costs = costs.account(prices, held)
    frictions = None
    if player.learner.uses_frictions:
        frictions = np.empty((len(prices), LEVELS + 2 * held.shape[1]))
        fill_frictions(prices, held, expert_costs, costs.buying, costs.selling, frictions)
    rounds = play_rounds(player.learner, gains, frictions=frictions)
    weights = rounds.weights
    if setup.delay:
        # The weights are part of the order, so they wait too.
        weights = np.concatenate([np.repeat(weights[:1], setup.delay, axis=0), weights])
    followed = follow(weights, player.mode, player.seed)
    position = mixed_gains(followed, orders.shares)
    actual, own_costs = costs.account_one(prices, position)
    return Trades(Played(gains, rounds, weights, followed, actual), prices, position, own_costs, expert_costs[:-1])
