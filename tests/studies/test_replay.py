"""Every row of a study is what a backtest of that path gives."""

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.engine.replays import Replays
from leaderlab.learners import LEARNERS
from leaderlab.learners.fpl import Fpl

COLUMNS = ["gain", "best_gain", "regret", "regret_bound", "volume", "costs"]


def assert_replays(study, paths, steps, market=None, **trading):
    rows = study.paths[lambda table: table["path"].isin(paths)]
    assert len(rows) == len(paths) * len(study.cells)
    for row in rows.itertuples():
        prices = ll.simulate(row.hurst, steps, 1, path=row.path, **market or {})
        run = ll.backtest(prices, learner=row.learner, fees=row.fees, **trading).summary()
        expected = np.array([run[key] for key in COLUMNS], dtype=float)
        np.testing.assert_allclose([getattr(row, key) for key in COLUMNS], expected, rtol=1e-9, atol=1e-9)
        assert row.bound_broken == (run["bound_held"] is False)


def test_every_learner_replays():
    study = ll.study([0.3, "0.7/0.3"], 20, 300, list(LEARNERS), 1, [0, 0.001], slippage=0.0005)
    assert_replays(study, [3, 17], 300, slippage=0.0005)


@pytest.mark.parametrize("steps", [1, 2, 2520])
def test_the_default_study_replays(steps):
    assert_replays(ll.study([0.1, 0.5, 0.95], 30, steps, seed=1), [0, 29], steps)


@pytest.mark.parametrize(
    "trading",
    [{"pool": "trend", "stake": 1000}, {"experts": ["hold"]}, {"pool": "pair", "experts": ["breakout:lookback=5,9"]}],
)
def test_other_experts_replay_after_their_warm_up(trading):
    assert_replays(ll.study(0.6, 10, 300, ["fpl", "poly"], 1, 0.001, **trading), [9], 300, **trading)


@pytest.mark.parametrize("market", [{"generator": "fbm"}, {"market": "arithmetic", "volatility": 3.0}])
def test_other_markets_replay(market):
    assert_replays(ll.study([0.6, "0.3/0.6"], 18, 80, seed=1, fees=0.002, **market), [1, 17], 80, market)


def test_horizons_are_the_same_paths_stopped_early():
    horizons = ll.study(0.7, 5, 200, seed=1, fees=0.001).horizons.set_index("step")
    runs = [ll.backtest(ll.simulate(0.7, 200, 1, path=path), fees=0.001).steps for path in range(5)]
    means = pd.concat(runs).groupby("step")[COLUMNS[:5]].mean().loc[horizons.index]
    assert horizons.index[-1] == 200
    np.testing.assert_allclose(horizons[COLUMNS[:5]], means, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(horizons["regret_over_volume"], means["regret"] / means["volume"], rtol=1e-9)


def test_a_broken_bound_is_counted(monkeypatch):
    honest = Fpl.start
    monkeypatch.setattr(Fpl, "start", lambda self, experts: honest(self, experts) - 7.0 * (np.arange(9) == 1))
    assert ll.study(0.7, 5, 50, seed=1, experts=["hold", "cash"]).cells["broken_bounds"].item() == 5


@pytest.mark.parametrize("learner", ["fpl", "tracker", "ftl", "poly", "mlpol", "adahedge"])
@pytest.mark.parametrize("terms", [{}, {"mode": "sample", "seed": 1, "delay": 2}])
def test_each_lane_plays_its_own_game_where_prices_stand_still_or_jump(learner, terms):
    moves = np.random.default_rng(0).choice([-1.0, 0.0, 0.0, 1.0], (60, 11)) * np.linspace(1, 2, 60)[:, None] ** 0.5
    moves[:, 0], moves[30, 1] = 0, 50
    paths = 100 + moves.cumsum(axis=0)
    runs = [ll.backtest(path, ["momentum", "trend:lookback=2", "cash"], learner, 0.001, **terms) for path in paths.T]
    replays, strategy = Replays(runs[0]._orders, runs[0]._strategy), runs[0]._strategy
    for lanes in replays.on_each(paths):
        record = replays.play(strategy.player.learner, strategy.costs.rates[:, None], np.array([replays.steps]), 6)
        expected = [[run.summary()[key] for key in COLUMNS] for run in runs[lanes]]
        np.testing.assert_allclose(record[:, 0].T, expected, rtol=1e-9, atol=1e-9)
