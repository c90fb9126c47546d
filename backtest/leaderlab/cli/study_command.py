"""Play learners on many simulated paths, over a grid of Hurst values, learners and fees."""

import argparse
import math
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from leaderlab.cli import file_options, output_options
from leaderlab.core import outputs, own_files
from leaderlab.core.errors import InputError
from leaderlab.core.text import printable

if TYPE_CHECKING:
    from leaderlab.studies.results import StudySummary

_SETTINGS = ("hurst", "paths", "steps", "learners", "seed", "fees", "experts", "pool", "stake", "slippage")
_MARKET_AND_WORK = ("market", "volatility", "generator", "workers", "scheduler", "resume")


def words(text: str) -> list[str]:
    return text.split(",")


def numbers(text: str) -> list[float]:
    return [float(word) for word in words(text)]


def configure(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the grid")
    group.add_argument(
        "--hurst",
        type=words,
        action="extend",
        metavar="H,...",
        help="values or regimes such as 0.7/0.3 (default: 0.3,0.5,0.7)",
    )
    group.add_argument(
        "--learner",
        action="append",
        dest="learners",
        metavar="SPEC",
        help="such as fpl (the default), fpl:mu=0.1,0.5 or FILE.py; repeatable",
    )
    group.add_argument(
        "--fees", type=numbers, action="extend", metavar="FEE,...", help="0.001 is 10 basis points (default: 0)"
    )

    group = parser.add_argument_group("paths")
    group.add_argument("--paths", type=int, metavar="N", help="for each H (default: 1000)")
    group.add_argument("--steps", type=int, metavar="N", help="in each path (default: 2520)")
    group.add_argument("--seed", type=int, help="default: drawn, and recorded")
    group.add_argument("--market", help="geometric (the default), driftless or arithmetic")
    group.add_argument("--volatility", type=float, help="over the whole path (default: 0.3)")
    group.add_argument("--generator", help="leaderlab (the default), or fbm for that package's far slower paths")
    group.add_argument("--like", metavar="PRICES.csv", help="take H, volatility and length from a price file")

    group = parser.add_argument_group("experts and trading")
    group.add_argument(
        "--expert",
        action="append",
        dest="experts",
        metavar="SPEC",
        help="such as trend:lookback=20,60 or FILE.py; repeatable",
    )
    group.add_argument("--pool", help="a ready pool of experts: pair (the default) or trend")
    group.add_argument("--stake", type=float, metavar="AMOUNT", help="the money that a position of 1 stands for")
    group.add_argument("--slippage", type=float, help="a share of the price")

    group = parser.add_argument_group("work")
    group.add_argument("--workers", type=int, metavar="N", help="threads (default: one for each core)")
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.add_argument("--resume", metavar="DIR", help="finish the study in this folder, with its settings")

    file_options.add(parser, prices=True)
    output_options.add(parser)


def run(options: argparse.Namespace) -> int:
    options.out = options.out or options.resume
    with output_options.working(options, "study", [options.like], ["paths.csv", "cells.csv"]) as folder:
        from leaderlab.api.study import study
        from leaderlab.report import document, study_words

        given = {key: getattr(options, key) for key in (*_SETTINGS, *_MARKET_AND_WORK)}
        try:
            result = study(**given, like=_like(options), **file_options.checks(options), out=folder, progress=True)
            summary, pdf = result._figures, None if options.no_report else result._pdf(options.title)
            tables = {"paths.csv": result.paths, "cells.csv": result.cells}
            outputs.write_result(folder, result.summary(), tables, pdf, _is_result_in(folder, summary))
        except KeyboardInterrupt:
            if (folder / "study.json").exists():
                again = shlex.join(["leaderlab", "study", f"--resume={folder}"])
                print(printable(f"Finished blocks are kept. To go on: {again}"), file=sys.stderr)
            raise
    sentence, command = study_words.worst(summary)
    text = f"{document.as_text(study_words.front(summary, sentence))}\n  {printable(command or '')}"
    output_options.show(options, folder, result.summary(), text.rstrip())
    return 0


def _is_result_in(folder: Path, summary: "StudySummary") -> bool:
    """Whether the folder's report is of this study, though another release may have laid out its figures otherwise.

    One without a summary was saved from Python, and since this study began, which removed any other.
    """
    if not (earlier := own_files.read_json(folder / own_files.SUMMARY)):
        return True
    gains = [cell["gain"] for cell in earlier.get("cells", ())]
    return len(gains) == len(summary.cells) and all(map(math.isclose, gains, (cell.gain for cell in summary.cells)))


def _like(options: argparse.Namespace) -> Any:
    reading = file_options.chosen(options)
    if options.like is None:
        if stray := reading | file_options.checks(options):
            raise InputError(f"--{next(iter(stray)).replace('_', '-')} is for the file of --like. Name one.")
        return None
    from leaderlab.markets.intake.readers import read_prices

    return read_prices(options.like, **reading)
