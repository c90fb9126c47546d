"""V'yugin's theorems, for `fpl-leader` and its subclasses. v, c and IFPL come from the gains alone."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from leaderlab.game.result import Game
from leaderlab.learners.fpl_leader import FplLeader
from leaderlab.verification.arena import Arena
from leaderlab.verification.claims import Claim, Curve, Statement
from leaderlab.verification.ifpl import ifpl_gains

_FORESIGHT, _FLOORS = "FPL against IFPL, which sees one step ahead", "V'yugin's floor"

STEP = Statement(
    "ifpl-step",
    _FORESIGHT,
    "At each step, FPL wins a known share of what IFPL wins. s is the prize, and v the leader's total.",
    "FPL's step gain / IFPL's",
    "≥",
    "exp(−2s/(μv))",
)
TOTAL = Statement(
    "ifpl-total",
    _FORESIGHT,
    "In total too, FPL wins a known share of what IFPL wins.",
    "FPL's gain / v",
    "≥",
    "exp(−2/μ) × IFPL's",
)
IFPL_FLOOR = Statement(
    "ifpl-floor",
    _FORESIGHT,
    "IFPL stays close to the leader's total v.",
    "(IFPL's gain + start) / v",
    "≥",
    "1 − μ",
)
FLOOR = Statement(
    "floor",
    _FLOORS,
    "However large the prizes, FPL keeps a fixed share of the leader's total.",
    "(gain + start) / v",
    "≥",
    "c = exp(−2/μ)(1 − μ)",
)
LIMIT = Statement(
    "floor-limit",
    _FLOORS,
    "When the prizes are bounded, the deviation goes to 0 and that floor rises to 1 − μ.",
    "(gain + start) / v",
    "≥",
    "max(0, 1 − μ − 2Σ(s²/v)/(μv))",
)
ZERO_SUM_FLOOR = Statement(
    "floor-zero-sum",
    _FLOORS,
    "On a zero-sum pair, whose better expert has the total |G|, the floor limits the loss.",
    "gain / V",
    "≥",
    "(c|G| − (1 − c)(V + start)) / V",
)


def paper_claims(arena: Arena) -> Iterator[Claim]:
    if not isinstance(arena.learner, FplLeader):
        return
    mu, start = arena.learner.setting("mu"), arena.learner.setting("start")
    share = math.exp(-2 / mu) * (1 - mu)
    curves = defaultdict(list)
    for name, game in arena.one_winner.items():
        gains, gain = game.played.gains, game.scores.gain
        prize, leader = gains.max(axis=1), start + game.scores.best_gain
        foreseen = ifpl_gains(gains, mu * leader)
        # With a tiny μ, both chances of the prize can underflow, and then their ratio says nothing.
        precise = foreseen / prize > 1e-100
        ratio = game.played.actual / np.where(precise, foreseen, 1.0)
        curves[STEP].append(Curve(name, ratio, np.exp(-2 * prize / (mu * leader)), precise, rounding=1e-100))
        curves[TOTAL].append(Curve(name, gain / leader, math.exp(-2 / mu) * np.cumsum(foreseen) / leader))
        curves[IFPL_FLOOR].append(Curve(name, (np.cumsum(foreseen) + start) / leader, 1 - mu))
        curves[FLOOR].append(Curve(name, (gain + start) / leader, share))
        if name in arena.bounded:
            shortfall = 2 * np.cumsum(prize**2 / leader) / (mu * leader)
            curves[LIMIT].append(Curve(name, (gain + start) / leader, np.maximum(0, 1 - mu - shortfall)))
    curves[ZERO_SUM_FLOOR] = [_zero_sum_curve(*named, share, start) for named in arena.zero_sum.items()]
    for statement in (STEP, TOTAL, IFPL_FLOOR, FLOOR, LIMIT, ZERO_SUM_FLOOR):
        yield statement.judge(arena.label, curves[statement])


def _zero_sum_curve(name: str, game: Game, share: float, start: float) -> Curve:
    scores = game.scores
    floor = share * scores.best_gain - (1 - share) * (scores.volume + start)
    moved = scores.volume > 0
    unit = np.where(moved, scores.volume, 1.0)
    return Curve(name, scores.gain / unit, floor / unit, moved)
