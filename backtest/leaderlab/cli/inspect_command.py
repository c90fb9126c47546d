"""Show how a price file will be read: what was chosen and why, and the first and last rows."""

import argparse
import json

from leaderlab.cli import file_options
from leaderlab.text import columns, counted, printable

_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="PRICES", help="a price file, or - for standard input")
    parser.add_argument("--json", action="store_true", help="print JSON and nothing else")
    file_options.add(parser, prices=True)


def run(options: argparse.Namespace) -> int:
    from leaderlab.markets.files.period import when
    from leaderlab.markets.files.prices import explain_prices
    from leaderlab.markets.files.request import Request
    from leaderlab.markets.provenance import origin

    prices, choices = explain_prices(options.file, Request(**file_options.chosen(options)))
    facts, _ = origin(prices)
    first, last = (
        [(when(time), float(price)) for time, price in part.items()]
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
        print("", *facts["notes"], sep="\n")
    return 0
