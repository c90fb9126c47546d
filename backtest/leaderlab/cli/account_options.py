"""What the commands that keep an account share: its terms, the evening's orders, and how it is written and shown."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from leaderlab.cli import file_options, game_options, output_options
from leaderlab.cli.game_options import share
from leaderlab.core import checks, outputs
from leaderlab.core.limits import MAX_TRIALS
from leaderlab.core.text import columns, wrapped

if TYPE_CHECKING:
    from leaderlab.api.account import Account
    from leaderlab.learners import Learner

_ORDERS_SHOWN = 25


def add(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    """Returns the group of the account's terms, for the command to add its own."""
    parser.add_argument("prices", nargs="+", metavar="FILE", help="a wide file, a long one, or a file for each asset")
    terms = parser.add_argument_group("the account")
    terms.add_argument("--capital", type=float, default=100_000, metavar="AMOUNT", help="default: 100000")
    terms.add_argument("--fees", type=share, default=0.0005, help="a share of the value traded (default: 0.0005)")
    terms.add_argument("--slippage", type=share, default=0.0, help="a share of the price")
    terms.add_argument("--periods-per-year", type=float, metavar="N", help="bars in a year (default: from the dates)")

    group = parser.add_argument_group("the next orders")
    group.add_argument(
        "--holdings", metavar="FILE[:COLUMN]", help="what you hold: your broker's export, or assets and shares"
    )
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
    given = {name: getattr(options, name) for name in names} | {"prior": game_options.prior(options)}
    return given | file_options.checks(options) | file_options.chosen(options)


def run(
    options: argparse.Namespace, name: str, learner: str, inputs: list[str], keep: Callable[["Learner"], "Account"]
) -> int:
    """Write and show the accounts that `keep` gives. `learner` is the default, and `inputs` the other files read."""
    seed = checks.seed_or_fresh(options.seed)
    trials = None if options.trials is None else checks.whole("--trials", options.trials, 1, MAX_TRIALS)
    inputs = [*options.prices, options.holdings, *inputs]
    with output_options.working(options.out, name, inputs, ["steps.csv", "orders.csv"]) as folder:
        from leaderlab.api.comparison import compare
        from leaderlab.report import account_words as words

        first, *others = game_options.learners(options, learner)
        account = output_options.scored(options, keep(first))
        orders = account.next_orders(options.holdings, options.lot, options.equity)
        compared = compare(account, *others, luck=options.luck, trials=trials)
        compared = replace(compared, seed=seed, progress=True, orders=orders)
        summary = compared.summary() | {"orders": {"equity": orders.equity, "assets": orders.table.to_dict("index")}}
        sentences = compared.verdict(untested=options.no_report and not options.luck)
        pdf = None if options.no_report else compared.pdf()
        tables = {"steps.csv": compared.step_tables(), "orders.csv": [orders.table.reset_index()]}
        outputs.write_result(folder, summary, tables, pdf)
    figures = account.figures
    notes = figures.data["notes"]
    notes = notes[:8] + [f"And {len(notes) - 8:,} more notes, in summary.json."] * (len(notes) > 8)
    table = [] if figures.unpriced_end else words.orders_table(orders, _ORDERS_SHOWN)
    if options.json and (stale := words.stale(figures)):
        print(wrapped([stale]), file=sys.stderr)
    parts = [
        wrapped([words.subject(figures), *notes, words.settings(figures)]),
        columns(compared.headline_table()),
        wrapped(sentences),
        wrapped([words.orders_heading(figures, orders)]),
        columns(table, left=2),
    ]
    output_options.show(options, folder, summary, "\n\n".join(filter(None, parts)))
    return 0
