"""The one loop and its tally. It owns time: a learner has decided on a step before it is shown that step's gains.

`Online` advances it by one row, and a backtest by many. A study, a luck test or a fee sweep advances it with a game
in each vector lane.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from leaderlab.core.arrays import Floats, Ints
from leaderlab.kernels import inlined, larger, normalise, smaller, step_kernel, where
from leaderlab.kernels.compiled import COMPILES, Kernel, by_pointer
from leaderlab.kernels.lanes import Row, Table, Value, in_lanes, scratch, table_of_lanes
from leaderlab.kernels.rows import copy
from leaderlab.learners import Learner
from leaderlab.learners.base import POSITIONS, signatures

# The tally. A record holds its first few figures, and stored studies rely on the order of the first eight.
GAIN, BEST_GAIN, REGRET, REGRET_BOUND, VOLUME, COSTS, BREACH, THEOREM_REGRET = range(8)
STEP_GAIN, STEP_COST, POSITION, STEP_VOLUME, OWN_GAIN, ALLOWANCE, _SIZE_OF_GAINS, TALLY = range(8, 16)
_ROWS_OF_EXPERTS = 8
_MOST_ON_STACK = 256

NO_ROWS: Floats = np.empty((0, 0))
ALL_AWAKE = np.empty((0, 0), np.bool_)
_Call = tuple[tuple[Any, ...], tuple[int, int, int]]
"""The arrays and the numbers that `Loop.advance` is given."""


@dataclass(frozen=True)
class Game:
    """How a step is settled. `data` is the game's own tuple of arrays, and `t` the step.

    `prepare(data, t, frictions)` fills in what a learner may know before it decides. The row keeps its values
    between steps, so it is also the game's state. Only a game that `trades` has one.

    `settle(data, t, frictions, weights, held, gains, feedback, tally)` gets the learner's `weights`. If a delay or
    a draw puts others in force, they are `held`, which is otherwise empty. It fills in the experts' `gains`, the
    `feedback` that the learner is to learn from, and the tally's OWN_GAIN (of the weights), STEP_GAIN (of what is
    in force, after all costs) and, if it trades, STEP_COST and POSITION. It returns the learner's own feedback.
    """

    prepare: Callable[..., None]
    settle: Callable[..., Value]
    trades: bool = False


@step_kernel
def nothing_to_prepare(data: Any, t: int, frictions: Row) -> None:
    pass


@inlined
def parts(memory: Row, experts: int) -> tuple[Row, ...]:
    """The tally, each expert's total and regret, its regret by the feedback, five rows for the step, the frictions."""
    at = TALLY
    return (
        memory[:at],
        memory[at : at + experts],
        memory[at + experts : at + 2 * experts],
        memory[at + 2 * experts : at + 3 * experts],
        memory[at + 3 * experts : at + 4 * experts],
        memory[at + 4 * experts : at + 5 * experts],
        memory[at + 5 * experts : at + 6 * experts],
        memory[at + 6 * experts : at + 7 * experts],
        memory[at + 7 * experts : at + 8 * experts],
        memory[at + _ROWS_OF_EXPERTS * experts :],
    )


@step_kernel
def restrict(weights: Row, awake: Any, out: Row) -> None:
    """Give the sleepers' weight to those who are awake, evenly if they had none."""
    total, sleepers = 0.0, 0
    for i in range(len(weights)):
        total += weights[i] if awake[i] else 0.0
        sleepers += not awake[i]
    for i in range(len(weights)):
        out[i] = where(total > 0, weights[i], 1.0) if awake[i] else 0.0
    if sleepers:
        normalise(out)


@step_kernel
def race(weights: Row, draws: Floats, out: Row) -> None:
    """Put all weight on one expert. Expert i finishes at draw_i/p_i, and so wins with probability p_i exactly."""
    fastest, winner = -1.0, 0.0
    for i in range(len(weights)):
        speed = weights[i] / draws[i]
        fastest, winner = larger(speed, fastest), where(speed > fastest, i, winner)
    for i in range(len(weights)):
        out[i] = where(winner == i, 1.0, 0.0)


@step_kernel
def _credit_sleepers(gains: Row, own_gain: Value, awake: Any) -> None:
    """With the learner's own gain, so that regret counts only while an expert is awake."""
    for i in range(len(gains)):
        if not awake[i]:
            gains[i] = own_gain


@step_kernel
def _count(tally: Row, totals: Row, regrets: Row, gains: Row, bound: Value) -> None:
    own = tally[OWN_GAIN]
    low = high = gains[0]
    best, regret = totals[0] + gains[0], regrets[0] + (gains[0] - own)
    totals[0], regrets[0] = best, regret
    for i in range(1, len(gains)):
        totals[i] += gains[i]
        regrets[i] += gains[i] - own
        low, high = smaller(gains[i], low), larger(gains[i], high)
        best, regret = larger(totals[i], best), larger(regrets[i], regret)
    tally[STEP_VOLUME] = 0.5 * (high - low)
    tally[VOLUME] += tally[STEP_VOLUME]
    tally[GAIN] += tally[STEP_GAIN]
    tally[COSTS] += tally[STEP_COST]
    tally[ALLOWANCE] += own - tally[STEP_GAIN]
    tally[_SIZE_OF_GAINS] += abs(own)
    tally[BEST_GAIN], tally[THEOREM_REGRET] = best, regret
    tally[REGRET], tally[REGRET_BOUND] = tally[THEOREM_REGRET] + tally[ALLOWANCE], bound
    rounding = 1e-9 * tally[VOLUME] + 1e-13 * tally[_SIZE_OF_GAINS]
    tally[BREACH] = larger(tally[THEOREM_REGRET] - bound - rounding, tally[BREACH])  # unchanged by a NaN


@step_kernel
def _count_feedback(tally: Row, regrets: Row, feedback: Row, own_feedback: Value) -> None:
    """The bound is a theorem on what the learner was told, which in a game of gradients is the harder test."""
    worst = -np.inf
    for i in range(len(feedback)):
        regrets[i] += feedback[i] - own_feedback
        worst = larger(regrets[i], worst)
    rounding = 1e-9 * (tally[VOLUME] + abs(tally[REGRET_BOUND])) + 1e-13 * tally[_SIZE_OF_GAINS]
    tally[BREACH] = larger(worst - tally[REGRET_BOUND] - rounding, tally[BREACH])


@step_kernel
def _note(tally: Row, record: Table, mark: int, first: int, figures: int) -> None:
    for figure in range(first, figures):  # constants where the loop is fused, so that the tally can stay in registers
        if figure - first < len(record):
            record[figure - first, mark] = tally[figure]


def _loop_of(prepare: Any, settle: Any) -> Any:
    @step_kernel
    def loop(decide: Any, update: Any, experts: int, is_plain: bool, state: Row, memory: Row, call: _Call) -> None:
        (data, marks, record, awake, draws, all_weights, all_gains), (delay, first, first_figure) = call
        tally, totals, regrets, learned, plan, weights, held, gains, feedback, frictions = parts(memory, experts)
        rows = 0 if is_plain else len(all_weights)
        sleepy, drawn = not is_plain and len(awake) > 0, not is_plain and len(draws) > 0
        counts, weights = first_figure < STEP_GAIN, weights if sleepy else plan
        held = held if drawn or delay else held[:0]
        steps, mark, due = marks[len(marks) - 1], first, first % rows if rows else 0
        for t in range(first, steps + 1 if rows else steps):
            if not (rows and t and t == first):  # the last call has done so, for the weights that it left
                prepare(data, t, frictions)
            decide(state, frictions, plan)
            if rows:  # the weights are part of the order, so they wait here, in a ring, until they are due
                for row in range(due + delay if t else 0, due + delay + 1):
                    copy(plan, all_weights[row - rows if row >= rows else row][:experts])
                if t == steps:
                    break
            if sleepy:
                restrict(plan, awake[t], weights)
                if rows:
                    restrict(all_weights[due][:experts], awake[t], all_weights[due][:experts])
            if delay:
                copy(all_weights[due], held)
            if drawn:
                race(held if delay else weights, draws[min(t, len(draws) - 1)], held)
            due = due + 1 if due + 1 < rows else 0
            own_feedback = settle(data, t, frictions, weights, held, gains, feedback, tally)
            if sleepy:
                _credit_sleepers(gains, tally[OWN_GAIN], awake[t])
                _credit_sleepers(feedback, own_feedback, awake[t])
                for i in range(experts if delay else 0):  # in the totals, a sleeper keeps pace with what was in force
                    totals[i] += 0.0 if awake[t][i] else tally[STEP_GAIN] - tally[OWN_GAIN]
            bound = update(state, frictions, plan, feedback, own_feedback)
            if counts:
                _count(tally, totals, regrets, gains, bound)
            if sleepy and delay:
                tally[REGRET] = tally[BEST_GAIN] - tally[GAIN]
            if counts and not is_plain:
                _count_feedback(tally, learned, feedback, own_feedback)
            if not is_plain and len(all_gains):
                copy(gains, all_gains[t][:experts])
            if t + 1 == marks[mark]:
                _note(tally, record, mark, first_figure, STEP_GAIN if is_plain else TALLY)
                mark += 1

    return loop


_compiled_loop_of = cache(_loop_of)
_ENTRIES: dict[tuple[Any, ...], Callable[..., None]] = {}


def _fused_loop_of(game: Game, decide: Any, update: Any, experts: int, states: int, cells: int) -> Any:
    """The same loop with the learner merged in and every length known, so that it all stays in registers."""
    loop = _compiled_loop_of(game.prepare, game.settle)

    @step_kernel
    def fused(state: Row, memory: Row, call: _Call) -> None:
        near_state, near_memory = scratch(states, state), scratch(cells, state)
        copy(state, near_state)
        copy(memory, near_memory)
        loop(decide, update, experts, True, near_state, near_memory, (call[0], (0, 0, 0)))

    return fused


class Loop:
    """A learner at a game: one, or with `width` LANES, one in each lane. `state` and `memory` are all it knows."""

    def __init__(self, learner: Learner, game: Game, experts: int, width: int = 1, fuse: bool = False) -> None:
        """With `fuse`, it is compiled for this very learner and size, and only fills in the record: it takes no
        sleepers, draws or delay, and stays at its start.
        """
        self._game, self._experts, self.width = game, experts, width
        self.decide, self._update = learner.steppers()
        self._start = learner.fresh_state(experts)[:, np.newaxis]
        cells = TALLY + _ROWS_OF_EXPERTS * experts + (POSITIONS + 2 * experts if game.trades else 0)
        self.state, self.memory = table_of_lanes(len(self._start), width=width), table_of_lanes(cells, width=width)
        self._own_rows = in_lanes(self.state), in_lanes(self.memory)
        self._no_table = in_lanes(np.empty((0, 0, width)))
        self._is_compiled = is_compiled(learner) and isinstance(game.settle, Kernel)
        self._fuse = fuse and self._is_compiled and max(len(self._start), cells) <= _MOST_ON_STACK
        self._call: Callable[..., None] | None = None
        self.restart()

    def restart(self) -> None:
        if self._call is None or not self._fuse:
            self.state[:], self.memory[:] = self._start, 0.0

    def advance(
        self,
        data: tuple[Any, ...],
        marks: Ints,
        record: Table,
        awake: Any = ALL_AWAKE,
        draws: Floats = NO_ROWS,
        delay: int = 0,
        all_weights: Table | None = None,
        all_gains: Table | None = None,
        first: int = 0,
        first_figure: int = 0,
    ) -> None:
        """Play marks[-1] steps, and note the tally in `record`, figures × marks, after each number of steps in `marks`.

        `awake` has a row for each step, and `draws` one for each or one for all. The weights take `delay` steps to
        come into force. `all_weights` gets those in force at each step, and then the `delay` + 1 still to come.
        A game's data must be of the same kinds in every call, with C-ordered arrays. Tables may have more columns
        than there are experts. A game that was played to step `first`, with a mark at each, goes on from there.
        The record leaves out the figures before `first_figure`. From STEP_GAIN on, no totals are kept at all.
        """
        if all_weights is None and delay:
            all_weights = in_lanes(table_of_lanes(delay + 1, self._experts, width=self.width))
        all_weights = self._no_table if all_weights is None else all_weights
        all_gains = self._no_table if all_gains is None else all_gains
        call = (data, marks, record, awake, draws, all_weights, all_gains), (delay, first, first_figure)
        if self._call is None:
            self._call = self._prepared(call)
        self._call(*self._own_rows, call)

    def _prepared(self, call: _Call) -> Callable[..., None]:
        assert all(each.flags.c_contiguous for each in (*call[0], *call[0][0]) if isinstance(each, np.ndarray))
        game, rule, arguments = self._game, (self.decide, self._update), (*self._own_rows, call)
        if not self._is_compiled:
            return partial(inlined(_loop_of(game.prepare, game.settle).py_func), *rule, self._experts, False)
        sizes = self._experts, len(self.state), len(self.memory)
        if (key := (game, rule, self.width, self._fuse and sizes)) not in _ENTRIES:
            if self._fuse:
                _ENTRIES[key] = by_pointer(_fused_loop_of(game, *rule, *sizes), [], arguments)
            else:
                callees = list(zip(rule, signatures(self.width), strict=True))
                _ENTRIES[key] = by_pointer(
                    _compiled_loop_of(game.prepare, game.settle), callees, (0, False, *arguments)
                )
        return _ENTRIES[key] if self._fuse else partial(_ENTRIES[key], self._experts, False)


def is_compiled(learner: Learner) -> bool:
    """Whether it can play in lanes."""
    return COMPILES and all(isinstance(part, Kernel) for part in learner.steppers())
