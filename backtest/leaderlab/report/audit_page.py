"""The page that lets a reader check a run, and repeat it."""

from collections.abc import Sequence
from typing import Any

from leaderlab.game.comparison import joint_command
from leaderlab.game.result import Game
from leaderlab.report import document as doc
from leaderlab.report.verdict import moment, next_step
from leaderlab.text import amount, counted
from leaderlab.trading.result import Backtest

_MODES = {
    "mix": "holds the weighted blend of the experts",
    "sample": "follows one expert, drawn anew at each step",
    "lazy": "follows one expert, by noise drawn once",
}
_DATA_LABELS = {
    "source": "Source",
    "symbol": "Symbol",
    "column": "Column",
    "sha256": "SHA-256",
    "hurst": "Hurst exponent",
    "seed": "Seed",
    "path": "Path of the study",
    "market": "Market",
    "volatility": "Volatility",
    "generator": "Generator",
    "rows": "Rows used",
}


def audit_page(games: Sequence[Game], trials: int | None) -> doc.Section:
    game, summary = games[0], games[0].summary()
    command = joint_command(games)
    return doc.section(
        "Audit",
        doc.heading("Data"),
        doc.table(_data(summary["data"]), left=2, stretch=1),
        doc.heading("Method"),
        doc.table(_method(game, summary), left=2, stretch=1),
        doc.heading("To repeat this run"),
        doc.code(command if trials is None else f"{command} --trials={trials}")
        if command
        else doc.paragraph(
            "No command can: it was set up in Python. Run the same script on data with this hash or seed."
        ),
        doc.heading("What comes next"),
        doc.verdict([next_step(summary)]),
    )


def _data(data: dict[str, Any]) -> list[tuple[str, object]]:
    rows = [(label, data[key]) for key, label in _DATA_LABELS.items() if data.get(key) is not None]
    for end in ("first", "last"):
        price = f", at a price of {data[f'{end}_price']:.10g}" if f"{end}_price" in data else ""
        rows.append((f"{end.capitalize()} row", moment(data[f"{end}_time"]) + price))
    notes = data["notes"] or ["No row was dropped or reordered."]
    return rows + [("" if place else "Reading", note) for place, note in enumerate(notes)]


def _method(game: Game, summary: dict[str, Any]) -> list[tuple[str, str]]:
    seed = "" if summary["seed"] is None else f" (seed {summary['seed']})"
    rows = [("Learner", f"{summary['learner']}, in mode {summary['mode']}: it {_MODES[summary['mode']]}{seed}.")]
    if isinstance(game, Backtest):
        rows += _trading(game, summary)
    else:
        rows.append(("Timing", "Each row's weights come from earlier rows only. Changing them costs nothing."))
    if summary["periods_per_year"] is not None:
        rows.append(("Bars a year", f"{summary['periods_per_year']:,.6g}: {game.year.basis}."))
    return [*rows, ("Versions", doc.versions())]


def _trading(run: Backtest, summary: dict[str, Any]) -> list[tuple[str, str]]:
    fill = f"the close {counted(summary['delay'], 'bar')} later" if summary["delay"] else "that same close"
    start = f"The game starts at {moment(summary['start'])}"
    if summary["warm_up"]:
        start += f", once {run.orders.last_ready} has had its warm-up of {counted(summary['warm_up'], 'bar')}"
    own = [name for name, expert in run.setup.pool.items() if not expert.is_built_in]
    unchecked = summary["lookahead_unchecked"]
    if unchecked:
        lookahead = f"Not checked for: {', '.join(unchecked[:20])}{' and more' if len(unchecked) > 20 else ''}."
    elif own:
        lookahead = "None was found when your own experts were rerun with the future cut off and changed."
    else:
        lookahead = "Only built-in experts played, and they read no later price."
    size = "in shares" if summary["stake"] is None else f"in stakes of {amount(summary['stake'])}, reset at each close"
    return [
        ("Start", f"{start}."),
        ("Fills", f"An order uses prices up to a bar's close, and fills at {fill}. The last position stays open."),
        ("Positions", f"Sized {size}. Gains do not compound. Shorts and cash pay and earn no interest."),
        (
            "Costs",
            f"Fees of {summary['fees']:g} and slippage of {summary['slippage']:g} on the value traded, entry included.",
        ),
        ("Look-ahead", lookahead),
    ]
