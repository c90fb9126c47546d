"""A backtest's pages on positions, trades, costs, luck and months."""

import calendar

import numpy as np
import pandas as pd

from leaderlab.analysis.fee_sweep import FeeSweep
from leaderlab.analysis.ledger import TradeStatistics
from leaderlab.analysis.luck import Doubt, Evidence, Luck, Untested
from leaderlab.analysis.summary import Summary, Trading
from leaderlab.core.text import amount, counted, percent, shorten
from leaderlab.report import document as doc
from leaderlab.report import plots
from leaderlab.report.charts import chart
from leaderlab.report.luck_words import NEAR_TIES, p_text
from leaderlab.report.run_data import Course, TradingData
from leaderlab.report.verdict import holding_text, moment
from leaderlab.stats.significance import FEWEST_STEPS, LEVEL

_YEARS = 100


def allocation_page(course: Course, trading: Trading, details: TradingData) -> doc.Section:
    with chart("Weights, position and drawdown", [2.5, 1.6, 1.6]) as (figure, axes):
        plots.weights(course, axes[0])
        plots.position(course.ends, details.positions, axes[1])
        plots.drawdown(course.ends, course.drawdowns, axes[2])
    tables = doc.side_by_side(_ledger(details.ledger), _risk(course.summary, trading))
    return doc.section("Allocation and risk", figure, tables)


def _ledger(trades: TradeStatistics | str) -> list[doc.Block]:
    if isinstance(trades, str):
        return [doc.heading("No ledger"), doc.paragraph(f"There are no trade statistics: {trades}. The gains stand.")]
    rows = [
        ("Profit, which agrees with ours", amount(trades.profit)),
        ("Orders", f"{trades.orders:,}"),
        ("Fees paid", amount(trades.fees_paid)),
        ("Closed round trips", f"{trades.round_trips:,}"),
        ("Share of them that won", percent(trades.win_rate)),
        ("Their wins over their losses", amount(trades.profit_factor)),
        ("Best round trip", amount(trades.best_trip)),
        ("Worst round trip", amount(trades.worst_trip)),
        ("Gain of the position still open", amount(trades.open_trip)),
    ]
    return [doc.heading("Trades, from vectorbt's ledger"), doc.table(rows)]


def _risk(summary: Summary, trading: Trading) -> list[doc.Block]:
    rows = [
        ("Sharpe ratio, a year", amount(None if summary.ruined_on else summary.risk.sharpe)),
        ("Bars a year", f"{summary.risk.periods_per_year:,.6g}"),
        ("Largest drawdown", amount(summary.risk.max_drawdown)),
        ("Peak exposure", amount(trading.turnover.peak_exposure)),
        ("Value traded", amount(trading.turnover.value_traded)),
        ("Costs", amount(summary.costs)),
    ]
    heading = doc.heading("Risk and costs")
    if not (account := summary.on_capital):
        return [heading, doc.table(rows), doc.note("With no capital given, there are no percentages.")]
    rows.append(("Equity at the start" if summary.part else "Capital", amount(account.capital)))
    if account.ruined_on is None:
        rows.append(("Return on it", f"{account.return_pct:,.1f}%"))
        rows.append(("Largest fall of equity", f"{account.max_drawdown_pct:,.1f}%"))
    else:
        rows.append(("Ruined on", moment(account.ruined_on)))
    return [heading, doc.table(rows)]


def costs_page(summary: Summary, trading: Trading, sweep: FeeSweep, ranking: list[doc.Block]) -> doc.Section:
    turnover = trading.turnover
    walk = [
        ("Gross gain of the positions held", turnover.gross_gain),
        ("The experts' own costs, by their weights", -turnover.experts_costs),
        ("Saved by netting their trades against each other", turnover.netting_saved),
        (f"{'Paid for' if turnover.switching_paid >= 0 else 'Saved by'} switching", -turnover.switching_paid),
        ("Net gain", summary.standing.gain),
    ]
    with chart("Net gain against the fee", [2.1]) as (figure, (ax,)):
        plots.fees(sweep, trading.fees, ax)
    as_traded = _break_even(sweep.break_even_as_traded, sweep.gains_as_traded[0], sweep.fees[-1])
    rerun = _break_even(sweep.break_even, sweep.gains[0], sweep.fees[-1])
    return doc.section(
        "Costs and experts",
        doc.paragraph(
            f"This run paid fees of {_bp(trading.fees)} and slippage of {_bp(trading.slippage)}. The positions shown "
            f"in this report {as_traded}. Rerun at each fee, the learner chooses other positions, which {rerun}."
        ),
        doc.table([(label, amount(value)) for label, value in walk], marked=[len(walk) - 1]),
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
        reason = luck.reason if isinstance(luck, Untested) else "It was not tested."
        return doc.section("Was it luck?", doc.paragraph(reason), *_memory(summary, details))
    with chart("Sharpe ratios on copies of the prices", [2.0], columns=2, sharex=False) as (figure, axes):
        for keep_drift, ax in zip((False, True), axes, strict=True):
            plots.luck(luck, keep_drift, luck.score.sharpe, ax)
    caveats = ""
    if np.isinf(luck.score.timing_tie):
        caveats += " This position never changed, so it has no timing, and every copy that keeps the drift counts."
    if summary.part and summary.part.steps_before:
        caveats += " Each copy keeps the real prices before this part."
    if trading.lookahead_unchecked:
        caveats += " Positions or data computed elsewhere stayed as they were, so any look-ahead in them passes."
    if luck.learners_compared > 1:
        caveats += f" The learner's p-values allow for picking the best of {luck.learners_compared}."
    return doc.section(
        "Was it luck?",
        doc.paragraph(
            "A no-edge copy has the same sizes of moves as these prices, with random signs. A copy that keeps the "
            "drift also ends at the real last price, so only timing can beat it. "
            f"{NEAR_TIES} Experts, costs and learner were all rerun on each.{caveats} "
            "No test here knows of rules or settings tried in other runs."
        ),
        figure,
        doc.table(_questions(summary, trading, luck), ["Question", "Answer", "p-value"]),
        doc.note(_interval_note(luck)),
        *_memory(summary, details),
    )


def _questions(summary: Summary, trading: Trading, luck: Luck) -> list[tuple[str, str, str]]:
    experts, tests = len(summary.standing.experts), luck.experts
    tried = f"given that {experts:,} were tried" if experts > 1 else "the only one tried"
    reset = "" if trading.stake is None else ", reset at each close"
    questions: dict[str, float | None] = {
        "Is the learner's Sharpe ratio higher than on no-edge copies?": luck.p_value,
        "Is it higher than on copies that keep the drift?": luck.timing_p_value,
    }
    if experts > 1:
        best = shorten(summary.standing.best_expert, 30)
        questions[f"Would {best} seem to beat cash, had it been the only one?"] = tests.best_alone_p_value
    questions[f"Does any expert beat cash, {tried}?"] = tests.best_beats_cash_p_value
    questions[f"Does any beat being long {holding_text(trading)}{reset}, {tried}?"] = tests.best_beats_holding_p_value
    rows = [
        (question, "too few steps" if p is None else "yes" if p <= LEVEL else "no evidence", p_text(p))
        for question, p in questions.items()
    ]
    if (late := luck.score.late_sharpe) is not None and Doubt.NO_GAIN not in luck.doubts:
        question = f"With every decision one bar late it is {late:z.2f}. Is at least half of it kept?"
        rows.insert(2, (question, "no" if Doubt.SAME_CLOSE in luck.doubts else "yes", ""))
    return rows


def _interval_note(luck: Luck) -> str:
    if luck.gain_interval is None:
        return f"The gain's interval and the experts' tests need at least {FEWEST_STEPS} steps."
    low, high = luck.gain_interval
    return (
        f"A 95% interval of the learner's gain runs from {amount(low)} to {amount(high)}, and so "
        f"{'includes' if low <= 0 <= high else 'excludes'} zero. An expert is judged by its gain for its risk, and "
        "must pass both Hansen's test of superior predictive ability and the copies: the larger p-value is shown."
    )


def _memory(summary: Summary, details: TradingData) -> list[doc.Block]:
    heading, memory = doc.heading("Do these prices have memory?"), details.memory
    if isinstance(memory, str):
        return [heading, doc.paragraph(memory)]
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
        return [heading, doc.paragraph(text)]
    with chart("The rolling Hurst estimate", [2.0]) as (figure, (ax,)):
        plots.rolling_hurst(details.prices.bars, memory, ax)
    return [heading, doc.paragraph(text), figure]


def monthly_page(months: pd.DataFrame | None) -> doc.Section | None:
    if months is None:
        return None
    months = months.tail(_YEARS)
    values = np.column_stack([months.to_numpy(), months.sum(axis=1)])
    size = np.nanmax(np.abs(values))
    unit = 1.0 if size == 0 or 0.1 <= size < 1e5 else 1000.0 ** np.floor(np.log10(size / 100) / 3)
    digits = 0 if size / unit >= 1000 else 1 if size / unit >= 100 else 2 if size / unit >= 1 else 3
    rows = [
        [year, *("" if np.isnan(gain) else f"{gain / unit:z,.{digits}f}" for gain in gains)]
        for year, gains in zip(months.index, values, strict=True)
    ]
    return doc.section(
        "Gains by month",
        doc.paragraph(
            f"Net gains{'' if unit == 1 else f', in units of {unit:,.12g}'}, counted in the month in which a step "
            "ends. "
            f"Of the {counted(int(months.count().sum()), 'month')} shown, {(months > 0).sum().sum():,} earned and "
            f"{(months < 0).sum().sum():,} lost."
        ),
        doc.table(rows, ["", *calendar.month_abbr[1:], "Year"], stretch=None, size=6.3),
    )
