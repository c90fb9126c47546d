"""Any one source, opened as `Columns`, and the account of where its numbers came from."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from leaderlab.core.outputs import public_name
from leaderlab.core.text import counted, printable
from leaderlab.markets import provenance
from leaderlab.markets.intake import files, frames
from leaderlab.markets.intake.columns import Columns, Log
from leaderlab.markets.intake.options import RETURNS, Options, refusing, with_own_options
from leaderlab.markets.intake.schema import Schema
from leaderlab.markets.intake.vocabulary import role
from leaderlab.markets.provenance import Origin

COUNTS = ("missing_dropped", "zeros_dropped", "duplicates_dropped", "outside_period")
_COMPOUNDED = (
    "The returns were compounded into prices, starting from 100. Trading starts when the first return has ended. "
    "To earn that one too, put a row with a return of 0 before it."
)
_NOTES = {
    "other_series": "Left out {} of other series than EQ, BE and BZ.",
    "outside_period": "Left out {} outside the period.",
    "missing_dropped": "Dropped {} with no number.",
    "zeros_dropped": "Dropped {} with a price of 0, as suspended trading. If 0 is real, give --keep-zeros.",
    "repeated": "Dropped {} with the time and value of another.",
    "overruled": "Dropped {} whose time has other values too, as --duplicates asks.",
    "reversed": "Reversed the rows, which ran newest first.",
    "sorted": "Sorted the rows by time.",
}


class Opened(NamedTuple):
    columns: Columns
    origin: Origin
    known: dict[str, Any]
    """What a reader or the simulator said of a pandas object, even if it was changed since."""
    is_file: bool = True
    is_intact: bool = False
    """Whether it is still what they gave."""
    is_series: bool = False

    def told(self, option: str) -> Any:
        """Now, or when it was read."""
        return getattr(self.columns.options, option) or self.known.get(option)

    def columns_to_read(self) -> Columns:
        """With such options that what a reader of prices has seen to is not done again."""
        options, before = self.columns.options, self.known.get("values")
        is_settled = self.is_intact and "kept" not in self.known and options.values in (None, "prices", before)
        values = "prices" if is_settled or (before == "prices" and not options.values) else options.values
        options = replace(options, values=values, keep_zeros=is_settled or bool(self.told("keep_zeros")))
        return replace(self.columns, log=replace(self.columns.log, options=options))

    def described(self, schema: Schema) -> Origin:
        log, counts, (facts, arguments) = self.columns.log, self.columns.log.counts, self.origin
        notes = log.notes + [note.format(counted(counts[key], "row")) for key, note in _NOTES.items() if counts[key]]
        if log.guessed_encoding and not all(role(name) or name.isascii() for name in self.columns.names):
            notes.append(f"The text was taken for {log.guessed_encoding}. If names look wrong, give --encoding.")
        if log.options.values in RETURNS and log.options.values != facts.get("values"):
            notes.append(_COMPOUNDED)
        found = schema.facts() | {key: counts[key] for key in COUNTS}
        found["reordered"] = counts["reversed"] + counts["sorted"] > 0
        told = {name: value for name in ("values", "keep_zeros") if (value := getattr(log.options, name))}
        return Origin(found | told | facts | {"notes": [*facts.get("notes", []), *map(printable, notes)]}, arguments)


@contextmanager
def opened(source: Any, options: Options, what: str, has_own_options: bool = False) -> Iterator[Opened]:
    """`what` names a table in Python. With `has_own_options`, a refusal advises options for this file alone."""
    words = [f"--{word}" for word in options.words()]
    if files.is_file(source):
        path, rest, own = with_own_options(source, options)
        with refusing(name := files.name_of(path), rest if rest or has_own_options else None):
            columns, sha256 = files.read_columns(path, Log(own))
            word = re.sub("^-(?=.)", "./-", public_name(name)) + rest
            yield Opened(columns, Origin({"source": public_name(name), "sha256": sha256}, [word, *words]), {})
        return
    with refusing(what, is_in_python=True):
        stamped = provenance.origin(data := frames.in_pandas(source))
        is_intact = bool(stamped.facts) and not replace(options, values=None, jumps="refuse").words()
        origin = Origin({"source": "python"}, None)
        if is_intact:
            origin = Origin(stamped.facts, stamped.arguments and [*dict.fromkeys(stamped.arguments + words)])
        columns, known = frames.columns_of(data, Log(options)), provenance.facts(data.attrs)
        yield Opened(columns, origin, known, False, is_intact, data.ndim == 1)
