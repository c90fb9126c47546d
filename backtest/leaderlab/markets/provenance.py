"""Where a series of prices, or a table, came from.

A reader or the simulator stamps what it returns. pandas copies the stamp onto slices and arithmetic, so the stamp
carries a fingerprint and counts only while the data still match it.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from leaderlab.markets.suspect import time_text

Data = TypeVar("Data", pd.Series, pd.DataFrame)


class Origin(NamedTuple):
    facts: dict[str, Any]
    """The summary's `data`."""
    arguments: list[str] | None
    """The command-line words that give these data, if there are any."""

    def noted(self, notes: Iterable[str], **facts: Any) -> "Origin":
        return self._replace(facts=self.facts | facts | {"notes": [*self.facts["notes"], *notes]})

    def of(self, times: pd.Index, numbers: Iterable[Any]) -> "Origin":
        """With the rows that are played. Data from Python are known by their hash."""
        ends = {"rows": len(times), "first_time": time_text(times[0]), "last_time": time_text(times[-1])}
        return self.noted([], sha256=self.facts.get("sha256") or _hash(numbers, times), **ends)


def digest(parts: Iterable[Any]) -> str:
    found = hashlib.sha256()
    for part in parts:
        found.update(part)
    return found.hexdigest()


def _hash(numbers: Iterable[Any], index: pd.Index) -> str:
    times = [index.astype(np.int64)] if isinstance(index, pd.DatetimeIndex) else []
    return digest(np.ascontiguousarray(each).data for each in (*numbers, *times))


def _fingerprint(data: pd.Series | pd.DataFrame) -> str | None:
    numbers = data.to_numpy()
    return _hash([numbers.T], data.index) if numbers.dtype == np.float64 else None


def stamp(data: Data, facts: dict[str, Any], arguments: Sequence[str] | None) -> Data:
    data.attrs["leaderlab"] = {"facts": facts, "arguments": arguments, "fingerprint": _fingerprint(data)}
    return data


def origin(data: pd.Series | pd.DataFrame) -> Origin:
    """As it was stamped, or nothing if the data were built or changed in Python."""
    if (stamped := data.attrs.get("leaderlab")) and stamped["fingerprint"] == _fingerprint(data):
        return Origin(dict(stamped["facts"]), stamped["arguments"] and list(stamped["arguments"]))
    return Origin({}, None)


def facts(attrs: Any) -> Any:
    """What the reader said, even of data that were changed since."""
    return attrs.get("leaderlab", {}).get("facts", {})


def fact(facts: dict[str, Any], key: str, asset: str) -> Any:
    """Of several assets, the reader says some things for each."""
    return found.get(asset) if isinstance(found := facts.get(key), dict) else found


def zone(facts: dict[str, Any], asset: str, safest: Callable[..., str]) -> Any:
    """The zone of an asset's daily bars. If it was renamed, the `safest` of its table's: `max` is furthest east."""
    if isinstance(zones := facts.get("zone"), dict) and asset not in zones:
        return safest(filter(None, zones.values()), key=lambda name: pd.Timestamp("2020-01-15", tz=name).utcoffset())
    return fact(facts, "zone", asset)


def file_of(data: object) -> str | None:
    """The word that gives this series after --rate or --with, if there is one: its file, with its options."""
    if not isinstance(data, pd.Series) or "sha256" not in facts(data.attrs):
        return None
    return word_of(origin(data))


def word_of(source: Origin) -> str | None:
    if not (arguments := source.arguments) or source.facts["source"] == "simulated":
        return None
    own = (word[2:] for word in arguments[1:] if word not in ("--values=prices", "--keep-zeros"))
    return ":".join([arguments[0], *own])
