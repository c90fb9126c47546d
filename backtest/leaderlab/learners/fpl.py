"""Follow the Perturbed Leader, scaled by the game's volume V.

η_t = max(η_t−1, V_t−1/√(n+1), ½·√Σs²), where n counts the earlier steps at which the experts differed,
and s is half a step's range. With `mu`, η_t = μ·V_t−1.
"""

from functools import partial
from typing import ClassVar

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.specs import Parameter
from leaderlab.kernels import anywhere, larger, sqrt, step_kernel, where
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.perturbation import ETA, OWN, Perturbed, absorb, decide, perturbed_state, with_logs_of_prior
from leaderlab.learners.prior import TakesPrior

_MU, _VOLUME, _MOVES, _CONCENTRATION = range(OWN, OWN + 4)  # the last is Σs²/V², which cannot overflow


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    # Roots are slow, so this one does not wait for the gains. If the experts do not differ, it leaves η as it is.
    mu = where(state[_MU] > 0, state[_MU], 1.0 / sqrt(state[_MOVES] + 2.0))
    bound, spread, _ = absorb(state, weights, gains)
    state[_VOLUME] += 0.5 * spread
    state[_MOVES] += where(spread > 0, 1.0, 0.0)
    state[ETA] = larger(state[ETA], mu * state[_VOLUME])
    share = larger(0.5 * spread / state[_VOLUME], 0.0)
    state[_CONCENTRATION] = state[_CONCENTRATION] * ((1.0 - share) * (1.0 - share)) + share * share
    has_floor = (state[_MU] == 0) & (0.25 * state[_CONCENTRATION] > mu * mu)
    if anywhere(has_floor):
        floor = 0.5 * sqrt(state[_CONCENTRATION]) * state[_VOLUME]
        state[ETA] = where(has_floor, larger(state[ETA], floor), state[ETA])
    return bound


class Fpl(Perturbed, TakesPrior):
    """Follow the Perturbed Leader, with noise scaled by the game's volume."""

    name = "fpl"
    parameters: ClassVar = {
        "mu": Parameter(None, "noise per unit of volume; unset, it shrinks", partial(checks.number, above=0))
    }
    scale_free = shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        state = perturbed_state(experts, 0.0, self.setting("mu") or 0.0)
        return with_logs_of_prior(state, self.given_prior.logs()) if self.given_prior else state
