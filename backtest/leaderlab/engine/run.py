"""One played game, step by step."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats, Ints
from leaderlab.engine import loop
from leaderlab.engine.loop import ALL_AWAKE, NO_ROWS, Game, Loop, parts, race
from leaderlab.kernels import mix
from leaderlab.kernels.compiled import kernel
from leaderlab.learners import Learner, as_learner
from leaderlab.learners.prior import Prior, prior_options, with_prior

MODES = ("mix", "sample", "lazy")


@dataclass(frozen=True)
class Player:
    """A learner, and how its weights are acted on. `mix` blends the experts, and the other modes follow one.

    `sample` draws anew at each step. `lazy` draws once, and so switches far less.
    """

    learner: Learner
    mode: str = "mix"
    seed: int | None = None

    @classmethod
    def checked(cls, learner: object, mode: object, seed: object) -> Self:
        rule, known, drawn = as_learner(learner), checks.one_of("mode", mode, MODES), checks.seed_or_fresh(seed)
        return cls(rule, known, None if known == "mix" else drawn)

    def favouring(self, prior: object, experts: Sequence[str]) -> Self:
        return replace(self, learner=with_prior(self.learner, Prior.checked(prior, experts)))

    def options(self) -> list[str]:
        drawn = [] if self.mode == "mix" else [f"--mode={self.mode}", f"--seed={self.seed}"]
        return drawn + prior_options(self.learner)

    def draws(self, steps: int, experts: int, first_step: int = 0) -> Floats:
        """The race's exponentials. A step's depend only on the seed and the step."""
        if self.mode == "mix":
            return NO_ROWS
        stream = np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=(0x6D6F6465,)))
        if self.mode == "sample":
            stream.advance(first_step * experts)
        draws = np.random.Generator(stream).random((steps if self.mode == "sample" else 1, experts))
        np.log1p(np.negative(draws, out=draws), out=draws)
        return np.subtract(np.finfo(np.float64).tiny, draws, out=draws)

    def follow(self, weights: Floats, first_step: int = 0) -> Floats:
        """The share held in each expert at each step."""
        if self.mode == "mix":
            return weights
        return race_each_row(weights, self.draws(len(weights), weights.shape[1], first_step))


@kernel
def race_each_row(weights: Floats, draws: Floats) -> Floats:
    followed = np.empty_like(weights)
    for t in range(len(weights)):
        race(weights[t], draws[min(t, len(draws) - 1)], followed[t])
    return followed


@kernel
def mix_each_row(weights: Floats, values: Floats) -> Floats:
    mixed = np.empty(len(values))
    for t in range(len(values)):
        mixed[t] = mix(weights[t], values[t])
    return mixed


@kernel
def _recount(gains: Floats, awake: Any, record: Floats) -> Floats:
    """Fill in the best total and the regrets, among the experts that have been awake by each step."""
    experts = gains.shape[1]
    totals, regrets, has_played = np.zeros(experts), np.zeros(experts), np.zeros(experts, np.bool_)
    for t in range(len(gains)):
        best, regret = -np.inf, -np.inf
        for i in range(experts):
            totals[i] += gains[t, i]
            if not len(awake) or awake[t, i]:
                regrets[i] += gains[t, i] - record[loop.OWN_GAIN, t]
                has_played[i] = True
            if has_played[i]:
                best, regret = max(best, totals[i]), max(regret, regrets[i])
        record[loop.BEST_GAIN, t], record[loop.THEOREM_REGRET, t] = best, regret
        record[loop.REGRET, t] = best - record[loop.GAIN, t]
    return totals


def _figure(place: int, meaning: str) -> Any:
    return property(lambda run: run.record[place], doc=meaning)


@dataclass(frozen=True)
class Run:
    """A played game. Its figures have a value for each step."""

    player: Player
    gains: Floats
    """Steps × experts. A sleeper has the learner's own."""
    weights: Floats
    """In force at each step, and then at the steps still to come."""
    record: Floats
    totals: Floats
    """Each expert's, at the end."""
    state: Floats
    awake: Any = None
    """Steps × experts, if any slept."""
    drawn: Floats | None = None
    """`followed`, where it does not come from the player's draws in the columns' order."""

    gain = _figure(loop.GAIN, "The learner's total so far, after everything.")
    best_gain = _figure(loop.BEST_GAIN, "The best expert's.")
    regret = _figure(loop.REGRET, "The one less the other.")
    theorem_regret = _figure(loop.THEOREM_REGRET, "The best total less Σp·g: the regret that the bound speaks of.")
    regret_bound = _figure(loop.REGRET_BOUND, "NaN for a learner that has none.")
    breach = _figure(loop.BREACH, "The furthest that the theorem's regret has passed its bound, and rounding.")
    volume = _figure(loop.VOLUME, "Half the gap between each step's best and worst gain, summed.")
    step_gains = _figure(loop.STEP_GAIN, "The learner's gain on the step, after everything.")
    step_costs = _figure(loop.STEP_COST, "What its trade cost.")
    positions = _figure(loop.POSITION, "What it held.")

    @cached_property
    def followed(self) -> Floats:
        """The share held in each expert: the weights, or all of the drawn expert."""
        return self.player.follow(self.weights) if self.drawn is None else self.drawn

    def per_volume(self, figure: Floats) -> Floats:
        return np.asarray(figure / np.where(self.volume > 0, self.volume, 1.0))

    @cached_property
    def deviation(self) -> Floats:
        """Each step's share of the volume so far."""
        return self.per_volume(self.record[loop.STEP_VOLUME])

    @cached_property
    def draw_luck(self) -> Floats:
        """What the draws have gained so far over their expectation."""
        if self.player.mode == "mix":
            return np.zeros(len(self.gains))
        return np.cumsum(mix_each_row(self.followed, self.gains) - mix_each_row(self.weights, self.gains))

    @property
    def allowance(self) -> float:
        """What switching and late fills took from the gain that the bound speaks of, less what netting saved."""
        return float(self.regret[-1] - self.theorem_regret[-1] + self.draw_luck[-1])

    def since(self, first: int) -> "Run":
        """The later steps, with every total counted from there. No theorem covers them, so they have no bound."""
        gains, record = self.gains[first:], self.record[:, first:].copy()
        awake = None if self.awake is None else self.awake[first:]
        for total, step in (loop.GAIN, loop.STEP_GAIN), (loop.COSTS, loop.STEP_COST), (loop.VOLUME, loop.STEP_VOLUME):
            np.cumsum(record[step], out=record[total])
        record[loop.REGRET_BOUND] = np.nan
        totals = _recount(gains, ALL_AWAKE if awake is None else np.ascontiguousarray(awake), record)
        drawn = None if self.player.mode == "mix" else self.followed[first:]
        return Run(self.player, gains, self.weights[first:], record, totals, self.state, awake, drawn)

    def ranks(self) -> Ints:
        """The experts, best first. One that was never awake comes last."""
        has_played = True if self.awake is None else self.awake.any(axis=0)
        return np.argsort(np.where(has_played, -self.totals, np.inf), kind="stable")

    def first_overflow(self) -> int | None:
        finite = np.isfinite(self.gain) & np.isfinite(self.best_gain) & np.isfinite(self.regret)
        finite &= (self.volume < np.finfo(np.float64).max / 2) & ~np.isinf(self.regret_bound)
        if not np.isfinite(self.totals).all():
            with np.errstate(all="ignore"):
                finite &= np.isfinite(np.cumsum(self.gains, axis=0)).all(axis=1)
        return None if finite.all() else int(np.argmin(finite))


def play_game(
    player: Player,
    game: Game,
    data: tuple[Any, ...],
    steps: int,
    experts: int,
    *,
    delay: int = 0,
    gains: Floats | None = None,
) -> Run:
    """Play one game, and keep every step. Pass the experts' `gains` if they are known already, to spare a copy."""
    playing = Loop(player.learner, game, experts)
    weights, record = np.empty((steps + 1 + delay, experts)), np.empty((loop.OWN_GAIN + 1, steps))
    found = np.empty((steps if gains is None else 0, experts))
    playing.advance(
        data, np.arange(1, steps + 1), record, ALL_AWAKE, player.draws(steps, experts), delay, weights, found
    )
    totals = parts(playing.memory[:, 0], experts)[1].copy()
    return Run(player, found if gains is None else gains, weights, record, totals, playing.state[:, 0])
