"""The other series that rules may read, and what is known of their timing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from leaderlab.core.errors import InputError
from leaderlab.markets.intake.files import is_file
from leaderlab.markets.intake.readers import read_series


@dataclass(frozen=True)
class Extras:
    series: Mapping[str, Any] = field(default_factory=dict)
    same_bar: tuple[str, ...] = ()
    """The series whose values the user says are known by the close of their date's bar."""
    fills_later: bool = False
    """Whether an order fills after the close at which it is decided."""
    are_shared: bool = False
    """Whether they go on the universe's calendar, and not on each asset's."""

    @classmethod
    def checked(cls, extra: Any, same_bar: Any = None, fills_later: bool = False, are_shared: bool = False) -> Self:
        if not isinstance(extra, Mapping | pd.DataFrame | None):
            raise InputError("extra must be a dict from names to series, such as {'vix': vix}.")
        given = [] if extra is None else list(extra.items())
        series = {str(name): as_series(values) for name, values in given}
        if len(series) < len(given):
            raise InputError("Two extra series have the same name. Give each its own.")
        return cls(series, _names_among(same_bar, series), fills_later, are_shared)


def as_series(values: Any) -> Any:
    """A file or a table is read for its one series. Bare numbers and a Series stay as they are."""
    is_table = len(getattr(values, "shape", ())) == 2 and values.shape[1] > 1 and not isinstance(values, np.ndarray)
    is_text = isinstance(values, pd.Series | pd.DataFrame) and "%" in str(values.iloc[-1:].to_numpy())
    return read_series(values) if is_file(values) or is_table or is_text else values


def _names_among(same_bar: Any, series: Mapping[str, Any]) -> tuple[str, ...]:
    if same_bar is None:
        return ()
    if isinstance(same_bar, Mapping) or not isinstance(same_bar, Iterable):
        raise InputError(f"same_bar must be a list of names of extra series, such as ['vix'], not {same_bar!r}.")
    names = [same_bar] if isinstance(same_bar, str) else [str(name) for name in same_bar]
    for name in names:
        if name not in series:
            raise InputError(
                f"--same-bar (in Python, same_bar) names {name!r}, which is not an extra series. "
                f"Those given with --with (in Python, extra) are: {', '.join(series) or 'none'}."
            )
    return tuple(dict.fromkeys(names))
