"""What is said of trades and exits, in runs and accounts alike."""

import pandas as pd

from leaderlab.analysis.blotter import TradeFigures
from leaderlab.analysis.exit_orders import ExitFigures
from leaderlab.core.text import amount, counted, percent, shorten, told_apart
from leaderlab.report.document import Lines, Table, Verdict


def trade_rows(trades: TradeFigures) -> list[tuple[str, str]]:
    return [
        ("Closed trades", f"{trades.count:,}"),
        ("Share of them that won", percent(trades.win_rate)),
        ("Their wins over their losses", amount(trades.profit_factor)),
        ("Mean win, and mean loss", f"{amount(trades.mean_win)}, {amount(trades.mean_loss)}"),
        ("Best, and worst", f"{amount(trades.best)}, {amount(trades.worst)}"),
        ("Mean length, in bars", amount(trades.mean_bars)),
        *((f"Closed by: {why}", f"{count:,}") for why, count in trades.reasons.items() if count < trades.count),
        *[(f"Gain of the {trades.open_count:,} still open", amount(trades.open_gain))] * bool(trades.open_count),
    ]


def on_exits(exits: ExitFigures | None, gain: float) -> str | None:
    if exits is None:
        return None
    counts = {"a stop": exits.stops, "a target": exits.targets, "a time limit": exits.time_limits}
    met = [f"{name} on {counted(count, 'bar')}" for name, count in counts.items() if count]
    change = gain - exits.gain_without
    said = [f"The rules met {' and '.join(met)}." if met else "No exit was ever met."]
    if met and abs(change) > 1e-9 * abs(gain):
        said.append(
            f"The exits {'added' if change > 0 else 'cost'} {amount(abs(change))}: without them the gain would have "
            f"been {amount(exits.gain_without)}. That difference is not tested for luck."
        )
    if exits.both_touched:
        said.append(f"{counted(exits.both_touched, 'bar')} touched both a stop and a target: the stop was assumed.")
    if lacking := exits.bars_without_range:
        which = "The prices" if lacking == exits.bars else f"{lacking:,} of the {exits.bars:,} bars"
        said.append(
            f"{which} lack an open, a high or a low. With only closes to go by, stops and targets were tested at the "
            "close and filled like any other order, not at their levels."
        )
    if exits.stops and 5 * exits.bars_without_gap > exits.bars:
        said.append(
            f"{percent(exits.bars_without_gap / exits.bars)} of the bars open at exactly the close before. Unless this "
            "market never shuts, they hide its gaps, and real stops would have filled worse."
        )
    return " ".join(said)


def shares_text(count: float) -> str:
    return f"{count:z,.0f}" if count == round(count) else f"{count:z,.2f}" if abs(count) >= 1 else f"{count:.4g}"


def waiting_exits(table: pd.DataFrame | None, fill: str, most: int) -> list[Lines | Table]:
    """The largest first."""
    if table is None or table.empty:
        return []
    table = table.iloc[(-table["shares"].abs() * table["stop"].fillna(table["target"]).abs()).fillna(0).argsort()]
    table = table.assign(expert=told_apart(table["expert"].tolist(), 44))
    rows = [
        [
            shorten(asset, 16),
            expert,
            f"{'buy' if shares > 0 else 'sell'} {shares_text(abs(shares))}",
            *("" if pd.isna(level) else f"{level:,.6g}" for level in levels),
        ]
        for asset, expert, shares, *levels in table.head(most).itertuples(index=False)
    ]
    rows += [[f"and {len(table) - most:,} more", "see exits.csv", "", "", "", ""]] * (len(table) > most)
    text = "Exits to place for the next bar. In each row, the first that is met cancels the others."
    text += " For an entry at the next open they count from the last close: move them to your fill." * (fill != "close")
    return [Verdict([text]), Table(rows, ["Asset", "Rule", "Order", "Stop", "Target", "Bars left"], left=2, stretch=1)]
