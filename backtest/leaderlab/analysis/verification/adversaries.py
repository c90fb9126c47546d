"""Games for two experts: Kalai and Vempala's alternating one, and V'yugin's adversaries, who read the weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.engine.run import Player
from leaderlab.engine.tables import LiveGame
from leaderlab.learners import Learner, as_learner

HALVING_SLACK = 0.1
"""δ: the halving game holds a learner to ½(1 + δ) of the best expert's gain."""
AMBUSH_DOUBT, AMBUSH_SHARE = 0.05, 0.1
"""δ and δ′: the ambush strikes an expert of weight δ or less, and leaves the learner δ′ of the best gain."""
LARGEST_GAIN = 1e100
"""A duel stops here, where a learner can still square and cube what it has seen."""


@dataclass(frozen=True)
class View:
    """What an adversary sees before a step."""

    weights: Floats
    totals: Floats
    gain: float
    volume: float

    @property
    def favoured(self) -> int:
        return int(np.argmax(self.weights))


Adversary = Callable[[View], Floats]


def duel(learner: str | Learner, adversary: Adversary, steps: int) -> Floats:
    """The gains that `adversary` sets against `learner`: `steps` rows, or fewer if they grow too large."""
    game = LiveGame(Player(as_learner(learner)), 2)
    rows, totals, gain, volume = [], np.zeros(2), 0.0, 0.0
    for _ in range(steps):
        gains = adversary(View(game.weights(), totals, gain, volume))
        if np.abs(gains).max() > LARGEST_GAIN:
            break
        rows.append(gains)
        gain += game.update((gains,)) or 0.0
        totals, volume = totals + gains, volume + float(np.ptp(gains)) / 2
    return np.array(rows)


def alternating(steps: int) -> Floats:
    """The losses (0, 1, 0, 1, ...) and (½, 0, 1, 0, ...), as gains. They need no sight of the learner."""
    losses = np.eye(2)[1 - np.arange(steps) % 2]
    losses[:1] /= 2
    return -losses


def halving(view: View) -> Floats:
    return _prize(1 - view.favoured, 2 * view.gain / HALVING_SLACK)


def rewarding(view: View) -> Floats:
    return _prize(view.favoured, 2 * view.gain / HALVING_SLACK)


def ambush(view: View) -> Floats:
    if view.weights.min() <= AMBUSH_DOUBT:
        return _prize(1 - view.favoured, view.gain / (AMBUSH_SHARE - AMBUSH_DOUBT))
    # Doubling the leader's total also persuades a learner whose caution grows with the stakes.
    return _prize(int(np.argmax(view.totals)), view.totals.max())


def zero_sum(view: View) -> Floats:
    stake = 2 * view.volume
    return _prize(1 - view.favoured, stake) - _prize(view.favoured, stake)


def _prize(winner: int, size: float) -> Floats:
    """At least 1, or a learner that has gained nothing yet would stall the game."""
    gains = np.zeros(2)
    gains[winner] = max(size, 1.0)
    return gains
