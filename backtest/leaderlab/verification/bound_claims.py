"""Each learner's own regret bound, held against every step of every game."""

from collections.abc import Iterator

import numpy as np

from leaderlab.game.result import Game
from leaderlab.verification.arena import Arena
from leaderlab.verification.claims import Claim, Curve, Statement

NO_BOUND = "it reports no bound"

FINITE_RUN = Statement(
    "bound",
    "Each learner's own bound",
    "The regret stays within the bound that the learner reports, at every step of every game.",
    "regret / V",
    "≤",
    "bound / V",
)


def regret_curve(name: str, game: Game) -> Curve:
    scores = game.scores
    unit = np.where(scores.volume > 0, scores.volume, 1.0)
    return Curve(name, scores.regret / unit, scores.regret_bound / unit, ~np.isnan(scores.regret_bound), 1e-9)


def bound_claims(arena: Arena) -> Iterator[Claim]:
    yield FINITE_RUN.judge(arena.label, (regret_curve(*named) for named in arena.games.items()), NO_BOUND)
