"""A block, the unit of a study's work: a run of one market's paths, played by every learner at every fee."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from leaderlab.arrays import Floats, Ints
from leaderlab.errors import InputError
from leaderlab.markets.batches.lanes import LANES, table_of_lanes
from leaderlab.markets.batches.prices import BATCH, price_tables
from leaderlab.studies import general, tuned
from leaderlab.studies.plan import Plan
from leaderlab.studies.record import FIGURES, GAIN, TRACED_FIGURES, TRACED_PATHS, VOLUME, marks
from leaderlab.trading.pipeline import Setup, place_orders

_BLOCK_WORK = 30_000_000  # tuned path-steps: a fraction of a second, which is all that an interruption loses
_FEWEST_BLOCKS = 32
_SHARES_AT_ONCE = 500_000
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


def _pair_kernel(setup: Setup) -> tuned.PairKernel | None:
    is_pair = list(setup.pool) == ["momentum", "contrarian"] and setup.stake is None
    return tuned.PAIR_KERNELS.get(setup.player.learner.name) if is_pair else None


def play_block(plan: Plan, block: Block) -> Outcome:
    setups, at = plan.setups(), marks(plan.steps_played())
    outcome = Outcome.empty(len(setups), len(block.paths), len(block.traced), len(at))
    kernels = {place: _pair_kernel(setup) for place, setup in enumerate(setups)}
    fast = [
        (place, kernel, setups[place].player.learner.fresh_state(2), setups[place].costs)
        for place, kernel in kernels.items()
        if kernel
    ]
    others = {place: setups[place] for place, kernel in kernels.items() if not kernel}
    record, first = table_of_lanes(len(at), len(FIGURES)), 0
    by_path = record.transpose(2, 0, 1)
    for table, lanes in price_tables(plan.markets()[block.market], block.paths):
        for place, kernel, start, costs in fast:
            kernel(start, table, costs.buying, costs.selling, at, record)
            outcome.put(place, first, by_path[lanes])
        if others:
            _play_others(others, np.ascontiguousarray(table.T[lanes]), at, outcome, first)
        first += lanes.stop - lanes.start
    if not (np.abs(outcome.finals[..., [GAIN, VOLUME]]) < _LARGEST_FIGURE).all():
        raise InputError("The gains are too large to add up. Use a smaller scale, stake or volatility.")
    return outcome


def _play_others(setups: dict[int, Setup], prices: Floats, at: Ints, outcome: Outcome, first: int) -> None:
    any_setup, times, bars = next(iter(setups.values())), pd.RangeIndex(prices.shape[1]), at[-1] + 1
    at_once = int(np.clip(_SHARES_AT_ONCE // (bars * len(any_setup.pool)), 1, LANES))
    for start in range(0, len(prices), at_once):
        some = prices[start : start + at_once]
        shares = np.stack([place_orders(path, times, any_setup).shares for path in some])
        traded, record = np.ascontiguousarray(some[:, -bars:]), np.empty((len(some), len(at), len(FIGURES)))
        for place, setup in setups.items():
            general.play_paths(setup, traded, shares, at, record)
            outcome.put(place, first + start, record)
