"""Kalai and Vempala's FPL: η = 1/rate throughout."""

from functools import partial
from typing import ClassVar

from leaderlab import checks
from leaderlab.arrays import Floats
from leaderlab.compiled import step_kernel
from leaderlab.learners.base import CompiledLearner
from leaderlab.learners.perturbation import absorb, decide, perturbed_state
from leaderlab.specs import Parameter


@step_kernel
def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own_gain: float) -> float:
    return absorb(state, gains)[0]


class FplFixed(CompiledLearner):
    """Kalai and Vempala's FPL, with noise of a fixed size."""

    name = "fpl-fixed"
    parameters: ClassVar = {
        "rate": Parameter(0.1, "one over the noise, in the gains' unit", partial(checks.number, above=1e-300))
    }
    scale_free = False
    kernels = (decide, update)

    def start(self, experts: int) -> Floats:
        return perturbed_state(experts, 1 / self.setting("rate"))
