"""Gains to weights: one rule a file, each with its bound."""

from collections.abc import Iterable
from inspect import isabstract, isclass
from pathlib import Path

from leaderlab.core import user_code
from leaderlab.core.errors import InputError
from leaderlab.core.specs import single
from leaderlab.learners.adahedge import AdaHedge
from leaderlab.learners.base import Learner as Learner
from leaderlab.learners.boa import Boa
from leaderlab.learners.fpl import Fpl
from leaderlab.learners.fpl_fixed import FplFixed
from leaderlab.learners.fpl_leader import FplLeader
from leaderlab.learners.ftl import Ftl
from leaderlab.learners.hedge import Hedge
from leaderlab.learners.mlpol import MlPol
from leaderlab.learners.poly import Poly
from leaderlab.learners.prior import with_prior
from leaderlab.learners.tracker import Tracker
from leaderlab.learners.uniform import Uniform

LEARNERS: dict[str, type[Learner]] = {
    rule.name: rule for rule in (Fpl, FplLeader, FplFixed, Ftl, Uniform, Poly, AdaHedge, MlPol, Boa, Hedge, Tracker)
}
OWN_NAMES = ", and give learners of your own different values of `name`"


def as_learner(learner: object) -> Learner:
    if isinstance(learner, Learner):
        return with_prior(learner, None)  # a result's learner must not take that game's prior into another
    if isclass(learner) and issubclass(learner, Learner):
        with user_code.blamed_on(f"The learner {learner.__name__}"):
            return learner()
    if not isinstance(learner, str):
        raise InputError(f"A learner is a spec such as 'fpl' or a leaderlab.Learner, not {learner!r}.")
    if source := user_code.file_and_name(learner):
        return _from_file(*source)
    return built_in(learner)


def distinct_learners(given: Iterable[object]) -> list[Learner]:
    found = [as_learner(each) for each in given]
    specs = [learner.spec for learner in found]
    if twice := next((spec for spec in specs if specs.count(spec) > 1), None):
        raise InputError(f"The learner {twice} is there twice. Name each once{OWN_NAMES}.")
    return found


def built_in(spec: str) -> Learner:
    return single(spec, "learner", LEARNERS)


def _from_file(path: Path, name: str | None) -> Learner:
    module = user_code.load(path)
    classes = {
        key: value
        for key, value in vars(module).items()
        if isclass(value) and issubclass(value, Learner) and value.__module__ == module.__name__
    }
    complete = [key for key, value in classes.items() if not isabstract(value)] or list(classes)
    if name is None and len(complete) == 1:
        name = complete[0]
    if name not in classes:
        raise InputError(
            f"Name a subclass of leaderlab.Learner, as in {path}:Name. "
            f"The file defines: {', '.join(classes) or 'none'}."
        )
    learner = as_learner(classes[name])
    learner.came_from(path, name)
    return learner
