import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import leaderlab as ll
from account_reference import RULES, market, ragged, with_opens
from leaderlab.analysis.copies import Copies
from leaderlab.engine import investment
from leaderlab.markets.building import as_universe


@pytest.mark.parametrize("keep_drift", [False, True])
def test_copies_keep_correlations_of_either_sign_and_stay_valid_bars(keep_drift):
    closes = market(3, 2000)
    closes["A2"] = 1000 / closes["A2"]
    copy = Copies(as_universe(with_opens(closes), are_read=True), keep_drift, True).drawn(np.random.default_rng(0))
    real, copied = (np.diff(np.log(each), axis=0) for each in (closes, copy.closes))
    assert_allclose(np.corrcoef(copied.T), np.corrcoef(real.T), atol=0.01)
    assert abs(np.corrcoef(real[:, 0], copied[:, 0])[0, 1]) < 0.1
    assert np.allclose(copy.closes[-1], closes.iloc[-1]) == keep_drift
    for bars in copy.assets:
        assert (bars.high >= np.maximum(bars.open, bars.close)).all()
        assert (bars.low <= np.minimum(bars.open, bars.close)).all()


def test_a_copys_figure_is_the_sharpe_ratio_of_a_whole_account_on_it():
    closes = ragged()
    account = ll.invest(closes, RULES)
    copy = Copies(account._universe, False, False).drawn(np.random.default_rng([7, 0x6C75636B, 0, 9]))
    again = ll.invest(pd.DataFrame(copy.closes, closes.index), RULES)
    assert account.luck(11, seed=7)["copy_sharpes"][9] == pytest.approx(again.summary()["sharpe"])


def test_no_edge_is_claimed_on_simulated_prices_with_no_memory():
    one, other = (ll.simulate(0.5, 300, seed=seed) for seed in (1, 2))
    for prices in (one, {"one": one, "other": other}):
        account = ll.invest(prices, RULES)
        assert "no_memory" in account.luck(1)["doubts"] and account.summary()["command"] is None


def test_an_edge_is_found_in_trends_and_not_in_noise_or_drift():
    trending = pd.DataFrame({seed: ll.simulate(0.7, 1000, seed=seed).to_numpy() for seed in range(4)})
    assert ll.invest(trending, RULES).luck(39)["edge"]
    noise = [ll.invest(market(4, 500, seed), RULES, rate=0.05).luck(39) for seed in range(12)]
    assert not any(luck["edge"] for luck in noise)
    assert 0.3 < np.mean([luck["p_value"] for luck in noise]) < 0.8
    rising = ll.invest(market(4, 1000).mul(np.exp(0.002 * np.arange(1000)), axis=0), "hold").luck(39)
    assert rising["p_value"] <= 0.05 and "drift" in rising["doubts"]


def test_the_interval_covers_the_mean_sharpe_ratio_of_an_account_that_learns_a_drift():
    moves = np.random.default_rng(0).normal(0.001, 0.01, (300, 600))
    accounts = [ll.invest(100 * np.exp(each.cumsum()), ["hold", "opposite:hold"], fees=0) for each in moves]
    mean = np.mean([account._history.sharpe for account in accounts])
    low, high = np.transpose([account.luck(1)["sharpe_interval"] for account in accounts])
    assert np.mean((low <= mean) & (mean <= high)) >= 0.93


@pytest.mark.parametrize("rules", [RULES, [ll.with_exits("trend:lookback=5", max_bars=3), "hold"]])
def test_a_learners_copies_are_the_same_alone_beside_others_and_out_of_lanes(rules, monkeypatch):
    accounts = [ll.invest(ragged(), rules, learner) for learner in ("fpl", "ftl")]
    together = accounts[0]._evidence(accounts[1:], 5)
    monkeypatch.setattr(investment, "_MOST_CELLS_IN_RERUNS", 0)
    for account, found in zip(accounts, together, strict=False):
        alone = account.luck(5)
        assert_allclose(found.copy_sharpes, alone["copy_sharpes"])
        assert_allclose(found.timing_copy_sharpes, alone["timing_copy_sharpes"])
