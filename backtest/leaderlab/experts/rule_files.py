"""The experts that a user's Python file offers."""

import inspect
from functools import partial
from pathlib import Path
from typing import Any

from leaderlab.core import user_code
from leaderlab.core.errors import InputError
from leaderlab.experts.base import Expert
from leaderlab.experts.own import bars_parameter


def rules_in_file(path: Path, name: str | None, noun: str = "expert", listing: str = "EXPERTS") -> dict[str, Any]:
    """The file's dict named `listing` or, without one, its public functions of the prices, or of those and `bars`."""
    members = vars(user_code.load(path))
    listed = members.get(listing)
    listed = {listing: listed} if _experts(listed) else listed
    if listed is not None and not isinstance(listed, dict):
        raise InputError(f"{listing} in {path} must be a dict from names to functions, or a grid.")
    rules = {str(key): rule for key, rule in (listed or {}).items()} or _offered(members)
    if name is not None and (name in rules or callable(members.get(name)) or _experts(members.get(name))):
        return {name: rules[name] if name in rules else members[name]}
    if name is not None:
        raise InputError(f"{path} has no {noun} {name!r}. It has: {', '.join(rules) or 'none'}.")
    if not rules:
        answer = "positions" if noun == "expert" else "weights"
        raise InputError(f"{path} has no {noun}. Define a function that takes the prices and returns {answer}.")
    if not listed:
        _refuse_helpers(path, rules, listing)
    return rules


def _experts(value: Any) -> list[Expert]:
    """One, or a grid."""
    several = value if isinstance(value, list) else [value]
    return several if all(isinstance(each, Expert) for each in several) else []


def _offered(members: dict[str, Any]) -> dict[str, Any]:
    """A function that was given to `stepwise`, `with_exits` or `grid` is offered only in that form."""
    made = [
        value
        for value in members.values()
        if any(each.sees_only_the_past or each.exits or each.given for each in _experts(value))
    ]
    sources = [each.source for value in made for each in _experts(value)]
    taken = {id(each.func if isinstance(each, partial) else each) for each in sources}

    def is_offered(value: Any) -> bool:
        is_own_function = _takes_prices(value) and value.__module__ == members["__name__"]
        return any(value is each for each in made) or (is_own_function and id(value) not in taken)

    return {key: value for key, value in members.items() if not key.startswith("_") and is_offered(value)}


def _refuse_helpers(path: Path, rules: dict[str, Any], listing: str) -> None:
    """A moving average that another function uses would otherwise be traded as a number of shares."""
    for user, rule in rules.items():
        used = user_code.values_used([*(each.source for each in _experts(rule)), rule][0])
        for name, other in rules.items():
            if other is not rule and any(other is value for value in used):
                raise InputError(
                    f"In {path}, {user} uses {name}, which may be a helper or an expert. Give {path}:{user}, "
                    f"rename the helper _{name}, or list the experts in a dict named {listing}."
                )


def _takes_prices(value: Any) -> bool:
    if not callable(value) or not inspect.isfunction(inspect.unwrap(value)):
        return False
    try:
        required = [each for each in inspect.signature(value).parameters.values() if each != bars_parameter(value)]
        inspect.Signature(required).bind(None)
    except TypeError:
        return False
    return True
