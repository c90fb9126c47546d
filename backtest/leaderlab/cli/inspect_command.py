"""Show how a price file will be read: what was chosen and why, the first and last rows, and what looks wrong."""

import argparse
import json

from leaderlab.cli import file_options
from leaderlab.core import outputs
from leaderlab.core.errors import InputError
from leaderlab.core.text import columns, counted, printable, wrapped

_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="PRICES", help="a price file, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
    parser.add_argument("--table", action="store_true", help="show every column of numbers, as `combine` reads them")
    file_options.add(parser, prices=True)


def run(options: argparse.Namespace) -> int:
    import pandas as pd

    from leaderlab.markets.files.grid import Options
    from leaderlab.markets.files.readers import explain_prices
    from leaderlab.markets.inputs import as_prices
    from leaderlab.markets.provenance import origin
    from leaderlab.markets.suspect import time_text

    if options.table:
        return _show_table(options)
    try:
        prices, choices = explain_prices(options.file, Options(**file_options.chosen(options)))
    except InputError as error:
        error.args = (f"{error}{' To see them all, give --table.' * ('several columns' in str(error))}",)
        raise
    facts, _ = origin(prices)
    try:
        checked = as_prices(prices, **file_options.checks(options))
        facts, prices = checked.origin[0], pd.Series(checked.values[:, 0], checked.index, name=prices.name)
    except InputError as error:
        facts["notes"] = [*facts["notes"], f"A run would be refused. {error}"]
    first, last = (
        [(time_text(time), float(price)) for time, price in part.items()]
        for part in (prices.iloc[:_SHOWN], prices.iloc[-_SHOWN:])
    )
    if options.json:
        found = facts | {"rows": len(prices), "choices": choices, "first_rows": first, "last_rows": last}
        print(json.dumps(found, indent=2, allow_nan=False))
        return 0
    print(printable(f"{facts['source']}: {counted(len(prices), 'price')}, {first[0][0]} to {last[-1][0]}"))
    print(f"\n{columns(list(choices.items()), left=2)}\n")
    hidden = len(prices) - len(first) - len(last)
    rest = [("...", ""), *last] if hidden > 0 else last[-hidden:]
    print(columns([("", prices.name), *first, *rest]))
    if facts["notes"]:
        print(f"\n{wrapped(facts['notes'])}")
    return 0


def _show_table(options: argparse.Namespace) -> int:
    from leaderlab.markets.files import read_table
    from leaderlab.markets.provenance import origin
    from leaderlab.markets.suspect import time_text

    chosen = file_options.chosen(options)
    if stray := {"column", "symbol", "symbol_column", "keep_zeros", "values"} & set(chosen):
        raise InputError(f"--{min(stray).replace('_', '-')} is for prices. Leave out either it or --table.")
    facts = origin(table := read_table(options.file, **chosen))[0]
    ends = time_text(table.index[0]), time_text(table.index[-1])
    described = {
        str(name): {"first": column.iloc[0], "last": column.iloc[-1], "missing": int(column.isna().sum())}
        for name, column in table.items()
    }
    if options.json:
        found = {"rows": len(table), "first_time": ends[0], "last_time": ends[1], "columns": described}
        print(outputs.json_text(facts | found), end="")
        return 0
    rows = [(name, *(f"{value:.10g}" for value in each.values())) for name, each in described.items()]
    print(printable(f"{facts['source']}: {counted(len(table), 'row')} of {counted(len(rows), 'column')}"))
    print("\n\n".join(filter(None, ["\n" + columns([("", *ends, "missing"), *rows]), wrapped(facts["notes"])])))
    return 0
