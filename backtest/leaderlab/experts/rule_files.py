"""The experts that a user's Python file offers."""

import inspect
from pathlib import Path
from typing import Any

from leaderlab.core import user_code
from leaderlab.core.errors import InputError
from leaderlab.experts.own import bars_parameter


def rules_in_file(path: Path, name: str | None) -> dict[str, Any]:
    """The file's EXPERTS dict or, without one, its public functions that need only the prices, or those and `bars`."""
    members = vars(user_code.load(path))
    listed = members.get("EXPERTS")
    if listed is not None and not isinstance(listed, dict):
        raise InputError(f"EXPERTS in {path} must be a dict from names to functions.")
    rules = {str(key): rule for key, rule in (listed or {}).items()} or {
        key: value
        for key, value in members.items()
        if not key.startswith("_") and _takes_prices(value) and value.__module__ == members["__name__"]
    }
    if name is not None and (name in rules or callable(members.get(name))):
        return {name: rules[name] if name in rules else members[name]}
    if name is not None:
        raise InputError(f"{path} has no expert {name!r}. It has: {', '.join(rules) or 'none'}.")
    if not rules:
        raise InputError(f"{path} has no expert. Define a function that takes the prices and returns positions.")
    if not listed:
        _refuse_helpers(path, rules)
    return rules


def _refuse_helpers(path: Path, rules: dict[str, Any]) -> None:
    """A moving average that another function uses would otherwise be traded as a number of shares."""
    for user, rule in rules.items():
        used = user_code.values_used(rule)
        for name, other in rules.items():
            if other is not rule and any(other is value for value in used):
                raise InputError(
                    f"In {path}, {user} uses {name}, which may be a helper or an expert. Give {path}:{user}, "
                    f"rename the helper _{name}, or list the experts in a dict named EXPERTS."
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
