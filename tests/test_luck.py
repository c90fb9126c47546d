import json

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import leaderlab as ll
from leaderlab.analysis.copies import drifting_copies, no_edge_copies
from leaderlab.stats import significance


def alarm_rate(hurst, steps, paths):
    runs = (ll.backtest(ll.simulate(hurst, steps, seed=1, path=path)) for path in range(paths))
    return np.mean([run.luck(19, seed)["p_value"] <= 0.05 for seed, run in enumerate(runs)])


def garch_returns(generator, paths, steps):
    returns, variance = generator.standard_t(6, (paths, steps)) / 1.5**0.5, np.ones(paths)
    for step in returns.T:
        step *= np.sqrt(variance)
        variance = 0.02 + 0.1 * step**2 + 0.88 * variance
    return 0.01 * returns


def compounded(returns):
    return 100 * np.cumprod(np.append(1, 1 + returns))


@pytest.fixture
def no_bootstrap(monkeypatch):
    monkeypatch.setattr(significance, "best_beats", lambda *_: 0.001)


def test_false_alarms_come_one_time_in_twenty(no_bootstrap):
    assert 0.02 <= alarm_rate(0.5, 100, 300) <= 0.085


def test_a_real_edge_is_found(no_bootstrap):
    assert alarm_rate(0.8, 600, 50) >= 0.65


def test_a_drift_is_not_claimed_as_an_edge(no_bootstrap):
    returns = 0.0025 + garch_returns(np.random.default_rng(0), 150, 300)
    terms = {"experts": ["hold", "trend:lookback=20", "cash"], "stake": 1000}
    lucks = pd.DataFrame([ll.backtest(compounded(each), **terms).luck(19, seed) for seed, each in enumerate(returns)])
    assert (lucks["p_value"] <= 0.05).mean() > 0.6
    assert lucks["edge"].mean() <= 0.07


@pytest.mark.parametrize("stake", [None, 1000])
def test_holding_is_never_well_timed(no_bootstrap, stake):
    for skewed in np.random.default_rng(0).exponential(0.02, (10, 500)) - 0.017:
        luck = ll.backtest(compounded(skewed), "hold", stake=stake).luck(19)
        assert luck["timing_p_value"] == 1
        assert "drift" in luck["doubts"]


@pytest.mark.parametrize("hurst", [0.3, 0.7])
def test_the_trackers_edge_on_fbm_is_claimed(hurst):
    lucks = [ll.backtest(ll.simulate(hurst, 2520, 1, path=path), learner="tracker").luck(19) for path in range(5)]
    assert [luck["edge"] for luck in lucks] == [True] * 5


@pytest.mark.parametrize("terms", [{}, {"delay": 2, "stake": 100}, {"mode": "sample", "seed": 1, "fees": 0.001}])
def test_a_copys_figures_are_those_of_a_whole_backtest_on_it(dated_prices, terms):
    copies = []

    def rule(prices):
        copies.append(prices.copy())
        return np.sign(prices.diff())

    result = ll.backtest(dated_prices, [rule, "hold"], allow_lookahead=True, **terms)
    copies.clear()
    luck = result.luck(3)
    again = [ll.backtest(copy, ["trend:lookback=1", "hold"], jumps="keep", **terms).summary() for copy in copies]
    for figure in ("gain", "sharpe"):
        found = luck[f"copy_{figure}s"] + luck[f"timing_copy_{figure}s"]
        assert found == pytest.approx([summary[figure] for summary in again])


@pytest.mark.filterwarnings("error")
def test_a_gain_without_risk_beats_every_copy_unless_it_is_only_held():
    assert ll.backtest(np.arange(100.0, 200), "hold").luck(19)["timing_p_value"] == 1
    luck = ll.backtest([100.0, 101.0] * 50, "opposite:trend:lookback=1", jumps="keep").luck(19)
    assert (luck["p_value"], luck["timing_p_value"], luck["doubts"]) == (0.05, 0.05, ["same_close"])


def untradable(kind, seed):
    """A random walk, as seen through closes that are averaged or that bounce between bid and ask."""
    generator = np.random.default_rng(seed)
    prices = compounded(generator.normal(0, 0.01, 1500))
    if kind == "smoothed":
        return pd.Series(prices[1:] + prices[:-1]) / 2
    return pd.Series(prices * (1 + 0.008 * generator.choice([-1, 1], len(prices))))


LAST_MOVE = ["trend:lookback=1", "opposite:trend:lookback=1"]


@pytest.mark.parametrize("kind", ["smoothed", "bounce"])
@pytest.mark.parametrize("terms", [{}, {"stake": 1000, "fees": 0.0001}, {"mode": "sample", "seed": 1}])
def test_a_gain_that_needs_the_same_close_is_doubted(no_bootstrap, kind, terms):
    for seed in range(3):
        result = ll.backtest(untradable(kind, seed), LAST_MOVE, **terms)
        late = ll.backtest(untradable(kind, seed), LAST_MOVE, delay=1, **terms)
        for own, theirs in ((result, late), (result.between(700), late.between(700))):
            assert own.luck(19)["doubts"] == ["same_close"]
            assert own.luck(19)["late_sharpe"] == pytest.approx(theirs.summary()["sharpe"])
        assert "one bar late" in result._repr_html_()


def test_each_compared_learner_has_its_own_late_run():
    result = ll.backtest(untradable("bounce", 0), LAST_MOVE)
    fpl, uniform = ll.compare(result, "uniform", luck=True, trials=19).summary()["learners"]
    assert "same_close" in fpl["luck"]["doubts"] and "same_close" not in uniform["luck"]["doubts"]


def test_same_close_spares_lasting_trends_losses_later_fills_and_simulations():
    def doubted(prices, experts="trend:lookback=1", **terms):
        return "same_close" in ll.backtest(prices, experts, **terms).luck(1)["doubts"]

    assert not doubted(ll.simulate(0.8, 1000, 1).to_numpy(), "trend:lookback=20")
    assert not doubted(ll.simulate(0.8, 1000, 1).to_numpy(), "opposite:trend:lookback=20")
    assert not doubted([100, 103, 102], "hold")
    reverting = ll.simulate(0.3, 1000, 1)
    assert doubted(reverting.to_numpy(), LAST_MOVE) and not doubted(reverting, LAST_MOVE)
    assert not doubted(untradable("smoothed", 0).rolling(2).mean().dropna(), delay=1)
    closes = untradable("smoothed", 0)
    stale = pd.DataFrame({"open": closes.shift().bfill(), "close": closes})
    assert doubted(stale.assign(open=0.9 * stale["open"] + 0.1 * closes), fill="next-open")
    assert not doubted(stale.assign(open=0.5 * stale["open"] + 0.5 * closes), fill="next-open")


def test_each_doubt_alone_withdraws_the_claim():
    prices = ll.simulate(0.8, 1000, 1)

    def doubts(prices, experts="trend:lookback=1", **terms):
        luck = ll.backtest(prices, experts, **terms).luck(39)
        assert luck["edge"] == (not luck["doubts"])
        return luck["doubts"]

    assert doubts(prices) == []
    assert doubts(prices, {"own": lambda prices: np.sign(prices.diff())}, allow_lookahead=True) == ["lookahead"]
    assert doubts(np.append([100, 100.1], prices), capital=0.05) == ["ruin"]
    assert doubts(100 + np.cumsum(np.repeat([1, -1], 14))) == ["interval"]
    moves = np.diff(prices)
    moves[500:505] = 2.5 * np.abs(moves).sum() / 10 * np.sign(moves[499])
    assert "few_bars" in doubts(1e3 + np.cumsum(moves), jumps="keep")


def test_the_best_of_several_is_allowed_for():
    figures = np.random.default_rng(0).normal(size=(1000, 100, 5)) * [1, 10, 100, 1, 1e200]
    several = [min(significance.p_values_of_several(each[1:], each[0], np.zeros(5))) for each in figures]
    alone = [min(significance.p_value(column[1:], column[0]) for column in each.T) for each in figures]
    assert np.mean(np.array(alone) <= 0.05) > 0.18
    assert 0.03 <= np.mean(np.array(several) <= 0.05) <= 0.07
    twins = np.repeat(figures[0, :, :1], 3, axis=1)
    assert significance.p_values_of_several(twins[1:], twins[0], np.zeros(3)) == [(twins >= twins[0]).mean()] * 3


def test_learners_in_one_run_are_judged_together(command):
    words = ["run", "--steps", 300, "--seed", 2, "--luck", "--trials", 39, "--json", "--no-report"]
    joint = json.loads(command(*words, "--learner=fpl", "--learner=tracker", "--learner=uniform")[1])
    assert joint["command"].endswith(" --luck --trials=39")
    raised = []
    for summary in joint["learners"]:
        alone = ll.backtest(ll.simulate(0.7, 300, 2), learner=summary["learner"]).luck(39)
        assert (summary["luck"]["copy_gains"], summary["luck"]["learners_compared"]) == (alone["copy_gains"], 3)
        raised += [summary["luck"][key] - alone[key] for key in ("p_value", "timing_p_value")]
    assert min(raised) >= 0 < max(raised)


def test_momentums_growing_gains_do_not_fool_the_test_of_the_best_expert(no_bootstrap):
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
    copies = no_edge_copies(prices, generator.random((4000, 10)))
    np.testing.assert_allclose(np.abs(np.diff(np.log(copies))), 0.3)
    assert abs(copies[:, -1].mean() - 10) < 4 * copies[:, -1].std() / np.sqrt(4000)
    spread = np.array([1.0, -2, 0, 5])
    np.testing.assert_allclose(np.abs(np.diff(no_edge_copies(spread, generator.random((1, 3))))), [[3, 2, 5]])


@pytest.mark.parametrize("shift", [0, -50])
def test_copies_that_keep_the_drift_end_at_the_real_last_price(dated_prices, shift):
    prices = dated_prices.to_numpy() + shift
    copies = drifting_copies(prices, np.random.default_rng(0).random((20, 399)))
    np.testing.assert_allclose(copies[:, [0, -1]], np.tile(prices[[0, -1]], (20, 1)))
    assert copies[:, 200].std() > 1


def test_the_experts_are_rerun_on_each_copy(dated_prices):
    middle_prices = set()

    def rule(prices):
        middle_prices.add(prices.iloc[200])
        return np.sign(prices.diff())

    result = ll.backtest(dated_prices, [rule], allow_lookahead=True)
    luck = result.luck(trials=25, seed=3)
    assert len(middle_prices) == 51
    assert luck["p_value"] == (1 + sum(each >= result.summary()["sharpe"] for each in luck["copy_sharpes"])) / 26
    assert luck == ll.backtest(dated_prices, [rule], allow_lookahead=True).luck(trials=25, seed=3)


def test_flat_prices_show_no_edge():
    luck = ll.backtest([3.0] * 50).luck(trials=9)
    assert (luck["p_value"], luck["best_beats_cash_p_value"], luck["gain_interval"]) == (1, 1, [0, 0])


def test_the_interval_of_independent_gains_is_students():
    gains = np.random.default_rng(1).normal(0.1, 2, 500)
    assert significance.gain_interval(gains) == pytest.approx(
        500 * np.array(stats.ttest_1samp(gains, 0).confidence_interval())
    )


@pytest.mark.parametrize("steps", [60, 600])
@pytest.mark.parametrize("kind", ["momentum", "garch", "heavy tails", "correlated"])
def test_the_interval_covers_nineteen_times_in_twenty(kind, steps):
    generator = np.random.default_rng(steps)
    noise = generator.normal(size=(3000, steps))
    gains = {
        "momentum": lambda: noise * (noise.cumsum(axis=1) - noise),
        "garch": lambda: garch_returns(generator, *noise.shape),
        "heavy tails": lambda: generator.standard_t(3, noise.shape),
        "correlated": lambda: signal.lfilter([1], [1, -0.5], noise),
    }[kind]()
    low, high = np.transpose([significance.gain_interval(each) for each in gains])
    assert 0.93 <= np.mean((low <= 0) & (high >= 0)) <= 0.965


@pytest.mark.parametrize("drift", [0, 0.05, 0.1])
def test_a_learners_interval_covers_the_mean_over_paths_and_excludes_zero_as_often(drift):
    moves = np.random.default_rng(0).normal(drift, 1, (2000, 600))
    gains = moves * np.tanh((moves.cumsum(axis=1) - moves) / 10)
    gains /= gains.std(axis=1, keepdims=True)  # so that they add up to a Sharpe ratio
    mean = gains.sum(axis=1).mean()
    low, high = np.transpose([significance.learners_interval(each) for each in gains])
    narrow_low, narrow_high = np.transpose([significance.gain_interval(each) for each in gains])
    assert 0.93 <= np.mean((low <= mean) & (mean <= high)) <= 0.98
    assert ((low > 0) == (narrow_low > 0)).all() and ((high < 0) == (narrow_high < 0)).all()


def test_runs_and_tables_report_a_learners_interval(dated_prices):
    result = ll.backtest(dated_prices, ["hold", "cash"])
    expected = significance.learners_interval(result.steps["step_gain"].to_numpy())
    assert result.luck(1)["gain_interval"] == pytest.approx(expected)
    assert ll.play(result.gains)._evidence()[0].gain_interval == pytest.approx(expected)


def test_only_outsize_steps_that_change_the_result_are_decisive():
    gains = np.random.default_rng(0).normal(0.2, 1, 500)

    def decisive(changes):
        return significance.decisive_steps(gains + np.bincount(list(changes), list(changes.values()), 500))

    assert decisive({7: 0}) == decisive({7: 20}) == significance.decisive_steps(gains - gains.mean()) == []
    assert decisive({7: 200}) == decisive({7: -80}) == [7]
    assert decisive({7: 30, 8: 200, 300: 9}) == [7, 8]
    assert decisive({7: 300, 8: -300}) == []
    assert decisive(dict.fromkeys(range(0, 500, 100), 40)) == [0, 100, 200, 300, 400]


@pytest.mark.parametrize("mean", [0.03, 0.07])
def test_hansens_test_agrees_with_arch(mean):
    from arch.bootstrap import SPA

    edges = np.random.default_rng(3).normal(size=(600, 8))
    edges = (edges - edges.mean(axis=0) + np.linspace(-0.3, mean, 8)) * np.arange(8, 0, -1)
    theirs = SPA(np.zeros(600), -edges, block_size=24, reps=1000, seed=0)
    theirs.compute()
    assert significance.best_beats(edges, 0) == pytest.approx(theirs.pvalues["consistent"], abs=0.05)


def test_the_best_of_twenty_worthless_rules_is_seen_through():
    gains = np.random.default_rng(2).normal(size=(900, 20))
    gains[:, 0] += 2.2 / 30 - gains[:, 0].mean()
    assert significance.best_beats(gains[:, :1], 0) < 0.05
    assert significance.best_beats(gains, 0) > 0.07
    gains[:, 0] += 0.1
    assert significance.best_beats(gains, 0) < 0.01
    assert significance.best_beats(gains - gains[:, :1], 0) == 1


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


def test_the_break_even_fee_of_the_positions_shown():
    result = ll.backtest(ll.simulate(0.3, 600, 1), fees=0.0002, slippage=0.0001, learner="tracker")
    sweep, held = result.fee_sweep(), np.append(result.positions, 0.0)
    same = {"same": lambda prices: held[: len(prices)]}
    replayed = ll.backtest(ll.simulate(0.3, 600, 1), same, fees=sweep.break_even_as_traded, slippage=0.0001)
    assert replayed.summary()["gain"] == pytest.approx(0, abs=1e-6)
    assert sweep.break_even_as_traded < 0.9 * sweep.break_even


def test_the_band_of_sampled_runs_is_after_switching_costs(dated_prices):
    terms = {"experts": ["hold", "opposite:hold"], "learner": "uniform", "fees": 0.002}
    real = [ll.backtest(dated_prices, mode="sample", seed=seed, **terms).summary()["gain"] for seed in range(60)]
    sampled = ll.backtest(dated_prices, **terms)._sampled_runs()
    assert np.mean(real) < -3 * np.std(real)
    assert sampled.expected[-1] == pytest.approx(np.mean(real), abs=0.5 * np.std(real))
    assert 0.75 <= np.mean((sampled.low[-1] <= real) & (real <= sampled.high[-1])) < 1
