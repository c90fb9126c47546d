"""The tracker: AdaHedge over five inner rules, each judged net of its own tolls.

One rule is `fpl`. The other four follow the expert with the best forecast gain, less the toll for
getting there. Two forecast the experts' gains. Two forecast the gain per unit of level, where the game
has levels, and so restate the past in what the experts hold today.

With h the rules' net gains, m AdaHedge's weights on them and q fpl's weights:

    regret <= fpl's bound + 2·Δ_T + Σ_t [(q·g − h_fpl) + (m·h − p·g)]

The sum is zero where there are no tolls.
"""

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.compiled import inlined, step_kernel
from leaderlab.learners.adahedge import AdaHedge
from leaderlab.learners.adahedge import decide as master_decide
from leaderlab.learners.adahedge import update as master_update
from leaderlab.learners.autoregression import SUMS, forecast, mean_size, observe
from leaderlab.learners.base import CompiledLearner
from leaderlab.learners.fpl import Fpl
from leaderlab.learners.fpl import update as fpl_update
from leaderlab.learners.frictions import LEVELS, LOWERING, RAISING, toll
from leaderlab.learners.perturbation import STANDINGS
from leaderlab.learners.perturbation import decide as fpl_decide
from leaderlab.learners.vectors import extremes, mixed_gain, normalise

RULES = 5
PAYBACK_STEPS = 2.0  # a switch must pay for itself within this many steps at the forecast rate
ROUNDING = 1e-13

# The state: the bound's sum; whether the plans are for the coming step; AdaHedge's state and weights;
# each rule's net gain and level; the unit forecaster; and then the parts that grow with the experts.
_TOLL_SUM, _PLANNED, _MASTER = 0, 1, 2
_TRUST = _MASTER + 2 + 2 * RULES
_NET, _HELD, _UNIT = _TRUST + RULES, _TRUST + 2 * RULES, _TRUST + 3 * RULES
_FPL = _UNIT + SUMS + 3


@inlined
def _parts(state: Floats, experts: int) -> tuple[Floats, Floats, Floats, Floats]:
    """fpl's state, the gains' forecaster, the rules' weights one after another, and working space."""
    forecaster = _FPL + STANDINGS + experts
    plans = forecaster + SUMS + 3 * experts
    work = plans + RULES * experts
    return state[_FPL:forecaster], state[forecaster:plans], state[plans:work], state[work:]


@step_kernel
def _plan(state: Floats, frictions: Floats, experts: int) -> None:
    fpl, forecaster, plans, _ = _parts(state, experts)
    fpl_decide(fpl, frictions, plans[:experts])
    for rule in range(1, RULES):
        plan, fit = plans[rule * experts : (rule + 1) * experts], (rule - 1) % 2
        if rule > 2 and len(frictions):
            forecast(state[_UNIT:], fit, plan[:1])
            per_unit = plan[0]
            for i in range(experts):
                plan[i] = per_unit * frictions[LEVELS + i]
        else:
            forecast(forecaster, fit, plan)
        if len(frictions):
            for i in range(experts):
                change = frictions[LEVELS + i] - state[_HELD + rule]
                plan[i] = PAYBACK_STEPS * plan[i] - toll(change, frictions[RAISING], frictions[LOWERING])
        _, best = extremes(plan)
        tied = best - ROUNDING * (abs(best) + mean_size(forecaster))
        for i in range(experts):
            plan[i] = 1.0 if plan[i] >= tied else 0.0
        normalise(plan)
    master_decide(state[_MASTER:_TRUST], frictions, state[_TRUST:_NET])
    state[_PLANNED] = 1.0


@step_kernel
def decide(state: Floats, frictions: Floats, weights: Floats) -> None:
    experts = len(weights)
    _plan(state, frictions, experts)
    plans = _parts(state, experts)[2]
    for i in range(experts):
        weight = 0.0
        for rule in range(RULES):
            weight += state[_TRUST + rule] * plans[rule * experts + i]
        weights[i] = weight
    normalise(weights)


@step_kernel
def _teach_forecasters(unit: Floats, forecaster: Floats, frictions: Floats, gross: Floats) -> None:
    experts = len(gross)
    largest, mean = 0, 0.0
    for i in range(experts):
        mean += (gross[i] - gross[0]) / experts
        if len(frictions) and abs(frictions[LEVELS + i]) > abs(frictions[LEVELS + largest]):
            largest = i
    first, largest_gain = gross[0], gross[largest]
    low, high = extremes(gross)
    if high > low:
        for i in range(experts):
            gross[i] = (gross[i] - first) - mean
        observe(forecaster, gross)
    if len(frictions) and frictions[LEVELS + largest] != 0:
        gross[0] = largest_gain / frictions[LEVELS + largest]
        observe(unit, gross[:1])


@step_kernel
def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own_gain: float) -> float:
    experts = len(gains)
    if state[_PLANNED] == 0:
        _plan(state, frictions, experts)
    state[_PLANNED] = 0.0
    fpl, forecaster, plans, gross = _parts(state, experts)
    trust, net = state[_TRUST:_NET], state[_NET:_HELD]
    for i in range(experts):
        gross[i] = gains[i] + frictions[LEVELS + experts + i] if len(frictions) else gains[i]
    for rule in range(RULES):
        plan = plans[rule * experts : (rule + 1) * experts]
        net[rule] = mixed_gain(plan, gross)
        if len(frictions):
            level = mixed_gain(plan, frictions[LEVELS : LEVELS + experts])
            net[rule] -= toll(level - state[_HELD + rule], frictions[RAISING], frictions[LOWERING])
            state[_HELD + rule] = level
    low, high = extremes(net)
    least, most = extremes(gains)
    if high - low <= ROUNDING * max(most, -least):
        # AdaHedge has no unit, and would take rounding for a lead.
        for rule in range(RULES):
            net[rule] = high
    fpl_gain = mixed_gain(plans[:experts], gains)
    state[_TOLL_SUM] += (fpl_gain - net[0]) + (mixed_gain(trust, net) - mixed_gain(weights, gains))
    bound = fpl_update(fpl, frictions, plans[:experts], gains, fpl_gain)
    bound += master_update(state[_MASTER:_TRUST], frictions, trust, net, 0.0)
    _teach_forecasters(state[_UNIT:], forecaster, frictions, gross)
    return float(bound + state[_TOLL_SUM])


class Tracker(CompiledLearner):
    """Switches between experts on forecasts of their gains, with fpl as its safety net."""

    name = "tracker"
    uses_frictions = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        rest = np.zeros(SUMS + 3 * experts + (RULES + 1) * experts)
        head = np.zeros(_FPL)
        head[_MASTER:_TRUST] = AdaHedge().start(RULES)
        return np.concatenate([head, Fpl().start(experts), rest])
