"""The loop. It owns time: a learner has decided on a step before it is shown that step's gains."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import is_jitted

from leaderlab.arrays import Floats
from leaderlab.compiled import step_kernel
from leaderlab.learners.base import Decide, Learner, Update
from leaderlab.learners.vectors import mixed_gain

# score(weights, gains, context) is the learner's own gain on a step.
Score = Callable[[Floats, Floats, Floats], float]

ROW, TABLE = types.float64[::1], types.float64[:, ::1]


@dataclass(frozen=True)
class Rounds:
    weights: Floats
    """A row for each step, and a last row for the step to come."""
    own_gains: Floats
    bounds: Floats
    """The regret bound after each step. NaN for a learner that has none."""
    state: Floats


@step_kernel
def linear_score(weights: Floats, gains: Floats, context: Floats) -> float:
    return mixed_gain(weights, gains)


@step_kernel
def loop_steps(
    decide: Decide,
    update: Update,
    score: Score,
    state: Floats,
    gains: Floats,
    frictions: Floats,
    context: Floats,
    weights: Floats,
    own_gains: Floats,
    bounds: Floats,
) -> None:
    steps = len(gains)
    for t in range(steps):
        decide(state, frictions[t], weights[t])
        own_gains[t] = score(weights[t], gains[t], context[t])
        bounds[t] = update(state, frictions[t], weights[t], gains[t], own_gains[t])
    decide(state, frictions[steps], weights[steps])


def compile_for_any_rule(function: Any, *data: Any) -> Callable[..., None]:
    """Compile a kernel of (decide, update, score, *data). As typed function pointers, all rules share its cache."""
    number = types.float64
    rules = types.void(ROW, ROW, ROW), number(ROW, ROW, ROW, ROW, number), number(ROW, ROW, ROW)
    return cast(Callable[..., None], function.compile(types.void(*map(types.FunctionType, rules), *data)))


@cache
def _compiled_loop() -> Callable[..., None]:
    return compile_for_any_rule(loop_steps, ROW, TABLE, TABLE, TABLE, TABLE, ROW, ROW)


def play_rounds(
    learner: Learner,
    gains: Floats,
    *,
    frictions: Floats | None = None,
    score: Score = linear_score,
    context: Floats | None = None,
) -> Rounds:
    """Play `gains`, a writable C-ordered table of steps × experts. `frictions` has one row more."""
    steps, experts = gains.shape
    rounds = Rounds(np.empty((steps + 1, experts)), np.empty(steps), np.empty(steps), learner.fresh_state(experts))
    rules = (*learner.steppers(), score)
    loop = _compiled_loop() if all(map(is_jitted, rules)) else cast(Any, loop_steps).py_func
    nothing = np.empty((steps + 1, 0))
    loop(
        *rules,
        rounds.state,
        gains,
        nothing if frictions is None else frictions,
        nothing if context is None else context,
        rounds.weights,
        rounds.own_gains,
        rounds.bounds,
    )
    return rounds
