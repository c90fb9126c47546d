"""The tracker: AdaHedge over five inner rules, each judged net of its own trading costs.

One rule is `fpl`. The other four follow the expert with the best forecast gain, less the cost of getting
there. Two forecast the experts' gains. Where the game has positions, the other two forecast the gain per
share, which stays valid when an expert changes sides.

With h the rules' net gains, m AdaHedge's weights on them, q fpl's weights and p = Σ m·(each rule's weights):

    regret <= fpl's bound + 2·Δ_T + Σ_t [(q·g − h_fpl) + (m·h − p·g)]

The sum is zero where there are no costs.
"""

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels import anywhere, extremes, inlined, larger, mix, normalise, step_kernel, where
from leaderlab.kernels.lanes import Row, Value
from leaderlab.kernels.rows import copy
from leaderlab.learners.adahedge import AdaHedge
from leaderlab.learners.adahedge import decide as master_decide
from leaderlab.learners.adahedge import update as master_update
from leaderlab.learners.autoregression import SUMS, forecast, mean_size, observe
from leaderlab.learners.base import BUYING, POSITIONS, SELLING, CompiledLearner, trading_cost
from leaderlab.learners.fpl import Fpl
from leaderlab.learners.fpl import update as fpl_update
from leaderlab.learners.perturbation import STANDINGS
from leaderlab.learners.perturbation import decide as fpl_decide

RULES = 5
PAYBACK_STEPS = 2.0  # a switch must pay for itself within this many steps at the forecast rate
ROUNDING = 1e-13

# The state: the bound's sum; a spare place; AdaHedge's state and weights; each rule's net gain and position;
# the forecaster of the gain per share; and then the parts that grow with the experts.
_COST_SUM, _MASTER = 0, 2
_TRUST = _MASTER + 2 + 2 * RULES
_NET, _HELD, _PER_SHARE = _TRUST + RULES, _TRUST + 2 * RULES, _TRUST + 3 * RULES
_FPL = _PER_SHARE + SUMS + 3


@inlined
def _parts(state: Row, experts: int) -> tuple[Row, Row, Row, Row]:
    """fpl's state, the gains' forecaster, the rules' weights one after another, and working space."""
    forecaster = _FPL + STANDINGS + experts
    plans = forecaster + SUMS + 3 * experts
    work = plans + RULES * experts
    return state[_FPL:forecaster], state[forecaster:plans], state[plans:work], state[work:]


@inlined
def _follow_the_best(plan: Row, frictions: Row, held: Value, size: Value) -> None:
    """Turn forecast gains into even weights on the best of them, after the cost of getting there from `held`."""
    if len(frictions):
        for i in range(len(plan)):
            change = frictions[POSITIONS + i] - held
            plan[i] = PAYBACK_STEPS * plan[i] - trading_cost(change, frictions[BUYING], frictions[SELLING])
    _, best = extremes(plan)
    tied, count = best - ROUNDING * (abs(best) + size), 0.0
    for i in range(len(plan)):
        plan[i] = where(plan[i] >= tied, 1.0, 0.0)
        count += plan[i]
    if anywhere(count != 1):
        normalise(plan)


@step_kernel
def decide(state: Row, frictions: Row, weights: Row) -> None:
    experts = len(weights)
    fpl, forecaster, plans, _ = _parts(state, experts)
    fpl_decide(fpl, frictions, plans[:experts])
    size = mean_size(forecaster)
    for fit in range(2):
        by_gains = plans[(1 + fit) * experts : (2 + fit) * experts]
        by_share = plans[(3 + fit) * experts : (4 + fit) * experts]
        forecast(forecaster, fit, by_gains)
        if len(frictions):
            forecast(state[_PER_SHARE:], fit, by_share[:1])
            per_share = by_share[0]
            for i in range(experts):
                by_share[i] = per_share * frictions[POSITIONS + i]
        else:
            copy(by_gains, by_share)
        _follow_the_best(by_gains, frictions, state[_HELD + 1 + fit], size)
        _follow_the_best(by_share, frictions, state[_HELD + 3 + fit], size)
    master_decide(state[_MASTER:_TRUST], frictions, state[_TRUST:_NET])
    for i in range(experts):
        weight = state[_TRUST] * plans[i]
        for rule in range(1, RULES):
            weight += state[_TRUST + rule] * plans[rule * experts + i]
        weights[i] = weight
    normalise(weights)


@inlined
def _teach_forecasters(of_shares: Row, of_gains: Row, frictions: Row, gross: Row, size: Value) -> None:
    first, mean = gross[0], 0.0
    position = its_gain = where(first > 0, 0.0, 0.0)
    for i in range(len(gross)):
        mean += (gross[i] - first) * (1 / len(gross))
        if len(frictions):
            is_largest = abs(frictions[POSITIONS + i]) > abs(position)
            position = where(is_largest, frictions[POSITIONS + i], position)
            its_gain = where(is_largest, gross[i], its_gain)
    low, high = extremes(gross)
    for i in range(len(gross)):
        gross[i] = (gross[i] - first) - mean
    # Experts that hold the same differ here by the rounding of their costs alone.
    observe(of_gains, gross, high - low > (ROUNDING * (size + abs(high)) if len(frictions) else 0.0))
    if len(frictions):
        gross[0] = where(position != 0, its_gain / position, 0.0)
        observe(of_shares, gross[:1], position != 0)


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    experts = len(gains)
    fpl, forecaster, plans, gross = _parts(state, experts)
    trust, net = state[_TRUST:_NET], state[_NET:_HELD]
    for i in range(experts):
        gross[i] = gains[i] + frictions[POSITIONS + experts + i] if len(frictions) else gains[i]
    for rule in range(RULES):
        plan = plans[rule * experts : (rule + 1) * experts]
        net[rule] = mix(plan, gross)
        if len(frictions):
            position = mix(plan, frictions[POSITIONS : POSITIONS + experts])
            net[rule] -= trading_cost(position - state[_HELD + rule], frictions[BUYING], frictions[SELLING])
            state[_HELD + rule] = position
            saved = net[rule] - mix(plan, gains)
            state[_COST_SUM] += (trust[rule] - (1.0 if rule == 0 else 0.0)) * saved
    low, high = extremes(net)
    least, most = extremes(gains)
    # AdaHedge has no unit, and would take rounding for a lead.
    level = high - low <= ROUNDING * larger(most, -least)
    for rule in range(RULES):
        net[rule] = where(level, high, net[rule])
    bound = fpl_update(fpl, frictions, plans[:experts], gains, own_gain)
    bound += master_update(state[_MASTER:_TRUST], frictions, trust, net, own_gain)
    _teach_forecasters(state[_PER_SHARE:], forecaster, frictions, gross, larger(most, -least))
    return bound + state[_COST_SUM]


class Tracker(CompiledLearner):
    """Switches between experts on forecasts of their gains, with fpl as its safety net."""

    name = "tracker"
    scale_free = shift_free = True
    bound_survives_newcomers = False
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        rest = np.zeros(SUMS + 3 * experts + (RULES + 1) * experts)
        head = np.zeros(_FPL)
        head[_MASTER:_TRUST] = AdaHedge().start(RULES)
        return np.concatenate([head, Fpl().start(experts), rest])

    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        fpl, forecaster, _, _ = _parts(state, len(regrets))
        inner = Fpl().widen(fpl, regrets, newcomers), np.pad(forecaster, (0, 3 * newcomers))
        return np.concatenate([state[:_FPL], *inner, np.zeros((RULES + 1) * (len(regrets) + newcomers))])
