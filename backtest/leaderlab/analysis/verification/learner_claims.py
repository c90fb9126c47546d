"""Theorems about particular learners. In V'yugin's, v, c and IFPL come from the gains alone."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from leaderlab.analysis.verification.arena import Arena
from leaderlab.analysis.verification.claims import Claim, Curve, Statement
from leaderlab.core.arrays import Floats
from leaderlab.engine.run import Run
from leaderlab.learners.fpl import Fpl
from leaderlab.learners.fpl_leader import FplLeader
from leaderlab.learners.poly import Poly
from leaderlab.learners.uniform import Uniform

_FORESIGHT, _FLOORS = "FPL against IFPL, which sees one step ahead", "V'yugin's floor"
_DEVIATION = "A small deviation gives a small regret"
_DELTA = 0.1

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
SMALL_STEP = Statement(
    "deviation-step",
    _DEVIATION,
    f"On a step whose prize is at most μδ/2 of the leader's total, FPL wins nearly what IFPL does. δ is {_DELTA}.",
    "FPL's step gain / IFPL's",
    "≥",
    "1 − δ",
)
SMALL_FLOOR = Statement(
    "deviation-floor",
    _DEVIATION,
    "So with Dev ≤ μδ/2, the floor rises to (1 − δ)(1 − μ). L sums the early prizes that were larger than that.",
    "(gain + start) / v",
    "≥",
    "(1 − δ) max(0, 1 − μ − L/v)",
)
SMALL_REGRET = Statement(
    "deviation-regret",
    _DEVIATION,
    "The default learner's share of the game's volume vanishes with the largest step's. s is half a step's range.",
    "regret / V",
    "≤",
    "(H_N + 3 + 2√5) √Σs² / V",
)
EVEN = Statement(
    "even-half",
    "Even weights",
    "Even weights keep half of the best total, however large the prizes: the paper's inequality (4).",
    "gain / best",
    "≥",
    "0.5",
)


def even_claims(arena: Arena) -> Iterator[Claim]:
    if isinstance(arena.learner, Uniform):
        shares = {name: run.gain / run.best_gain for name, run in arena.one_winner.items()}
        yield EVEN.judge(arena.label, [Curve(name, share, 0.5) for name, share in shares.items()])


def deviation_claims(arena: Arena) -> Iterator[Claim]:
    if not isinstance(arena.learner, Fpl) or arena.learner.setting("mu"):
        return
    curves = []
    for name, run in (arena.games | {"tiny steps, then large": arena.tiny_then_large()}).items():
        gains = run.gains
        factor = np.sum(1 / np.arange(1, gains.shape[1] + 1)) + 3 + 2 * math.sqrt(5)
        bound = factor * np.hypot.accumulate(np.ptp(gains, axis=1) / 2)
        curves.append(Curve(name, run.per_volume(run.theorem_regret), run.per_volume(bound), run.volume > 0))
    yield SMALL_REGRET.judge(arena.label, curves)


def paper_claims(arena: Arena) -> Iterator[Claim]:
    if not isinstance(arena.learner, FplLeader):
        return
    mu, start = arena.learner.setting("mu"), arena.learner.setting("start")
    share = math.exp(-2 / mu) * (1 - mu)
    curves = defaultdict(list)
    for name, run in arena.one_winner.items():
        gains, gain = run.gains, run.gain
        prize, leader = gains.max(axis=1), start + run.best_gain
        foreseen = ifpl_gains(gains, mu * leader)
        # With a tiny μ, both chances of the prize can underflow, and then their ratio says nothing.
        precise = foreseen / prize > 1e-100
        ratio = run.step_gains / np.where(precise, foreseen, 1.0)
        curves[STEP].append(Curve(name, ratio, np.exp(-2 * prize / (mu * leader)), precise, rounding=1e-100))
        curves[TOTAL].append(Curve(name, gain / leader, math.exp(-2 / mu) * np.cumsum(foreseen) / leader))
        curves[IFPL_FLOOR].append(Curve(name, (np.cumsum(foreseen) + start) / leader, 1 - mu))
        curves[FLOOR].append(Curve(name, (gain + start) / leader, share))
        small = prize <= mu * _DELTA / 2 * leader
        floor = (1 - _DELTA) * np.maximum(0, 1 - mu - np.cumsum(prize * ~small) / leader)
        curves[SMALL_STEP].append(Curve(name, ratio, 1 - _DELTA, precise & small))
        curves[SMALL_FLOOR].append(Curve(name, (gain + start) / leader, floor))
        if name in arena.bounded:
            shortfall = 2 * np.cumsum(prize**2 / leader) / (mu * leader)
            curves[LIMIT].append(Curve(name, (gain + start) / leader, np.maximum(0, 1 - mu - shortfall)))
    curves[ZERO_SUM_FLOOR] = [_zero_sum_curve(*named, share, start) for named in arena.zero_sum.items()]
    for statement in (STEP, TOTAL, IFPL_FLOOR, FLOOR, LIMIT, ZERO_SUM_FLOOR):
        yield statement.judge(arena.label, curves[statement])
    for statement in (SMALL_STEP, SMALL_FLOOR):
        yield statement.judge(arena.label, curves[statement], "no prize is that small")


def _zero_sum_curve(name: str, run: Run, share: float, start: float) -> Curve:
    floor = share * run.best_gain - (1 - share) * (run.volume + start)
    return Curve(name, run.per_volume(run.gain), run.per_volume(floor), run.volume > 0)


def ifpl_gains(gains: Floats, noise: Floats) -> Floats:
    """The expected gain at each step of following argmax(G_t + noise_t·ξ), between two experts.

    This infeasible FPL sees the step that it is about to play. It is no `Learner`, so no backtest can select it.
    """
    lead = np.cumsum(gains[:, 0] - gains[:, 1])
    laggard = np.exp(-np.abs(lead) / noise) / 2
    first, second = np.where(lead > 0, [1 - laggard, laggard], [laggard, 1 - laggard])
    expected: Floats = first * gains[:, 0] + second * gains[:, 1]
    return expected


_POLY = "Polynomial weights"

POLY_STEP = Statement(
    "poly-step",
    _POLY,
    "A step with the instant regrets ρ raises the potential Φ = ‖R₊‖² by little, in the α-norm.",
    "rise in Φ / ‖ρ‖²",
    "≤",
    "α − 1",
)
NORMS = Statement(
    "poly-norms",
    _POLY,
    "Summing those steps bounds the regret.",
    "regret",
    "≤",
    "√((α − 1) Σ‖ρ‖²)",
)
RANGE = Statement(
    "poly-range",
    _POLY,
    "For N experts with losses in [0, 1], the bound is known in advance.",
    "regret",
    "≤",
    "√((α − 1) N^(2/α) T)",
)
TUNED = Statement(
    "poly-tuned",
    _POLY,
    "At α = 2 ln N, it grows only with the logarithm of the number of experts.",
    "regret",
    "≤",
    "√(e (2 ln N − 1) T)",
)


def poly_claims(arena: Arena) -> Iterator[Claim]:
    """For `poly` and its subclasses, on losses in [0, 1]."""
    if not isinstance(arena.learner, Poly):
        return
    curves = defaultdict(list)
    for name, run in arena.unit_losses.items():
        instant = run.gains - run.step_gains[:, np.newaxis]
        experts, regret, steps = len(run.totals), run.regret, np.arange(1, len(instant) + 1)
        alpha = arena.learner.alpha(experts)
        sizes = _squared_norms(instant, alpha)
        potential = _squared_norms(np.maximum(np.cumsum(instant, axis=0), 0), alpha)
        unit = np.where(sizes > 0, sizes, 1.0)
        rise, rounding = np.diff(potential, prepend=0.0) / unit, 1e-12 * potential / unit
        curves[POLY_STEP].append(Curve(name, rise, alpha - 1, sizes > 0, rounding))
        curves[NORMS].append(Curve(name, regret, np.sqrt((alpha - 1) * np.cumsum(sizes))))
        curves[RANGE].append(Curve(name, regret, np.sqrt((alpha - 1) * experts ** (2 / alpha) * steps)))
        if math.isclose(alpha, 2 * math.log(experts)):
            curves[TUNED].append(Curve(name, regret, np.sqrt(math.e * (2 * math.log(experts) - 1) * steps)))
    for statement in (POLY_STEP, NORMS, RANGE):
        yield statement.judge(arena.label, curves[statement])
    yield TUNED.judge(arena.label, curves[TUNED], "its α is not 2 ln N")


def _squared_norms(rows: Floats, alpha: float) -> Floats:
    """Each row is scaled to a largest entry of 1 first, so that no power under- or overflows."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    scaled = np.abs(rows) / np.where(largest > 0, largest, 1.0)
    squares: Floats = largest[:, 0] ** 2 * (scaled**alpha).sum(axis=1) ** (2 / alpha)
    return squares
