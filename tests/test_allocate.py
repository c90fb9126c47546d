import json
import shlex

import numpy as np
import pandas as pd
import pypdf
import pytest

import leaderlab as ll
import reference_rules as reference
from leaderlab.learners import LEARNERS


def closes(bars=260, seed=0):
    moves = np.random.default_rng(seed).normal([0.002, 0.001, 0, -0.002], [0.04, 0.03, 0.01, 0.02], (bars, 4))
    return pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), pd.bdate_range("2020-01-01", periods=bars), list("abcd"))


def ragged():
    """`b` lists late, `d` stops, and `a` has holidays, one of them on the first bar of March."""
    table = closes()
    table.iloc[:50, 1], table.iloc[150:, 3], table.iloc[[20, 43, 100], 0] = np.nan, np.nan, np.nan
    return table


@pytest.mark.parametrize("every", [1, 21])
@pytest.mark.parametrize("fee", [0, 0.002])
def test_the_account_is_the_exponentiated_gradient_with_costs_on_drifted_holdings(fee, every):
    table = closes()
    account = ll.allocate(table, "hedge:rate=2", fee, 1000, every=every)
    np.testing.assert_allclose(account.equity, 1000 * reference.allocate(table.to_numpy(), 2, fee, every), rtol=1e-11)
    summary, values = account.summary(), account.shares * table
    np.testing.assert_allclose(account.weights[:-1], values.div(values.sum(axis=1), axis=0)[:-1], atol=1e-12)
    even, held = (summary["benchmarks"][name]["final_equity"] for name in ("equal_weights", "buy_and_hold"))
    assert even == pytest.approx(1000 * reference.allocate(table.to_numpy(), 0, fee, every)[-1])
    assert held == pytest.approx(1000 / (1 + fee) * (table.iloc[-1] / table.iloc[0]).mean())
    assert account.portfolio().value().iloc[-1] == pytest.approx(summary["final_equity"])


def test_the_best_mix_is_the_fixed_point_of_covers_iteration():
    table = closes(seed=4)
    relatives, mix = (table / table.shift()).to_numpy()[1:], np.full(4, 0.25)
    for _ in range(3000):
        mix *= (relatives / (relatives @ mix)[:, None]).mean(axis=0) ** 200
        mix /= mix.sum()
    assert np.count_nonzero(mix > 0.01) > 1
    account = ll.allocate(table, capital=1, fees=0.01)
    summary = account.summary()
    assert (
        summary["best_mix_equity"]
        == account.best_mix_equity.iloc[-1]
        == pytest.approx((relatives @ mix).prod(), rel=1e-8)
    )
    assert summary["regret"] == pytest.approx(np.log(summary["best_mix_equity"] / summary["equity_before_costs"]))


@pytest.mark.parametrize("every", ["bar", "month"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_any_learner_keeps_its_bound_and_sees_no_future(learner, every):
    table = ragged()
    account = ll.allocate(table, learner, every=every)
    summary = account.summary()
    assert summary["bound_held"] is (None if learner in ("uniform", "tracker") else True)
    assert summary["regret"] <= (summary["regret_bound"] or np.inf)
    for cut in (45, 66, 155):
        early = ll.allocate(table[:cut].dropna(axis=1, how="all"), learner, every=every)
        np.testing.assert_allclose(early.weights, account.weights[:cut][early.weights.columns], atol=1e-12)
        np.testing.assert_allclose(early.equity, account.equity[:cut], rtol=1e-12)
    np.testing.assert_allclose(ll.allocate(table.iloc[:, ::-1], learner, every=every).equity, account.equity, rtol=1e-7)


def test_a_learner_that_breaks_its_bound_is_caught():
    class Stubborn(ll.Learner):
        def start(self, experts):
            return []

        def decide(self, state, experts):
            return np.eye(experts)[-1]

        def update(self, *_):
            return 0.01

    assert ll.allocate(closes(), Stubborn()).summary()["bound_held"] is False


@pytest.mark.parametrize("every", ["bar", "month"])
def test_assets_sleep_before_they_list_and_after_they_stop(every):
    account = ll.allocate(table := ragged(), every=every)
    shares, first = account.shares, 50 if every == "bar" else table.index.get_loc("2020-04-01")
    assert (np.flatnonzero(shares["b"])[0], np.flatnonzero(shares["d"])[-1]) == (first, 158)
    assert (shares >= 0).all(axis=None)
    np.testing.assert_allclose(account.steps["long"], 1, atol=1e-12)
    np.testing.assert_allclose(account.weights.sum(axis=1), 1)
    assert not shares["a"].diff()[table["a"].isna()].any()


def test_every_month_trades_on_its_first_bar_and_after_a_holiday_there():
    table = closes(90)
    table.loc["2020-03-02", "a"] = np.nan
    account = ll.allocate(table, every="month")
    days = account.steps.query("traded > 0")["time"].dt.strftime("%m-%d").tolist()
    assert days == ["01-01", "02-03", "03-02", "03-03", "04-01", "05-01"]
    assert not account.orders()["order"].any()
    fresh = account.orders(holdings={"cash": 1000})
    np.testing.assert_allclose(fresh["target"] * fresh["price"], account.weights.iloc[-1] * 1000 / 1.0005)


def test_the_next_orders_are_the_trades_of_a_longer_run():
    table = ragged()
    for every, last in (("bar", 120), ("month", table.index.get_loc("2020-06-01"))):
        orders = ll.allocate(table[: last + 1], "fpl", every=every).orders()
        np.testing.assert_allclose(orders["target"], ll.allocate(table, "fpl", every=every).shares.iloc[last])


def test_refusals_name_their_cause():
    for cause, call in {
        "no dates": lambda: ll.allocate(closes().to_numpy(), every="month"),
        "Choose from: bar, day": lambda: ll.allocate(closes(), every="often"),
        "every must be": lambda: ll.allocate(closes(), every=0),
        "at least two": lambda: ll.allocate(closes()[:1]),
        "positive prices": lambda: ll.allocate(closes() - 100),
        "capital": lambda: ll.allocate(closes(), capital=0),
    }.items():
        with pytest.raises(ll.InputError, match=cause):
            call()


def test_the_command_reports_and_repeats_itself(command):
    for name, column in ragged().items():
        column.dropna().rename("Close").rename_axis("Date").to_csv(f"{name}.csv")
    words = "allocate", *(f"{name}.csv" for name in "abcd"), "--every=month", "--fees=0.001"
    status, printed, _ = command(*words, "--trials=19", "--out=result", "--json")
    summary = json.loads(printed)
    assert status == 0
    assert summary["final_equity"] == pytest.approx(ll.allocate(ragged(), fees=0.001, every="month").equity.iloc[-1])
    again = json.loads(command(*shlex.split(summary["command"])[1:], "--no-report", "--json")[1])
    assert again == summary
    text = " ".join(" ".join(page.extract_text() for page in pypdf.PdfReader("result/report.pdf").pages).split())
    for phrase in ("Best mix", "Equal weights", "Buy and hold", "regret bound held", "trading every month"):
        assert phrase in text


def test_a_vanishing_weight_is_not_held():
    account = ll.allocate({"up": 100 * 1.01 ** np.arange(60), "flat": np.full(60, 50.0)}, "hedge:rate=100")
    assert 0 < account.weights["flat"].iloc[-1] < 1e-20
    assert account.orders().loc["flat", "held"] == 0


def test_assets_that_never_have_a_price_together_are_refused():
    prices = closes().iloc[:, :2].set_axis(["early", "late"], axis=1)
    apart = {"early": prices["early"][::2], "late": prices["late"][1::2]}
    with pytest.raises(ll.InputError, match="early hardly ever has a price"):
        ll.allocate(apart)
    assert (ll.allocate({"early": prices["early"], "late": prices["late"][::5]}).shares.iloc[-1] > 0).all()


def test_a_gain_from_markets_that_close_at_different_hours_is_no_edge():
    generator = np.random.default_rng(0)
    world = generator.normal(0, 0.002, 24 * 1500).cumsum().reshape(-1, 24)
    own = generator.normal(0, 0.004, (1500, 3)).cumsum(axis=0)
    apart, together = (ll.allocate(100 * np.exp(world[:, hours] + own), "tracker") for hours in ([6, 16, 21], [21] * 3))
    assert apart.luck(39)["doubts"] == ["late_closes", "same_close"] and "a bar late" in apart._repr_html_()
    assert "late_closes" in ll.allocate(apart._universe.closes, "tracker", every=2).luck(19)["doubts"]
    assert "late_closes" not in together.luck(39)["doubts"]


def test_the_best_mix_of_a_part_leaves_out_an_asset_that_is_gone():
    prices = closes()
    prices.iloc[60:, 0] = np.nan
    mix = ll.allocate(prices).between(prices.index[100]).summary()["best_mix"]
    assert mix[prices.columns[0]] == 0 and sum(mix.values()) == pytest.approx(1)


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_a_file_whose_price_ends_at_zero_is_refused(tmp_path, step):
    prices = closes().iloc[:, :2].set_axis(["good", "bust"], axis=1).rename_axis("date")
    prices.iloc[100:103] = 0
    prices[::step].to_csv(file := tmp_path / "funds.csv")
    assert ll.allocate(ll.read_assets(file)).summary()["final_equity"] > 0
    prices.iloc[200:, 1] = 0
    prices[::step].to_csv(file)
    for given in (ll.read_assets(file), ll.read_assets(file)[5:], {"bust": ll.read_prices(file, "bust")}):
        with pytest.raises(ll.InputError, match=f"bust falls to 0 after {prices.index[199]:%F}"):
            ll.allocate(given)
    assert ll.allocate(ll.read_assets(file)[:190]).summary()["final_equity"] > 0


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_a_file_of_returns_keeps_a_late_joiners_first(tmp_path, step):
    prices = closes().rename_axis("date")
    prices.iloc[:20, 1] = np.nan
    prices.pct_change()[::step].to_csv(file := tmp_path / "returns.csv")
    found = ll.allocate(ll.read_assets(file, values="returns")).equity
    np.testing.assert_allclose(found, ll.allocate(prices).equity)
