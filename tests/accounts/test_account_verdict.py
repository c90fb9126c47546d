"""What an account's verdict says is true of its figures."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from account_reference import RULES, market, ragged, with_opens
from leaderlab.analysis import hindsight


def said(account):
    return html.unescape(account._repr_html_())


@pytest.mark.parametrize("seed", range(8))
def test_each_comparison_gives_the_money_and_the_sharpe_ratio(seed):
    account = ll.invest(market(seed=seed), RULES)
    summary, text = account.summary(), said(account)
    names = {"buy_and_hold": "buying and holding", "hold_at_equal_risk": "that rival", "equal_weights": "equal weights"}
    for key, name in names.items():
        other = summary["benchmarks"][key]
        verb, rest = re.search(rf"It (beat|trailed) {name}(.*?(?:\)|ratio)\.)", text).groups()
        assert (verb == "beat") == (summary["final_equity"] > other["final_equity"])
        side = "higher" if summary["sharpe"] > other["sharpe"] else "lower"
        assert side in rest or abs(summary["sharpe"] - other["sharpe"]) < 0.01
        assert ("but" in rest) == (side in rest and (verb == "beat") != (side == "higher"))
    assert f"It made {summary['order_count']:,} orders, with a median size of {summary['median_order']:,.0f}" in text


@pytest.mark.parametrize("leverage", [1, 3])
def test_no_benchmark_borrows_more_than_the_account_may(leverage):
    closes = market(2) * [1, -1] + [0, 200]  # a hedged pair, which is far calmer than either of its legs
    account = ll.invest(closes, "trend:lookback=20", risk=None, leverage=leverage)
    assert max(each["peak_leverage"] for each in account.summary()["benchmarks"].values()) <= leverage
    # With no leverage to scale it by, that benchmark is buying and holding again, and is shown once.
    assert ("Hold, at the same volatility" in said(account)) == (leverage > 1)
    assert "Hold, at the cap on exposure" in said(ll.invest(closes, "trend:lookback=20", risk=None, leverage=0.5))


def test_the_wealth_that_allocate_assures_is_there_despite_holidays():
    """`a` takes the lead on its holiday, so the learner has its jump, and the account does not."""
    closes = pd.DataFrame({"a": [100, 100, np.nan, 150, 150], "b": [100, 100.1, 99.9, 99.9, 99.9]})
    for table, learner in (
        (closes, "ftl"),
        *(
            (ragged(4, 260, seed).apply(lambda each: each * np.linspace(1, 3, len(each))), "adahedge")
            for seed in range(4)
        ),
    ):
        account = ll.allocate(table, learner, jumps="keep")
        summary, assured = account.summary(), re.search(r"assured (\d+)%", said(account))
        assert bool(assured) == (summary["regret_bound"] <= np.log(summary["best_mix_equity"] / summary["capital"]))
        assert not assured or int(assured[1]) / 100 <= summary["equity_before_costs"] / summary["best_mix_equity"]
        assert summary["regret"] + summary["bound_allowance"] == pytest.approx(
            np.log(summary["best_mix_equity"] / summary["equity_before_costs"])
        )


def test_a_gain_below_that_of_cash_is_named_even_with_a_positive_sharpe_ratio():
    account = ll.invest(
        100 * np.tile([1.3, 0.77], 126).cumprod()[:-1], "hold", risk=None, rate=0.3, fees=0, jumps="keep"
    )
    summary = account.summary()
    assert summary["sharpe"] > 0 and 100_000 < summary["final_equity"] < summary["equity_in_cash"]
    assert "less than cash would have earned" in said(account)


def test_no_rival_is_said_to_be_at_equal_risk_without_a_target_for_risk():
    assert "equal risk" not in said(ll.invest(market(), RULES, risk=None))


def test_a_comparison_says_which_learner_has_the_default_prior():
    assert "By default fpl, unlike" in ll.compare(ll.invest(market(), None, "hedge"), "fpl")._repr_html_()


def test_allocate_says_when_it_held_one_asset():
    closes = market(3, 900)
    assert "one asset" not in said(ll.allocate(closes))
    closes.iloc[:500, 1:] = np.nan
    text, day = said(ll.allocate(closes)), closes.index[500].date()
    assert f"From 2001-01-01 to {day} it held one asset, A0" in text and "2 of the 3 assets joined late" in text


def test_a_best_mix_that_did_not_converge_is_not_called_the_best(monkeypatch):
    closes = market(4)
    assert ll.allocate(closes).summary()["best_mix_is_proved"]
    monkeypatch.setattr(hindsight, "_descend", lambda judge, values, tries: np.array([0.4, 0.3, 0.2, 0.1]))
    account = ll.allocate(closes)
    assert not account.summary()["best_mix_is_proved"] and "that a search found" in said(account)


def test_prices_that_may_lack_dividends_are_named(tmp_path):
    bars = with_opens(market(2))
    bars["A0"]["Adj Close"] = bars["A0"]["close"]
    for name, each in bars.items():
        each.to_csv(tmp_path / f"{name}.csv")
    for prices in (bars, ll.read_assets([tmp_path / "A0.csv", tmp_path / "A1.csv"])):
        assert "The prices of A1 are not known to include dividends" in said(ll.allocate(prices))
    for play in (ll.invest, ll.backtest):
        for prices in (bars["A0"], ll.read_prices(tmp_path / "A0.csv"), ll.simulate(seed=1)):
            assert "dividends" not in said(play(prices, "hold"))
        assert "These prices are not known to include dividends" in said(play(bars["A1"], "hold"))


@pytest.mark.parametrize("flaw", ["smoothing", "bounce"])
def test_a_gain_that_needs_the_very_same_close_is_no_edge(flaw):
    generator = np.random.default_rng(1)
    true = market(1, 3000)["A0"]
    closes = true.rolling(2).mean().dropna() if flaw == "smoothing" else true * generator.choice([0.99, 1.01], 3000)
    assert ll.invest(closes, ["trend:lookback=1", "opposite:trend:lookback=1"]).luck(39)["doubts"] == ["same_close"]


def test_an_open_that_only_repeats_the_last_close_does_not_lift_that_doubt():
    closes = market(1, 3000)["A0"].rolling(2).mean().dropna()
    for lag, doubted in ((1, True), (0.7, False)):
        bars = pd.DataFrame({"open": closes - lag * closes.diff().fillna(0), "close": closes})
        account = ll.invest(bars, "trend:lookback=1", fill="next-open")
        assert ("same_close" in account.luck(19)["doubts"]) == doubted


def test_a_slow_trend_does_not_need_the_same_close():
    moves = np.random.default_rng(0).normal(0, 0.01, 3000) + 0.002 * np.sign(np.sin(np.arange(3000) / 80))
    assert ll.invest(100 * np.exp(moves.cumsum()), "trend:lookback=60").luck(39)["edge"]


@pytest.mark.parametrize("charge", ["rate", "borrow"])
def test_the_ledger_works_out_the_interest_itself(charge):
    honest, off = (ll.invest(market(), RULES, **{charge: rate}) for rate in (0.03, 0.0301))
    honest.portfolio()
    vars(honest._review)["history"] = replace(honest._history, books=off._history.books)
    with pytest.raises(ll.LedgerError, match="in the interest"):
        honest.portfolio()
