"""The options that say how to read a file, the same in every command that reads one."""

import argparse
from typing import Any

_PRICES: dict[str, dict[str, Any]] = {
    "column": {"metavar": "NAME", "help": "the price column, by name or by number from 1"},
    "symbol": {"metavar": "NAME", "help": "the symbol to take from a file that has several"},
    "symbol_column": {"metavar": "NAME", "help": "the column of symbols, or 'none'"},
    "keep_zeros": {"action": "store_const", "const": True, "help": "take 0 for a price, not a suspended day"},
    "values": {
        "choices": ("prices", "returns", "percent"),
        "help": "what the column holds: returns (0.01 is 1%%) and percent are compounded",
    },
}
_TABLES: dict[str, dict[str, Any]] = {
    "keep_column": {"metavar": "NAME", "help": "a column to use although it looks like row numbers or a total"},
}
_BOTH: dict[str, dict[str, Any]] = {
    "columns": {
        "metavar": "NAME=ROLE,...",
        "help": "columns' roles: time, symbol, open, high, low, close, volume, asset or ignore",
    },
    "start": {"metavar": "DATE", "help": "the first date to use: 2024, 2024-03 or 2024-03-15"},
    "end": {"metavar": "DATE", "help": "the last date to use, included"},
    "date_column": {"metavar": "NAME", "help": "the date column, by name or number, or 'none'"},
    "date_format": {
        "metavar": "FORMAT",
        "help": "dmy, mdy, ymd, ym, excel, an epoch's unit (s, ms, us, ns) or a pattern like %%d.%%m.%%Y",
    },
    "timezone": {"metavar": "ZONE", "help": "convert epochs and times with offsets to this zone: Asia/Tokyo"},
    "decimal": {"metavar": "MARK", "help": "point or comma"},
    "separator": {"metavar": "MARK", "help": "comma, semicolon, tab, bar, space or any one character"},
    "encoding": {"metavar": "NAME", "help": "the text's encoding, such as cp1251"},
    "header_line": {"metavar": "N", "type": int, "help": "the line with the column names, or 0 for none"},
    "sheet": {"metavar": "NAME", "help": "the sheet of a workbook"},
    "duplicates": {
        "choices": ("first", "last"),
        "help": "the row to keep where one time has different values",
    },
}


def add(parser: argparse.ArgumentParser, prices: bool) -> None:
    group = parser.add_argument_group(
        "reading the file", "Most files need none of these. For one file alone, write FILE:COLUMN or FILE:option=value."
    )
    for name, settings in ((_PRICES if prices else _TABLES) | _BOTH).items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)
    if prices:
        group.add_argument(
            "--jumps",
            choices=("refuse", "keep", "repair"),
            help="what to do with bad ticks and unadjusted splits (default: refuse)",
        )


def checks(options: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for the checks on prices that the user set. `--values` goes to the reader."""
    return {"jumps": options.jumps} if options.jumps else {}


def chosen(options: argparse.Namespace) -> dict[str, Any]:
    """The reader's keyword arguments that the user set."""
    return {name: value for name in _PRICES | _TABLES | _BOTH if (value := getattr(options, name, None)) is not None}
