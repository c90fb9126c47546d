"""Where a series of prices, or a table, came from.

A market stamps what it returns. pandas copies the stamp onto slices and arithmetic, so the stamp
carries a fingerprint and counts only while the data still match it.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd

Data = TypeVar("Data", pd.Series, pd.DataFrame)


def fingerprint(data: pd.Series | pd.DataFrame) -> str:
    digest = hashlib.sha256(np.ascontiguousarray(data.to_numpy(dtype=np.float64)).data)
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
