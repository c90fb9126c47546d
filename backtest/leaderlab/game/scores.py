"""A played game's running figures: gain, regret, its bound, volume and deviation."""

from dataclasses import dataclass

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import kernel
from leaderlab.game.loop import Rounds
from leaderlab.learners.vectors import extremes, mixed_gain


@dataclass(frozen=True)
class Played:
    """What happened at each step. `weights` and `followed` go on to the steps still to come."""

    gains: Floats
    rounds: Rounds
    weights: Floats
    followed: Floats
    actual: Floats
    """The learner's gain after everything."""

    def draw_luck(self) -> Floats:
        """What the draws gained over their expectation."""
        if self.followed is self.weights:
            return np.zeros(len(self.gains))
        return mixed_gains(self.followed, self.gains) - mixed_gains(self.weights, self.gains)


@dataclass(frozen=True)
class Scores:
    """Totals after each step, and each expert's at the end."""

    gain: Floats
    best_gain: Floats
    regret: Floats
    draw_luck: Floats
    allowance: Floats
    """What costs and late fills took from the gain that the learner's own bound speaks of."""
    regret_bound: Floats
    volume: Floats
    deviation: Floats
    totals: Floats

    def breaches(self) -> Floats:
        """How far the regret, without the luck of any draws, is past its bound and past rounding."""
        rounding = 1e-9 * self.volume + 1e-13 * np.cumsum(np.abs(np.diff(self.gain, prepend=0.0)))
        excess: Floats = self.regret + self.draw_luck - self.regret_bound - rounding
        return np.maximum(excess, 0.0)

    def first_overflow(self) -> int | None:
        finite = np.isfinite(self.gain) & np.isfinite(self.best_gain) & np.isfinite(self.regret)
        finite &= (self.volume < np.finfo(np.float64).max / 2) & ~np.isinf(self.regret_bound)
        return None if finite.all() else int(np.argmin(finite))


@kernel
def mixed_gains(weights: Floats, gains: Floats) -> Floats:
    mixed = np.empty(len(gains))
    for t in range(len(gains)):
        mixed[t] = mixed_gain(weights[t], gains[t])
    return mixed


@kernel
def tally(gains: Floats, actual: Floats, totals: Floats, regrets: Floats, out: Floats) -> None:
    volume = 0.0
    for t in range(len(gains)):
        for i in range(len(totals)):
            totals[i] += gains[t, i]
            regrets[i] += gains[t, i] - actual[t]
        low, high = extremes(gains[t])
        worst, best = extremes(totals)
        volume += (high - low) / 2
        out[0, t] = best if worst > -np.inf else worst
        out[1, t] = extremes(regrets)[1]
        out[2, t] = volume
        out[3, t] = (high - low) / 2 / volume if volume > 0 else 0.0


def keep_score(played: Played) -> Scores:
    steps, experts = played.gains.shape
    totals, running = np.zeros(experts), np.empty((4, steps))
    tally(played.gains, played.actual, totals, np.zeros(experts), running)
    best_gain, regret, volume, deviation = running
    with np.errstate(over="ignore", invalid="ignore"):
        draw_luck = played.draw_luck()
        allowance = np.cumsum(played.rounds.own_gains - played.actual + draw_luck)
        return Scores(
            gain=np.cumsum(played.actual),
            best_gain=best_gain,
            regret=regret,
            draw_luck=np.cumsum(draw_luck),
            allowance=allowance,
            regret_bound=played.rounds.bounds + allowance,
            volume=volume,
            deviation=deviation,
            totals=totals,
        )
