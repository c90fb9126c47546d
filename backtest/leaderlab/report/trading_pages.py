"""A backtest's pages on positions, trades, costs, luck and months."""

import calendar
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from leaderlab.analysis.fee_sweep import FeeSweep
from leaderlab.analysis.ledger import Booked
from leaderlab.analysis.luck import Evidence, Luck
from leaderlab.analysis.summary import Summary, Trading
from leaderlab.core.text import amount, counted, shorten
from leaderlab.report import document as doc
from leaderlab.report import pages, plots
from leaderlab.report.charts import chart, moves, stacked
from leaderlab.report.phrases import moment
from leaderlab.report.run_data import Course, TradingData
from leaderlab.report.trade_words import trade_rows
from leaderlab.report.verdict import holding_text


def panels_of(course: Course) -> dict[Callable[[Course, Axes], None], float]:
    """Losses only ever add up, and so have no drawdown."""
    falls = not course.summary.are_losses and bool(course.summary.risk.max_drawdown)
    return {plots.weights: 2.4 * moves(course.weights), plots.drawdown: 1.5 * falls}


def allocation_page(course: Course, trading: Trading, details: TradingData) -> doc.Section:
    def position(_: Course, ax: Axes) -> None:
        plots.position(course.ends, details.positions, ax)

    panels = panels_of(course) | {position: 1.6 * bool(np.ptp(details.positions))}
    figure = stacked("Weights, drawdown and position", course, panels)
    tables = doc.SideBySide([_trades(trading, details.ledger), _risk(course.summary, trading)])
    return doc.Section("Allocation and risk", figure, tables)


def _trades(trading: Trading, ledger: Booked | str) -> list[doc.Block]:
    if isinstance(ledger, str):
        check = f"No ledger: {ledger}. The gains stand."
    else:
        check = f"vectorbt booked {counted(ledger.orders, 'order')}, and its profit of {amount(ledger.profit)} agrees."
    return [doc.Heading("Trades, from flat to flat"), doc.Table(trade_rows(trading.trades)), doc.Note(check)]


def _risk(summary: Summary, trading: Trading) -> list[doc.Block]:
    rows = [
        ("Sharpe ratio, a year", amount(None if summary.ruined_on else summary.risk.sharpe)),
        ("Bars a year", f"{summary.risk.periods_per_year:,.6g}"),
        ("Largest drawdown", amount(summary.risk.max_drawdown)),
        ("Peak exposure", amount(trading.turnover.peak_exposure)),
        ("Value traded", amount(trading.turnover.value_traded)),
        ("Costs", amount(summary.costs)),
    ]
    heading = doc.Heading("Risk and costs")
    if not (account := summary.on_capital):
        return [heading, doc.Table(rows), doc.Note("With no capital given, there are no percentages.")]
    rows.append(("Equity at the start" if summary.part else "Capital", amount(account.capital)))
    if account.ruined_on is None:
        rows.append(("Return on it", f"{account.return_pct:,.1f}%"))
        rows.append(("Largest fall of equity", f"{account.max_drawdown_pct:,.1f}%"))
    else:
        rows.append(("Ruined on", moment(account.ruined_on)))
    return [heading, doc.Table(rows)]


def costs_page(summary: Summary, trading: Trading, sweep: FeeSweep, ranking: list[doc.Block]) -> doc.Section:
    turnover = trading.turnover
    walk = [
        ("Gross gain of the positions held", turnover.gross_gain),
        ("The experts' own costs, by their weights", -turnover.experts_costs),
        ("Saved by netting their trades against each other", turnover.netting_saved),
        (f"{'Paid for' if turnover.switching_paid >= 0 else 'Saved by'} switching", -turnover.switching_paid),
        ("Net gain", summary.standing.gain),
    ]
    figure = stacked(
        "Net gain against the fee", sweep, {partial(plots.fees, trading.fees): 2.1 * bool(turnover.value_traded)}
    )
    as_traded = _break_even(sweep.break_even_as_traded, sweep.gains_as_traded[0], sweep.fees[-1])
    rerun = _break_even(sweep.break_even, sweep.gains[0], sweep.fees[-1])
    return doc.Section(
        "Costs and experts" if ranking else "Costs",
        doc.Paragraph(
            f"This run paid fees of {_bp(trading.fees)} and slippage of {_bp(trading.slippage)}. The positions shown "
            f"in this report {as_traded}."
            + f" Rerun at each fee, the learner chooses other positions, which {rerun}."
            * bool(ranking)
        ),
        pages.adding_up(walk) if summary.costs else None,
        figure,
        *ranking,
    )


def _bp(fee: float) -> str:
    return f"{float(f'{fee * plots.BASIS_POINTS:.3g}'):,g} basis points"


def _break_even(fee: float | None, gain_with_no_fee: float, highest_fee: float) -> str:
    if fee is not None:
        return f"break even at a fee of {_bp(fee)}"
    return "earn nothing even with no fee" if gain_with_no_fee <= 0 else f"still earn at {_bp(highest_fee)}"


def luck_page(summary: Summary, trading: Trading, luck: Evidence, details: TradingData) -> doc.Section:
    if not isinstance(luck, Luck):
        return pages.luck_page(luck, {}, *_memory(summary, details))
    experts, tests, questions = len(summary.standing.experts), luck.experts, {}
    tried = f"given that {experts:,} were tried" if experts > 1 else "the only one tried"
    reset = "" if trading.stake is None else ", reset at each close"
    if experts > 1:
        best = shorten(summary.standing.best_expert, 30)
        questions[f"Would {best} seem to beat cash, had it been the only one?"] = tests.best_alone_p_value
    questions[f"Does any expert beat cash, {tried}?"] = tests.best_beats_cash_p_value
    questions[f"Does any beat being long {holding_text(trading)}{reset}, {tried}?"] = tests.best_beats_holding_p_value
    note = doc.Note(
        "An expert is judged by its gain for its risk, and must pass both Hansen's test of superior predictive "
        "ability and the copies: the larger p-value is shown."
    )
    return pages.luck_page(luck, questions, note, *_memory(summary, details))


def _memory(summary: Summary, details: TradingData) -> list[doc.Block]:
    heading, memory = doc.Heading("Do these prices have memory?"), details.memory
    if isinstance(memory, str):
        return [heading, doc.Paragraph(memory)]
    overall = memory.overall
    text = (
        f"Whittle's estimate of the Hurst exponent is {overall['hurst']:.3f}, with a 95% interval from "
        f"{overall['low']:.3f} to {overall['high']:.3f}. "
    )
    if overall["includes_half"]:
        text += "The interval includes 0.5, so the edge that learners have on fBm should not be expected here."
    else:
        text += f"The interval excludes 0.5: moves tended to {'persist' if overall['hurst'] > 0.5 else 'reverse'}."
        if not summary.is_simulated:
            text += " That does not make these prices fBm, nor show that the effect will last or cover its costs."
    if memory.rolling["hurst"].isna().all():
        return [heading, doc.Paragraph(text)]
    with chart("The rolling Hurst estimate", [2.0]) as (figure, (ax,)):
        plots.rolling_hurst(details.prices.bars, memory, ax)
    return [heading, doc.Paragraph(text), figure]


def monthly_page(months: pd.DataFrame | None) -> doc.Section | None:
    if months is None:
        return None
    months = months.tail(pages.MOST_YEARS)
    values = np.column_stack([months.to_numpy(), months.sum(axis=1)])
    size = np.nanmax(np.abs(values))
    unit = 1.0 if size == 0 or 0.1 <= size < 1e5 else 1000.0 ** np.floor(np.log10(size / 100) / 3)
    digits = 0 if size / unit >= 1000 else 1 if size / unit >= 100 else 2 if size / unit >= 1 else 3
    rows = [
        [str(year), *("" if np.isnan(gain) else f"{gain / unit:z,.{digits}f}" for gain in gains)]
        for year, gains in zip(months.index, values, strict=True)
    ]
    return doc.Section(
        "Gains by month",
        doc.Paragraph(
            f"Net gains{'' if unit == 1 else f', in units of {unit:,.12g}'}, counted in the month in which a step "
            "ends. "
            f"Of the {counted(int(months.count().sum()), 'month')} shown, {(months > 0).sum().sum():,} earned and "
            f"{(months < 0).sum().sum():,} lost."
        ),
        doc.Table(rows, ["", *calendar.month_abbr[1:], "Year"], stretch=None, size=6.3),
    )
