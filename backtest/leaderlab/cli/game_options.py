"""What the commands that play learners share: choosing them, testing for luck, and writing and showing the result."""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from leaderlab.cli import output_options
from leaderlab.core import checks, outputs
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_TRIALS
from leaderlab.core.specs import share
from leaderlab.core.text import wrapped

if TYPE_CHECKING:
    from leaderlab.learners import Learner

_ORDERS_SHOWN = 25


def add(parser: argparse.ArgumentParser) -> None:
    group = add_learner(parser)
    group.add_argument("--mode", default="mix", help="mix (the default), sample or lazy")
    group.add_argument("--seed", type=int, help="for all that is random (default: drawn, and recorded)")
    group.add_argument("--periods-per-year", type=float, metavar="N", help="for Sharpe (default: from the dates)")


def add_learner(parser: argparse.ArgumentParser, default: str = "fpl", prior: str = "even") -> argparse._ArgumentGroup:
    group = parser.add_argument_group("learner")
    group.add_argument(
        "--learner",
        action="append",
        metavar="SPEC",
        help=f"such as fpl:mu=0.5 or FILE.py; repeat it to compare. See `leaderlab list` (default: {default})",
    )
    group.add_argument(
        "--prior",
        action="append",
        metavar="NAME=WEIGHT",
        help=f"what fpl or hedge favours from the start, or even; repeatable (default: {prior})",
    )
    add_hold_out(parser)
    parser.set_defaults(luck=False, trials=None)
    return group


def add_hold_out(parser: argparse.ArgumentParser) -> None:
    part = parser.add_argument_group("hold-out", "The learner plays from the start, and only these dates are scored.")
    part.add_argument(
        "--score-from", metavar="DATE", help="2024, 2024-03, 2024-03-15 or, without dates, a row's number"
    )
    part.add_argument("--score-to", metavar="DATE", help="the last date to score, included")


def add_luck(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--luck", action="store_true", help="add the luck tests to the summary; the PDF always has them")
    group.add_argument("--trials", type=int, metavar="N", help="copies of the prices in each test (default: up to 199)")


def luck_trials(options: argparse.Namespace) -> int | None:
    return None if options.trials is None else checks.whole("--trials", options.trials, 1, MAX_TRIALS)


def prior(options: argparse.Namespace) -> dict[str, float] | str | None:
    if options.prior in (None, ["even"]):
        return options.prior and "even"
    found: dict[str, float] = {}
    for given in options.prior:
        # A spec such as crossover:fast=5,slow=20 has commas of its own.
        # So have fixed weights, as in SPY=0.6,IEF=0.4=0.5, which end in two numbers.
        is_list = ":" not in given and all("=" in piece for piece in given.split(","))
        is_list &= not re.search(r"=-?[\d.]+(?:e-?\d+|%|atr)?=[^=,]*$", given)
        for piece in given.split(",") if is_list else [given]:
            name, _, weight = (part.strip() for part in piece.rpartition("="))
            if name in found:
                raise InputError(f"--prior names {name!r} twice. Give it one weight.")
            try:
                found[name] = share(weight if name else "")
            except ValueError:
                raise InputError(
                    f"--prior takes even, or a name and a weight such as hold=0.5, not {given!r}."
                ) from None
    return found


def run(
    options: argparse.Namespace, name: str, inputs: Sequence[str | None], play: Callable[["Learner"], Any], learner: str
) -> int:
    """Write and show what `play` gives for the first learner, beside the others. `inputs` are the files read."""
    trials, has_orders = luck_trials(options), "holdings" in options
    seed = checks.seed_or_fresh(options.seed) if has_orders else 0
    on_prices = ["fills.csv", "trades.csv", "exits.csv"] * ("fill" in options)
    with output_options.working(
        options, name, inputs, ["steps.csv", *on_prices, *["orders.csv"] * has_orders]
    ) as folder:
        from leaderlab.analysis.luck import NotAsked
        from leaderlab.analysis.orders import next_orders
        from leaderlab.api.comparison import compare
        from leaderlab.learners import distinct_learners
        from leaderlab.report import document, order_words, verdict

        first, *others = distinct_learners(options.learner or [learner])
        result = play(first)
        if (options.score_from, options.score_to) != (None, None):
            result = result.between(options.score_from, options.score_to)
        if has_orders:
            result._evening = next_orders(result._plan, result._history.books, options.holdings, None, options.equity)
        compared = replace(compare(result, *others, luck=options.luck, trials=trials), _seed=seed, _progress=True)
        summary, tables = compared.summary(), {"steps.csv": compared._step_tables()}
        blocks = compared._front(NotAsked("Add --luck") if options.no_report else None)
        coming = []
        if has_orders:
            evening = result._evening
            summary["orders"] = {"equity": evening.equity, "prices_are_old": evening.are_old}
            summary["orders"]["assets"] = evening.table.to_dict("index")
            tables["orders.csv"] = [evening.table.reset_index()]
            coming += order_words.next_orders(result._figures, evening, _ORDERS_SHOWN)
        if on_prices:
            tables |= {"fills.csv": [result.fills()], "trades.csv": [result.trades()]}
            if len(exits := result.exit_orders()):
                summary["exit_orders"], tables["exits.csv"] = exits.to_dict("records"), [exits]
                coming += order_words.waiting_exits(exits, options.fill, _ORDERS_SHOWN)
        blocks = coming + blocks if has_orders and options.holdings else blocks + coming
        outputs.write_result(folder, summary, tables, None if options.no_report else compared._pdf(options.title))
    if has_orders and options.json:
        for doubt in filter(
            None, [order_words.old_prices(result._figures, evening), order_words.stale(result._figures)]
        ):
            print(wrapped([doubt]), file=sys.stderr)
    last_line = None if has_orders else verdict.next_step(result._figures)
    output_options.show(options, folder, summary, document.as_text(blocks), last_line)
    return 0
