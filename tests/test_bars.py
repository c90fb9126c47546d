import numpy as np
import pandas as pd
import pytest
from arch.data import sp500, vix

import leaderlab as ll
from leaderlab.experts import as_pool
from leaderlab.experts.lookahead import check_lookahead
from leaderlab.experts.own import OwnExpert
from leaderlab.markets.intake.options import Options
from made_bars import bars_of, one_asset


@pytest.fixture(scope="module")
def index_bars():
    return bars_of(sp500.load()["2013-06":"2016"], {"vix": vix.load()["vix"]})


def check(rule, bars):
    return check_lookahead("mine", OwnExpert(rule, "mine"), bars)


def is_valid(bars):
    body = np.array([bars.open, bars.close])
    return (bars.high >= body.max(axis=0)).all() and (bars.low <= body.min(axis=0)).all() and (bars.volume >= 0).all()


def test_a_frame_is_sorted_adjusted_and_keeps_its_other_numbers():
    columns = {"Open": [9, 18], "High": [12, 22], "Close": [10, 20], "Adj Close": [10, 10], "iv": [1, 2], "s": "X"}
    bars = bars_of(pd.DataFrame(columns, pd.to_datetime(["2024-01-03", "2024-01-02"])))
    assert bars.frame().to_dict("list") == {"open": [9, 9], "high": [11, 12], "close": [10, 10], "iv": [2, 1]}
    with pytest.raises(ll.InputError, match="several columns"):
        bars_of(pd.DataFrame({"SPY": [1, 2], "QQQ": [1, 2]}))


def test_a_repaired_split_rescales_whole_bars():
    whole = sp500.load()["2016":"2016"][["High", "Close"]]
    split = whole.mul(np.where(np.arange(len(whole)) < 100, 4.0, 1.0), axis=0)
    [bars] = one_asset(split, options=Options(jumps="repair")).assets
    assert np.abs(np.diff(np.log(bars.close))).max() < 0.05
    np.testing.assert_allclose(bars.high / bars.close, whole["High"] / whole["Close"])


def dated(stamps, zone=None):
    return pd.Series(np.arange(1.0, len(stamps) + 1), pd.DatetimeIndex([f"2024-01-{each}" for each in stamps], tz=zone))


@pytest.mark.parametrize(
    ("prices", "other", "expected"),
    [
        (dated(["02", "03", "04", "09"]), dated(["03", "04", "05", "10"]), [np.nan, np.nan, 1, 3]),
        (dated(["03", "04", "05"]), dated(["04", "03", "02", "01"]).replace(2, np.nan), [3, 3, 1]),
        (dated(["03 10:00", "03 15:00", "04 10:00"]), dated(["02", "03", "04"]), [1, 1, 2]),
        (dated(["03", "04"], "Asia/Tokyo"), dated(["02", "03", "04"], "America/New_York"), [1, 2]),
        (dated(["03 10:00", "03 11:00"], "America/New_York"), dated(["03 15:00", "03 16:30"], "UTC"), [1, 1]),
        (dated(["03", "04"], "America/New_York"), dated(["02", "03", "04"]), [1, 2]),
        ([5, 6, 7], [1, np.nan, 2], [np.nan, 1, 1]),
    ],
)
def test_an_extra_series_gives_the_last_value_that_was_known(prices, other, expected):
    np.testing.assert_array_equal(bars_of(prices, {"x": other}).extra["x"], expected)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"x": dated(["02 10:00"], "UTC")}, "time zone"),
        ({"x": dated(["20"])}, "no value at or before"),
        ({"x": [1, 2, 3]}, "Cannot align"),
        ({"high": dated(["02"])}, "Rename"),
        (dated(["02"]), "must be a dict"),
    ],
)
def test_an_extra_series_that_cannot_be_aligned_is_refused(extra, cause):
    with pytest.raises(ll.InputError, match=cause):
        bars_of(dated(["02", "03"]), extra)


@pytest.mark.parametrize("direction", [1, -1])
def test_another_future_changes_every_column_after_the_cut_and_none_before(index_bars, direction):
    other = index_bars.with_future(300, direction)
    assert other.until(300).frame().equals(index_bars.frame()[:301])
    assert (other.frame()[301:] != index_bars.frame()[301:]).all(axis=None)
    assert is_valid(other)
    assert (other.frame()[301:] > 0).all(axis=None)


def test_made_up_bars_are_valid(index_bars):
    assert is_valid(index_bars.unrelated(np.random.default_rng(0)))
    assert is_valid(index_bars.with_reversals(np.arange(1, len(index_bars), 3)))
    assert is_valid(index_bars.with_closes(index_bars.close[::-1] - 2000))


def test_a_bar_whose_move_changes_sign_is_mirrored(index_bars):
    signs = np.random.default_rng(0).choice([-1, 1], len(index_bars) - 1)
    closes = 100 * np.exp(np.append(0, signs * np.diff(np.log(index_bars.close))).cumsum())
    copy = index_bars.with_closes(closes)
    real, made = (
        np.log(bars.frame()[["open", "high", "low"]].div(bars.frame()["close"].shift(), axis=0)).to_numpy()[1:]
        for bars in (index_bars, copy)
    )
    np.testing.assert_allclose(made, np.where(signs[:, None] > 0, real, -real[:, [0, 2, 1]]), atol=1e-12)
    assert is_valid(copy)
    assert copy.frame()[["volume", "vix"]].equals(index_bars.frame()[["volume", "vix"]])


@pytest.mark.parametrize("column", ["open", "high", "low", "close", "volume", "vix"])
def test_a_peek_at_any_column_is_refused(index_bars, column):
    assert check(lambda p, bars: bars[column].diff() > 0, index_bars)
    for where in (True, np.arange(len(index_bars)) == 555):
        with pytest.raises(ll.LookAheadError):
            check(lambda p, bars, on=where: bars[column].shift(-1).where(np.resize(on, len(p)), 0), index_bars)


def test_an_extra_series_that_holds_tomorrow_is_not_called_checked(dated_prices):
    bars = bars_of(dated_prices, {"forecast": dated_prices.shift(-1)}, same_bar=["forecast"])
    assert "extra series" in check(lambda p, bars: np.sign(bars["forecast"] - p), bars).reason


def test_a_parameter_that_counts_bars_is_left_alone_and_a_missing_column_is_explained(dated_prices):
    assert ll.backtest(dated_prices, [lambda p, bars=20: p.diff(bars)]).summary()["warm_up"] == 20
    with pytest.raises(ll.InputError, match=r"given bars with close, failed.*'high'"):
        ll.backtest(dated_prices, [lambda p, bars: bars["high"]])


def test_the_donchian_rule_enters_on_a_break_and_leaves_at_its_trailing_stop(root, index_bars):
    (rule,) = as_pool(str(root / "strategies" / "donchian_atr.py")).values()
    # Ranges of 2 and a few of 3 to 5 put the stop about 7 below the highest close, 106.
    closes = pd.Series([100.0] * 60 + [102, 104, 106, 103, 100.5, 99.1, 99.1, 95])
    held = rule.positions(bars_of(pd.DataFrame({"high": closes + 1, "low": closes - 1, "close": closes})))
    np.testing.assert_array_equal(held[54:], [np.nan, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0, 0, -1])
    assert check_lookahead("donchian", rule, index_bars).checked


def test_the_vix_filter_waits_for_the_vix_and_is_out_in_a_panic(root, index_bars):
    (rule,) = as_pool(str(root / "strategies" / "vix_filter.py")).values()
    held = pd.Series(rule.positions(index_bars), index_bars.times)
    assert held[:"2014-02"].isna().all()
    assert (held["2015-08-24"], held["2016-08-15"]) == (0, 1)
    assert check_lookahead("vix", rule, index_bars).checked


def _bars_with_gaps(closes):
    opens = closes.shift().fillna(closes) * np.exp(np.random.default_rng(1).normal(0, 0.01, len(closes)))
    return pd.DataFrame({"open": opens, "close": closes})


@pytest.mark.parametrize("delay", [0, 2])
def test_a_backtest_fills_at_the_next_open(dated_prices, delay):
    bars = _bars_with_gaps(dated_prices)
    run = ll.backtest(bars, ["trend:lookback=3,9", "hold"], "fpl", 0.001, stake=100, delay=delay, fill="next-open")
    opens, closes = (bars[name].shift(-1)[run.positions.index] for name in ("open", "close"))

    def gains(held):
        before = held.shift(fill_value=0)
        overnight = before * (opens - bars["close"][held.index])
        return overnight + held * (closes - opens) - 0.001 * (held - before).abs() * opens

    np.testing.assert_allclose(run.steps["step_gain"], gains(run.positions), atol=1e-12)
    np.testing.assert_allclose(run.gains, run.expert_positions.apply(gains), atol=1e-12)
    summary, portfolio, sweep = run.summary(), run.portfolio(), run.fee_sweep()
    assert portfolio.value().iloc[-1] - portfolio.init_cash == pytest.approx(summary["gain"])
    assert summary["gross_gain"] - summary["costs"] == pytest.approx(summary["gain"])
    for curve in (sweep.gains, sweep.gains_as_traded):
        assert curve[sweep.fees == 0.001] == pytest.approx(summary["gain"])


def test_no_learner_sees_the_open_at_which_it_fills(dated_prices):
    bars = _bars_with_gaps(dated_prices)
    other = bars.assign(open=bars["open"].where(bars.index < bars.index[280], 1.3 * bars["open"]))
    runs = [ll.backtest(each, None, "tracker", 0.0002, pool="trend", fill="next-open") for each in (bars, other)]
    assert runs[0].positions[: bars.index[279]].equals(runs[1].positions[: bars.index[279]])
    assert runs[0].summary()["gain"] != runs[1].summary()["gain"]
    assert len(set(runs[0].luck(9)["copy_gains"])) == 9
