"""Money that comes and goes, and the user's own benchmark."""

from functools import partial

import empyrical
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import leaderlab as ll
from account_reference import RULES, market, with_opens

SIXTY_FORTY = {"60/40": {"A0": 0.6, "A1": 0.3}}
ACCOUNTS = {
    "rules": lambda closes, **terms: ll.invest(closes, RULES, **terms),
    "assets": lambda closes, **terms: ll.allocate(closes, every="quarter", **terms),
    "strategies": lambda closes, **terms: ll.allocate(closes, strategies=["equal", "inverse-vol"], **terms),
    "with cash": lambda closes, **terms: ll.allocate(closes, strategies=SIXTY_FORTY, every="year", rate=0.03, **terms),
}
TIME_WEIGHTED = ["total_return_pct", "cagr", "volatility", "sharpe", "sortino", "max_drawdown_pct"]


@pytest.mark.parametrize("kind", ACCOUNTS)
@pytest.mark.parametrize("deposit", [30_000, -2_000, {"2001-06-13": 4e5, "2001-12-08": -3e5}])
def test_a_deposit_is_never_a_gain_for_the_account_or_a_benchmark(kind, deposit):
    plain, paid = (ACCOUNTS[kind](market(), fees=0, benchmark="A2", deposit=each) for each in (0, deposit))
    assert_allclose(paid.returns, plain.returns, atol=1e-12)
    ours, theirs = paid.summary(), plain.summary()
    for one, other in [(ours, theirs), *zip(ours["benchmarks"].values(), theirs["benchmarks"].values(), strict=True)]:
        assert [one[key] for key in TIME_WEIGHTED] == pytest.approx([other[key] for key in TIME_WEIGHTED])
        assert one["deposited"] == ours["deposited"] != 0
    assert paid.trades()["gain"].sum() + ours["financing"] == pytest.approx(
        ours["final_equity"] - 100_000 - ours["deposited"]
    )
    assert paid.luck(9)["p_value"] == plain.luck(9)["p_value"]
    paid.portfolio()


def test_monthly_deposits_buy_at_each_later_months_first_close():
    prices = market(1)["A0"]
    firsts = prices.groupby(prices.index.to_period("M")).head(1)
    account = ll.invest(prices, "hold", fees=0, risk=None, capital=10_000, deposit=1_000)
    summary, amounts = account.summary(), np.append(10_000, np.full(len(firsts) - 1, 1_000))
    assert summary["final_equity"] == pytest.approx((amounts / firsts).sum() * prices.iloc[-1])
    assert summary["deposited"] == amounts[1:].sum()
    years = (prices.index[-1] - firsts.index).days.to_numpy() / 365
    assert amounts @ (1 + summary["money_weighted_return"]) ** years == pytest.approx(
        summary["final_equity"], rel=1e-11
    )
    assert summary["equity_in_cash"] == amounts.sum()


def test_a_gain_that_is_only_the_deposits_is_called_a_loss():
    prices = pd.Series(np.linspace(100, 80, 300), pd.bdate_range("2020", periods=300))
    account = ll.invest(prices, "hold", risk=None, capital=1_000, deposit=1_000)
    assert account.equity.iloc[-1] > 10_000
    assert "The account lost money" in account._repr_html_()
    assert "no_gain" in account.luck(9)["doubts"]


@pytest.mark.parametrize(("freq", "total"), [("QE", 27 * 3), ("ME", 27), ("W", 6), (None, 1)])
def test_a_month_is_a_month_on_any_bars(freq, total):
    prices = market(1, 28, freq=freq or "B")["A0"]
    prices = prices if freq else prices.to_numpy()
    assert ll.invest(prices, "hold", risk=None, deposit=1).summary()["deposited"] == total


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_dated_amounts_wait_for_the_next_bar_and_those_of_the_warm_up_for_the_first(zone):
    times = ["2001-01-10", "2001-06-02", "2001-06-04 14:30", "2001-06-04", "2001-03-01"]
    deposit = pd.Series([5.0, 1, 2, 4, np.nan], pd.to_datetime(times, format="ISO8601"))
    account = ll.invest(market().tz_localize(zone), RULES, deposit=deposit)
    paid = account.steps.set_index("time")["deposit"].tz_localize(None)
    assert paid[paid != 0].to_dict() == {pd.Timestamp("2001-02-12"): 5, pd.Timestamp("2001-06-04"): 7}
    assert (account.summary()["capital"], account.summary()["deposited"]) == (100_000, 12)


def test_an_asset_with_no_price_gets_its_part_on_its_next_bar():
    closes = pd.DataFrame(10.0, pd.bdate_range("2020", periods=9), ["a", "b"]) + np.arange(9)[:, None] * 1e-9
    closes.iloc[4, 1] = np.nan
    account = ll.allocate(
        closes, fees=0, capital=100, strategies={"x": {"a": 0.5, "b": 0.5}}, deposit={closes.index[4]: 100}
    )
    assert_allclose(account.shares.iloc[3:6], [[5, 5], [10, 5], [10, 10]], rtol=1e-6)
    assert account.fills().query("shares > 1")["reason"].tolist() == ["signal", "signal", "deposit", "deposit"]


@pytest.mark.parametrize("fill", ["close", "next-open"])
def test_a_withdrawal_that_cannot_be_met_ends_the_account(fill, tmp_path):
    terms = {"capital": 10_000, "deposit": -3_000, "min_fee": 2, "fill": fill, "benchmark": "A0"}
    account = ll.invest(with_opens(market(2)), "hold", risk=None, band=False, **terms)
    summary = account.summary()
    assert (summary["ruined_on"], summary["ran_out"], summary["final_equity"]) == ("2001-05-01", True, 0)
    assert account.fills()["reason"].tolist()[-2:] == ["withdrawal"] * 2
    assert 9_000 < summary["paid_out"] == pytest.approx(10_000 + account.trades()["gain"].sum())
    assert summary["total_return_pct"] == pytest.approx(100 * ((1 + account.returns).prod() - 1))
    assert summary["max_drawdown_pct"] < 30 and summary["sharpe"] is not None
    assert "The money ran out on 2001-05-01" in account._repr_html_()
    assert not account.orders()["order"].any()
    assert account.portfolio().total_profit() == pytest.approx(summary["paid_out"] - 10_000)
    account.luck(9)
    account.report(tmp_path / "out.pdf")


def test_with_a_least_fee_deposits_leave_the_band_as_it_is_and_parts_stay_true():
    plain, paid = (ll.invest(market(), RULES, deposit=each, min_fee=1e-9) for each in (0, 1))
    assert paid.summary()["turnover"] == pytest.approx(plain.summary()["turnover"], rel=0.01)
    account = ll.invest(market(), RULES, capital=5_000, deposit=700, min_fee=1, lot=1)
    assert_allclose(account.between("2001-10-02").equity, account.equity["2001-10-01":], rtol=1e-12)


@pytest.mark.parametrize("keep", [partial(ll.allocate, every="year"), partial(ll.invest, experts="hold", risk=None)])
def test_deposits_that_are_too_small_for_an_order_add_up_to_one(keep):
    prices = pd.Series(10 + np.arange(120) * 1e-6, pd.bdate_range("2020", periods=120))
    account = keep(prices, fees=0, capital=20_000, deposit=400, min_order=500, lot=1)
    assert account.fills()["time"].dt.month.tolist() == [1, 3, 5]
    assert account.fills()["shares"].tolist() == pytest.approx([2000, 80, 80], abs=1)


@pytest.mark.parametrize("fill", ["close", "next-open"])
def test_taking_nearly_everything_out_borrows_nothing_and_leaves_the_returns(fill):
    bars = with_opens(market(2))
    plain = ll.allocate(bars, "uniform", every="year", fill=fill)
    account = ll.allocate(
        bars, "uniform", every="year", fill=fill, deposit={"2001-06-13": -0.999 * plain.equity["2001-06-13"]}
    )
    assert_allclose(account.returns, plain.returns, atol=0.0006)
    assert account.steps["long"].max() <= 1 + 1e-9
    account.portfolio()


@pytest.mark.parametrize("year", [1, 4, 52, 252])
def test_without_dates_a_year_has_twelve_deposits(year):
    prices = market(1, 2 * year + 1)["A0"].to_numpy()
    assert ll.allocate(prices, deposit=1, periods_per_year=year).summary()["deposited"] == 24


def test_a_deposit_during_a_halt_is_not_taken_for_what_the_proceeds_earned():
    closes = pd.DataFrame(10.0, pd.bdate_range("2020", periods=40), ["a", "b"]) + np.arange(40)[:, None] * 1e-9
    closes.iloc[5:30, 1] = np.nan
    account = ll.allocate(closes, fees=0, capital=100, deposit={closes.index[20]: 900})
    assert account.equity.iloc[-1] == pytest.approx(1000)


def test_parts_add_up_and_their_benchmarks_start_from_the_same_equity():
    account = ll.invest(market(), RULES, deposit=5_000, benchmark="A0", fees=0)
    early, late = account.between(None, "2001-10-01"), account.between("2001-10-02")
    assert early.summary()["deposited"] + late.summary()["deposited"] == account.summary()["deposited"]
    assert_allclose(pd.concat([early.returns, late.returns]), account.returns, atol=1e-14)
    steps, prices = late.steps.set_index("time"), market()["A0"]
    shares = (early.equity.iloc[-1] / prices["2001-10-01"]) + (steps["deposit"] / prices).sum()
    assert steps["benchmark"].iloc[-1] == pytest.approx(shares * prices.iloc[-1])
    assert late.portfolio().total_profit() == pytest.approx(late.trades()["gain"].sum())


def test_the_walk_forward_choice_counts_no_deposit_as_a_gain():
    account = ll.invest(market(bars=900), RULES, deposit=50_000)
    walk = ll.compare(account, "ftl").summary()["walk_forward"]
    assert abs(walk["gain"]) < 0.3 * account.summary()["deposited"]


@pytest.mark.parametrize(
    ("deposit", "message"),
    [
        ({"1999-01-01": 5, "2001-03-01": 5}, "1 of the 2 deposits, the first on 1999-01-01, lie outside"),
        ({"2030-01-01": 5}, "lie outside the prices, which run from 2001-01-01 to 2002-07-12"),
        ({"01/02/2001": 5}, "not dates such as"),
        (pd.Series([5.0, 5.0]), "but not both"),
        ([5, 5], "cannot be read as amounts"),
        ("1,000", "as a plain number"),
        (np.inf, "must be a finite number"),
        ({"2001-01-05": -100_000}, "take all its capital"),
    ],
)
def test_bad_deposits_are_refused(deposit, message):
    with pytest.raises(ll.InputError, match=message):
        ll.invest(market(), RULES, deposit=deposit)


def test_every_row_of_a_file_counts(tmp_path):
    (file := tmp_path / "in.csv").write_text(
        "Date,Type,Amount\n2001-05-02,Withdrawal,($50.25)\n2001-03-01,Deposit,500\n2001-03-01,Deposit,500\n"
    )
    for source in (file, f"{file}:Amount", pd.read_csv(file)):
        assert ll.allocate(market(), deposit=source).summary()["deposited"] == 949.75


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Date,Type,Amount\n2001-03-01,Deposit,500\n2001-05-02,Withdrawal,50", "line 3.*called a withdrawal"),
        ("Date,Withdrawals\n2001-03-01,500\n2001-05-02,50", "line 2.*called a withdrawal"),
        ("Date,Deposit,Withdrawal\n2001-03-01,500,\n2001-05-02,,50", "one column of dates and one of amounts"),
        ("Date,Amount\n2001-03-01,n/a\n2001-05-02,50", "is no amount"),
        ("Amount\n500\n50", "one column of dates"),
    ],
)
def test_a_file_that_may_mean_other_amounts_is_refused(tmp_path, text, message):
    (file := tmp_path / "in.csv").write_text(text)
    with pytest.raises(ll.InputError, match=message):
        ll.allocate(market(), deposit=file)


def test_the_figures_against_a_benchmark_are_empyricals():
    closes = market(4)
    index = closes.pop("A3")
    account = ll.allocate(closes, benchmark=index.drop(index.index[[40, 41, 200]]), deposit=900)
    index.iloc[[40, 41, 200]] = np.nan
    summary, own, theirs = account.summary(), account.returns, index.ffill().pct_change().iloc[1:]
    alpha, beta = empyrical.alpha_beta(own, theirs)
    assert (summary["alpha"], summary["beta"]) == pytest.approx((alpha, beta), rel=1e-9)
    assert summary["tracking_error"] == pytest.approx(empyrical.annual_volatility(own - theirs), rel=1e-9)
    assert summary["information_ratio"] == pytest.approx(empyrical.excess_sharpe(own, theirs) * 252**0.5, rel=1e-9)
    assert "Benchmark: A3" in [
        text.get_text() for text in account.plot("drawdown", Figure().subplots()).get_legend().get_texts()
    ]


def test_a_benchmark_meets_the_close_of_its_own_date_whatever_its_stamps():
    prices = market(1)["A0"]
    stamped = prices.set_axis(prices.index + pd.Timedelta(hours=16)).tz_localize("America/New_York")
    for own, other in ((prices, stamped), (stamped, prices), (prices.resample("W-FRI").last(), prices)):
        summary = ll.invest(own, "hold", fees=0, risk=None, benchmark=other).summary()
        assert (summary["beta"], summary["tracking_error"]) == pytest.approx((1, 0), abs=1e-9)
        assert summary["information_ratio"] is None


@pytest.mark.parametrize(
    ("benchmark", "message"),
    [
        ({"A0": 0.6, "A1": 0.4}, "Name one of them"),
        ("SPY", "not among the assets: A0, A1, A2"),
        (market(1).iloc[5:], "has prices from 2001-01-08 to 2002-07-12, and the account runs from 2001-01-01"),
        (market(1).iloc[:-30], "Give it prices for all that time"),
        (market(1).iloc[::3], "same kind of bars"),
        (
            market(1).pct_change().dropna(),
            "The benchmark: .*look like returns.*FILE:values=returns .in Python, ll.read_prices",
        ),
    ],
)
def test_a_benchmark_that_does_not_fit_is_refused(benchmark, message):
    with pytest.raises(ll.InputError, match=message):
        ll.allocate(market(bars=400).iloc[:400], benchmark=benchmark)
