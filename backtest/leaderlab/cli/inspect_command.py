"""Show how a price file will be read: each column's role, the first and last rows, and what looks wrong."""

import argparse
from typing import Any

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
    from leaderlab.markets.building import as_universe
    from leaderlab.markets.intake.gather import take_in
    from leaderlab.markets.intake.options import Options
    from leaderlab.markets.intake.prices import Wanted

    if options.table:
        return _show_table(options)
    reading = Options(**file_options.chosen(options) | file_options.checks(options))
    intake = take_in(options.file, reading, Wanted(several=True, others=True))
    facts, closes = intake.origin.facts, {asset.name: (asset.times, asset.fields["close"]) for asset in intake.assets}
    choices = intake.assets[0].source.columns.log.choices
    try:
        universe = as_universe(intake, reading, for_account=len(closes) > 1)
        facts = facts | universe.origin.facts
        closes = {name: (bars.times, bars.close) for name, bars in zip(universe.names, universe.assets, strict=True)}
    except InputError as error:
        facts = facts | {"notes": [*facts["notes"], f"A run would be refused. {error}"]}
    found, heading, table = _one_asset(*closes.popitem()[1]) if len(closes) == 1 else _several_assets(closes)
    if options.json:
        print(outputs.json_text(facts | {"choices": choices} | found), end="")
    else:
        _print(facts, heading, columns(list(choices.items()), left=2), columns(table))
    return 0


def _ends(times: Any, prices: Any, rows: slice) -> list[tuple[str, float]]:
    from leaderlab.markets.suspect import time_text

    return list(zip(map(time_text, times[rows]), prices[rows].tolist(), strict=True))


def _one_asset(times: Any, prices: Any) -> tuple[dict[str, Any], str, list[Any]]:
    first, last = _ends(times, prices, slice(_SHOWN)), _ends(times, prices, slice(-_SHOWN, None))
    hidden = len(prices) - len(first) - len(last)
    rest = [("...", ""), *last] if hidden > 0 else last[-hidden:]
    heading = f"{counted(len(prices), 'price')}, {first[0][0]} to {last[-1][0]}"
    return {"rows": len(prices), "first_rows": first, "last_rows": last}, heading, [("", "price"), *first, *rest]


def _several_assets(closes: dict[str, Any]) -> tuple[dict[str, Any], str, list[Any]]:
    keys = ("prices", "first_time", "first_price", "last_time", "last_price")
    rows = {
        name: (len(times), *_ends(times, prices, slice(1))[0], *_ends(times, prices, slice(-1, None))[0])
        for name, (times, prices) in closes.items()
    }
    table = [("", *(key.replace("_", " ") for key in keys)), *((name, *row) for name, row in rows.items())]
    assets = {name: dict(zip(keys, row, strict=True)) for name, row in rows.items()}
    return {"assets": assets}, counted(len(rows), "asset"), table


def _print(facts: dict[str, Any], heading: str, *tables: str) -> None:
    roles = [(name, role, facts["ignored"].get(name, "")) for name, role in facts["columns"].items()]
    parts = [printable(f"{facts['source']}: {heading}"), columns([("column", "role", ""), *roles], left=3), *tables]
    print("\n\n".join(filter(None, [*parts, wrapped(facts["notes"])])))


def _show_table(options: argparse.Namespace) -> int:
    from leaderlab.markets.intake.readers import read_table
    from leaderlab.markets.provenance import origin
    from leaderlab.markets.suspect import time_text

    facts = origin(table := read_table(options.file, **file_options.chosen(options))).facts
    ends = time_text(table.index[0]), time_text(table.index[-1])
    described = {
        str(name): {"first": column.iloc[0], "last": column.iloc[-1], "missing": int(column.isna().sum())}
        for name, column in table.items()
    }
    if options.json:
        found = {
            "rows": len(table),
            "first_time": ends[0],
            "last_time": ends[1],
            "columns": described,
            "roles": facts["columns"],
        }
        print(outputs.json_text(facts | found), end="")
        return 0
    rows = [(name, *(f"{value:.10g}" for value in each.values())) for name, each in described.items()]
    _print(
        facts,
        f"{counted(len(table), 'row')} of {counted(len(rows), 'column')}",
        columns([("", *ends, "missing"), *rows]),
    )
    return 0
