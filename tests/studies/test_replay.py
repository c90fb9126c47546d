"""Every row of a study is what a backtest of that path gives."""

import numba
import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.learners import LEARNERS
from leaderlab.learners.fpl import Fpl
from leaderlab.markets.batches.lanes import LANES, filled, table_of_lanes
from leaderlab.studies import general, tuned
from leaderlab.studies.plan import Plan
from leaderlab.studies.record import BREACH, FIGURES, marks
from leaderlab.studies.tuned.books import next_step, note, open_books, settle
from leaderlab.trading.pipeline import place_orders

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


@pytest.mark.parametrize("learner", [*tuned.PAIR_KERNELS, "fpl:mu=0.5", "fpl:mu=0.001"])
@pytest.mark.parametrize("costs", [{}, {"fees": [0.0005, 0.02], "slippage": 0.003}])
def test_each_tuned_kernel_agrees_with_the_general_loop(monkeypatch, learner, costs):
    def play():
        return ll.study([0.1, 0.5, 0.9], 24, 400, learner, 2, market="arithmetic", volatility=1.0, **costs)

    fast = play()
    monkeypatch.setattr(tuned, "PAIR_KERNELS", {})
    slow = play()
    assert not fast.paths.equals(slow.paths)  # or the tuned kernel never ran
    pd.testing.assert_frame_equal(fast.paths, slow.paths, rtol=1e-9, atol=1e-9)
    pd.testing.assert_frame_equal(fast.horizons, slow.horizons, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("learner", list(tuned.PAIR_KERNELS))
def test_each_tuned_kernel_handles_prices_that_stand_still(learner):
    moves = (
        np.random.default_rng(0).choice([-1.0, 0.0, 0.0, 1.0], (60, LANES))
        * np.linspace(1, 2, 60)[:, np.newaxis] ** 0.5
    )
    moves[:, 0] = 0
    prices, record = 100 + moves.cumsum(axis=0), table_of_lanes(len(marks(59)), len(FIGURES))
    tuned.PAIR_KERNELS[learner](LEARNERS[learner]().start(2), prices, 0.0, 0.0, marks(59), record)
    for lane in range(LANES):
        run = ll.backtest(prices[:, lane], learner=learner).summary()
        np.testing.assert_allclose(record[-1, :BREACH, lane], [run[key] for key in COLUMNS], rtol=1e-9, atol=1e-9)


def test_horizons_are_the_same_paths_stopped_early():
    horizons = ll.study(0.7, 5, 200, seed=1, fees=0.001).horizons.set_index("step")
    runs = [ll.backtest(ll.simulate(0.7, 200, 1, path=path), fees=0.001).steps for path in range(5)]
    means = pd.concat(runs).groupby("step")[COLUMNS[:5]].mean().loc[horizons.index]
    assert horizons.index[-1] == 200
    np.testing.assert_allclose(horizons[COLUMNS[:5]], means, rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(horizons["regret_over_volume"], means["regret"] / means["volume"], rtol=1e-9)


def test_a_bound_broken_on_the_way_is_counted_by_both_loops(monkeypatch):
    prices = np.array([100.0, 101, 104, 104 - 6 / 8])  # momentum gains 6 and then loses it again

    @numba.njit
    def promise(table, bound, record):
        books = open_books()
        for t in range(3):
            books = settle(books, next_step(books, table, t, 0.0, 0.0), filled(0.0), filled(bound))
        note(books, record, 0)

    record = table_of_lanes(1, len(FIGURES))
    for bound, excess in ((5.0, 1.0), (6.0, 0.0)):
        promise(np.repeat(prices[:, np.newaxis], LANES, axis=1), bound, record)
        assert record[0, BREACH, 0] == pytest.approx(excess)

    honest = Fpl.start
    monkeypatch.setattr(Fpl, "start", lambda self, experts: honest(self, experts) - 7.0 * (np.arange(9) == 1))
    setup, record = Plan.checked().setups()[0], np.empty((1, 1, len(FIGURES)))
    shares = place_orders(prices, pd.RangeIndex(4), setup).shares
    general.play_paths(setup, prices[np.newaxis], shares[np.newaxis], np.array([3]), record)
    run = ll.backtest(prices).steps
    assert record[0, 0, BREACH] == pytest.approx((run["regret"] - run["regret_bound"]).max())
    assert ll.study(0.7, 5, 50, seed=1, experts=["hold", "cash"]).cells["broken_bounds"].item() == 5
