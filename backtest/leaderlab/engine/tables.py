"""Games whose data are tables, with a column for each expert: whole, or a row at a time. Experts may sleep.

An expert joins on the first row that it is awake. Until then the learner does not know of it, since even the number
of experts to come is knowledge of the future. So the loop sees the columns in the order in which they joined.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine.loop import (
    ALL_AWAKE,
    ALLOWANCE,
    BREACH,
    GAIN,
    NO_ROWS,
    OWN_GAIN,
    REGRET_BOUND,
    STEP_GAIN,
    VOLUME,
    Game,
    Loop,
    nothing_to_prepare,
    parts,
    restrict,
)
from leaderlab.engine.run import Player, Run, mix_each_row, play_game, race_each_row
from leaderlab.kernels import mix, step_kernel
from leaderlab.kernels.compiled import COMPILES, by_pointer
from leaderlab.kernels.lanes import Row, Value
from leaderlab.kernels.rows import copy
from leaderlab.learners.base import NO_FRICTIONS
from leaderlab.learners.prior import among


@step_kernel
def _settle_table(
    data: Any, t: int, frictions: Row, weights: Row, held: Row, gains: Row, feedback: Row, tally: Row
) -> Value:
    copy(data[0][t], gains)
    copy(gains, feedback)
    tally[OWN_GAIN] = mix(weights, gains)
    tally[STEP_GAIN] = mix(held, gains) if len(held) else tally[OWN_GAIN]
    return tally[OWN_GAIN]


TABLE = Game(nothing_to_prepare, _settle_table)
"""Its data are one table of gains, steps × experts."""


def filled(table: Floats, awake: Any) -> Floats:
    """A sleeper's cell gets the number of one who is awake, which leaves the row's range as it is."""
    if not len(awake):
        return np.ascontiguousarray(table, np.float64)
    stand_ins = table[np.arange(len(table)), awake.argmax(axis=1), np.newaxis]
    return np.ascontiguousarray(np.where(awake, table, stand_ins))


@dataclass(frozen=True)
class Lineup:
    """A learner at a game, and the columns of the experts that it knows, in the order in which they joined."""

    player: Player
    game: Game
    loop: Loop
    columns: Ints
    keeps_bound: bool = True

    @classmethod
    def of(cls, player: Player, game: Game, columns: Ints) -> Self:
        return cls(player, game, Loop(among(player.learner, columns), game, len(columns)), columns)

    @cached_property
    def state(self) -> Floats:
        return self.loop.state[:, 0]

    def accounts(self) -> tuple[Floats, ...]:
        """The tally, and each expert's total, regret, and regret by the feedback."""
        return parts(self.loop.memory[:, 0], len(self.columns))[:4]

    def joined_by(self, awake: Any, is_late: bool = False) -> Self:
        """With any who are awake for the first time. Like sleepers, they are credited with the learner's gains."""
        is_new = awake.copy()
        is_new[self.columns] = False
        if not (count := int(is_new.sum())):
            return self
        learner, (tally, totals, regrets, learned) = self.player.learner, self.accounts()
        wider = self.of(self.player, self.game, np.append(self.columns, np.flatnonzero(is_new)))
        wider.state[:] = among(learner, wider.columns).widened_state(self.state, learned, count)
        credit = tally[GAIN] + (0 if is_late else tally[ALLOWANCE])
        rows = tally, np.append(totals, np.full(count, credit)), regrets, learned
        for new, old in zip(wider.accounts(), rows, strict=True):
            new[: len(old)] = old
        return replace(wider, keeps_bound=self.keeps_bound and learner.bound_survives_newcomers)

    def plan(self) -> Floats:
        """The weights for the next step, if all are awake."""
        weights = np.empty(len(self.columns))
        self.loop.decide(self.state.copy(), NO_FRICTIONS, weights)
        return weights

    def plan_for(self, awake: Any, is_fresh: bool = False) -> Floats:
        """The same with a cell for each of `awake`, whose newcomers have joined. A fresh learner knows only those."""
        lineup = self.of(self.player, self.game, np.flatnonzero(awake)) if is_fresh else self.joined_by(awake)
        weights = np.zeros(len(awake))
        weights[lineup.columns] = lineup.plan()
        return weights


def play_table(player: Player, gains: Floats, awake: Any = ALL_AWAKE) -> Run:
    return play_columns(player, TABLE, (gains,), (), awake, first_is_gains=True)


def play_columns(
    player: Player,
    game: Game,
    tables: tuple[Floats, ...],
    rest: tuple[Any, ...] = (),
    awake: Any = ALL_AWAKE,
    delay: int = 0,
    *,
    first_is_gains: bool = False,
) -> Run:
    """Play a game whose data are `tables` and then the `rest`. Someone must be `awake` on every row.

    `awake` may go on past the tables, to rows that cannot be settled yet. The run then has weights for those too.
    """
    steps, experts = tables[0].shape
    if awake.all():
        data = *(filled(table, ALL_AWAKE) for table in tables), *rest
        return play_game(player, game, data, steps, experts, delay=delay, gains=data[0] if first_is_gains else None)
    joins = np.where(awake.any(axis=0), awake.argmax(axis=0), len(awake))
    order = np.argsort(joins, kind="stable")
    present, joins = np.ascontiguousarray(awake[:, order]), joins[order]
    data = *(filled(table[:, order], present[:steps]) for table in tables), *rest
    weights, gains = np.zeros((max(steps + 1 + delay, len(awake)), experts)), np.zeros((steps, experts))
    record, marks = np.empty((OWN_GAIN + 1, steps)), np.arange(1, steps + 1)
    draws = _draws(player, joins, len(weights))
    lineup = Lineup.of(replace(player, learner=among(player.learner, order)), game, np.flatnonzero(present[0]))
    # A step decides the row `delay` later. It gives a share to a newcomer who is awake there, as a live learner would.
    early = {max(join - back, 0) for join in set(joins[joins > 0].tolist()) for back in range(delay + 1) if delay}
    cuts = {*joins.tolist(), *early, *(step + 1 for step in early)}
    for first, stop in pairwise([*sorted(cut for cut in cuts if cut < steps), steps]):
        due = range(first + delay if first else 1, min(first + delay + 1, len(present))) if first in early else ()
        plans = {row: lineup.plan_for(present[row], is_fresh=not first) for row in due}
        lineup = lineup.joined_by(present[first], delay > 0)
        lineup.loop.advance(data, marks[:stop], record, present, draws, delay, weights, gains, first)
        for row, plan in plans.items():
            weights[row] = plan
        if not lineup.keeps_bound:
            record[REGRET_BOUND, first:stop], record[BREACH, first:stop] = np.nan, record[BREACH, first - 1]
    _look_ahead(lineup, weights[steps:], present[steps:], joins - steps, delay)
    known_totals = lineup.accounts()[1]
    credited = record[STEP_GAIN] if delay or player.mode == "mix" else mix_each_row(weights, data[0])
    totals = np.append(known_totals, np.full(experts - len(known_totals), credited.sum()))
    back, gains = np.argsort(order), np.where(present[:steps], gains, credited[:, np.newaxis])
    drawn = race_each_row(weights, draws).take(back, axis=1) if len(draws) else None
    weights, gains = weights.take(back, axis=1), gains.take(back, axis=1)
    return Run(player, gains, weights, record, totals[back], lineup.state, awake[:steps], drawn)


def _draws(player: Player, joins: Ints, rows: int) -> Floats:
    """Each step's are those of the experts who have joined by then."""
    if player.mode != "sample":
        return player.draws(rows, len(joins))
    draws = np.ones((rows, len(joins)))
    for first, stop in pairwise([*np.unique(joins).tolist(), rows]):
        known = int(np.count_nonzero(joins <= first))
        draws[first:stop, :known] = player.draws(stop - first, known, first)
    return draws


def _look_ahead(lineup: Lineup, weights: Floats, awake: Any, joins: Ints, delay: int) -> None:
    """The weights for rows that are not settled. The first `delay` of them were decided already."""
    for row in range(len(awake)):
        if row >= delay:
            weights[row] = lineup.plan_for(awake[row])
        known = np.searchsorted(joins, row, side="right")  # as in the loop, so that both round alike
        restrict(weights[row, :known], awake[row, :known], weights[row, :known])


class LiveGame:
    """A game that arrives a row at a time. Masks and rows have a cell for each expert that has been named."""

    def __init__(self, player: Player, experts: int, game: Game = TABLE) -> None:
        self.player, self.experts, self.steps = player, experts, 0
        self._one_step, self._is_finite = np.ones(1, np.int64), _finite_check()
        self.seat(Lineup.of(player, game, np.arange(experts)))

    def seat(self, lineup: Lineup) -> None:
        self.lineup, self._state, self._memory = lineup, lineup.state, lineup.loop.memory[:, 0]
        self._row = np.empty((1, len(lineup.columns)))
        self._is_in_order = np.array_equal(lineup.columns, np.arange(self.experts))

    def add(self) -> None:
        self.experts, self._is_in_order = self.experts + 1, False

    def _joined(self, awake: Any, game: Game) -> tuple[Lineup, Any]:
        awake = np.ones(self.experts, np.bool_) if awake is None else awake
        lineup = self.lineup.joined_by(awake) if self.steps else Lineup.of(self.player, game, np.flatnonzero(awake))
        return lineup, awake[lineup.columns]

    def weights(self, awake: Any = None, followed: bool = False) -> Floats:
        """For the next step. If `followed`, a mode that draws gives all to the expert that is drawn."""
        if awake is None and self._is_in_order and not followed:
            return self.lineup.plan()
        lineup, present = self._joined(awake, self.lineup.game)
        restrict(plan := lineup.plan(), present, plan)
        weights = np.zeros(self.experts)
        weights[lineup.columns] = self.player.follow(plan[np.newaxis], self.steps)[0] if followed else plan
        return weights

    def update(
        self, rows: tuple[Floats, ...], rest: tuple[Any, ...] = (), awake: Any = None, game: Game = TABLE
    ) -> float | None:
        """Play a row of each table, and return the learner's gain. If a sum overflows, nothing changes: it is None."""
        lineup, present = self.lineup, ALL_AWAKE
        before = lineup, self._state.copy(), self._memory.copy()
        try:
            if awake is None and self._is_in_order and game is lineup.game is TABLE:
                self._row[0] = rows[0]
                data: tuple[Any, ...] = (self._row,)
            else:
                lineup, present = self._joined(awake, game)
                present = present[np.newaxis]
                data = *(filled(row[np.newaxis, lineup.columns], present) for row in rows), *rest
                if lineup is not self.lineup:
                    self.seat(lineup)
            draws = self.player.draws(1, len(lineup.columns), self.steps)
            lineup.loop.advance(data, self._one_step, NO_ROWS, present, draws)
            if not lineup.keeps_bound:
                self._memory[REGRET_BOUND] = np.nan
            if self._is_finite(self._state, self._memory):
                self.steps += 1
                return self._memory.item(STEP_GAIN)
        except BaseException:
            self._restore(*before)
            raise
        self._restore(*before)
        return None

    def _restore(self, lineup: Lineup, state: Floats, memory: Floats) -> None:
        self.seat(lineup)
        self._state[:], self._memory[:] = state, memory


@step_kernel
def _is_finite(state: Floats, memory: Floats) -> bool:
    """The bound may be NaN. The volume must leave room for a step's whole range."""
    faults = 0
    for i in range(len(state)):
        faults += not abs(state[i]) < np.inf
    for i in range(len(memory)):
        faults += not abs(memory[i]) < np.inf
    return bool(faults == np.isnan(memory[REGRET_BOUND]) and 2.0 * memory[VOLUME] < np.inf)


@cache
def _finite_check() -> Callable[[Floats, Floats], bool]:
    """Checking its arguments' types would take a tenth of a live step."""
    return by_pointer(_is_finite, [], (NO_FRICTIONS, NO_FRICTIONS)) if COMPILES else _is_finite
