"""A study's summary in plain sentences and in a table, for the terminal and the PDF alike."""

import math
from collections.abc import Sequence
from operator import attrgetter

from leaderlab.core.text import amount, counted, percent
from leaderlab.report.document import Lines, Table, Verdict
from leaderlab.report.phrases import answers, promises_nothing
from leaderlab.studies.results import Cell, StudySummary

CONTROL = 0.5
_FEW_PATHS = 200
_TELLING_OUTLIER_SHARE = 0.4
_TELLING_VOLATILITY = 0.8
_CAUTION = "These are simulated prices. A result on fBm is no evidence about any real market."


def control_name(market: str) -> str:
    """A drift is an edge, so only a market without one has none at H = 0.5."""
    return "no-memory control" if market == "geometric" else "no-edge control"


def market_name(hurst: float | str) -> str:
    return f"H = {hurst}" + (" (no memory)" if hurst == CONTROL else "")


def cell_name(summary: StudySummary, cell: Cell) -> str:
    fees = f" with fees of {cell.fees:g}" if len(summary.plan.fees) > 1 else ""
    return f"{cell.learner} at H = {cell.hurst}{fees}"


def subject(summary: StudySummary) -> str:
    each = " for each H" if len(summary.plan.hurst) > 1 else ""
    rates = {"fees": ", ".join(f"{fee:g}" for fee in summary.plan.fees), "slippage": f"{summary.plan.slippage:g}"}
    costs = " and ".join(f"{name} of {rate}" for name, rate in rates.items() if rate != "0") or "no costs"
    return (
        f"{counted(summary.plan.paths, 'simulated path')} of {counted(summary.plan.steps, 'step')}{each}, "
        f"{counted(len(summary.experts), 'expert')}, {costs}, seed {summary.plan.seed}."
    )


def outcome(cell: Cell) -> str:
    """What the interval of the mean gain says."""
    if cell.gain_low is None or cell.gain_high is None or cell.gain_low <= 0 <= cell.gain_high:
        return "unclear"
    return "gain" if cell.gain_low > 0 else "loss"


def interval(cell: Cell, key: str) -> str:
    low, high = getattr(cell, f"{key}_low"), getattr(cell, f"{key}_high")
    if low is None:
        return "n/a"
    return f"{amount(low)} to {amount(high)}" if key == "gain" else f"{percent(low, 1)} to {percent(high, 1)}"


def verdict(summary: StudySummary, *more: str) -> list[Verdict]:
    cells = summary.cells
    earned, *against = _one_cell(summary, cells[0]) if len(cells) == 1 else _grid(summary)
    doubts = [*_provisos(summary), *_drift(summary), *_likeness(summary), *_doubts(summary)]
    return answers([earned], [*against, *_control(summary)], [_CAUTION, *doubts, _bounds(summary), *more])


def _one_cell(summary: StudySummary, cell: Cell) -> list[str]:
    earned = f"{'lost' if cell.gain < 0 else 'gained'} {amount(abs(cell.gain))} a path on average"
    spread = "" if cell.gain_low is None else f" (95% interval of the gain: {interval(cell, 'gain')})"
    luck = ", which may be luck" if outcome(cell) == "unclear" and cell.gain else ""
    best = f"The best expert in hindsight averaged {amount(cell.best_gain)}"
    if cell.share_low is None:
        best += ", too little or too uncertain to measure a share of."
    else:
        best += f", and the learner captured {percent(cell.share, 1)} of that ({interval(cell, 'share')})."
    median = f"{'lost' if cell.gain_median < 0 else 'gained'} {amount(abs(cell.gain_median))}"
    losses = f"It lost money on {percent(cell.loss_chance, 1)} of the paths, and on the median path it {median}."
    return [f"{cell_name(summary, cell)} {earned}{spread}{luck}. {losses}", best]


def _grid(summary: StudySummary) -> list[str]:
    cells = summary.cells
    outcomes = [outcome(cell) for cell in cells]
    unclear = outcomes.count("unclear")
    sentences = [
        f"Of {len(cells):,} cases, each a learner in one simulated market, "
        f"{outcomes.count('gain'):,} gained on average and {outcomes.count('loss'):,} lost, "
        f"judged by 95% intervals."
        + (f" In {unclear:,} the mean cannot be told from zero: any gain there may be luck." if unclear else "")
    ]
    least, most = (f"{amount(cell.gain)} ({cell_name(summary, cell)})" for cell in _ends(cells, "gain"))
    sentences[0] += f" The mean gain on a path ranges from {least} to {most}."
    measured = [cell for cell in cells if cell.share_low is not None and cell.hurst != CONTROL]
    if measured:
        shares = [f"{percent(cell.share)} ({cell_name(summary, cell)})" for cell in _ends(measured, "share")]
        extent = f"ranges from {shares[0]} to {shares[1]}" if len(measured) > 1 else f"is {shares[0]}"
        aside = ", leaving the control aside" if CONTROL in summary.plan.hurst else ""
        sentences.append(f"The captured share of the best expert's gain {extent}{aside}.")
    return sentences


def _ends(cells: Sequence[Cell], figure: str) -> list[Cell]:
    ranked = sorted(cells, key=attrgetter(figure))
    return [ranked[0], ranked[-1]]


def _bounds(summary: StudySummary) -> str:
    bounded = [cell for cell in summary.cells if cell.regret_bound is not None]
    if not bounded:
        return "No learner here has a regret bound."
    runs = counted(len(bounded) * summary.plan.paths, "run")
    if summary.broken_bounds:
        return f"The regret bound was broken in {summary.broken_bounds:,} of {runs}. That is a fault: report it."
    loose = sum((cell.regret_bound or 0.0) >= cell.best_gain for cell in bounded)
    held = f"The regret bound held at every step of {runs}."
    where = f"In {loose:,} of {len(bounded):,} cases" if len(bounded) > 1 else "But"
    return f"{held} {where} its mean {promises_nothing('expert')}." if loose else held


def _control(summary: StudySummary) -> list[str]:
    if CONTROL not in summary.plan.hurst:
        return []
    text = (
        f"H = 0.5 is the {control_name(summary.plan.market)}: its steps are independent, "
        "yet the best expert in hindsight can show a gain."
    )
    if any(cell.hurst == CONTROL and outcome(cell) == "gain" for cell in summary.cells):
        drift = " or the geometric market's upward drift of σ²/2, which the driftless market lacks"
        text += f" A learner's gain there is luck{drift if summary.plan.market == 'geometric' else ''}."
    return [text]


def _drift(summary: StudySummary) -> list[str]:
    if summary.plan.market == "arithmetic" or summary.plan.volatility < _TELLING_VOLATILITY:
        return []
    growth = math.exp(summary.plan.volatility**2 / 2)
    if summary.plan.market == "geometric":
        return [
            f"At a volatility of {summary.plan.volatility:g} the geometric market's mean price grows "
            f"{growth:.3g}-fold over a path. A gain may come from that drift, and not from memory."
        ]
    text = (
        "The market has no drift, so shares that are just held earn nothing on average. "
        f"A few paths rise far, and the median price falls from 100 to {100 / growth:.3g}."
    )
    with_memory = [hurst for hurst in summary.plan.hurst if isinstance(hurst, float) and hurst != CONTROL]
    if summary.plan.stake is None or not with_memory:
        return [text]
    # Each step's mean return is half its variance less the drag, and the two cancel only at H = 0.5.
    hurst = with_memory[0]
    gain = summary.plan.stake * math.log(growth) * (summary.plan.steps ** (1 - 2 * hurst) - 1)
    return [
        f"{text} A constant long stake buys after falls and sells after rises, so at H = {hurst} memory alone "
        f"{'earns' if gain > 0 else 'costs'} it about {amount(abs(gain))} a path before costs."
    ]


def _likeness(summary: StudySummary) -> list[str]:
    if (like := summary.like) is None:
        return []
    found = f"H comes from {like['source']}, with a 95% interval of {like['low']:.3f} to {like['high']:.3f}."
    doubt = " That includes 0.5, where prices have no memory." if like["low"] <= CONTROL <= like["high"] else ""
    return [
        f"{found}{doubt} The study takes the estimate as exact.",
        *(f"On those prices: {note}" for note in like.get("notes", [])),
    ]


def _doubts(summary: StudySummary) -> list[str]:
    if summary.plan.tail > 1.5:
        return [
            "This volatility gives heavy tails: paths too rare to be drawn carry much of the mean, and its interval is "
            "widened for them. The median and the share of paths that lose say more."
        ]
    if summary.plan.paths < _FEW_PATHS:
        return ["Gains are skewed, so with this few paths the intervals are rough."]
    cell = max(summary.cells, key=lambda cell: cell.outlier_share or 0)
    if (cell.outlier_share or 0) < _TELLING_OUTLIER_SHARE:
        return []
    return [
        f"One path makes {percent(cell.outlier_share)} of the variance of {cell_name(summary, cell)}. "
        "With such heavy tails, means and their intervals are unreliable: read the quantiles, or use more paths."
    ]


def _provisos(summary: StudySummary) -> list[str]:
    said = []
    if unchecked := summary.lookahead_unchecked:
        said.append(
            f"Look-ahead was not ruled out for {', '.join(unchecked[:5])}: if it is there, these gains cannot be had."
        )
    if summary.earlier_rules:
        said.append("An earlier release played this study. A replay follows today's rules, and so may differ.")
    return said


def worst(summary: StudySummary) -> tuple[str, str | None]:
    """A sentence on the study's worst path, and the command that opens it."""
    cell = min(summary.cells, key=lambda cell: cell.worst_gain)
    result = f"{'lost' if cell.worst_gain < 0 else 'gained'} {amount(abs(cell.worst_gain))}"
    sentence = f"The worst path is number {cell.worst_path}, where {cell_name(summary, cell)} {result}."
    return sentence + " To open it:" * bool(cell.worst_command), cell.worst_command


def cell_keys(summary: StudySummary) -> list[list[str]]:
    """The leading columns of a table of cells, header first."""
    width = 3 if len(summary.plan.fees) > 1 else 2
    rows = [[str(cell.hurst), cell.learner, f"{cell.fees:g}"] for cell in summary.cells]
    return [row[:width] for row in (["H", "learner", "fees"], *rows)]


def cell_table(summary: StudySummary) -> list[list[str]]:
    header = ["mean gain", "95% interval", "best expert", "share", "loses", "regret/bound", "broken"]
    rows = [
        [
            amount(cell.gain),
            interval(cell, "gain"),
            amount(cell.best_gain),
            percent(None if cell.share_low is None else cell.share, 1),
            percent(cell.loss_chance, 1),
            percent(cell.regret_over_bound),
            "n/a" if cell.regret_bound is None else f"{cell.broken_bounds:,}",
        ]
        for cell in summary.cells
    ]
    return [keys + row for keys, row in zip(cell_keys(summary), [header, *rows], strict=True)]


def front(summary: StudySummary, *more: str) -> list[Lines | Table]:
    header, *rows = cell_table(summary)
    table = Table(rows, header, left=len(cell_keys(summary)[0]))
    return [Lines([subject(summary)]), table, *verdict(summary, *more)]
