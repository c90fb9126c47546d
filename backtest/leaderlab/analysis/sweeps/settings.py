"""The settings of a sweep's rules as columns, and which rules are neighbours."""

from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from leaderlab.core.arrays import Ints
from leaderlab.core.errors import InputError
from leaderlab.core.specs import setting_text
from leaderlab.experts import Expert
from leaderlab.experts.exits import Exits, bare

FIGURES = ("final_equity", "cagr", "sharpe", "max_drawdown_pct", "trades")
NAME, RULE = "expert", "rule"
"""The table's index, and the column that tells kinds of rules apart if there are several."""
_NEAR = 10  # a neighbour is within one step, or within this part of a setting's values


def families_of(pool: Mapping[str, Expert]) -> list[str]:
    """Each rule's name without its settings. Different functions of one name are numbered."""
    keys = [(name.partition("=")[0], rule.source is None or _function(rule)) for name, rule in pool.items()]
    functions: dict[str, list[Any]] = {}
    families = {}
    for key, rule in dict(zip(keys, pool.values(), strict=True)).items():
        name = bare(rule).spec.partition(f":{next(iter(rule.given))}=")[0] if rule.given else bare(rule).spec
        functions[name] = alike = list(dict.fromkeys([*functions.get(name, []), key[1]]))
        families[key] = f"{name} ({place + 1})" if (place := alike.index(key[1])) else name
    return [families[key] for key in keys]


def _function(rule: Expert) -> tuple[int, ...]:
    """What the cells of one grid share."""
    if not isinstance(own := rule.source, partial):
        return (id(own),)
    return tuple(map(id, (own.func, *own.args, *(own.keywords[key] for key in own.keywords if key not in rule.given))))


def settings_of(pool: Mapping[str, Expert]) -> dict[str, Any]:
    """By setting, each rule's value, or NaN if it has none."""
    families, given = families_of(pool), [rule._given for rule in pool.values()]
    keys = dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, given))))
    columns = {key: _column([own.get(key) for own in given]) for key in keys}
    exits = _exits_of(pool)
    if taken := columns.keys() & {*FIGURES, NAME, RULE, *exits}:
        raise InputError(f"A sweep's table has its own column {min(taken)!r}. Give that parameter another name.")
    kinds = {RULE: np.array(families)} if len({*families}) > 1 else {}
    return kinds | columns | exits


def _exits_of(pool: Mapping[str, Expert]) -> dict[str, Any]:
    """Distances are shares of the price, but text in a column where some are ATRs."""
    known: dict[Exits | None, int] = {}
    places, columns = [known.setdefault(rule.exits, len(known)) for rule in pool.values()], {}
    for kind in Exits._fields:
        values = [each and getattr(each, kind) for each in known]
        if not any(getattr(each, "atrs", 0) for each in values):
            values = [getattr(each, "share", each) for each in values]
        if any(values):
            columns[kind] = _column(values)[places]
    return columns


def _column(values: list[Any]) -> Any:
    if (kinds := set(map(type, values))) <= {int, float, type(None)} or kinds == {bool}:
        return np.array(values, float if type(None) in kinds else None)
    return np.array([None if each is None else setting_text(each) for each in values], object)


def _in_order(column: "pd.Series[Any]") -> tuple[Ints, Any, Ints]:
    """Each row's step, the values in order, and the scale of each: numbers in one unit, such as "2atr", share one."""
    codes, values = pd.factorize(column, use_na_sentinel=False)
    parts = pd.Series(values.astype(str), dtype="str").str.extract(r"^(-?\d*\.?\d+(?:e[-+]\d+)?)(\D*)$")
    units, sizes = pd.factorize(parts[1])[0], parts[0].astype(float)
    scales = np.where(units < 0, len(values) + np.arange(len(values)), units)
    order = np.lexsort((sizes, scales))
    return np.argsort(order)[codes], values[order], scales[order]


class Axes:
    """The settings that vary among the rules of one rule's kind. Only numbers in one unit can be near each other."""

    def __init__(self, table: pd.DataFrame, place: int) -> None:
        kinds = table[RULE].to_numpy() if RULE in table else np.zeros(len(table))
        self.family: Ints = np.flatnonzero(kinds == kinds[place])
        self.steps: dict[str, Ints] = {}
        """For each of the `family`, which of the setting's `values` it has."""
        self.values: dict[str, Any] = {}
        self.own: dict[str, int] = {}
        self.on_one_scale: list[str] = []
        self.at_edge: list[str] = []
        """The settings at whose least or greatest value the rule is."""
        is_near = self.family != place
        for key in table.columns.drop([*FIGURES]):
            steps, values, scales = _in_order(table[key].iloc[self.family])
            if len(values) > 1:
                own = self.own[key] = int(steps[np.searchsorted(self.family, place)])
                self.steps[key], self.values[key], scale = steps, values, np.flatnonzero(scales == scales[own])
                is_near &= (scales[steps] == scales[own]) & (np.abs(steps - own) <= max(len(scale) // _NEAR, 1))
                self.on_one_scale += [key] * (len(scale) == len(values))
                self.at_edge += [key] * (len(scale) > 2 and own in (scale[0], scale[-1]))
        self.neighbours: Ints = self.family[is_near]
