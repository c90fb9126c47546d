"""Prices to positions: the built-in experts, users' own, and pools of them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, starmap
from typing import Any

from leaderlab.core import checks, user_code
from leaderlab.core.errors import InputError
from leaderlab.core.specs import Kind, expand, require_few_rules
from leaderlab.experts.base import PREFIX as PREFIX
from leaderlab.experts.base import Expert as Expert
from leaderlab.experts.base import Opposite
from leaderlab.experts.built_in import Breakout, Cash, Contrarian, Crossover, Hold, Momentum, Reversion, Trend
from leaderlab.experts.exits import each_with, exits_grid, split_exits
from leaderlab.experts.own import OwnExpert, is_signal, rules_in_file
from leaderlab.markets.inputs import distinct_names

EXPERTS: dict[str, type[Expert]] = {
    rule.name: rule for rule in (Momentum, Contrarian, Trend, Crossover, Breakout, Reversion, Hold, Cash)
}

POOLS = {
    "pair": ("momentum", "contrarian"),
    "trend": (
        "trend:lookback=5,20,60,120,250",
        "crossover:fast=5,slow=20",
        "crossover:fast=10,slow=50",
        "crossover:fast=20,slow=100",
        "crossover:fast=50,slow=200",
        "breakout:lookback=20,55,120",
        "reversion:lookback=5,10,20,60",
        "opposite:trend:lookback=1,5",
        "hold",
        "cash",
    ),
}


@user_code.each_file_once()
def as_pool(experts: Any = None, pool: str | None = None) -> dict[str, Expert]:
    """The named `pool` and then `experts`: one expert, a list, or a dict from names. By default, the pair."""
    named = [(expert.spec, expert) for expert in _ready(pool or "pair")] if pool or experts is None else []
    if isinstance(experts, Mapping) or hasattr(experts, "columns"):
        named += chain.from_iterable(starmap(_under_name, experts.items()))
    elif isinstance(experts, tuple) and len(experts) in (2, 4) and all(map(is_signal, experts)):
        named.append(("signals", OwnExpert(experts, "signals")))
    elif experts is not None:
        in_pool = dict(named)
        found = as_experts(experts if isinstance(experts, list | tuple) else [experts])
        named += [(each.spec, each) for each in found if not (in_pool and each.is_built_in and each.spec in in_pool)]
    if not named:
        raise InputError("There are no experts. Give at least one.")
    return by_name(named)


def by_name(named: Sequence[tuple[Any, Kind]]) -> dict[str, Kind]:
    names, experts = zip(*named, strict=True)
    return dict(zip(distinct_names(names), experts, strict=True))


@cache
def pool_size(pool: str | None) -> int:
    return len(_ready(pool)) if pool else 0


def _ready(pool: str) -> list[Expert]:
    """In a pool with exits, holding and cash get none: they stay the yardsticks."""
    name, grid = split_exits(pool) if isinstance(pool, str) else (pool, [])
    rules = as_experts(POOLS[checks.one_of("pool", name, POOLS)])
    if not grid:
        return rules
    return [each for rule in rules for each in ([rule] if isinstance(rule, Hold | Cash) else each_with([rule], grid))]


def _under_name(name: Any, rule: Any) -> list[tuple[str, Expert]]:
    found = _expand(rule, str(name))
    return [(f"{name}:{expert.spec}" if len(found) > 1 else name, expert) for expert in found]


def as_experts(rules: Iterable[Any]) -> list[Expert]:
    found: list[Expert] = []
    for rule in rules:
        found += _expand(rule)
        require_few_rules(len(found), "This list of rules")
    return found


def opposite(expert: Any) -> Expert:
    """The expert that holds minus what another holds.

    expert: a spec of one expert, or a function from the prices to positions.

    >>> import leaderlab as ll
    >>> ll.backtest([100, 102, 101], ll.opposite("hold")).positions.tolist()
    [-1.0, -1.0]
    """
    found = as_experts([expert])
    if len(found) > 1:
        raise InputError(f"{expert!r} names several experts. Write {PREFIX}{expert} to turn them all around.")
    return Opposite(found[0])


def with_exits(
    rule: Any, stop: Any = None, target: Any = None, trail: Any = None, max_bars: Any = None
) -> Expert | list[Expert]:
    """A rule that also leaves at a stop, at a target or after a time. It is then flat until its next entry.

    rule: a spec such as "crossover:fast=10,slow=20", a function, or finished positions or signals.
    stop: the distance from the entry's price at which a loss is taken: a share such as 0.05, or "2atr".
    target: the same, for a gain.
    trail: a stop at this distance from the best price since the entry.
    max_bars: leave after so many bars.

    A list of values gives a list of experts, one for each combination. None in it is for doing without.

    >>> import leaderlab as ll
    >>> run = ll.backtest([100, 102, 94, 90], ll.with_exits("hold", stop=0.05))
    >>> run.positions.tolist()
    [1.0, 1.0, 0.0]
    """
    grid = exits_grid({"stop": stop, "target": target, "trail": trail, "max_bars": max_bars})
    name = user_code.name_of(rule) or getattr(rule, "name", None) or ("signals" if isinstance(rule, tuple) else "rule")
    is_list = isinstance(rule, list | tuple) and all(isinstance(each, str | Expert) or callable(each) for each in rule)
    found = each_with(as_experts(rule) if is_list else _expand(rule, name), grid)
    return found[0] if len(found) == 1 else found


def is_grid(given: Any) -> bool:
    return isinstance(given, list) and bool(given) and all(isinstance(each, Expert) for each in given)


def _expand(rule: Any, name: str | None = None) -> list[Expert]:
    if isinstance(rule, Expert):
        if rule.noun != "expert":
            raise InputError(f"{rule.spec!r} gives weights for a whole portfolio. Pass it to allocate, as a strategy.")
        return [rule]
    if is_grid(rule):
        return as_experts(rule)
    if not isinstance(rule, str):
        name = name or user_code.name_of(rule) or getattr(rule, "name", None)
        if name is None:
            raise InputError("This expert has no name. Pass it in a dict, as in experts={'mine': rule}.")
        return [OwnExpert(rule, str(name))]
    if (parts := split_exits(rule))[1]:
        return each_with(_expand(parts[0]), parts[1])
    if rule.startswith(PREFIX):
        return [Opposite(inner) for inner in _expand(rule.removeprefix(PREFIX))]
    if source := user_code.file_and_name(rule):
        found: list[Expert] = []
        for key, function in rules_in_file(*source).items():
            made = _expand(function, key) if isinstance(function, Expert | list) else [OwnExpert(function, key)]
            found += made
            if len(made) == 1:
                made[0].came_from(source[0], key)
        return found
    if ".py:" in rule and "=" in rule:
        raise InputError(
            f"Cannot read {rule!r}: a file's rule takes no settings here. In the file, write a line such as "
            "many = ll.grid(function, window=range(10, 50, 5)), and give FILE.py:many."
        )
    return expand(rule, "expert", EXPERTS)
