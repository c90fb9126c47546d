import numpy as np
import pytest

import leaderlab as ll
from leaderlab.trading import significance
from leaderlab.trading.luck import no_edge_copy, rerun_on_copies


def alarm_rate(hurst, steps, paths):
    alarms = 0
    for path in range(paths):
        run = ll.backtest(ll.simulate(hurst, steps, seed=1, path=path))
        copies = rerun_on_copies(run.trades.prices, run.times, run.setup, 19, path)
        alarms += run.summary()["gain"] > copies.gains.max()
    return alarms / paths


def test_false_alarms_come_one_time_in_twenty():
    assert 0.02 <= alarm_rate(0.5, 200, 400) <= 0.085


def test_a_real_edge_is_found():
    assert alarm_rate(0.8, 600, 80) >= 0.65


def test_momentums_growing_gains_do_not_fool_the_test_of_the_best_expert(monkeypatch):
    monkeypatch.setattr(significance, "best_beats", lambda *_: 0.001)
    monkeypatch.setattr(significance, "gain_interval", lambda *_: None)

    def alarms(hurst, paths):
        lucks = [ll.backtest(ll.simulate(hurst, 200, seed=1, path=path)).luck(19, path) for path in range(paths)]
        return np.mean(
            [[luck[f"best_beats_{what}_p_value"] <= 0.05 for what in ("cash", "holding")] for luck in lucks], axis=0
        )

    assert alarms(0.5, 200).max() <= 0.09
    assert alarms(0.2, 30)[0] >= 0.7


def test_copies_keep_the_sizes_of_moves_and_give_holding_no_edge():
    generator = np.random.default_rng(0)
    prices = 10 * np.exp(np.cumsum([0, *[0.3] * 10]))
    copies = np.array([no_edge_copy(prices, generator) for _ in range(4000)])
    np.testing.assert_allclose(np.abs(np.diff(np.log(copies))), 0.3)
    assert abs(copies[:, -1].mean() - 10) < 4 * copies[:, -1].std() / np.sqrt(4000)
    spread = np.array([1.0, -2, 0, 5])
    np.testing.assert_allclose(np.abs(np.diff(no_edge_copy(spread, generator))), [3, 2, 5])


def test_the_experts_are_rerun_on_each_copy(dated_prices):
    last_prices = set()

    def rule(prices):
        last_prices.add(prices.iloc[-1])
        return np.sign(prices.diff())

    result = ll.backtest(dated_prices, [rule], allow_lookahead=True)
    luck = result.luck(trials=25, seed=3)
    assert len(last_prices) == 26
    assert luck["p_value"] == (1 + sum(gain >= result.summary()["gain"] for gain in luck["copy_gains"])) / 26
    assert luck == ll.backtest(dated_prices, [rule], allow_lookahead=True).luck(trials=25, seed=3)


def test_flat_prices_show_no_edge():
    luck = ll.backtest([3.0] * 50).luck(trials=9)
    assert (luck["p_value"], luck["best_beats_cash_p_value"], luck["gain_interval"]) == (1, 1, [0, 0])


def test_the_interval_of_independent_gains_is_the_normal_one():
    gains = np.random.default_rng(1).normal(0.1, 2, 5000)
    low, high = significance.gain_interval(gains, 0)
    assert (low + high) / 2 == pytest.approx(gains.sum(), abs=30)
    assert high - low == pytest.approx(2 * 1.96 * 2 * np.sqrt(5000), rel=0.2)


def test_the_best_of_twenty_worthless_rules_is_seen_through():
    gains, cash = np.random.default_rng(2).normal(size=(900, 20)), np.zeros(900)
    gains[:, 0] += 2.2 / 30 - gains[:, 0].mean()
    assert significance.best_beats(gains[:, :1], cash, 0) < 0.05
    assert significance.best_beats(gains, cash, 0) > 0.1
    gains[:, 0] += 0.1
    assert significance.best_beats(gains, cash, 0) < 0.01
    assert significance.best_beats(gains, gains[:, 0], 0) == 1


def test_holding_and_equal_weights_are_real_backtests(dated_prices):
    terms = {"experts": ["trend:lookback=5,20", "hold"], "fees": 0.001, "stake": 500, "delay": 1}
    summary = ll.backtest(dated_prices, **terms).summary()
    assert summary["holding_size"] == pytest.approx(500)
    assert summary["holding_gain"] == pytest.approx(summary["experts"]["hold"])
    even = ll.backtest(dated_prices, learner="uniform", **terms).summary()
    assert summary["equal_weights_gain"] == pytest.approx(even["gain"])


def test_the_fee_sweep_reruns_the_learner():
    prices = ll.simulate(0.7, 600, 1)
    sweep = ll.backtest(prices, fees=0.001).fee_sweep()
    rerun = [ll.backtest(prices, fees=fee).summary()["gain"] for fee in sweep.fees]
    assert list(sweep.gains) == pytest.approx(rerun, abs=1e-6)
    below, above = (ll.backtest(prices, fees=sweep.break_even * by).summary()["gain"] for by in (0.99, 1.01))
    assert below > 0 > above


def test_the_break_even_fee_does_not_depend_on_the_fee_of_the_run(wti):
    terms = {"pool": "trend", "stake": 1e4, "learner": "tracker"}
    low, high = (ll.backtest(wti, fees=fee, **terms).fee_sweep() for fee in (0.0005, 0.002))
    assert low.break_even == pytest.approx(high.break_even, rel=0.01)
    assert (high.gains[high.fees < high.break_even] > 0).all()


def test_the_break_even_fee_by_hand():
    assert ll.backtest([100, 103], "hold").fee_sweep().break_even == pytest.approx(0.03, rel=1e-4)
    assert ll.backtest([100, 97], "hold").fee_sweep().break_even is None
