"""Follow the Perturbed Leader, scaled by the game's volume V.

η_t = max(η_t−1, V_t−1/√(n+1)), where n counts the earlier steps at which the experts differed.
With `mu`, η_t = μ·V_t−1.
"""

import math
from functools import partial
from typing import ClassVar

from leaderlab import checks
from leaderlab.arrays import Floats
from leaderlab.compiled import step_kernel
from leaderlab.learners.base import CompiledLearner
from leaderlab.learners.perturbation import ETA, OWN, absorb, decide, perturbed_state
from leaderlab.specs import Parameter

_MU, _VOLUME, _MOVES = OWN, OWN + 1, OWN + 2


@step_kernel
def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own_gain: float) -> float:
    bound, spread, _ = absorb(state, gains)
    if spread > 0:
        state[_VOLUME] += spread / 2
        state[_MOVES] += 1
        mu = state[_MU] if state[_MU] > 0 else 1 / math.sqrt(state[_MOVES] + 1)
        state[ETA] = max(state[ETA], mu * state[_VOLUME])
    return bound


class Fpl(CompiledLearner):
    """Follow the Perturbed Leader, with noise scaled by the game's volume."""

    name = "fpl"
    parameters: ClassVar = {
        "mu": Parameter(None, "noise per unit of volume; unset, it shrinks", partial(checks.number, above=0))
    }
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return perturbed_state(experts, 0.0, self.setting("mu") or 0.0)
