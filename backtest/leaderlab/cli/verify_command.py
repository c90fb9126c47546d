"""Run the adversaries and the theorems on real learners. Exits with 1 if a claim fails."""

import argparse
from typing import TYPE_CHECKING

from leaderlab.cli import output_options
from leaderlab.core import outputs
from leaderlab.core.text import columns, wrapped

if TYPE_CHECKING:
    from leaderlab.api.verify import Verification


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--learner",
        action="append",
        metavar="SPEC",
        help="a learner to verify, such as fpl:mu=0.5 or FILE.py; repeatable (default: every built-in one)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="draws the random games (default: 0)")
    output_options.add(parser)


def run(options: argparse.Namespace) -> int:
    with output_options.working(options, "verify", tables=["claims.csv"]) as folder:
        from leaderlab.api.verify import verify

        result = verify(options.learner, seed=options.seed)
        summary, pdf = result.summary(), None if options.no_report else result._pdf(options.title)
        outputs.write_result(folder, summary, {"claims.csv": result.table()}, pdf)
    output_options.show(options, folder, summary, _text(result), result._tally())
    return 0 if result.ok else 1


def _text(result: "Verification") -> str:
    from leaderlab.analysis.verification.claims import HEADER, TERMS, cells

    groups = result._by_statement()
    # One table, cut up afterwards, so that the columns line up all the way down.
    rows = [HEADER, *(cells(claim) for claims in groups.values() for claim in claims)]
    header, *lines = (f"  {line}" for line in columns(rows, left=3).split("\n"))
    parts, remaining = [wrapped(TERMS)], iter(lines)
    for statement, claims in groups.items():
        own = (next(remaining) for _ in claims)
        parts.append("\n".join([f"{statement.name}: {statement.formula}", statement.text, header, *own]))
    return "\n\n".join(parts)
