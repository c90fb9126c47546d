"""A block, the unit of a study's work: a run of one market's paths, played by every learner at every fee."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.core.errors import InputError
from leaderlab.engine.loop import GAIN, THEOREM_REGRET, VOLUME, is_compiled
from leaderlab.engine.replays import Replays
from leaderlab.engine.trading import Costs
from leaderlab.markets.fbm.prices import BATCH, price_tables
from leaderlab.studies.plan import Plan

FIGURES = THEOREM_REGRET + 1
"""How many of the tally's figures are noted."""
TRACED_PATHS = 1000
"""Only so many paths keep their figures at every mark, so that memory does not grow with the paths."""

_BLOCK_WORK = 30_000_000  # path-steps of the default study: few enough that an interruption loses little
_FEWEST_BLOCKS = 32  # so that many workers have enough to share
_LEAST_BLOCK_WORK = 3_000_000  # or setting a block up would take much of its time
_LARGEST_FIGURE = 1e145  # the sum of their squares must be finite too


@lru_cache
def marks(steps: int) -> Ints:
    """The step counts at which figures are noted: doubling at first, then evenly. Stored studies rely on them."""
    even = -(-steps * np.arange(1, 33) // 32)
    return np.union1d(2 ** np.arange(1, int(even[0]).bit_length()), even)


class Block(NamedTuple):
    market: int
    paths: range

    @property
    def traced(self) -> range:
        return range(self.paths.start, min(self.paths.stop, TRACED_PATHS))


@dataclass(frozen=True)
class Outcome:
    finals: Floats
    """Cells × paths × figures."""
    traces: Floats
    """Cells × traced paths × marks × figures."""

    @classmethod
    def empty(cls, cells: int, paths: int, traced: int, mark_count: int) -> Self:
        return cls(np.empty((cells, paths, FIGURES)), np.empty((cells, traced, mark_count, FIGURES)))

    def equals(self, other: Self) -> bool:
        pairs = (self.finals, other.finals), (self.traces, other.traces)
        return all(np.array_equal(*pair, equal_nan=True) for pair in pairs)

    def put(self, cell: int, first: int, record: Floats) -> None:
        """Take in paths × marks × figures, for the paths from place `first` on."""
        self.finals[cell, first : first + len(record)] = record[:, -1]
        if first < self.traces.shape[1]:
            traces = self.traces[cell, first : first + len(record)]
            traces[:] = record[: len(traces)]


def blocks_of(plan: Plan, size: int) -> Iterator[Block]:
    for market in range(len(plan.hurst)):
        for first in range(0, plan.paths, size):
            yield Block(market, range(first, min(first + size, plan.paths)))


def default_block_size(plan: Plan) -> int:
    pool = plan.strategy.pool.values()
    work = len(plan.fees) * sum(len(pool) // 2 + 1 if is_compiled(each) else 5000 for each in plan.rules) // 2 + 1
    work += (300 if plan.generator == "fbm" else 0) + 50 * sum(not expert.is_built_in for expert in pool)
    shared = max(plan.paths * len(plan.hurst) // _FEWEST_BLOCKS, _LEAST_BLOCK_WORK // (work * plan.steps))
    size = min(_BLOCK_WORK // (work * plan.steps), shared)
    return BATCH * max(1, size // BATCH)


def working_bytes(plan: Plan) -> int:
    return plan.steps * (600 + 64 * len(plan.strategy.pool))


def play_block(plan: Plan, block: Block) -> Outcome:
    replays = Replays(plan.first_orders, plan.strategy, fuse=True)
    cells = list(product(plan.rules, (Costs(fees, plan.slippage).rates[:, np.newaxis] for fees in plan.fees)))
    at, done = marks(replays.steps), 0
    outcome = Outcome.empty(len(cells), len(block.paths), len(block.traced), len(at))
    for table, lanes in price_tables(plan.markets()[block.market], block.paths):
        for _ in replays.on_each(table[:, lanes]):
            if plan.code and not replays.start_together():
                raise InputError(
                    "Your experts' warm-up differs from path to path, and a study needs every game to be as long. "
                    "Give NaN for a fixed number of bars, and 0 to stay flat after them."
                )
            for cell, (learner, rates) in enumerate(cells):
                outcome.put(cell, done, replays.play(learner, rates, at, FIGURES).T)
            done += replays.games
    if not (np.abs(outcome.finals[..., [GAIN, VOLUME]]) < _LARGEST_FIGURE).all():
        raise InputError("The gains are too large to add up. Use a smaller scale, stake or volatility.")
    return outcome
