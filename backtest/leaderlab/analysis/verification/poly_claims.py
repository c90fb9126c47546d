"""The polynomial potential and its bounds, for `poly` and its subclasses, on losses in [0, 1]."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from leaderlab.analysis.verification.arena import Arena
from leaderlab.analysis.verification.claims import Claim, Curve, Statement
from leaderlab.core.arrays import Floats
from leaderlab.learners.poly import Poly

_TOPIC = "Polynomial weights"

STEP = Statement(
    "poly-step",
    _TOPIC,
    "A step with the instant regrets ρ raises the potential Φ = ‖R₊‖² by little, in the α-norm.",
    "rise in Φ / ‖ρ‖²",
    "≤",
    "α − 1",
)
NORMS = Statement(
    "poly-norms",
    _TOPIC,
    "Summing those steps bounds the regret.",
    "regret",
    "≤",
    "√((α − 1) Σ‖ρ‖²)",
)
RANGE = Statement(
    "poly-range",
    _TOPIC,
    "For N experts with losses in [0, 1], the bound is known in advance.",
    "regret",
    "≤",
    "√((α − 1) N^(2/α) T)",
)
TUNED = Statement(
    "poly-tuned",
    _TOPIC,
    "At α = 2 ln N, it grows only with the logarithm of the number of experts.",
    "regret",
    "≤",
    "√(e (2 ln N − 1) T)",
)


def poly_claims(arena: Arena) -> Iterator[Claim]:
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
        curves[STEP].append(Curve(name, rise, alpha - 1, sizes > 0, rounding))
        curves[NORMS].append(Curve(name, regret, np.sqrt((alpha - 1) * np.cumsum(sizes))))
        curves[RANGE].append(Curve(name, regret, np.sqrt((alpha - 1) * experts ** (2 / alpha) * steps)))
        if math.isclose(alpha, 2 * math.log(experts)):
            curves[TUNED].append(Curve(name, regret, np.sqrt(math.e * (2 * math.log(experts) - 1) * steps)))
    for statement in (STEP, NORMS, RANGE):
        yield statement.judge(arena.label, curves[statement])
    yield TUNED.judge(arena.label, curves[TUNED], "its α is not 2 ln N")


def _squared_norms(rows: Floats, alpha: float) -> Floats:
    """Each row is scaled to a largest entry of 1 first, so that no power under- or overflows."""
    largest = np.abs(rows).max(axis=1, keepdims=True)
    scaled = np.abs(rows) / np.where(largest > 0, largest, 1.0)
    squares: Floats = largest[:, 0] ** 2 * (scaled**alpha).sum(axis=1) ** (2 / alpha)
    return squares
