"""Checks of single values, worded the same everywhere."""

import math
import secrets
import sys
from collections.abc import Iterable
from numbers import Integral, Real

from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_TITLE


def number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
) -> float:
    if (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and abs(value) <= sys.float_info.max  # type: ignore[operator]
        and math.isfinite(found := float(value))
        and (above is None or found > above)
        and (at_least is None or found >= at_least)
        and (below is None or found < below)
    ):
        return found
    edges = {"above": above, "of at least": at_least, "below": below}
    wanted = " and".join(f" {word} {edge:g}" for word, edge in edges.items() if edge is not None)
    raise InputError(f"{name} must be a finite number{wanted}, not {value!r}.")


def whole(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    known = list(choices)
    if isinstance(value, str) and value in known:
        return value
    raise InputError(f"Unknown {name} {value!r}. Choose from: {', '.join(known)}.")


def switch(name: str, value: object) -> bool:
    import numpy as np  # the command line loads this file before it needs numpy

    if not np.isscalar(value) or value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def title(value: object) -> str | None:
    if value is None or (isinstance(value, str) and value.strip() and len(value) <= MAX_TITLE):
        return value
    raise InputError(f"The title must be text of 1 to {MAX_TITLE} characters.")


def seed_or_fresh(seed: object) -> int:
    """The given seed, or a new one that the caller must record."""
    return secrets.randbelow(2**32) if seed is None else whole("seed", seed, 0, 2**32 - 1)
