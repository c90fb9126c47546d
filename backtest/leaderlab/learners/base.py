"""What a learner is: a `decide` and an `update` over a flat array of state."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from leaderlab.arrays import Floats
from leaderlab.errors import InputError
from leaderlab.specs import Specified
from leaderlab.user_code import blamed_on

# decide(state, frictions, weights) fills in the weights.
Decide = Callable[[Floats, Floats, Floats], None]
# update(state, frictions, weights, gains, own_gain) returns the regret bound so far, or NaN.
Update = Callable[[Floats, Floats, Floats, Floats, float], float]

NO_FRICTIONS: Floats = np.empty(0)


class Learner(Specified, ABC):
    """Subclass this to write a learner in plain Python. All that it remembers lives in `state`."""

    scale_free: ClassVar[bool] = False
    """A claim for `check_learner`: the weights stay the same when all gains change unit."""
    shift_free: ClassVar[bool] = False
    """A claim for `check_learner`: the weights stay the same when a step's gains all move together."""

    uses_frictions: ClassVar[bool] = False

    @property
    def spec(self) -> str:
        """With the arguments that a user's `__init__` keeps under their own names: they tell saved states apart."""
        kept = {name: getattr(self, name, None) for name in inspect.signature(type(self)).parameters}
        settings = [f"{name}={value:.15g}" for name, value in kept.items() if isinstance(value, int | float)]
        return f"{self.name}:{','.join(settings)}" if settings and not self._given else super().spec

    @abstractmethod
    def start(self, experts: int) -> Floats:
        """The state before the first step: a flat array of floats."""

    @abstractmethod
    def decide(self, state: Floats, experts: int) -> Floats:
        """The weights for the coming step: one for each expert, non-negative, with sum 1."""

    @abstractmethod
    def update(self, state: Floats, weights: Floats, gains: Floats, own_gain: float) -> float | None:
        """Take a step's gains into `state`, in place. Return the regret bound so far, if there is one."""

    def floor(self, state: Floats) -> float | None:
        """The least total gain that V'yugin's paper promises, where it covers this learner and game."""
        return None

    def fresh_state(self, experts: int) -> Floats:
        with blamed_on(f"The learner {self.spec}"):
            state = np.array(self.start(experts), dtype=np.float64)
        if state.ndim != 1:
            raise InputError(f"The learner {self.spec} must start from a flat array, not shape {state.shape}.")
        return state

    def steppers(self) -> tuple[Decide, Update]:
        """The rule as the game loop calls it. Its code gets copies, with no way back to later steps."""
        culprit = f"The learner {self.spec}"

        def decide(state: Floats, frictions: Floats, weights: Floats) -> None:
            with blamed_on(culprit):
                chosen = np.asarray(self.decide(state.copy(), len(weights)), dtype=np.float64)
            if chosen.shape != weights.shape or not (chosen.min() >= 0 and abs(chosen.sum() - 1) <= 1e-9):
                raise InputError(
                    f"{culprit} gave the weights {np.array2string(chosen, threshold=8)}. "
                    f"It must give {len(weights)} non-negative weights that sum to 1."
                )
            weights[:] = chosen

        def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own: float) -> float:
            with blamed_on(culprit):
                bound = self.update(state, weights.copy(), gains.copy(), float(own))
                return np.nan if bound is None or bound == np.inf else float(bound)

        return decide, update


class CompiledLearner(Learner):
    """A built-in learner. Its parameters lead its state, and saved files rely on that layout."""

    scale_free = shift_free = True
    kernels: ClassVar[tuple[Decide, Update]]

    def decide(self, state: Floats, experts: int) -> Floats:
        weights = np.empty(experts)
        self.kernels[0](state, NO_FRICTIONS, weights)
        return weights

    def update(self, state: Floats, weights: Floats, gains: Floats, own_gain: float) -> float | None:
        bound = self.kernels[1](state, NO_FRICTIONS, weights, gains, own_gain)
        return None if np.isnan(bound) else bound

    def steppers(self) -> tuple[Decide, Update]:
        inherited = type(self).decide is CompiledLearner.decide and type(self).update is CompiledLearner.update
        return self.kernels if inherited else super().steppers()
