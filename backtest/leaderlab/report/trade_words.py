"""What is said of trades and exits, in runs and accounts alike."""

from leaderlab.analysis.blotter import TradeFigures
from leaderlab.analysis.exit_orders import ExitFigures
from leaderlab.core.text import amount, counted, percent

EXITS_METHOD = (
    "Exits",
    "A bar is taken as its open, the stop, the target and its close. An exit fills at its level, or at the open after "
    "a gap, and pays the usual costs. Levels count from the entry's fill.",
)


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
    return " ".join(said)


def doubts_on_exits(exits: ExitFigures | None) -> str | None:
    if exits is None:
        return None
    said = []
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
