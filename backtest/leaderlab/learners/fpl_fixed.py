"""Kalai and Vempala's FPL: η = 1/rate throughout."""

from functools import partial
from typing import ClassVar

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.specs import Parameter
from leaderlab.kernels import step_kernel
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.perturbation import Perturbed, absorb, decide, perturbed_state


@step_kernel
def update(state: Row, frictions: Row, weights: Row, gains: Row, own_gain: Value) -> Value:
    return absorb(state, weights, gains)[0]


class FplFixed(Perturbed):
    """Kalai and Vempala's FPL, with noise of a fixed size."""

    name = "fpl-fixed"
    parameters: ClassVar = {
        "rate": Parameter(0.1, "one over the noise, in the gains' unit", partial(checks.number, above=1e-300))
    }
    shift_free = True
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return perturbed_state(experts, 1 / self.setting("rate"))
