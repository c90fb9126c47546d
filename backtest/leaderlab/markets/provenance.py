"""Where a series of prices, or a table, came from.

A market stamps what it returns. pandas copies the stamp onto slices and arithmetic, so the stamp
carries a fingerprint and counts only while the data still match it.
"""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

Data = TypeVar("Data", pd.Series, pd.DataFrame)


def fingerprint(data: pd.Series | pd.DataFrame) -> str:
    numbers = data.select_dtypes(["number", "bool"]) if isinstance(data, pd.DataFrame) else data
    digest = hashlib.sha256(np.ascontiguousarray(numbers.to_numpy(dtype=np.float64)).data)
    if isinstance(data.index, pd.DatetimeIndex):
        digest.update(np.ascontiguousarray(data.index.astype(np.int64)).data)
    return digest.hexdigest()


def stamp(data: Data, facts: dict[str, Any], arguments: Sequence[str]) -> Data:
    """Record JSON-ready `facts`, and the command-line `arguments` that give these data again."""
    data.attrs["leaderlab"] = {"facts": facts, "arguments": list(arguments), "fingerprint": fingerprint(data)}
    return data


def origin(data: pd.Series | pd.DataFrame) -> tuple[dict[str, Any], list[str] | None]:
    """The stamped facts and arguments. Data built or changed in Python have a hash and no arguments."""
    found = fingerprint(data)
    stamped = data.attrs.get("leaderlab", {})
    if stamped.get("fingerprint") == found:
        return dict(stamped["facts"]), list(stamped["arguments"])
    return {"source": "python", "sha256": found}, None


def facts(attrs: Any) -> Any:
    """What the reader said, even of data that were changed since."""
    return attrs.get("leaderlab", {}).get("facts", {})


def fact(attrs: Any, key: str, asset: str) -> Any:
    """Of several assets, the reader says some things for each."""
    found = facts(attrs).get(key)
    return found.get(asset) if isinstance(found, dict) else found


def zone(attrs: Any, asset: str, safest: Callable[..., str]) -> Any:
    """The zone of an asset's daily bars. If it was renamed, the `safest` of its table's: `max` is furthest east."""
    if isinstance(zones := facts(attrs).get("zone"), dict) and asset not in zones:
        return safest(filter(None, zones.values()), key=lambda name: pd.Timestamp("2020-01-15", tz=name).utcoffset())
    return fact(attrs, "zone", asset)


def file_of(data: object) -> str | None:
    """The file that gives this series when it is read with no options, if there is one."""
    arguments = origin(data)[1] if isinstance(data, pd.Series) else None
    return arguments[0] if arguments and set(arguments[1:]) <= {"--values=prices", "--keep-zeros"} else None
