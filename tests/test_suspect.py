import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import leaderlab as ll
from leaderlab.cli import main
from leaderlab.markets.building import as_prices

DAYS = pd.bdate_range("2020-01-01", periods=400)


@pytest.fixture
def clean():
    return pd.Series(100 * np.exp(np.random.default_rng(3).normal(0, 0.015, 400).cumsum()), DAYS, name="Close")


@pytest.fixture
def gains():
    return pd.DataFrame(np.random.default_rng(4).normal(5, 100, (400, 3)).round(2), DAYS, list("abc"))


def spoiled(prices, bars, factor=0, plus=0):
    copy = prices.copy()
    copy.iloc[bars] = copy.iloc[bars] * factor + plus
    return copy


def data_of(prices, **options):
    return ll.backtest(prices, **options).summary()["data"]


@pytest.mark.parametrize(
    ("bars", "factor", "plus"),
    [
        ([100], 2, 0),
        ([100], 0.5, 0),
        ([100], -1, 0),
        ([100, 102, 300], 10, 0),
        ([100, 101], 0.01, 0),
        ([100, 101], 2.5, 0),
        ([100, 101], -1, 0),
        (list(range(100, 106)), 13, 0),
        ([0], 10, 0),
        ([0], 1e-5, 0),
        ([399], 13.5, 0),
        ([399], 0.1, 0),
        ([0, 50, 399], 0, -999),
        (list(range(100, 130)), 0, -99.99),
        ([100, 101], 0, -1),
        (list(range(100, 125)), 0, -888),
        ([100], 0, 99999),
    ],
)
def test_wrong_prices_are_refused_by_date_and_dropped_on_request(clean, bars, factor, plus):
    prices = spoiled(clean, bars, factor, plus)
    with pytest.raises(ll.InputError, match=".*".join([*DAYS[bars].strftime("%Y-%m-%d"), "repair", "keep"])):
        ll.backtest(prices)
    repaired = ll.backtest(prices, jumps="repair").summary()
    assert repaired["gain"] == ll.backtest(clean.drop(DAYS[bars])).summary()["gain"]
    assert len(repaired["data"]["repairs"]) == len(bars)
    kept = ll.backtest(prices, "hold", jumps="keep")
    np.testing.assert_array_equal(kept.steps["price"], prices[:-1])
    assert "Kept as real" in kept.summary()["data"]["notes"][0]


@pytest.mark.parametrize(("factor", "name"), [(2, "2-for-1"), (7, "7-for-1"), (0.1, "1-for-10"), (100, "unit")])
def test_a_split_is_refused_and_repair_undoes_it(clean, factor, name):
    prices = spoiled(clean, slice(200), factor)
    with pytest.raises(ll.InputError, match=f"{DAYS[200]:%Y-%m-%d}.*{name}"):
        ll.backtest(prices)
    np.testing.assert_allclose(ll.backtest(prices, jumps="repair").steps["price"], clean[:-1])


@pytest.mark.parametrize("ratio", [2, 3, 5, 20, 1 / 10])
@pytest.mark.parametrize("move", [0.94, 1.07])
def test_a_split_may_have_a_days_move_on_top(clean, ratio, move):
    true = spoiled(clean, slice(200, None), move * clean.iloc[199] / clean.iloc[200])
    np.testing.assert_allclose(as_prices(spoiled(true, slice(200), ratio), "repair").values[:, 0], true)


def test_a_code_need_not_be_twice_the_price(clean):
    prices = 7000 * clean / clean.iloc[100]
    with pytest.raises(ll.InputError, match="9999 at 2020-05-20"):
        as_prices(spoiled(prices, [100], plus=9999))


def test_a_code_in_a_pegged_price_is_refused_and_a_takeover_at_99_is_not(clean):
    with pytest.raises(ll.InputError, match="-999 at 2020-05-20"):
        as_prices(spoiled(0 * clean + 7.8, [100], plus=-999))
    assert len(as_prices(spoiled(75 * clean / clean.iloc[394], slice(395, None), plus=99)).index) == 400


@pytest.mark.parametrize("factor", [10, 0.01, 2])
def test_a_tick_in_a_pegged_price_is_refused_and_a_penny_share_is_not(clean, factor):
    prices = spoiled(0 * clean + 7.8, [100, 250], factor)
    with pytest.raises(ll.InputError, match="2020-05-20"):
        as_prices(prices)
    assert as_prices(prices, "repair").values[:, 0].tolist() == [7.8] * 398
    assert len(as_prices(spoiled(0 * clean + 0.01, slice(3, None, 7), 2)).index) == 400


@pytest.mark.parametrize("ratio", [11, 16, 22, 45, 80, 120, 300, 3000, 1 / 28, 1 / 65])
def test_a_large_lasting_jump_is_a_split_whatever_its_ratio(clean, ratio):
    prices = spoiled(clean, slice(200), 1 / ratio)
    with pytest.raises(ll.InputError, match="split"):
        as_prices(prices)
    assert np.abs(np.diff(np.log(as_prices(prices, "repair").values[:, 0]))).max() < 0.09


def test_a_fall_by_93_percent_may_be_real(clean):
    assert not as_prices(spoiled(clean, slice(200), 13.5)).origin.facts["notes"]


def test_one_file_may_say_what_becomes_of_its_own_jumps(clean, tmp_path):
    files = [str(tmp_path / name) for name in ("a.csv", "b.csv")]
    for file in files:
        spoiled(clean, [100], 10).rename_axis("Date").to_csv(file)
    np.testing.assert_allclose(as_prices(f"{files[0]}:jumps=repair").values[:, 0], clean.drop(DAYS[100]))
    with pytest.raises(ll.InputError, match=r"^b: .*likely error"):
        ll.invest([f"{files[0]}:jumps=repair", files[1]])


def test_repair_finds_a_tick_behind_another(clean):
    prices = spoiled(spoiled(clean, [100], 100), [101], 10)
    np.testing.assert_allclose(as_prices(prices, "repair").values[:, 0], clean.drop(DAYS[100:102]))


@pytest.mark.parametrize("share", [0.15, 0.33, 0.5])
def test_many_rows_in_pence_do_not_pass_for_the_usual_move(clean, share):
    rows = 20 + np.flatnonzero(np.random.default_rng(1).random(360) < share)
    with pytest.raises(ll.InputError, match="likely errors"):
        as_prices(spoiled(clean, rows, 100))
    repaired = as_prices(spoiled(clean, rows, 100), "repair")
    np.testing.assert_allclose(repaired.values[:, 0], clean[repaired.index])


@pytest.mark.parametrize("every", [3, 7, 10])
def test_a_wrong_first_price_does_not_turn_the_good_ones_into_ticks(clean, every):
    repaired = as_prices(spoiled(clean, slice(0, 390, every), 100), "repair")
    np.testing.assert_allclose(repaired.values[:, 0], clean.drop(DAYS[0:390:every]))


def test_a_tick_in_a_price_that_hardly_ever_moves_is_refused(clean):
    with pytest.raises(ll.InputError, match="stray price of 10"):
        as_prices(spoiled(spoiled(0 * clean + 1, [50], 10), slice(100, 110), 1.0001))


def test_a_repair_that_would_leave_suspects_is_refused(clean, monkeypatch):
    monkeypatch.setattr("leaderlab.markets.suspect._repaired", lambda prices, _: (prices, np.arange(len(prices))))
    with pytest.raises(ll.InputError, match="cannot be repaired"):
        as_prices(spoiled(clean, [100], 10), "repair")


def is_refused(call, data):
    try:
        call(data)
    except ll.InputError as error:
        return "look like" in str(error)
    return False


def test_totals_of_a_few_trades_and_a_year_of_monthly_prices_are_no_gains():
    draws = [np.random.default_rng(seed) for seed in range(40)]
    trades = [each.normal(100, 500, (250, 3)) * (each.random((250, 3)) < 0.04) for each in draws]
    months = [each.normal(0.005, 0.04, (12, 3)) for each in draws]
    assert sum(is_refused(ll.play, each.cumsum(axis=0)) for each in trades) >= 39
    assert sum(is_refused(ll.play, 100 * np.exp(each.cumsum(axis=0))) for each in months) >= 38
    assert not any(is_refused(ll.play, each) for each in trades + months)
    assert sum(is_refused(ll.play, 1 + each) for each in months) <= 4


def test_a_funds_smoothed_monthly_percentages_are_returns():
    months, shocks = pd.date_range("2007", periods=60, freq="ME"), np.random.default_rng(0).normal(0.3, 2, (20, 61))
    assert sum(is_refused(as_prices, pd.Series(each[1:] + 0.4 * each[:-1], months)) for each in shocks) >= 18
    assert not any(is_refused(as_prices, pd.Series(each[1:].cumsum() - each[1:30].sum(), months)) for each in shocks)


def test_a_tick_does_not_hide_the_split_beside_it(clean):
    prices = spoiled(spoiled(clean, slice(300), 2), [299], 10)
    np.testing.assert_allclose(as_prices(prices, "repair").values[:, 0], clean.drop(DAYS[299]))


def test_ticks_and_splits_are_repaired_together(clean):
    prices = spoiled(spoiled(spoiled(clean, slice(300), 3), slice(100), 2), [99, 200], plus=-999)
    np.testing.assert_allclose(as_prices(prices, "repair").values[:, 0], clean.drop(DAYS[[99, 200]]))


def test_adjusted_prices_may_halve_but_have_no_bad_ticks(clean, tmp_path):
    halved = spoiled(clean, slice(200), 2).rename("Adj Close")
    halved.to_csv(tmp_path / "prices.csv", index_label="Date")
    assert data_of(halved)["notes"] == data_of(ll.read_prices(tmp_path / "prices.csv")[5:].rename("x"))["notes"] == []
    for prices in (halved.rename("Unadjusted"), spoiled(halved, [50], 10)):
        with pytest.raises(ll.InputError, match="1 likely error"):
            ll.backtest(prices)


def test_an_adjusted_close_below_zero_is_refused_from_pandas_too(clean):
    bars = pd.DataFrame({"Close": clean, "Adj Close": clean - clean.median()})
    for guise in (bars, bars["Adj Close"]):
        with pytest.raises(ll.InputError, match=r"'Adj Close'.*below zero.*--values"):
            ll.backtest(guise)
    assert data_of(bars["Adj Close"], values="prices")["rows"] == 400


def with_event(before, event):
    scaled = before.to_numpy() * event[0] / before.iloc[-1]
    return np.concatenate([scaled[:-1], event, scaled[::-1][1:] * event[-1] / event[0]])


@pytest.mark.parametrize(
    "event",
    [
        [19.87, 18.27, -37.63, 8.91, 13.64, 15.06],  # WTI, April 2020
        [13.47, 17.31, 37.32, 29.98, 27.73, 33.46],  # the VIX, February 2018
        [90, 60],
        [100, 140, 100],
        [100, 250],
    ],
)
def test_what_may_be_real_runs_and_hides_no_tick(clean, event):
    prices = with_event(clean, event)
    assert data_of(prices)["notes"] == []
    prices[50] *= 10
    with pytest.raises(ll.InputError, match=r"1 likely error.*bar 50"):
        ll.backtest(prices)


def test_real_oil_prices_run():
    assert data_of(ll.read_prices(Path(__file__).parents[1] / "data/wti.csv"))["rows"] == 8321


@pytest.mark.parametrize("market", ["geometric", "arithmetic"])
@pytest.mark.parametrize("hurst", [0.03, 0.5, 0.95])
def test_simulated_paths_pass_as_bare_arrays(hurst, market):
    for steps, volatility in ((5, 19), (60, 19), (3000, 0.3), (3000, 3), (3000, 19)):
        path = ll.simulate(hurst, steps, 1, path=0, market=market, volatility=volatility).to_numpy()
        np.testing.assert_array_equal(as_prices(path, "repair").values[:, 0], path)


@pytest.mark.parametrize("decimals", [0, 2])
def test_a_spread_runs_but_not_with_a_code_in_it(decimals):
    for seed in range(10):
        spread = lfilter([2], [1, -0.9], np.random.default_rng(seed).standard_t(3, 1000)).round(decimals)
        assert as_prices(spread).origin.facts["notes"] == []
        spread[500] = -999
        with pytest.raises(ll.InputError, match="-999 at bar 500"):
            as_prices(spread)


@pytest.mark.parametrize(
    "prices", [[100, 50, 100], [1, 2, 4, 2, 1], [10, 10, 20, 10, 10], [1, 0, 1, 2, 1], [1, -1, 2, -2, 3]]
)
def test_small_examples_run(prices):
    assert data_of(prices)["rows"] == len(prices)


def test_every_way_in_is_checked(clean):
    prices = spoiled(clean, [100], 10)
    for call in (ll.backtest, ll.hurst, lambda each: ll.study(like=each)):
        for guise in (prices, prices.to_frame(), prices.tolist()):
            with pytest.raises(ll.InputError, match="likely error"):
                call(guise)
    assert ll.hurst(prices, jumps="repair")["hurst"] == ll.hurst(clean.drop(DAYS[100]))["hurst"]
    assert ll.backtest(prices, jumps="keep").hurst()[0]["hurst"] == ll.hurst(prices, jumps="keep")["hurst"]


@pytest.mark.parametrize(("values", "unit"), [("returns", 1), ("percent", 100)])
def test_returns_are_refused_or_compounded(clean, values, unit):
    returns = clean.pct_change() * unit
    for guise in (returns, returns.dropna().to_numpy()):
        with pytest.raises(ll.InputError, match="look like returns"):
            ll.backtest(guise)
    np.testing.assert_allclose(ll.backtest(returns, values=values).steps["price"], 100 * clean[:-1] / clean.iloc[0])
    np.testing.assert_array_equal(ll.backtest(returns[1:], values="prices").steps["price"], returns[1:-1])


def test_returns_in_disguise_are_refused_and_a_rough_path_from_zero_is_not(clean):
    returns = clean.pct_change().dropna()
    for numbers in (1e4 * returns, spoiled(returns, [5], plus=-999), returns / 3 + 0.008):
        with pytest.raises(ll.InputError, match="look like returns"):
            as_prices(numbers)
    for seed in range(5):
        path = ll.simulate(0.05, 1000, seed, market="arithmetic").to_numpy()
        assert len(as_prices(path - path[0]).index) == len(path)


@pytest.mark.parametrize(
    "index",
    [
        DAYS - DAYS[0],
        DAYS.strftime("%y%m%d"),
        (DAYS - pd.Timestamp("1899-12-30")).days.rename("Date"),
        (DAYS - pd.Timestamp("1899-12-30")).days,
        pd.IntervalIndex.from_arrays(DAYS, DAYS + pd.Timedelta(days=1)),
        pd.MultiIndex.from_arrays([DAYS.year, DAYS.month, DAYS.day]),
        pd.MultiIndex.from_product([DAYS, ["SPY"]]),
        pd.Index([(day, "SPY") for day in DAYS], tupleize_cols=False),
        pd.RangeIndex(1_600_000_000, 1_600_000_000 + 400 * 60, 60),
        pd.period_range("1950", periods=400, freq="Q").strftime("Q%q %Y"),
        pd.date_range("2020", periods=400, freq="min").time,
    ],
)
def test_no_kind_of_time_is_played_backwards(clean, index):
    prices = clean.set_axis(index)[:40]
    np.testing.assert_array_equal(as_prices(prices).values[:, 0], prices)
    try:
        np.testing.assert_array_equal(as_prices(prices.iloc[::-1]).values[:, 0], prices)
    except ll.InputError as error:
        assert "not in time order" in str(error)


@pytest.mark.parametrize(
    ("index", "first", "bars"),
    [
        (pd.RangeIndex(1900, 1960, name="Year"), "1900-01-01", 1),
        (pd.MultiIndex.from_product([range(1900, 1960), ["SPY"]], names=["year", "ticker"]), "1900-01-01", 1),
        (pd.MultiIndex.from_product([range(2000, 2005), range(1, 13)], names=["year", "month"]), "2000-01-01", 12),
    ],
)
def test_an_index_of_years_or_months_is_dated_as_its_file_would_be(clean, index, first, bars):
    summary = ll.backtest(clean[:60].set_axis(index)).summary()
    assert (summary["data"]["first_time"], summary["periods_per_year"]) == (first, bars)


def test_reversed_row_numbers_are_no_dates(clean):
    prices = clean.set_axis(pd.RangeIndex(40_399, 39_999, -1))
    np.testing.assert_array_equal(as_prices(prices).values[:, 0], clean)


def test_symbols_with_different_dates_are_not_one_series(clean):
    with pytest.raises(ll.InputError, match="several symbols"):
        as_prices(clean.set_axis(pd.MultiIndex.from_arrays([np.repeat(["A", "B"], 200), DAYS])))


def test_numbers_that_cannot_be_compounded_are_refused(clean):
    for numbers, values, cause in (
        (clean.pct_change() * 100, "returns", "--values percent"),
        (clean, "returns", "too large"),
        (clean.pct_change() + 1, None, "ratios of prices"),
        (clean, "totals", "Unknown --values"),
    ):
        with pytest.raises(ll.InputError, match=cause):
            ll.backtest(numbers, values=values)


def test_a_file_of_returns_is_compounded_once_and_insisted_on_once(clean, tmp_path):
    clean.pct_change()[1:].to_csv(path := tmp_path / "series.csv", index_label="Date")
    result = ll.backtest(ll.read_prices(path, values="returns"), values="returns")
    np.testing.assert_allclose(result.steps["price"], 100 * clean[1:-1] / clean.iloc[0])
    assert result._command().count("--values=returns") == 1
    assert data_of(ll.read_prices(path, values="prices")[9:])["rows"] == 390


def test_the_recorded_command_repeats_a_repair(clean, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    spoiled(clean, [100], 10).to_csv("prices.csv", index_label="Date")
    summary = ll.backtest(ll.read_prices("prices.csv"), jumps="repair").summary()
    assert main([*shlex.split(summary["command"])[1:], "--no-report", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["data"] == summary["data"]


def test_gaps_and_frozen_prices_are_named(clean):
    assert data_of(clean)["notes"] == []
    holed = data_of(spoiled(clean, slice(100), 2).drop(DAYS[100:300]))
    assert holed["gaps"] == [{"start": "2020-05-19", "end": "2021-02-24", "days": 281}]
    frozen = data_of(spoiled(clean, slice(50, 90), plus=clean.iloc[50]))
    assert frozen["frozen"] == [{"start": "2020-03-11", "end": "2020-05-05", "bars": 40}]
    assert ("2021-02-24" in holed["notes"][0], "40 bars" in frozen["notes"][0]) == (True, True)


def test_a_coarse_quote_is_not_frozen():
    moves = np.random.default_rng(0).choice([-1, 0, 1], 20_000, p=[0.1, 0.8, 0.1])
    assert "frozen" not in data_of(1000 + moves.cumsum())


def test_totals_are_refused_or_differenced(gains):
    totals = 10_000 + gains.cumsum()
    for table in (totals, totals[:60], gains.where(gains > 150, 0).cumsum(), gains.assign(equity=totals["a"])):
        with pytest.raises(ll.InputError, match=r"--values totals.*leaderlab allocate"):
            ll.play(table)
    with pytest.raises(ll.InputError, match="running totals"):
        ll.play(gains.abs().cumsum(), losses=True)
    pd.testing.assert_frame_equal(ll.play(totals, values="totals").gains, gains[1:])
    pd.testing.assert_frame_equal(ll.play(totals, values="gains").gains, totals)


def test_gains_that_only_resemble_totals_run(gains):
    noise, steps = gains.to_numpy() / 100, np.arange(400.0)[:, None]
    regimes = np.repeat(noise[:8], 50, axis=0)
    for table in (
        noise + 50,
        regimes,
        regimes + noise / 10,
        steps + noise,
        1.02**steps * [1, 2],
        np.sin(steps / [9, 20]),
    ):
        np.testing.assert_array_equal(ll.play(table).gains, table)


def test_a_column_of_sums_is_left_out(gains):
    table = gains.round().assign(book=gains.sum(axis=1).round())
    summary = ll.play(table).summary()
    assert (summary["gain"], summary["data"]["left_out"]) == (ll.play(gains.round()).summary()["gain"], ["book"])
    assert ll.play(table.cumsum(), values="totals")._names == list("abc")
    assert ll.play(table, values="gains")._names == list(table)


def test_opposites_twins_and_cash_are_no_sums(gains):
    a = gains["a"]
    for columns in ([a, -a, 0 * a], [a, a, 0 * a], [a, -a, gains["b"], gains["b"]]):
        assert len(ll.play(np.column_stack(columns))._names) == len(columns)


def test_sets_and_conditions_are_not_prices(clean):
    for prices, cause in ((set(clean), "no order"), (clean > 100, "True or False"), ([True, False], "True or False")):
        with pytest.raises(ll.InputError, match=cause):
            ll.backtest(prices)


@pytest.mark.parametrize("keep", [ll.backtest, ll.invest])
@pytest.mark.parametrize(("column", "factor"), [("Open", 10), ("Open", 0.4), ("Close", 0.1)])
def test_a_stray_open_is_stopped_where_bars_are_used(keep, column, factor):
    from arch.data import sp500

    clean = sp500.load().iloc[-500:]
    spoiled, day = clean.copy(), clean.index[400]
    spoiled.loc[day, column] *= factor
    assert keep(spoiled).summary()["data"]["notes"] == []
    with pytest.raises(ll.InputError, match=f"1 likely error: a stray open of .* at {day.date()}"):
        keep(spoiled, fill="next-open")
    repaired, without = keep(spoiled, fill="next-open", jumps="repair"), keep(clean.drop(day), fill="next-open")
    assert repaired.steps.equals(without.steps)
    assert len(keep(spoiled, fill="next-open", jumps="keep").summary()["data"]["jumps_kept"]) == 1


def test_a_stretch_in_another_unit_is_stopped_in_adjusted_prices_too(dated_prices):
    spoiled = dated_prices.rename("Adj Close") * np.repeat([1, 10, 1], [200, 30, 170])
    with pytest.raises(ll.InputError, match="2 likely errors"):
        ll.backtest(spoiled)
    repaired = ll.backtest(spoiled, jumps="repair").summary()["gain"]
    assert repaired == pytest.approx(ll.backtest(dated_prices).summary()["gain"])


def test_a_week_of_wrong_signs_is_stopped(dated_prices):
    with pytest.raises(ll.InputError, match="5 likely errors"):
        ll.backtest(dated_prices * np.repeat([1, -1, 1], [200, 5, 195]))


@pytest.mark.parametrize(("values", "code"), [("percent", -99.99), ("returns", -0.9999), ("percent", -999)])
def test_codes_for_missing_returns_are_not_compounded(dated_prices, values, code):
    returns = dated_prices.pct_change() * (100 if values == "percent" else 1)
    returns.iloc[:30] = code
    with pytest.raises(ll.InputError, match=f"{code} at 2020-01-01 looks like a code .* 29 other rows"):
        ll.backtest(returns, values=values)


def test_a_calm_assets_price_ratios_are_refused_and_a_pegged_coin_is_not():
    ratios = 1 + np.random.default_rng(0).normal(0, 0.001, 500)
    with pytest.raises(ll.InputError, match="ratios of prices"):
        ll.backtest(ratios)
    for quoted in (ratios.round(4), ratios.astype(np.float32), pd.Series(ratios, name="Close")):
        assert ll.backtest(quoted).summary()["steps"] == 499


@pytest.fixture
def daily_gains():
    gains = np.random.default_rng(1).normal(10, 100, (700, 4)).round(2)
    return pd.DataFrame(gains, pd.bdate_range("2020-01-01", periods=700), list("abcd"))


@pytest.mark.parametrize(("period", "word"), [("W", "week"), ("M", "month"), ("Q", "quarter"), ("Y", "year")])
def test_totals_that_start_anew_are_refused_and_can_be_played(daily_gains, period, word):
    so_far = daily_gains.groupby(daily_gains.index.to_period(period)).cumsum()
    with pytest.raises(ll.InputError, match=f"start anew each {word}"):
        ll.play(so_far)
    np.testing.assert_allclose(ll.play(so_far, values="totals")._run.gains, daily_gains.iloc[1:], atol=1e-9)


def test_a_total_is_left_out_beside_a_benchmark_and_a_leg_is_no_total(daily_gains):
    table = daily_gains.assign(Total=daily_gains[["a", "b", "c"]].sum(axis=1))
    assert ll.play(table).summary()["data"]["left_out"] == ["Total"]
    assert "left_out" not in ll.play(daily_gains.rename(columns={"d": "Total return"})).summary()["data"]
    legs = {"long": daily_gains["a"], "short": daily_gains["b"], "long-short": daily_gains["a"] - daily_gains["b"]}
    assert "left_out" not in ll.play(legs).summary()["data"]


def test_a_row_of_totals_is_no_step(daily_gains):
    table = pd.concat([daily_gains, daily_gains.sum().to_frame("Total").T])
    assert ll.play(table).steps.equals(ll.play(daily_gains).steps)


def test_an_account_says_what_it_would_have_had_without_the_bars_that_decide(dated_prices):
    jumped = dated_prices * np.repeat([1, 1.6], [300, 100])
    account = ll.invest(jumped, "hold", risk=None, fees=0)
    without = 100_000 * (jumped.iloc[-1] / jumped.iloc[0]) / (jumped.iloc[300] / jumped.iloc[299])
    assert account.summary()["gain_without_decisive_steps"] == pytest.approx(without - 100_000)
    assert f"would have ended with {without:,.0f}." in account._repr_html_()


def test_a_stray_low_counts_only_if_a_rule_reads_it_and_stored_positions_survive_the_repair(dated_prices):
    bars = pd.DataFrame({"open": dated_prices, "low": 0.99 * dated_prices, "close": dated_prices})
    bars.iloc[200, 1] /= 10
    rules = {"stored": np.sign(dated_prices.diff(5)), "reader": lambda prices, bars: prices > bars["low"]}
    assert ll.backtest(bars, rules["stored"], fill="next-open").summary()["data"]["notes"] == []
    with pytest.raises(ll.InputError, match="a stray low"):
        ll.backtest(bars, rules)
    assert ll.backtest(bars, rules, jumps="repair").summary()["steps"] == 399 - 5 - 1


def test_short_running_totals_are_not_taken_to_start_anew():
    for seed in range(300):
        gains = np.random.default_rng(seed).standard_t(5, (30, 2))
        totals = pd.DataFrame(gains.cumsum(axis=0), pd.bdate_range("2020-03-16", periods=30))
        np.testing.assert_allclose(ll.play(totals, values="totals")._run.gains, gains[1:])


def test_errors_that_grow_through_each_month_are_losses(daily_gains):
    errors = daily_gains.groupby(daily_gains.index.to_period("M")).cumsum().abs()
    assert ll.play(errors, losses=True).summary()["steps"] == 700
