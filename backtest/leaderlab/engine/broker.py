"""What a broker charges for an order, and which orders it takes. In the kernels, amounts are in money."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, Self

import numpy as np
import pandas as pd

from leaderlab.core import checks
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.text import amount, listed
from leaderlab.engine.trading import Costs
from leaderlab.kernels import inlined, larger, smaller, step_kernel, where
from leaderlab.kernels.lanes import Mask, Value
from leaderlab.markets.universe import Universe

OTHERS = "*"
ROUNDING = 1e-12  # of the equity
WORKING_ROWS = 5
_ROUNDED_UP, _ADDING, _SELLING = range(3)
ByAsset = float | dict[str, float]
Tariff = tuple[Floats, Floats, Floats, Floats, float, float, float, float]
"""Its fields follow. The first four are by asset."""
PRICES: Final = 0
_BUYING_RATE: Final = 1
_SELLING_RATE: Final = 2
_SLIPPAGE: Final = 3
_PER_SHARE: Final = 4
_MIN_FEE: Final = 5
LOT: Final = 6
_LEAST_ORDER: Final = 7


@dataclass(frozen=True)
class Broker:
    fees: ByAsset = 0.0
    slippage: ByAsset = 0.0
    fee_per_share: float = 0.0
    min_fee: float = 0.0
    lot: float | None = None
    min_order: float = 0.0

    @classmethod
    def checked(cls, fees: Any, slippage: Any, fee_per_share: Any, min_fee: Any, lot: Any, min_order: Any) -> Self:
        return cls(
            _checked_rates("fees", fees),
            _checked_rates("slippage", slippage),
            checks.number("fee_per_share", fee_per_share, at_least=0),
            checks.number("min_fee", min_fee, at_least=0),
            None if lot is None else checks.number("lot", lot, above=0),
            checks.number("min_order", min_order, at_least=0),
        )

    @property
    def proportional(self) -> Self:
        """With only the costs that are a share of the value traded. They alone are the same for any account."""
        return type(self)(self.fees, self.slippage)

    @property
    def is_proportional(self) -> bool:
        return not (self.is_lumpy or self.fee_per_share)

    @property
    def is_lumpy(self) -> bool:
        """Whether an order cannot be of just any size."""
        return bool(self.min_fee or self.lot or self.min_order)

    @property
    def dearest(self) -> Costs:
        return Costs(*(max(each.values()) if isinstance(each, dict) else each for each in (self.fees, self.slippage)))

    def costs(self, assets: Sequence[str]) -> Costs:
        """With an array for each rate."""
        return Costs(*(_for_each(rates, assets) for rates in (self.fees, self.slippage)))

    def tariff(self, assets: Sequence[str], prices: Floats) -> Tariff:
        is_alike = not (isinstance(self.fees, dict) or isinstance(self.slippage, dict))
        costs, rows = Costs(self.fees, self.slippage) if is_alike else self.costs(assets), np.empty((3, len(assets)))
        (rows[0], rows[1]), rows[2], least = costs.rates, costs.slippage, max(self.min_order, self.min_fee)
        return prices, rows[0], rows[1], rows[2], self.fee_per_share, self.min_fee, self.lot or 0.0, least

    def for_an_index(self) -> Self:
        """For a series that is none of the assets. It has no shares, and the rates of the others or else the lowest."""
        fees, slippage = (
            each.get(OTHERS, min(each.values())) if isinstance(each, dict) else each
            for each in (self.fees, self.slippage)
        )
        return replace(self, fees=fees, slippage=slippage, fee_per_share=0.0, lot=None)

    def require_to_suit(self, universe: Universe, means: float) -> None:
        """`means` are the most that the account could buy with all that is paid in."""
        for name in ("fees", "slippage"):
            _require_names(name, getattr(self, name), universe.names)
        if self.is_proportional:
            return
        if universe.is_compounded and (self.lot or self.fee_per_share):
            raise InputError(
                "These prices were compounded from returns, so they have no real shares to size a lot or to charge "
                "for. Give real prices, or leave out lot and fee_per_share."
            )
        cheapest = min(bars.close[0] for bars in universe.assets)
        least = {
            f"At the first prices, a lot of {self.lot or 0:g} costs at least": (self.lot or 0) * cheapest,
            "min_order is": self.min_order,
            "With min_fee, the least order takes": 2 * self.min_fee,
        }
        for what, needed in least.items():
            if needed > means:
                raise InputError(
                    f"{what} {amount(needed)}, and the account has only {amount(means)} to spend, so it could not "
                    "trade. Give more capital, or make that setting smaller."
                )
        if self.fee_per_share >= (usual := np.median([np.median(bars.close) for bars in universe.assets])) / 4:
            raise InputError(
                f"fee_per_share is {self.fee_per_share:g}, and a share usually costs {amount(usual)}. Give it in the "
                "prices' currency: half a cent is 0.005. For a charge on each order, give min_fee."
            )


def _checked_rates(name: str, rates: Any) -> ByAsset:
    if not isinstance(rates, Mapping | pd.Series):
        return Costs.checked_rate(name, rates)
    found = {str(asset): Costs.checked_rate(f"{name} of {asset}", rate) for asset, rate in rates.items()}
    if not found or len(found) < len(rates):
        raise InputError(f"{name} must be one number, or name each asset once, as in {{'SPY': 0.0001, '*': 0.001}}.")
    return found


def _require_names(name: str, rates: ByAsset, assets: Sequence[str]) -> None:
    if not isinstance(rates, dict):
        return
    if unknown := sorted(rates.keys() - {OTHERS, *assets}):
        raise InputError(f"{name} names {listed(unknown, 4)}, which is not among the assets: {listed(assets)}.")
    if OTHERS not in rates and (missing := [asset for asset in assets if asset not in rates]):
        raise InputError(
            f"{name} has no rate for {listed(missing, 4)}. Name every asset, or give the others' rate, as in "
            f"--{name} 0.001,SPY=0.0001 (in Python, {{'*': 0.001, 'SPY': 0.0001}})."
        )


def _for_each(rates: ByAsset, assets: Sequence[str]) -> Floats:
    if isinstance(rates, dict):
        return np.array([rates[asset if asset in rates else OTHERS] for asset in assets])
    return np.full(len(assets), rates)


@inlined
def cost_rate(is_buying: Mask, i: int, tariff: Tariff) -> Value:
    """The cost of an order over its value, which is negative for a sale."""
    per_share = tariff[_PER_SHARE] / tariff[PRICES][i] if tariff[_PER_SHARE] > 0 < tariff[PRICES][i] else 0.0
    return where(is_buying, tariff[_BUYING_RATE][i] + per_share, -tariff[_SELLING_RATE][i] - per_share)


@inlined
def linear_cost(change: Value, i: int, tariff: Tariff) -> Value:
    """What an order would cost with no least fee."""
    return change * cost_rate(change >= 0, i, tariff)


@inlined
def order_cost(change: float, i: int, tariff: Tariff) -> float:
    cost: float = linear_cost(change, i, tariff)
    return max(cost, tariff[_MIN_FEE] + abs(change) * tariff[_SLIPPAGE][i]) if tariff[_MIN_FEE] and change else cost


@inlined
def is_lumpy(tariff: Tariff) -> bool:
    return tariff[LOT] + tariff[_LEAST_ORDER] > 0


@inlined
def kept(held: Value, wanted: Value) -> Value:
    """What is left of a holding before its order adds any exposure."""
    return smaller(larger(wanted, smaller(held, 0.0)), larger(held, 0.0))


@inlined
def shares_after(shares: float, wanted: float, price: float, lot: float) -> float:
    """Dividing by the price would leave whole lots a little out."""
    return shares + lot * np.rint((wanted / price - shares) / lot) if lot and wanted else wanted / price


@inlined
def allowed(held: float, wanted: float, i: int, tariff: Tariff, at_most: bool) -> float:
    """The holding nearest to `wanted`, or `at_most` as large, that an order can reach. One can always close it."""
    step, least, side = tariff[LOT] * tariff[PRICES][i], tariff[_LEAST_ORDER], np.sign(wanted)
    if step:
        lots = side * (wanted - held) / step
        wanted = held + side * step * np.floor(lots + (0.0 if at_most else 0.5) + 1e-9)  # no tie is left to rounding
    if wanted * side <= 1e-9 * step:
        return 0.0
    if abs(wanted - held) < least * (1 - 1e-9):
        return held if held * side > 0 else 0.0
    return wanted


@step_kernel
def _cut(held: float, wanted: Floats, i: int, by: float, to: float, leverage: float, tariff: Tariff) -> float:
    """Make a holding smaller `by` at least so much, as far as `to`. Returns the room that it makes under the cap."""
    before: float = wanted[i]
    by = max(by, 1e-6 * tariff[LOT] * tariff[PRICES][i])  # less would pass for rounding
    wanted[i] = allowed(held, np.sign(before) * max(abs(before) - by, abs(to)), i, tariff, True)
    saved = order_cost(before - held, i, tariff) - order_cost(wanted[i] - held, i, tariff)
    return abs(before) - abs(float(wanted[i])) + leverage * saved


@step_kernel
def _sift(keys: Floats, places: Floats, at: int, count: int) -> None:
    """In a heap with the largest key on top. Few are ever taken from it, so sorting them all would be slower."""
    while 2 * at + 1 < count:
        child = 2 * at + 1 + (keys[min(2 * at + 2, count - 1)] > keys[2 * at + 1])
        if keys[child] <= keys[at]:
            return
        keys[at], keys[child] = keys[child], keys[at]
        places[at], places[child] = places[child], places[at]
        at = child


@step_kernel
def _queue(stage: int, held: Floats, wanted: Floats, space: Floats) -> int:
    """Heap up the holdings that give way at this stage, and return their number."""
    tradable, surplus, keys, places, count = space[0], space[2], space[3], space[4], 0
    for i in range(len(held)):
        added = abs(wanted[i] - kept(held[i], wanted[i]))
        keys[count], places[count] = -added if stage == _ADDING else surplus[i], i
        if stage == _SELLING:
            count += not np.isnan(tradable[i])
        else:
            count += (added > 0) & ((stage == _ADDING) | (surplus[i] > 0))
    for at in range(count // 2 - 1, -1, -1):
        _sift(keys, places, at, count)
    return count


@step_kernel
def round_orders(
    held: Floats,
    settled: Floats,
    may_sell: bool,
    equity: float,
    cap: float,
    tariff: Tariff,
    space: Floats,
    wanted: Floats,
) -> None:
    """Make the `wanted` values such as the broker takes, unless they are as `settled`, and keep them within the cap.

    Purchases that were rounded up give way first, then the smallest purchases, and last what it `may_sell`. `space` has
    WORKING_ROWS. The first is NaN for what cannot be traded, and the second is left alone.
    """
    surplus, keys, places, excess = space[2], space[3], space[4], -(cap + ROUNDING) * equity
    for i in range(len(held)):
        exact = wanted[i]
        if exact != settled[i]:
            wanted[i] = allowed(held[i], exact, i, tariff, False)
        surplus[i] = abs(wanted[i]) - abs(exact)
        excess += abs(wanted[i]) + cap * order_cost(wanted[i] - held[i], i, tariff)
    for stage in range(_SELLING + may_sell):
        for count in range(_queue(stage, held, wanted, space) if excess > 0 else 0, 0, -1):
            i = int(places[0])
            if stage != _SELLING:
                by = surplus[i] if stage == _ROUNDED_UP else excess + ROUNDING * equity
                excess -= _cut(held[i], wanted, i, by, kept(held[i], wanted[i]), cap, tariff)
            while stage == _SELLING and excess > 0 and abs(wanted[i]) > cap * order_cost(-held[i], i, tariff):
                least = tariff[_LEAST_ORDER] - abs(wanted[i] - held[i])
                excess -= _cut(held[i], wanted, i, max(1.01 * excess + ROUNDING * equity, least), 0.0, cap, tariff)
            if excess <= 0:
                return
            keys[0], places[0] = keys[count - 1], places[count - 1]
            _sift(keys, places, 0, count - 1)
