"""The trading rules and strategies, the series that they read, and where their orders fill."""

import argparse
from typing import TYPE_CHECKING

from leaderlab.cli import file_options
from leaderlab.core.errors import InputError
from leaderlab.core.specs import NAMED, WITH

if TYPE_CHECKING:
    import pandas as pd

_SPELLING = ("date_format", "timezone", "decimal", "separator", "encoding", "duplicates")


def add(group: argparse._ArgumentGroup, default: str) -> None:
    group.add_argument(
        "--expert",
        action="append",
        metavar="SPEC",
        help=f"such as trend:lookback=20,60 or FILE.py[:name]; repeatable (default: {default})",
    )
    group.add_argument("--pool", help="a ready pool of experts: pair or trend")
    for option, meaning in {
        "--stop": "for every rule: such as 5%% or 2atr, or several: 2%%,5%%,none or 1%%..9%%:2%%",
        "--target": "take the gain at this distance from the entry",
        "--trail": "a stop that follows the best price since the entry",
    }.items():
        group.add_argument(option, action="append", metavar="DISTANCE", help=meaning)
    group.add_argument("--max-bars", action="append", metavar="N", help="leave after so many bars")
    add_reading(group)


def add_strategies(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--strategy",
        action="append",
        metavar="SPEC",
        help="such as SPY=0.6,IEF=0.4 or rotation:top=2,3, or FILE.py[:name] or WEIGHTS.csv; repeatable. "
        'Name it with "SPEC as NAME". See `leaderlab list`',
    )
    group.add_argument(
        "--every",
        type=lambda text: int(text) if text.isdecimal() else text.lower(),
        metavar="PERIOD",
        help="trade only every bar, day, week, month, quarter, year or so many bars "
        "(default: strategies monthly and when their weights change, and assets on every bar)",
    )


def strategy_files(options: argparse.Namespace) -> list[str]:
    return [word for text in options.strategy or [] for word in (text, text.partition(NAMED)[0])]


def add_reading(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--with",
        action="append",
        dest="extra",
        metavar="NAME=FILE[:COLUMN]",
        help="another series for functions that take `bars`, such as vix=vix.csv; repeatable",
    )
    group.add_argument(
        "--same-bar",
        action="append",
        metavar="NAME",
        help="this series of --with is known by the close of its date's bar, so do not lag it; repeatable",
    )
    group.add_argument("--fill", choices=("close", "next-open"), default="close", help="default: close")
    group.add_argument("--allow-lookahead", action="store_true", help="skip the look-ahead check; the verdict says so")


def experts(options: argparse.Namespace, default_pool: str | None) -> tuple[list[str] | None, str | None]:
    """Those that are listed, and the ready pool. All get the exits."""
    given = {kind: getattr(options, kind) for kind in ("stop", "target", "trail", "max_bars")}
    exits = ",".join(f"{kind}={','.join(values)}" for kind, values in given.items() if values)
    if exits and not (options.expert or options.pool or default_pool):
        raise InputError("Exits are for rules, so give --expert or --pool. Portfolio strategies cannot have them.")
    pool, exits = options.pool or (default_pool if exits and not options.expert else None), exits and WITH + exits
    return options.expert and [each + exits for each in options.expert], pool and pool + exits


def files(options: argparse.Namespace) -> dict[str, str]:
    found: dict[str, str] = {}
    for given in options.extra or []:
        name, _, file = given.partition("=")
        if not (name and file) or name in found:
            raise InputError(f"--with takes a new name and a file, as in --with vix=vix.csv, not {given!r}.")
        found[name] = file
    return found


def extra(options: argparse.Namespace) -> "dict[str, pd.Series]":
    return {name: read_series(file, options) for name, file in files(options).items()}


def read_series(file: str, options: argparse.Namespace) -> "pd.Series":
    """The options on how the prices are spelled serve for this file too, if it cannot be read without."""
    from leaderlab.markets.intake import readers

    try:
        return readers.read_series(file)
    except InputError:
        if not (spelling := {key: value for key, value in file_options.chosen(options).items() if key in _SPELLING}):
            raise
        return readers.read_series(file, **spelling)
