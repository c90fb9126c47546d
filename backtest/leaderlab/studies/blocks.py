"""A block, the unit of a study's work: a run of one market's paths, played by every learner at every fee."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats, Ints
from leaderlab.errors import InputError
from leaderlab.markets.batches.lanes import table_of_lanes
from leaderlab.markets.batches.prices import BATCH, price_tables
from leaderlab.studies import general, tuned
from leaderlab.studies.plan import Plan
from leaderlab.studies.record import FIGURES, GAIN, TRACED_FIGURES, TRACED_PATHS, VOLUME, marks
from leaderlab.trading.pipeline import Setup, place_orders

_BLOCK_WORK = 30_000_000  # tuned path-steps: few enough that an interruption loses little
_FEWEST_BLOCKS = 32
_NUMBERS_AT_ONCE = 250_000  # for one call of the general loop
_LARGEST_FIGURE = 1e145  # the sum of their squares must be finite too


class Block(NamedTuple):
    market: int
    paths: range

    @property
    def traced(self) -> range:
        return range(self.paths.start, min(self.paths.stop, TRACED_PATHS))


@dataclass(frozen=True)
class Outcome:
    finals: Floats
    """Setups × paths × figures."""
    traces: Floats
    """Setups × traced paths × marks × traced figures."""

    @classmethod
    def empty(cls, setups: int, paths: int, traced: int, mark_count: int) -> Self:
        return cls(np.empty((setups, paths, len(FIGURES))), np.empty((setups, traced, mark_count, TRACED_FIGURES)))

    def put(self, setup: int, first: int, record: Floats) -> None:
        """Take in paths × marks × figures, for the paths from place `first` on."""
        self.finals[setup, first : first + len(record)] = record[:, -1]
        if first < self.traces.shape[1]:
            traces = self.traces[setup, first : first + len(record)]
            traces[:] = record[: len(traces), :, :TRACED_FIGURES]


def blocks_of(plan: Plan, size: int) -> Iterator[Block]:
    for market in range(len(plan.hurst)):
        for first in range(0, plan.paths, size):
            yield Block(market, range(first, min(first + size, plan.paths)))


def default_block_size(plan: Plan) -> int:
    work = sum(1 if _pair_kernel(setup) else 10 + len(setup.pool) for setup in plan.setups())
    work += 300 if plan.generator == "fbm" else 0
    size = min(_BLOCK_WORK // (work * plan.steps), plan.paths * len(plan.hurst) // _FEWEST_BLOCKS)
    return BATCH * max(1, size // BATCH)


def working_bytes(plan: Plan) -> int:
    """About what one block needs while it is played."""
    return plan.steps * (600 + 50 * len(plan.setups()[0].pool))


def _is_default_pair(setup: Setup) -> bool:
    return list(setup.pool) == ["momentum", "contrarian"] and setup.stake is None


def _pair_kernel(setup: Setup) -> tuned.PairKernel | None:
    return tuned.PAIR_KERNELS.get(setup.player.learner.name) if _is_default_pair(setup) else None


def play_block(plan: Plan, block: Block) -> Outcome:
    setups, at = plan.setups(), marks(plan.steps_played())
    outcome = Outcome.empty(len(setups), len(block.paths), len(block.traced), len(at))
    fast = [
        (place, kernel, setup.player.learner.fresh_state(2), setup.costs)
        for place, setup in enumerate(setups)
        if (kernel := _pair_kernel(setup))
    ]
    others = {place: setup for place, setup in enumerate(setups) if not _pair_kernel(setup)}
    at_once = max(1, _NUMBERS_AT_ONCE // (plan.steps * len(setups[0].pool) + len(at) * len(FIGURES)))
    record, done = table_of_lanes(len(at), len(FIGURES)), 0
    by_path = record.transpose(2, 0, 1)
    waiting: list[Floats] = []
    for table, lanes in price_tables(plan.markets()[block.market], block.paths):
        for place, kernel, start, costs in fast:
            kernel(start, table, costs.buying, costs.selling, at, record)
            outcome.put(place, done, by_path[lanes])
        done += lanes.stop - lanes.start
        if others:
            waiting.extend(table.T[lanes].copy())
        while len(waiting) >= (at_once if done < len(block.paths) else 1):
            _play_others(others, np.array(waiting[:at_once]), at, outcome, done - len(waiting))
            del waiting[:at_once]
    if not (np.abs(outcome.finals[..., [GAIN, VOLUME]]) < _LARGEST_FIGURE).all():
        raise InputError("The gains are too large to add up. Use a smaller scale, stake or volatility.")
    return outcome


def _play_others(setups: dict[int, Setup], prices: Floats, at: Ints, outcome: Outcome, first: int) -> None:
    shares = _shares(prices, next(iter(setups.values())))
    traded, record = np.ascontiguousarray(prices[:, -shares.shape[1] :]), np.empty((len(prices), len(at), len(FIGURES)))
    for place, setup in setups.items():
        general.play_paths(setup, traded, shares, at, record)
        outcome.put(place, first, record)


def _shares(prices: Floats, setup: Setup) -> Floats:
    """Paths × bars × experts. The default pair's take no call for each path, which would hold the GIL."""
    if _is_default_pair(setup):
        momentum = 2.0 * (prices - prices[:, :1])
        return np.stack([momentum, -momentum], axis=2)
    times = pd.RangeIndex(prices.shape[1])
    return np.stack([place_orders(path, times, setup).shares for path in prices])
