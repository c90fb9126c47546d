"""A backtest's pages on positions, trades, costs and months."""

import calendar
from typing import Any

import numpy as np
from matplotlib.ticker import FuncFormatter

from leaderlab.report import charts
from leaderlab.report import document as doc
from leaderlab.report import game_charts as panels
from leaderlab.report.game_pages import ranking_blocks
from leaderlab.report.verdict import moment
from leaderlab.text import amount, counted, percent
from leaderlab.trading import ledger
from leaderlab.trading.fee_sweep import FeeSweep
from leaderlab.trading.result import Backtest

_BASIS_POINTS = 10_000
_YEARS = 100


def allocation_page(run: Backtest) -> doc.Section:
    summary = run.summary()
    with charts.chart("Weights, position and drawdown", [2.5, 1.6, 1.6]) as (figure, axes):
        x = panels.step_ends(run, axes)
        panels.weights_panel(axes[0], run, x)
        charts.line(axes[1], x, run.positions.to_numpy(), color=charts.BLUE, linewidth=0.6)
        charts.zero_line(axes[1])
        axes[1].set_title("Position, in shares")
        panels.drawdown_panel(axes[2], run, x)
    return doc.section("Allocation and risk", figure, doc.side_by_side(_ledger(run), _risk(summary)))


def _ledger(run: Backtest) -> list[doc.Block]:
    if reason := ledger.obstacle(run.trades, run.times):
        return [doc.heading("No ledger"), doc.paragraph(f"There are no trade statistics: {reason}. The gains stand.")]
    trades = run.trade_statistics()
    rows = [
        ("Profit, which agrees with ours", amount(trades["profit"])),
        ("Orders", f"{trades['orders']:,}"),
        ("Fees paid", amount(trades["fees_paid"])),
        ("Closed round trips", f"{trades['round_trips']:,}"),
        ("Share of them that won", percent(trades["win_rate"])),
        ("Their wins over their losses", amount(trades["profit_factor"])),
        ("Best round trip", amount(trades["best_trip"])),
        ("Worst round trip", amount(trades["worst_trip"])),
        ("Gain of the position still open", amount(trades["open_trip"])),
    ]
    return [doc.heading("Trades, from vectorbt's ledger"), doc.table(rows)]


def _risk(summary: dict[str, Any]) -> list[doc.Block]:
    rows = [
        ("Sharpe ratio, a year", amount(summary["sharpe"])),
        ("Bars a year", f"{summary['periods_per_year']:,.6g}"),
        ("Largest drawdown", amount(summary["max_drawdown"])),
        ("Value traded", amount(summary["value_traded"])),
        ("Costs", amount(summary["costs"])),
    ]
    if "capital" not in summary:
        return [
            doc.heading("Risk and costs"),
            doc.table(rows),
            doc.note("With no capital given, there are no percentages."),
        ]
    rows.append(("Capital", amount(summary["capital"])))
    if summary["ruined_on"] is None:
        rows.append(("Return on it", f"{summary['return_pct']:,.1f}%"))
        rows.append(("Largest fall of equity", f"{summary['max_drawdown_pct']:,.1f}%"))
    else:
        rows.append(("Ruined on", moment(summary["ruined_on"])))
    return [doc.heading("Risk and costs"), doc.table(rows)]


def costs_page(run: Backtest) -> doc.Section:
    summary, sweep = run.summary(), run.fee_sweep()
    walk = [
        ("Gross gain of the positions held", summary["gross_gain"]),
        ("The experts' own costs, by their weights", -summary["experts_costs"]),
        ("Saved by netting their trades against each other", summary["netting_saved"]),
        (f"{'Paid for' if summary['switching_paid'] >= 0 else 'Saved by'} switching", -summary["switching_paid"]),
        ("Net gain", summary["gain"]),
    ]
    with charts.chart("Net gain against the fee", [2.1]) as (figure, (panel,)):
        curve = charts.line(panel, sweep.fees, sweep.gains, color=charts.BLUE, marker="o", markersize=2)
        (charged,) = panel.plot(summary["fees"], summary["gain"], "D", color=charts.INK, markersize=4)
        entries = [(curve, "the learner, rerun at each fee"), (charged, "this run")]
        if sweep.break_even is not None:
            entries.append((panel.axvline(sweep.break_even, color=charts.ORANGE, linestyle="--"), "break-even"))
        charts.zero_line(panel)
        panel.xaxis.set_major_formatter(FuncFormatter(lambda fee, _: f"{fee * _BASIS_POINTS:,.6g}"))
        panel.set(title="Net gain against the fee", xlabel="fee, in basis points of the value traded")
        charts.legend(panel, entries)
    return doc.section(
        "Costs and experts",
        doc.paragraph(
            f"This run paid fees of {_bp(summary['fees'])} and slippage of {_bp(summary['slippage'])}. "
            + _break_even(sweep)
        ),
        doc.table([(label, amount(value)) for label, value in walk], marked=[len(walk) - 1]),
        figure,
        *ranking_blocks(run),
    )


def _bp(fee: float) -> str:
    return f"{float(f'{fee * _BASIS_POINTS:.3g}'):,g} basis points"


def _break_even(sweep: FeeSweep) -> str:
    if sweep.break_even is not None:
        return f"The break-even fee is {_bp(sweep.break_even)}."
    if sweep.gains[0] <= 0:
        return "There is no break-even fee: the learner earns nothing even with no fee."
    return f"There is no break-even fee up to {_bp(sweep.fees[-1])}."


def monthly_page(run: Backtest) -> doc.Section | None:
    if (months := run.monthly()) is None:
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
