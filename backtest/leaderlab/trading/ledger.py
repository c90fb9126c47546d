"""vectorbt keeps a second set of books, from the positions alone. They must agree with ours."""

from typing import Any

import numpy as np
import pandas as pd

from leaderlab.errors import InputError, LedgerError
from leaderlab.inputs import time_text
from leaderlab.trading.costs import Costs
from leaderlab.trading.pipeline import Trades

# vectorbt takes amounts within these of each other, as a share and outright, to be equal.
_RELATIVE, _ABSOLUTE = 1e-9, 1e-12


def obstacle(trades: Trades, times: pd.Index) -> str | None:
    """Why vectorbt cannot book these trades, if it cannot."""
    if (bad := np.flatnonzero(trades.prices <= 0)).size:
        price, time = trades.prices[bad[0]], time_text(times[bad[0]])
        return f"vectorbt accepts only positive prices, and the price at {time} is {price:g}"
    held = np.abs(trades.position[: len(trades.costs)])
    if 0 < min(held.max(), (held * trades.prices[:-1]).max()) < 1e3 * _ABSOLUTE * len(held):
        return "vectorbt rounds amounts below 1e-12 to zero, and these positions are not far above that"
    return None


def book(trades: Trades, times: pd.Index, costs: Costs, periods_per_year: float, capital: float | None) -> Any:
    """The `vectorbt.Portfolio` of these trades, checked bar by bar."""
    if reason := obstacle(trades, times):
        raise InputError(f"There is no ledger: {reason}. The backtest's own figures stand.")
    import vectorbt

    held = trades.position[: len(trades.costs)]
    gain = np.cumsum(trades.played.actual)
    exposure = np.abs(held * trades.prices[:-1])
    # Enough for every order to fill and the equity to stay positive, and not so much that it drowns the gain.
    needed = 2 * float(exposure.max() + max(0.0, -gain.min()) + trades.costs.max()) or 1.0
    cash = capital if capital is not None and needed / 2 <= capital <= 1e5 * needed else needed
    year = pd.Timedelta(days=365)  # vectorbt's year
    try:
        portfolio = vectorbt.Portfolio.from_orders(
            pd.Series(trades.prices, index=times, copy=True),
            size=np.append(held, np.nan),
            size_type="targetamount",
            direction="both",
            fees=costs.fees,
            fixed_fees=0.0,
            slippage=costs.slippage,
            init_cash=cash,
            min_size=0.0,
            allow_partial=False,
            raise_reject=True,
            freq=year / max(periods_per_year, 0.01),
        )
    except vectorbt.portfolio.enums.RejectedOrderError as error:
        raise LedgerError(f"vectorbt rejected an order: {error}.") from error
    turnover = np.abs(np.diff(trades.prices)).sum()
    checks = {
        "position": (portfolio.assets().to_numpy()[:-1], held, _RELATIVE * np.abs(held).max() + _ABSOLUTE),
        "gain": (
            portfolio.value().to_numpy()[1:] - cash + np.append(trades.costs[1:], 0.0),
            gain,
            _RELATIVE * (np.abs(trades.played.actual).sum() + needed) + _ABSOLUTE * (turnover + len(held)),
        ),
    }
    for what, (theirs, ours, tolerance) in checks.items():
        if (wrong := np.flatnonzero(~(np.abs(theirs - ours) <= 2 * tolerance))).size:
            step = wrong[0]
            raise LedgerError(
                f"vectorbt's {what} is {theirs[step]:.12g} on the step from {time_text(times[step])}, and ours "
                f"is {ours[step]:.12g}. Do not trust this run, and please report it."
            )
    return portfolio


def trade_statistics(portfolio: Any) -> dict[str, Any]:
    """From vectorbt's records. A round trip runs from opening a position to closing or reversing it."""
    trips = portfolio.positions.values
    closed = trips[trips["status"] == 1]
    wins, losses = closed["pnl"][closed["pnl"] > 0], closed["pnl"][closed["pnl"] < 0]
    orders = portfolio.orders.values
    return {
        "profit": float(portfolio.value().iloc[-1] - portfolio.init_cash),
        "orders": len(orders),
        "value_traded": float((orders["size"] * orders["price"]).sum()),
        "fees_paid": float(orders["fees"].sum()),
        "round_trips": len(closed),
        "win_rate": len(wins) / len(closed) if len(closed) else None,
        "profit_factor": float(wins.sum() / -losses.sum()) if len(losses) else None,
        "best_trip": float(closed["pnl"].max()) if len(closed) else None,
        "worst_trip": float(closed["pnl"].min()) if len(closed) else None,
        "open_trip": float(trips["pnl"][trips["status"] == 0].sum()),
    }
