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
    assert sum(each["gain"] for each in whole.summary()["assets"].values()) == pytest.approx(
        whole.equity.iloc[-1] - 1e5
    )
    portfolio = whole.portfolio()
    assert portfolio.value().iloc[-1] - portfolio.init_cash == pytest.approx(whole.equity.iloc[-1] - 100_000)
    assert portfolio.assets()["A0"][HALT - 1 : HALT + 30].nunique() == 1
    assert (whole.steps["long"] + whole.steps["short"])[HALT + 30] <= 1 + 1e-9
    assert "sale was undone" in whole._repr_html_() and "undone" not in early._repr_html_()


@pytest.mark.parametrize("halts", [2, 4])
@pytest.mark.parametrize("seed", range(12))
def test_once_prices_are_back_buying_and_holding_has_what_it_would_have_with_no_halts(seed, halts):
    """Halts nest, overlap and coincide, and the others move far meanwhile."""
    generator, closes = np.random.default_rng(seed), market(5, 200, seed, volatility=0.04)
    truth, starts = 100_000 * (closes / closes.iloc[0]).mean(axis=1), generator.choice([5, 30, 55, 80], halts)
    for place, start in enumerate(starts):
        closes.iloc[start : start + generator.choice([15, 40, 90]), place] = np.nan
    account = ll.allocate(closes, fees=0, jumps="keep")
    assert_allclose(account.steps["buy_and_hold"][170:], truth[170:], rtol=1e-9 if halts == 2 else 0.005)
    account.portfolio()


@pytest.mark.parametrize("kind", ["invest", "allocate", "yearly"])
@pytest.mark.parametrize(("halts", "other"), [(2, 2), (0.27, 0.35)])
def test_the_proceeds_of_a_sale_that_is_undone_earn_nothing(kind, halts, other):
    closes = pd.DataFrame(100.0, pd.bdate_range("2021-01-01", periods=150), ["halts", "other"])
    closes.iloc[80:, 1] *= other
    account = ACCOUNTS[kind](halted(closes, 40, halts), fees=0)
    assert account.equity.iloc[-1] == pytest.approx(50_000 * (halts + other))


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


def test_a_short_can_be_ruined_by_the_reopening():
    closes = pd.DataFrame(100.0, pd.RangeIndex(150), ["halts", "other"])
    account = ACCOUNTS["short"](halted(closes, 40, 4), fees=0)
    assert account.summary()["debt"] == pytest.approx(50_000) and "ruined on bar 100" in account._repr_html_()
    account.portfolio()
