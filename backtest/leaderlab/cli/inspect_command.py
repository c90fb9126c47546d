"""Show how a price file will be read: what was chosen and why, the first and last rows, and what looks wrong."""

import argparse
import json

from leaderlab.cli import file_options
from leaderlab.core.errors import InputError
from leaderlab.core.text import columns, counted, printable, wrapped

_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="PRICES", help="a price file, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
    file_options.add(parser, prices=True)


def run(options: argparse.Namespace) -> int:
    import pandas as pd

    from leaderlab.markets.files.grid import Options
    from leaderlab.markets.files.readers import explain_prices
    from leaderlab.markets.inputs import as_prices
    from leaderlab.markets.provenance import origin
    from leaderlab.markets.suspect import time_text

    prices, choices = explain_prices(options.file, Options(**file_options.chosen(options)))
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
