"""What the commands that keep an account share: its terms, the evening's orders, and how it is written and shown."""

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from leaderlab.cli import file_options, output_options
from leaderlab.core import checks, outputs
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_TRIALS
from leaderlab.core.text import columns, wrapped

if TYPE_CHECKING:
    from leaderlab.api.account import Account

_ORDERS_SHOWN = 25


def share(text: str) -> float:
    """0.05, or 5%."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def add(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the group of the account's terms, for the command to add its own."""
    parser.add_argument("prices", nargs="+", metavar="FILE", help="a wide file, a long one, or a file for each asset")
    terms = parser.add_argument_group("the account")
    terms.add_argument("--capital", type=float, default=100_000, metavar="AMOUNT", help="default: 100000")
    terms.add_argument("--fees", type=share, default=0.0005, help="a share of the value traded (default: 0.0005)")
    terms.add_argument("--slippage", type=share, default=0.0, help="a share of the price")
    terms.add_argument("--periods-per-year", type=float, metavar="N", help="bars in a year (default: from the dates)")

    group = parser.add_argument_group("the next orders")
    group.add_argument("--holdings", metavar="FILE", help="what you hold: a column of assets, and one of shares")
    group.add_argument("--lot", type=float, metavar="N", help="order multiples of N shares (default: any fraction)")
    group.add_argument("--equity", type=float, metavar="AMOUNT", help="your account's worth (default: the backtest's)")

    group = parser.add_argument_group("luck")
    group.add_argument("--luck", action="store_true", help="add the luck tests to the summary; the PDF always has them")
    group.add_argument("--trials", type=int, metavar="N", help="copies of the prices in each test (default: up to 199)")
    group.add_argument("--seed", type=int, default=0, help="for those copies (default: 0)")
    output_options.add_part(parser)
    file_options.add(parser, prices=True)
    output_options.add(parser)
    return terms


def terms(options: argparse.Namespace) -> dict[str, Any]:
    names = ("capital", "fees", "slippage", "periods_per_year")
    return {name: getattr(options, name) for name in names} | file_options.checks(options)


def run(options: argparse.Namespace, name: str, inputs: list[str], keep: Callable[[], "Account"]) -> int:
    """Write and show the account that `keep` gives. `inputs` are the other files that it reads."""
    seed = checks.seed_or_fresh(options.seed)
    trials = None if options.trials is None else checks.whole("--trials", options.trials, 1, MAX_TRIALS)
    inputs = [*options.prices, options.holdings, *inputs]
    with output_options.working(options.out, name, inputs, ["steps.csv", "orders.csv"]) as folder:
        from leaderlab.analysis.luck import Untested
        from leaderlab.markets.holdings import read_holdings
        from leaderlab.report import account_words as words

        holdings = options.holdings and read_holdings(options.holdings)
        account = output_options.scored(options, keep())
        orders, summary = account.next_orders(holdings, options.lot, options.equity), account.summary()
        evidence, pdf = None, None
        if options.luck or not options.no_report:
            evidence = account.evidence(trials, seed, progress=True)
        if options.luck:
            if isinstance(evidence, Untested):
                raise InputError(evidence.reason)
            summary["luck"] = account.luck(trials, seed)
        if summary["command"]:
            summary["command"] += " --luck" * options.luck + f" --trials={trials}" * bool(trials)
            summary["command"] += f" --seed={seed}" * bool(seed)
        summary["orders"] = {"equity": orders.equity, "assets": orders.table.to_dict("index")}
        if evidence and not options.no_report:
            from leaderlab.report.tear_sheet import tear_sheet

            pdf = tear_sheet(account.report_data(evidence, orders, summary["command"]))
        tables = {"steps.csv": account.steps, "orders.csv": orders.table.reset_index()}
        outputs.write_result(folder, summary, tables, pdf)
    figures = account.figures
    notes = figures.data["notes"]
    notes = notes[:8] + [f"And {len(notes) - 8:,} more notes, in summary.json."] * (len(notes) > 8)
    table = [] if figures.unpriced_end else words.orders_table(orders, _ORDERS_SHOWN)
    if options.json and (stale := words.stale(figures)):
        print(wrapped([stale]), file=sys.stderr)
    parts = [
        wrapped([words.subject(figures), *notes, words.settings(figures)]),
        columns(words.headline_table(figures)),
        wrapped(words.sentences(figures, evidence)),
        wrapped([words.orders_heading(figures, orders)]),
        columns(table, left=2),
    ]
    output_options.show(options, folder, summary, "\n\n".join(filter(None, parts)))
    return 0
