"""Nobody can sell an asset while it has no price."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import leaderlab as ll
from account_reference import RULES, market, with_opens

HALT = 60
ACCOUNTS = {
    "invest": lambda prices, **terms: ll.invest(prices, "hold", risk=None, jumps="keep", **terms),
    "short": lambda prices, **terms: ll.invest(prices, "opposite:hold", risk=None, jumps="keep", **terms),
    "allocate": lambda prices, **terms: ll.allocate(prices, jumps="keep", **terms),
    "yearly": lambda prices, **terms: ll.allocate(prices, every="year", jumps="keep", **terms),
}


def halted(closes, bars, move=0.27):
    closes = closes.copy()
    closes.iloc[HALT:, 0] *= move
    closes.iloc[HALT : HALT + bars, 0] = np.nan
    return closes


@pytest.mark.parametrize("kind", ACCOUNTS)
@pytest.mark.parametrize("bars", [9, 10, 11, 40])
def test_the_fall_is_borne_however_long_the_halt(kind, bars):
    flat = pd.DataFrame(100.0, pd.bdate_range("2021-01-01", periods=150), ["halts", "other"])
    steps = ACCOUNTS[kind](halted(flat, bars), fees=0).steps
    for column, side in (("equity", -1 if kind == "short" else 1), ("buy_and_hold", 1)):
        assert_allclose(steps[column], np.where(steps.index < HALT + bars, 100_000, 100_000 - side * 36_500))


@pytest.mark.parametrize("kind", ACCOUNTS)
def test_the_return_of_prices_changes_no_earlier_figure_and_vectorbt_agrees(kind):
    closes = halted(market(3, 150), 30)
    whole, early = ACCOUNTS[kind](closes), ACCOUNTS[kind](closes[: HALT + 30])
    assert_array_equal(whole.equity[: HALT + 30], early.equity)
    portfolio = whole.portfolio()
    assert portfolio.total_profit() == pytest.approx(whole.equity.iloc[-1] - 100_000)
    assert portfolio.assets()["A0"][HALT - 1 : HALT + 30].nunique() == 1
    assert (whole.steps["long"] + whole.steps["short"])[HALT + 30] <= 1 + 1e-9
    assert "sale was undone" in whole._repr_html_() and "undone" not in early._repr_html_()


def test_buying_and_holding_does_not_top_up_what_fell_in_a_halt():
    closes = pd.DataFrame(100.0, pd.RangeIndex(150), ["halts", "other"])
    closes.iloc[120:, 0] = 200.0
    assert ACCOUNTS["invest"](halted(closes, 20), fees=0).steps["buy_and_hold"].iloc[-1] == pytest.approx(77_000)


@pytest.mark.parametrize("fill", ["close", "next-open"])
def test_parts_that_are_cut_in_a_halt_multiply_to_the_whole_and_have_a_ledger(fill):
    closes = halted(market(3, 150), 30)
    account = ll.invest(with_opens(closes), RULES, fees=0.002, rate=0.05, borrow=0.03, fill=fill, jumps="keep")
    for cut in range(HALT + 7, HALT + 33):
        first, second = account.between(None, closes.index[cut]), account.between(closes.index[cut + 1])
        assert_allclose(pd.concat([first.returns, second.returns]), account.returns, atol=1e-12)
        assert second.portfolio().orders.count() and first.portfolio().orders.count()


def test_the_best_mix_knows_of_the_fall():
    closes = market(2, 150, volatility=0.002) * np.exp(np.outer(np.arange(150), [0.004, 0]))
    assert ll.allocate(closes).summary()["best_mix"]["A0"] > 0.99
    assert ll.allocate(halted(closes, 30), jumps="keep").summary()["best_mix"]["A0"] < 0.01


def test_a_collapse_in_a_halt_can_ruin_an_account_that_spent_the_proceeds():
    closes = pd.DataFrame({"halts": 100.0, "other": np.where(np.arange(150) < 80, 100.0, 30.0)})
    account = ll.allocate(halted(closes, 40, 0.01), fees=0, jumps="keep")
    assert account.summary()["debt"] == pytest.approx(49_500 - 30_000) and "ruined on bar 100" in account._repr_html_()
    account.portfolio()
