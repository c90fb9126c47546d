"""What is said of an account's broker, its deposits and the user's benchmark."""

from leaderlab.analysis.performance import AccountSummary
from leaderlab.core.text import amount, listed, shorten
from leaderlab.engine.broker import OTHERS, ByAsset
from leaderlab.report.phrases import SHORTEST_YEARS, rate, ratio


def _basis_points(rates: ByAsset) -> str:
    if isinstance(rates, dict):
        each = [f"{_basis_points(own)} on {'the others' if name == OTHERS else name}" for name, own in rates.items()]
        return f"({listed(each, 4)})"
    return f"{rates * 1e4:,.4g} bp"


def settings(summary: AccountSummary) -> list[str]:
    broker, monthly = summary.broker, summary.deposit
    parts = {
        "dated deposits": monthly is None,
        f"{amount(abs(monthly or 0))} paid {'in' if (monthly or 0) > 0 else 'out'} each month": monthly,
        f"fees of {_basis_points(broker.fees)}": True,
        f"{broker.fee_per_share:,g} a share": broker.fee_per_share,
        f"at least {broker.min_fee:,g} an order": broker.min_fee,
        f"slippage of {_basis_points(broker.slippage)}": broker.slippage,
        "whole shares" if broker.lot == 1 else f"lots of {broker.lot or 0:,g} shares": broker.lot,
        f"no order below {amount(broker.min_order)}": broker.min_order,
    }
    return [text for text, is_set in parts.items() if is_set]


def with_flows(summary: AccountSummary) -> str:
    """From the capital to the final equity."""
    own, flows = summary.performance, {"paid in": summary.paid_in, "taken out": summary.paid_out}
    moved = " and ".join(f"{amount(size)} {way}" for way, size in flows.items() if size)
    gain = own.final_equity - summary.stake
    text = f"{amount(summary.capital)}, with {moved} later, became {amount(own.final_equity)}"
    text += f" in {summary.years:,.1f} years" * (summary.years >= SHORTEST_YEARS and not own.ran_out)
    return f"{text}: a {'gain' if gain >= 0 else 'loss'} of {amount(abs(gain))}"


def two_returns(summary: AccountSummary) -> str | None:
    own = summary.performance
    if not summary.has_flows or own.lost_all:
        return None
    if summary.years < SHORTEST_YEARS:
        return f"Its return was {own.total_return_pct:+,.1f}%. That is time-weighted, so a deposit is never a gain."
    return (
        f"The money earned {rate(own.money_weighted_return)} a year, given when it came and went. The holdings earned "
        f"{rate(own.cagr)} a year: that and all other figures are time-weighted, so a deposit is never a gain."
    )


def against_benchmark(summary: AccountSummary) -> str | None:
    if not (relative := summary.relative) or relative.tracking_error is None:
        return None
    return (
        f"Against {shorten(relative.benchmark, 30)} its beta was {ratio(relative.beta)} and its alpha "
        f"{rate(relative.alpha)} a year, with a tracking error of {rate(relative.tracking_error)} and an information "
        f"ratio of {ratio(relative.information_ratio)}. None of these is tested for luck."
    )


def untold_costs(summary: AccountSummary) -> str | None:
    """The terms that depend on the account's size."""
    if (plain := summary.equity_at_plain_costs) is None:
        return None
    broker, own = summary.broker, summary.performance
    terms = {"the fee a share": broker.fee_per_share, "the least fee": broker.min_fee, "lots": broker.lot}
    *first, last = [name for name, size in (terms | {"the least order": broker.min_order}).items() if size]
    named = f"{', '.join(first)} and {last}" if first else last
    end = f"ended with {amount(plain)}" if plain or own.final_equity else "come to an end too"
    said = [f"Without {named}, it would have {end}."]
    if not summary.has_one_strategy:
        told = "no costs" if summary.allocating and not summary.choosing else "only the fees and slippage in percent"
        said.append(f"The learner was told of {told}, so no regret bound covers that difference.")
    if broker.min_fee > 0.01 * (summary.median_order or float("inf")) and own.final_equity < 0.99 * plain:
        said.append("The least fee took over 1% of most orders: --min-order leaves the small ones out.")
    if (broker.lot or broker.fee_per_share) and not summary.is_simulated:
        is_known = any(asset.adjusted for asset in summary.assets.values())
        said.append(
            f"{'As the' if is_known else 'If the'} prices are adjusted for splits or dividends, old share counts are "
            "not the real ones, and nor is what depends on them."
        )
    return " ".join(said)
