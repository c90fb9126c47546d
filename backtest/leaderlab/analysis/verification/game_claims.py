"""What holds for any learner: its own bound, what each adversary forces on it, and the experts' identity."""

from collections.abc import Iterator

import numpy as np

from leaderlab.analysis.verification.adversaries import AMBUSH_DOUBT, AMBUSH_SHARE, HALVING_SLACK
from leaderlab.analysis.verification.arena import Arena, backtest, markets
from leaderlab.analysis.verification.claims import Claim, Curve, Statement
from leaderlab.core.text import percent
from leaderlab.engine.run import Run
from leaderlab.learners.ftl import Ftl
from leaderlab.learners.uniform import Uniform

NO_BOUND = "it reports no bound"

FINITE_RUN = Statement(
    "bound",
    "Each learner's own bound",
    "The regret stays within the bound that the learner reports, at every step of every game.",
    "regret / V",
    "≤",
    "bound / V",
)


def regret_curve(name: str, run: Run) -> Curve:
    regret, bound = run.per_volume(run.theorem_regret), run.per_volume(run.regret_bound)
    return Curve(name, regret, bound, ~np.isnan(bound), 1e-9)


def bound_claims(arena: Arena) -> Iterator[Claim]:
    yield FINITE_RUN.judge(arena.label, (regret_curve(*named) for named in arena.games.items()), NO_BOUND)


_TURNS = "Kalai and Vempala's alternating game"
_PRIZES, _TRAPS = "The halving and rewarding games", "The ambush and zero-sum games"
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
        played = arena.games["alternating"]
        on_loser = (played.weights[:-1] * (played.gains < 0)).sum(axis=1)
        yield WRONG_LEADER.judge(arena.label, [Curve("alternating", on_loser, 1.0, np.arange(len(on_loser)) > 0)])


def adversary_claims(arena: Arena) -> Iterator[Claim]:
    games, label = arena.games, arena.label

    def share_of_best(name: str, bound: float, where: object = True) -> list[Curve]:
        return [Curve(name, games[name].gain / games[name].best_gain, bound, where)]

    yield ALTERNATING.judge(label, [regret_curve("alternating", games["alternating"])], NO_BOUND)
    yield HALVING.judge(label, share_of_best("halving", _HALF_AND_SLACK))
    yield REWARDING.judge(label, share_of_best("rewarding", 0.5))

    doubts = games["ambush"].weights[:-1].min(axis=1)
    unsprung = f"never springs: the top weight is {percent(1 - doubts.min(), 1)}"
    yield AMBUSH.judge(label, share_of_best("ambush", AMBUSH_SHARE, doubts <= AMBUSH_DOUBT), unsprung)

    run = games["zero-sum"]
    yield ZERO_SUM.judge(label, [Curve("zero-sum", run.gain / run.volume, 0.0, rounding=1e-12)])


_TOPIC = "The experts' identity"

MOMENTUM = Statement(
    "momentum-identity",
    _TOPIC,
    "Momentum gains the square of the whole move, less the squares of its steps.",
    "momentum's total",
    "=",
    "(S − S₀)² − Σ(ΔS)²",
)
CONTRARIAN = Statement(
    "contrarian-identity",
    _TOPIC,
    "The contrarian gains exactly the opposite.",
    "contrarian's total",
    "=",
    "Σ(ΔS)² − (S − S₀)²",
)


def identity_claims(seed: int) -> Iterator[Claim]:
    for statement, expert, sign in ((MOMENTUM, 0, 1), (CONTRARIAN, 1, -1)):
        curves = []
        for name, bars in markets(seed).items():
            prices = bars.close
            move, steps = (prices[1:] - prices[0]) ** 2, np.cumsum(np.diff(prices) ** 2)
            totals = backtest(bars, Uniform()).gains[:, expert].cumsum()
            curves.append(Curve(name, totals, sign * (move - steps), rounding=1e-12 * (move + steps)))
        yield statement.judge(None, curves)
