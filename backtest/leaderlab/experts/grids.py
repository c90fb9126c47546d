"""A user's function at many settings."""

import inspect
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice, product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core import checks, specs, user_code
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_RULES
from leaderlab.experts import EXPERTS, Expert
from leaderlab.experts.own import OwnExpert
from leaderlab.experts.portfolios import STRATEGIES


def grid(rule: Any, /, **settings: Any) -> list[Expert]:
    """A rule at every combination of its settings, for `sweep` or for any list of experts or strategies.

    rule: a function of the prices and of those settings, or a built-in's name such as "crossover".
    settings: for each parameter, a list or a range of values, or one value.

    >>> import leaderlab as ll, numpy as np
    >>> def above(prices, window, margin=0):
    ...     return np.sign(prices - prices.rolling(window).mean() - margin)
    >>> ll.grid(above, window=range(10, 30, 10), margin=1)
    [<above:window=10,margin=1>, <above:window=20,margin=1>]
    """
    axes = {key: _values(key, given) for key, given in settings.items()}
    specs.require_few_rules(prod(map(len, axes.values())), "This grid")
    if isinstance(rule, str):
        known = EXPERTS | STRATEGIES | {"cash": EXPERTS["cash"]}
        return specs.cells(known[checks.one_of("rule", rule, known)], axes, rule)
    is_made = isinstance(rule, OwnExpert)  # as by `stepwise`
    kind, function = (type(rule), rule.source) if is_made else (OwnExpert, rule)
    name = user_code.name_of(function) or type(function).__name__
    if not (callable(function) and axes):
        raise InputError("grid takes a function and its settings, as in grid(my_rule, window=range(5, 200, 5)).")
    try:
        inspect.signature(function).bind_partial(None, **axes)
    except TypeError as error:
        raise InputError(f"{name} cannot take the prices and then these settings: {error}.") from None
    cells = (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))
    named = zip(specs.specs_of(name, axes), cells, strict=True)
    return [kind(partial(function, **given), spec, given) for spec, given in named]


def _values(key: str, given: Any) -> list[Any]:
    is_data = isinstance(given, Mapping | pd.Series | pd.DataFrame)
    given = given[()] if isinstance(given, np.ndarray) else given
    given = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = [each.item() if isinstance(each, np.generic) else each for each in islice(given, MAX_RULES + 1)]
    if is_data or any(hasattr(each, "shape") and not callable(each) for each in values):
        raise InputError(
            f"Give {key} a list of numbers, texts, tuples or functions. To hand your function a whole series, table or "
            f"dict, bind it first: grid(functools.partial(function, {key}=data), ...)."
        )
    if not values:
        raise InputError(f"Give {key} at least one value.")
    # np.arange(0.1, 1, 0.1) holds 0.30000000000000004.
    values = [float(f"{each:.15g}") if isinstance(each, float) else each for each in values]
    distinct = dict(zip(map(specs.setting_text, values), values, strict=True))
    if any(each is not (other := distinct[specs.setting_text(each)]) and each != other for each in values):
        raise InputError(f"Two values of {key} have the same name. Give each function a name of its own.")
    return list(distinct.values())
