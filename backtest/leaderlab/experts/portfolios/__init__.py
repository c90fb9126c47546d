"""Portfolio strategies, and the ways in which users name them."""

import copy
import os
from collections.abc import Iterator, Mapping
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import specs, user_code
from leaderlab.core.errors import InputError
from leaderlab.experts import EXPERTS, by_name, is_grid
from leaderlab.experts.own import OwnExpert, rules_in_file
from leaderlab.experts.portfolios.base import Strategy
from leaderlab.experts.portfolios.built_in import Cash, Equal, InverseVol, Rotation, Timing
from leaderlab.experts.portfolios.own import Finished, Fixed, Function

STRATEGIES: dict[str, type[Strategy]] = {each.name: each for each in (Equal, InverseVol, Rotation, Timing, Cash)}
_Named = Iterator[tuple[str, Strategy]]


@user_code.each_file_once()
def as_strategies(given: Any) -> dict[str, Strategy]:
    if isinstance(given, Mapping) and not (given and _are_weights(given)):
        named = [pair for name, each in given.items() for pair in _called(str(name), each)]
    else:
        named = [pair for each in (given if isinstance(given, list | tuple) else [given]) for pair in _expand(each)]
    if not named:
        raise InputError("There are no strategies. Give at least one, or leave them out to choose between the assets.")
    return by_name(named)


def _are_weights(given: Any) -> bool:
    if isinstance(given, pd.Series):
        return given.index.nlevels == 1 and not isinstance(given.index, pd.DatetimeIndex | pd.PeriodIndex)
    return isinstance(given, Mapping) and all(isinstance(each, Real | np.bool_) for each in given.values())


def _called(name: str, given: Any) -> _Named:
    found = list(_expand(given, name))
    return ((f"{name}:{own}" if len(found) > 1 else name, each) for own, each in found)


def _expand(given: Any, name: str | None = None) -> _Named:
    if isinstance(given, str | os.PathLike):
        yield from _from_text(str(given), name)
        return
    if is_grid(given):
        yield from chain.from_iterable(map(_expand, given))
        return
    if isinstance(given, Strategy):
        found = type(given)(given.source, name) if name and given.source else given  # type: ignore[call-arg]
    elif isinstance(given, OwnExpert) and given.given:
        found = Function(given.source, given.spec, given.given)
    elif _are_weights(given):
        found = Fixed(dict(given))
    elif callable(given):
        if not (name := name or user_code.name_of(given)):
            raise InputError("This strategy has no name. Pass it in a dict, as in strategies={'mine': function}.")
        found = Function(given, name)
    elif np.isscalar(given) or given is None:
        raise InputError(
            f"{name or 'A strategy'} is {given!r}. Give fixed weights in a dict of their own: {{'SPY': 0.6}}."
        )
    else:
        found = _table(given, name or "weights")
    yield found.spec, found


def _table(source: Any, name: str) -> Strategy:
    """One row with no date is fixed weights."""
    table = (found := Finished(source, name)).table
    if len(table.index) == 1 and not isinstance(table.index, pd.DatetimeIndex):
        return Fixed(dict(zip(table.names, np.nan_to_num(table.values[0]).tolist(), strict=True)))
    return found


def _from_text(text: str, name: str | None) -> _Named:
    head, file = text.partition(":")[0].strip().lower(), Path(specs.split_path(text)[0]).expanduser()
    is_file = os.path.isfile(file)  # noqa: PTH113  # Path's own raises if a spec is too long for a name
    spec, is_named, own = text.partition(specs.NAMED)
    if is_named and specs.NAMED not in str(file) * is_file:
        yield from _called(own.strip(), spec.strip())
    elif source := user_code.file_and_name(text):
        for key, member in rules_in_file(*source, "strategy", "STRATEGIES").items():
            for own, each in (found := list(_called(key, member))):
                if len(found) == 1:
                    (each := copy.copy(each)).came_from(source[0], key)
                yield own, each
    elif head in STRATEGIES:
        yield from ((each.spec, each) for each in specs.expand(text, "strategy", STRATEGIES))
    elif is_file or text == "-" or ("=" not in text and file.suffix):
        yield file.name.partition(".")[0], _table(text, name or file.name)
    elif head in EXPERTS:
        raise InputError(
            f"{head} is a rule for one asset, which `invest` plays. The strategies: {', '.join(STRATEGIES)}."
        )
    else:
        yield (fixed := Fixed(_weights_in(text))).spec, fixed


def _weights_in(text: str) -> dict[str, float]:
    pairs = [piece.rpartition("=") for piece in text.split(",")]
    try:
        found = {asset.strip(): specs.share(weight.strip() if asset else "") for asset, _, weight in pairs}
    except ValueError:
        raise InputError(
            f"Unknown strategy {text!r}. Choose from {', '.join(STRATEGIES)}, or give weights such as SPY=0.6,IEF=0.4, "
            "a file of weights, or FILE.py."
        ) from None
    if len(found) < len(pairs):
        raise InputError(f"{text!r} names an asset twice. Give it one weight.")
    return found
