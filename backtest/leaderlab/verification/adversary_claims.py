"""What each adversary forces on a learner."""

from collections.abc import Iterator

import numpy as np

from leaderlab.game.adversaries import AMBUSH_DOUBT, AMBUSH_SHARE, HALVING_SLACK
from leaderlab.learners.ftl import Ftl
from leaderlab.text import percent
from leaderlab.verification.arena import Arena
from leaderlab.verification.bound_claims import NO_BOUND, regret_curve
from leaderlab.verification.claims import Claim, Curve, Statement

_TURNS, _PRIZES, _TRAPS = "The alternating game", "The halving and rewarding games", "The ambush and zero-sum games"
_HALF_AND_SLACK = (1 + HALVING_SLACK) / 2

WRONG_LEADER = Statement(
    "alternating",
    _TURNS,
    "When two experts take turns to lose, Follow the Leader is wrong at every step after the first.",
    "weight on the step's loser",
    "=",
    "1",
)
ALTERNATING = Statement(
    "alternating-bound",
    _TURNS,
    "In the alternating game, a learner keeps the bound that it reports.",
    "regret / V",
    "≤",
    "bound / V",
)
HALVING = Statement(
    "halving",
    _PRIZES,
    "When a growing prize goes to the less favoured expert, no learner gains much over half of the best.",
    "gain / best",
    "≤",
    f"{_HALF_AND_SLACK:g}",
)
REWARDING = Statement(
    "rewarding",
    _PRIZES,
    "When that prize goes to the more favoured expert, every learner gains at least half of the best.",
    "gain / best",
    "≥",
    "0.5",
)
AMBUSH = Statement(
    "ambush",
    _TRAPS,
    f"A learner that puts {percent(1 - AMBUSH_DOUBT)} on one expert is left far behind by a prize to the other.",
    "gain / best after a strike",
    "≤",
    f"{AMBUSH_SHARE:g}",
)
ZERO_SUM = Statement(
    "zero-sum",
    _TRAPS,
    "When the more favoured expert pays the other, no learner gains anything.",
    "gain / V",
    "≤",
    "0",
)


def ftl_claims(arena: Arena) -> Iterator[Claim]:
    if isinstance(arena.learner, Ftl):
        played = arena.games["alternating"].played
        on_loser = (played.weights[:-1] * (played.gains < 0)).sum(axis=1)
        yield WRONG_LEADER.judge(arena.label, [Curve("alternating", on_loser, 1.0, np.arange(len(on_loser)) > 0)])


def adversary_claims(arena: Arena) -> Iterator[Claim]:
    games, label = arena.games, arena.label

    def share_of_best(name: str, bound: float, where: object = True) -> list[Curve]:
        return [Curve(name, games[name].scores.gain / games[name].scores.best_gain, bound, where)]

    yield ALTERNATING.judge(label, [regret_curve("alternating", games["alternating"])], NO_BOUND)
    yield HALVING.judge(label, share_of_best("halving", _HALF_AND_SLACK))
    yield REWARDING.judge(label, share_of_best("rewarding", 0.5))

    doubts = games["ambush"].played.weights[:-1].min(axis=1)
    unsprung = f"never springs: the top weight is {percent(1 - doubts.min(), 1)}"
    yield AMBUSH.judge(label, share_of_best("ambush", AMBUSH_SHARE, doubts <= AMBUSH_DOUBT), unsprung)

    scores = games["zero-sum"].scores
    yield ZERO_SUM.judge(label, [Curve("zero-sum", scores.gain / scores.volume, 0.0, rounding=1e-12)])
