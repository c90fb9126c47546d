"""The settings of a sweep's rules as columns, and which rules are neighbours."""

from collections.abc import Mapping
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


def family_of(rule: Expert) -> str:
    """Its name without its settings."""
    spec = bare(rule).spec
    return spec.partition(f":{next(iter(rule.given))}=")[0] if rule.given else spec


def settings_of(pool: Mapping[str, Expert]) -> dict[str, Any]:
    """By setting, each rule's value, or NaN if it has none."""
    heads, given = [name.partition("=")[0] for name in pool], [rule._given for rule in pool.values()]
    families = {head: family_of(rule) for head, rule in dict(zip(heads, pool.values(), strict=True)).items()}
    keys = dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, given))))
    columns = {key: _column([own.get(key, np.nan) for own in given]) for key in keys}
    exits = _exits_of(pool)
    if taken := columns.keys() & {*FIGURES, NAME, RULE, *exits}:
        raise InputError(f"A sweep's table has its own column {min(taken)!r}. Give that parameter another name.")
    kinds = {RULE: np.array([families[head] for head in heads])} if len({*families.values()}) > 1 else {}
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
            columns[kind] = _column([np.nan if each is None else each for each in values])[places]
    return columns


def _column(values: list[Any]) -> Any:
    if (kinds := set(map(type, values))) <= {int, float} or kinds == {bool}:
        return np.array(values)
    return np.array([None if each is np.nan else setting_text(each) for each in values], object)


class Axes:
    """The settings that vary among the rules of one rule's kind. Numbers are in order, and the rest as given."""

    def __init__(self, table: pd.DataFrame, place: int) -> None:
        self.family: Ints = (
            np.flatnonzero(table[RULE] == table[RULE].iloc[place]) if RULE in table else np.arange(len(table))
        )
        self.steps: dict[str, Ints] = {}
        """For each of the `family`, which of the setting's `values` it has."""
        self.values: dict[str, Any] = {}
        for key, column in table.drop(columns=[*FIGURES]).iloc[self.family].items():
            steps, values = pd.factorize(column, column.dtype.kind in "iuf", use_na_sentinel=False)
            if len(values) > 1:
                self.steps[str(key)], self.values[str(key)] = steps, values
        self.own = {key: int(steps[np.searchsorted(self.family, place)]) for key, steps in self.steps.items()}
        is_near = self.family != place
        for key, steps in self.steps.items():
            is_near &= np.abs(steps - self.own[key]) <= max(len(self.values[key]) // _NEAR, 1)
        self.neighbours: Ints = self.family[is_near]
        self.at_edge = [
            key
            for key, values in self.values.items()
            if values.dtype.kind in "iuf" and len(values) > 2 and values[self.own[key]] in (values[0], values[-1])
        ]
        """The settings at whose least or greatest value the rule is."""
