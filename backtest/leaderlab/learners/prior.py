"""A prior: how far a learner favours each expert before it has seen any gains."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.text import shorten
from leaderlab.kernels import inlined, smaller, where
from leaderlab.kernels.lanes import Row, Value
from leaderlab.learners.base import Learner

EVEN = "even"
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Prior:
    """The weights of some experts, by name. The others share the rest evenly."""

    given: dict[str, float]
    names: Sequence[str]
    """The experts that the learner knows of, in its order."""

    @classmethod
    def checked(cls, prior: object, names: Sequence[str]) -> "Prior | None":
        if prior is None or (isinstance(prior, str) and prior == EVEN):
            return None
        if not hasattr(prior, "items"):
            raise InputError(f"A prior is a dict of weights, such as {{'hold': 0.5}}, or {EVEN!r}, not {prior!r}.")
        given = {
            str(name): checks.number(f"The prior of {name!r} (0.5 is half)", weight, above=0)
            for name, weight in prior.items()
        }
        if unknown := sorted(given.keys() - set(names)):
            raise InputError(f"The prior names {unknown[0]!r}. Choose from: {shorten(', '.join(names), 700)}.")
        total, others = math.fsum(given.values()), len(names) - len(given)
        if others and total > 1 - _ROUNDING:
            raise InputError(
                f"The prior's weights add up to {total:g}, which leaves nothing for the other experts. "
                "Give less than 1 in all (0.5 is half), or leave those experts out."
            )
        if not others and abs(total - 1) > _ROUNDING:
            raise InputError(f"The prior names every expert, so its weights must add up to 1, not {total:.10g}.")
        return cls(given, names) if given else None

    def logs(self) -> Floats:
        """ln π. It leaves out the experts who have yet to join, as even their number is knowledge of the future."""
        others = sum(name not in self.given for name in self.names)
        each_other = (1 - math.fsum(self.given.values())) / max(others, 1)
        weights = np.array([self.given.get(name, each_other) for name in self.names])
        return np.asarray(np.log(weights / weights.sum()))


class TakesPrior:
    """A built-in learner whose bound is proved for any prior."""

    given_prior: Prior | None = None


def prior_of(learner: Learner) -> Prior | None:
    return learner.given_prior if isinstance(learner, TakesPrior) else None


def prior_weights(learner: Learner) -> dict[str, float] | None:
    return prior.given if (prior := prior_of(learner)) else None


def prior_options(learner: Learner) -> list[str]:
    return [f"--prior={name}={weight}" for name, weight in (prior_weights(learner) or {}).items()]


def with_prior(learner: Learner, prior: Prior | None) -> Learner:
    if prior is prior_of(learner):
        return learner
    twin = copy.copy(learner)
    if not (learner.is_built_in and isinstance(twin, TakesPrior)):
        raise InputError(f"The learner {learner.spec} takes no prior. Use fpl or hedge, or leave the prior out.")
    twin.given_prior = prior
    return twin


def among(learner: Learner, places: Iterable[int]) -> Learner:
    """The learner that knows only of these experts, in this order."""
    prior = prior_of(learner)
    return with_prior(learner, prior and replace(prior, names=[prior.names[place] for place in places]))


@inlined
def handicap(standings: Row, logs: Row) -> Value:
    """ln(1/π) of the expert that leads, given G − max G. Against any other, the regret is no larger."""
    least = np.inf
    for i in range(len(standings)):
        least = where(standings[i] >= 0, smaller(-logs[i], least), least)
    return least
