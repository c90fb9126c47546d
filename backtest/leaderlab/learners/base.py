"""What a learner is: a `decide` and an `update` over a flat array of state."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.specs import Specified
from leaderlab.core.user_code import blamed_on
from leaderlab.kernels import extremes, inlined, larger, mix, smaller
from leaderlab.kernels.compiled import Kernel
from leaderlab.kernels.elementary import exp
from leaderlab.kernels.lanes import LANES, Row, Value, signature

# decide(state, frictions, weights) fills in the weights.
Decide = Callable[[Row, Row, Row], None]
# update(state, frictions, weights, gains, own_gain) returns the regret bound so far, or NaN.
Update = Callable[[Row, Row, Row, Row, Value], Value]

# Frictions say what it costs to change a blend, and nothing of prices. A trading game gives the cost of buying
# and of selling one share, each expert's position, and then the cost already taken out of each expert's gain.
# Any other game gives an empty row.
BUYING, SELLING, POSITIONS = 0, 1, 2
NO_FRICTIONS: Floats = np.empty(0)


@inlined
def trading_cost(change: Value, buying: Value, selling: Value) -> Value:
    return larger(change * buying, -change * selling)


@inlined
def advance_standings(standings: Row, gains: Row, high: Value) -> Value:
    """Add a step whose largest gain is `high` to the standings, G − max G.

    Returns how far the growth of max G fell short of `high`. Standings keep their precision where
    the totals themselves are huge.
    """
    for i in range(len(gains)):
        standings[i] += gains[i] - high
    _, top = extremes(standings)
    for i in range(len(gains)):
        standings[i] -= top
    return -top


@inlined
def fade(standing: Value, rate: Value) -> Value:
    """exp(standing·rate), which is 1 for a leader even at an infinite rate."""
    return exp(smaller(standing * rate, 0.0))


@inlined
def variance_over(weights: Row, gains: Row, spread: Value, rate: Value) -> Value:
    """rate·Var_p(g), given the gains' range. It starts just above 0, to cover weights that were rounded to it."""
    if len(gains) == 2:  # then it needs no mean
        return 1e-260 * spread + (weights[0] * weights[1]) * ((spread * rate) * spread)
    mean, variance = mix(weights, gains), 1e-260 * spread
    for i in range(len(gains)):
        variance += weights[i] * ((gains[i] - mean) * rate) * (gains[i] - mean)
    return variance


def widened(state: Floats, head: int, experts: int, newcomers: int) -> Floats:
    """A state of `head` numbers and then rows with one for each expert, with zeros for the newcomers."""
    return np.append(state[:head], np.pad(state[head:].reshape(-1, experts), ((0, 0), (0, newcomers))))


def standings_with(regrets: Floats, newcomers: int) -> Floats:
    """G − max G, where newcomers have gained what the learner has."""
    standings = np.pad(regrets, (0, newcomers))
    return np.asarray(standings - standings.max())


def signatures(width: int) -> tuple[Any, Any]:
    return signature(False, width, 3), signature(True, width, 4, 1)


def _require_weights(weights: Floats, experts: int, culprit: str) -> None:
    if weights.shape != (experts,) or not (weights.min() >= 0 and abs(weights.sum() - 1) <= 1e-9):
        raise InputError(
            f"{culprit} gave the weights {np.array2string(weights, threshold=8)}. "
            f"It must give {experts} non-negative weights that sum to 1."
        )


class Learner(Specified, ABC):
    """Subclass this to write a learner in plain Python. All that it remembers lives in `state`.

    given: values for the class's `parameters`, if it declares any.

    >>> import leaderlab as ll
    >>> import numpy as np
    >>> class Leader(ll.Learner):
    ...     def start(self, experts):
    ...         return np.zeros(experts)
    ...     def decide(self, state, experts):
    ...         return np.eye(experts)[state.argmax()]
    ...     def update(self, state, weights, gains, own_gain):
    ...         state += gains
    >>> ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, Leader()).weights["b"].tolist()
    [0.0, 0.0, 1.0]
    """

    scale_free: ClassVar[bool] = False
    """A claim for `check_learner`: the weights stay the same when all gains change unit."""
    shift_free: ClassVar[bool] = False
    """A claim for `check_learner`: the weights stay the same when a step's gains all move together."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # A state of the user's own does not fit the `widen` of the built-in that it derives from.
        if "start" in vars(cls) and "widen" not in vars(cls) and not cls.__module__.startswith("leaderlab."):
            cls.widen = Learner.widen  # type: ignore[method-assign]

    @property
    def spec(self) -> str:
        """With the arguments that a user's `__init__` keeps under their own names: they tell saved states apart."""
        if self.is_built_in:
            return super().spec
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

    def widen(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        """The state once more experts have joined, after the others. `regrets` are those against the others so far.

        This one starts afresh, and takes in the regrets as one step. A learner that writes its own keeps its bound.
        """
        experts = len(regrets) + newcomers
        wider, weights, (decide, update) = self.fresh_state(experts), np.empty(experts), self.steppers()
        decide(wider, NO_FRICTIONS, weights)
        update(wider, NO_FRICTIONS, weights, np.pad(regrets, (0, newcomers)), 0.0)
        return wider

    @property
    def bound_survives_newcomers(self) -> bool:
        return type(self).widen is not Learner.widen

    def floor(self, state: Floats) -> float | None:
        """The least total gain that V'yugin's paper promises, where it covers this learner and game."""
        return None

    def fresh_state(self, experts: int) -> Floats:
        with blamed_on(f"The learner {self.spec}"):
            state = np.array(self.start(experts), dtype=np.float64)
        if state.ndim != 1:
            raise InputError(f"The learner {self.spec} must start from a flat array, not shape {state.shape}.")
        return state

    def widened_state(self, state: Floats, regrets: Floats, newcomers: int) -> Floats:
        with blamed_on(f"The learner {self.spec}"):
            wider = np.array(self.widen(state.copy(), regrets.copy(), newcomers), dtype=np.float64)
        if wider.shape != (wanted := self.fresh_state(len(regrets) + newcomers).shape):
            raise InputError(f"The learner {self.spec} must widen its state to shape {wanted}, not {wider.shape}.")
        return wider

    def steppers(self) -> tuple[Decide, Update]:
        """The rule as the loop calls it. Its code gets copies, with no way back to later steps."""
        culprit = f"The learner {self.spec}"

        def decide(state: Floats, frictions: Floats, weights: Floats) -> None:
            with blamed_on(culprit):
                chosen = np.asarray(self.decide(state.copy(), len(weights)), dtype=np.float64)
            _require_weights(chosen, len(weights), culprit)
            weights[:] = chosen

        def update(state: Floats, frictions: Floats, weights: Floats, gains: Floats, own: float) -> float:
            with blamed_on(culprit):
                bound = self.update(state, weights.copy(), gains.copy(), float(own))
                return np.nan if bound is None or bound == np.inf else float(bound)

        return decide, update


class CompiledLearner(Learner):
    """A learner in the built-ins' form: two kernels that serve one game, or a game in each vector lane.

    given: values for the class's `parameters`. They lead its state. Saved files rely on the built-ins' layouts.

    >>> import leaderlab as ll
    >>> import numpy as np
    >>> from leaderlab.kernels import step_kernel
    >>> @step_kernel
    ... def decide(state, frictions, weights):
    ...     for i in range(len(weights)):
    ...         weights[i] = 1 / len(weights)
    >>> @step_kernel
    ... def update(state, frictions, weights, gains, own_gain):
    ...     return np.nan
    >>> class Even(ll.CompiledLearner):
    ...     kernels = (decide, update)
    ...     def start(self, experts):
    ...         return np.empty(0)
    >>> ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, Even()).summary()["gain"]
    3.0
    """

    kernels: ClassVar[tuple[Decide, Update]]

    def decide(self, state: Floats, experts: int) -> Floats:
        weights = np.empty(experts)
        self.kernels[0](state, NO_FRICTIONS, weights)
        return weights

    def update(self, state: Floats, weights: Floats, gains: Floats, own_gain: float) -> float | None:
        # A bound that rested on the weights played would hold for any weights, and so check nothing.
        prescribed = CompiledLearner.decide(self, state, len(gains))
        bound = self.kernels[1](state, NO_FRICTIONS, prescribed, gains, own_gain)
        return None if np.isnan(bound) else float(bound)

    def fresh_state(self, experts: int) -> Floats:
        state = super().fresh_state(experts)
        if not self.is_built_in and experts not in vars(self).setdefault("_tried", set()):
            self._try_kernels(state.copy(), experts)
            vars(self)["_tried"].add(experts)
        return state

    def _try_kernels(self, state: Floats, experts: int) -> None:
        """Compiled code checks neither indices nor weights, so a user's first plays a few steps as plain Python."""
        culprit, weights = f"The learner {self.spec}", np.full(experts, np.nan)
        parts: Any = getattr(self, "kernels", ())
        if [type(part) for part in parts] != [Kernel, Kernel]:
            raise InputError(f"{culprit} needs kernels = (decide, update): two functions under @step_kernel.")
        for gains in np.random.default_rng(0).normal(size=(4, experts)):
            with blamed_on(culprit), np.errstate(all="ignore"):
                parts[0].py_func(state, NO_FRICTIONS, weights)
            _require_weights(weights, experts, culprit)
            with blamed_on(culprit), np.errstate(all="ignore"):
                bound = parts[1].py_func(state, NO_FRICTIONS, weights, gains, weights @ gains)
            if bound is None:
                raise InputError(f"{culprit}'s update must return its regret bound, or np.nan.")
        for width in (1, LANES):
            for part, wanted in zip(parts, signatures(width), strict=True):
                part.require(wanted, culprit)

    def steppers(self) -> tuple[Decide, Update]:
        if not hasattr(self, "kernels"):
            self._try_kernels(NO_FRICTIONS, 0)
        inherited = type(self).decide is CompiledLearner.decide and type(self).update is CompiledLearner.update
        return self.kernels if inherited else super().steppers()
