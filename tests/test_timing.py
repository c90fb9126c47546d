"""No bar sees a value, of an extra series or of an asset, before it was known.

Most series here hold the number of the day on which each value became known, so a leak can be read off.
"""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.markets.building import as_universe
from leaderlab.markets.extras import Extras
from made_bars import one_asset

WEEKDAYS = pd.bdate_range("2015-01-01", "2017-12-31")
TRADING_DAYS = WEEKDAYS[np.random.default_rng(0).random(len(WEEKDAYS)) > 0.04]
EVERY_DAY = pd.date_range("2015-01-01", "2017-12-31")
SPACINGS = [
    "W-SUN",
    "W-MON",
    "W-TUE",
    "W-WED",
    "W-THU",
    "W-SAT",
    "2W-MON",
    "2W-FRI",
    "4W-SUN",
    "SMS",
    "MS",
    "2MS",
    "QS",
]
SPACINGS += ["2D", "3D", "10D", "30D", "WOM-3FRI"]


def walk(times, seed=0):
    return pd.Series(100 * np.exp(np.random.default_rng(seed).normal(0, 0.01, len(times)).cumsum()), times)


def numbered(days):
    return pd.Series((days - EVERY_DAY[0]).days.astype(float), days)


def seen(times, series, same_bar=None, fills_later=False):
    [bars] = one_asset(walk(times), Extras.checked({"x": series}, same_bar, fills_later)).assets
    return pd.Series(bars.extra["x"], times)


def dated_at_start(daily, spacing):
    """Each period's last value. The first is dated by the first day of the data, wherever in its period that is."""
    starts = pd.date_range(daily.index[0], daily.index[-1], freq=spacing).union(daily.index[:1])
    return daily.groupby(starts[starts.searchsorted(daily.index, side="right") - 1]).last()


def follow(prices, bars):
    return bars["x"].fillna(0)


SIGNS = np.sign(walk(WEEKDAYS[:200], 1).diff().fillna(1))
BARS = pd.DataFrame({"open": walk(SIGNS.index).shift().bfill(), "close": walk(SIGNS.index)})


@pytest.mark.parametrize("is_dated", [True, False])
@pytest.mark.parametrize(("terms", "lag"), [({}, 1), ({"same_bar": ["x"]}, 0), ({"fill": "next-open"}, 0)])
def test_a_daily_value_is_traded_on_only_after_it_is_known(terms, lag, is_dated):
    bars, signs = (each if is_dated else each.reset_index(drop=True) for each in (BARS, SIGNS))
    run = ll.backtest(bars, follow, extra={"x": signs}, allow_lookahead=True, **terms)
    account = ll.invest(bars, follow, extra={"x": signs}, risk=None, band=False, allow_lookahead=True, **terms)
    expected = signs.shift(lag, fill_value=0).tolist()
    assert run.positions.tolist() == expected[:-1]
    assert np.sign(account._plan.targets.weights[:, 0]).tolist() == expected
    for result in (run, account):
        assert any("--same-bar x" in note for note in result.summary()["data"]["notes"]) == bool(lag)


def test_a_delay_is_not_added_to():
    run = ll.backtest(BARS, follow, extra={"x": SIGNS}, delay=1, allow_lookahead=True)
    assert run.positions.tolist() == SIGNS[:-2].tolist()


@pytest.mark.parametrize(
    ("market", "other", "lag_at_close", "lag_at_open"),
    [
        ("Asia/Tokyo", "America/New_York", 1, 1),
        ("Europe/London", "America/New_York", 1, 0),
        ("America/New_York", "America/New_York", 1, 0),
        ("America/Chicago", "America/New_York", 1, 0),
        ("America/New_York", "UTC", 1, 0),
        ("UTC", "Asia/Hong_Kong", 1, 0),
        ("America/New_York", "Europe/London", 0, 0),
        ("America/New_York", "Asia/Tokyo", 0, 0),
        ("America/New_York", None, 1, 0),
    ],
)
def test_time_zones_decide_only_where_they_are_hours_apart(market, other, lag_at_close, lag_at_open):
    days = numbered(TRADING_DAYS)
    times, series = TRADING_DAYS.tz_localize(market), days.tz_localize(other)
    np.testing.assert_array_equal(seen(times, series), days.shift(lag_at_close))
    np.testing.assert_array_equal(seen(times, series, fills_later=True), days.shift(lag_at_open))
    np.testing.assert_array_equal(seen(times, series, same_bar="x"), days)


@pytest.mark.parametrize(("market", "other"), [("15h", "9h"), ("16h", "16h"), ("0h", "16h"), ("16h", "0h")])
def test_times_of_day_without_zones_prove_nothing_of_daily_bars(market, other):
    days = numbered(TRADING_DAYS)
    times, series = TRADING_DAYS + pd.Timedelta(market), days.shift(freq=other) if other != "0h" else days
    np.testing.assert_array_equal(seen(times, series), days.shift())
    np.testing.assert_array_equal(seen(times, series, same_bar="x"), days)
    np.testing.assert_array_equal(seen(times, series, fills_later=True), days)


@pytest.mark.parametrize("days", [TRADING_DAYS, EVERY_DAY], ids=["trading days", "every day"])
@pytest.mark.parametrize("spacing", SPACINGS)
def test_a_value_dated_at_its_periods_start_counts_from_its_end_and_by_the_next_date(spacing, days):
    for first in np.random.default_rng(1).integers(0, 90, 4):
        today = numbered(days[first:])
        series = dated_at_start(today, spacing)
        at_close, later = (seen(today.index, series, fills_later=flag) for flag in (False, True))
        assert not (at_close >= today).any() and not (later > today).any()
        due = series.shift().reindex(today.index, method="ffill").dropna()
        assert (at_close[due.index] >= due).all()


@pytest.mark.parametrize("period", ["W", "M", "Q"])
def test_a_value_dated_on_its_periods_last_trading_day_is_treated_as_that_days(period):
    days = WEEKDAYS.difference(pd.to_datetime(["2015-07-03", "2016-03-25", "2016-09-30"]))
    today = numbered(days)
    series = today.groupby(days.to_period(period)).tail(1)
    expected = series.reindex(days).ffill()
    pd.testing.assert_series_equal(seen(days, series), expected.shift())
    pd.testing.assert_series_equal(seen(days, series, fills_later=True), expected)


@pytest.mark.parametrize("labels", ["W-FRI", "W-SUN", "ME", "BME"])
def test_a_longer_bar_does_not_see_the_value_of_the_day_on_which_it_closes(labels):
    today = numbered(WEEKDAYS)
    last_days = today.resample(labels).last()
    expected = today.shift().resample(labels).last()
    pd.testing.assert_series_equal(seen(last_days.index, today), expected, check_freq=False)
    pd.testing.assert_series_equal(seen(last_days.index, today, fills_later=True), last_days, check_freq=False)


@pytest.mark.parametrize(("labels", "lag_at_open"), [("W-FRI", 0), ("W-MON", 0), ("MS", 0), ("ME", 0), ("W-SUN", 1)])
def test_a_series_on_the_dates_of_longer_bars_counts_from_the_next(labels, lag_at_open):
    series = numbered(pd.date_range("2015-01-01", "2017-12-31", freq=labels))
    pd.testing.assert_series_equal(seen(series.index, series), series.shift())
    pd.testing.assert_series_equal(seen(series.index, series, fills_later=True), series.shift(lag_at_open))
    pd.testing.assert_series_equal(seen(series.index, series, same_bar="x"), series)


@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_longer_intraday_bars_count_from_their_end(zone):
    times = pd.date_range("2015-01-05", periods=600, freq="15min", tz=zone)
    now = pd.Series(np.arange(600.0), times)
    hourly = now.resample("h").last()
    pd.testing.assert_series_equal(seen(times, hourly), hourly.shift().reindex(times, method="ffill"))
    pd.testing.assert_series_equal(seen(times, hourly, same_bar="x"), hourly.reindex(times, method="ffill"))
    pd.testing.assert_series_equal(seen(times, now), now)


@pytest.mark.parametrize("fills_later", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_no_later_row_changes_what_a_bar_saw(seed, fills_later):
    generator = np.random.default_rng(seed)
    stretches = [pd.date_range("2015-01-01", periods=8, freq=each) for each in generator.choice([*SPACINGS, "B"], 3)]
    steps = np.concatenate([*(np.diff(each) for each in stretches), generator.integers(1, 9, 8).astype("m8[D]")])
    series = numbered(stretches[0][0] + pd.to_timedelta(steps.cumsum()))
    times = pd.bdate_range(series.index[0], series.index[-1])
    whole = seen(times, series, fills_later=fills_later)
    for rows in range(5, len(series)):
        before = times[times < series.index[rows]]
        pd.testing.assert_series_equal(seen(before, series[:rows], fills_later=fills_later), whole[before])


@pytest.mark.parametrize("same_bar", [["y"], "y", True, {"x": False}])
@pytest.mark.parametrize("play", [ll.backtest, ll.invest])
def test_same_bar_takes_only_names_of_extra_series(play, same_bar):
    with pytest.raises(ll.InputError, match="same_bar"):
        play(BARS, "hold", extra={"x": SIGNS}, same_bar=same_bar)


@pytest.mark.parametrize("name", ["run", "invest"])
def test_the_recorded_command_repeats_same_bar(command, name):
    BARS["close"].to_csv("prices.csv")
    SIGNS.rename("x").to_csv("x.csv")
    Path("rule.py").write_text("def follow(prices, bars):\n    return bars['x'].fillna(0)\n")

    def summary(*words):
        code, printed, complaint = command(*words, "--json", "--no-report")
        assert code == 0, complaint
        return json.loads(printed)

    words, key = [name, "prices.csv", "--with=x=x.csv", "--expert=rule.py", "--allow-lookahead"], "sharpe"
    told = summary(*words, "--same-bar=x")
    assert summary(*shlex.split(told["command"])[1:])[key] == told[key] != summary(*words)[key]


def closes_of(assets):
    universe = as_universe(assets)
    return pd.DataFrame(universe.closes, universe.times, universe.names)


@pytest.mark.parametrize("days", [TRADING_DAYS, EVERY_DAY], ids=["trading days", "every day"])
@pytest.mark.parametrize("spacing", ["W-SUN", "W-MON", "W-WED", "W-SAT", "3D"])
def test_a_slower_assets_price_is_not_played_before_it_existed(spacing, days):
    daily = walk(days[3:])
    slow = dated_at_start(daily, spacing)
    played = closes_of({"daily": daily, "slow": slow})["slow"].dropna()
    existed_from = pd.Series(daily.index, daily.to_numpy())[played.to_numpy()]
    assert (played.index >= existed_from.to_numpy()).all()
    assert len(played) >= len(slow) - 1


@pytest.mark.parametrize("play", [ll.allocate, lambda prices: ll.invest(prices, "trend:lookback=3")])
def test_an_account_is_the_same_whichever_end_of_its_weeks_dates_an_asset(play):
    daily, fund = walk(WEEKDAYS[2:]), walk(WEEKDAYS[2:], 1)
    by_friday = play({"daily": daily, "fund": fund.resample("W-FRI").last()})
    by_monday = play({"daily": daily, "fund": dated_at_start(fund, "W-MON")})
    assert by_monday.equity.tolist() == by_friday.equity.tolist()
    assert not by_friday.summary()["data"]["notes"]
    assert "fund: It is dated at the start" in by_monday.summary()["data"]["notes"][0]


def test_a_monthly_asset_beside_weekly_ones_counts_from_the_months_end():
    daily = walk(WEEKDAYS)
    played = closes_of({"weekly": daily.resample("W-FRI").last(), "monthly": daily.resample("MS").last()})
    assert played["monthly"].dropna().to_dict() == daily.resample("BME").last().to_dict()


def test_a_slower_asset_beside_intraday_ones_counts_from_the_end_of_its_bar():
    hourly = walk(pd.date_range("2015-01-05", periods=400, freq="4h"))
    played = closes_of({"fast": hourly, "half": hourly.resample("12h").last(), "daily": hourly.resample("D").last()})
    for name in ("half", "daily"):
        prices = played[name].dropna()
        assert prices.tolist() == hourly.shift()[prices.index].tolist()


def test_a_price_that_waits_for_its_next_date_sees_no_later_extra_value():
    daily = walk(WEEKDAYS)
    fund = daily[WEEKDAYS.day_of_week == 2]
    universe = as_universe({"daily": daily, "fund": fund}, None, Extras.checked({"x": daily}, "x"))
    np.testing.assert_array_equal(universe.assets[1].extra["x"], universe.assets[1].close)


def test_thin_assets_and_assets_with_the_same_long_bars_keep_their_dates():
    generator, daily = np.random.default_rng(2), walk(WEEKDAYS)
    thin = {share: daily[generator.random(len(daily)) < share] for share in (0.25, 0.35, 0.5, 0.7, 0.95)}
    sundays = daily.resample("W").last()
    for assets in ({"daily": daily} | thin, {"a": sundays, "b": sundays[9:], "c": sundays.drop(sundays.index[50])}):
        played = closes_of(assets)
        for name, prices in assets.items():
            assert played[str(name)].dropna().to_dict() == prices.to_dict()


def converted(market, zone):
    return lambda data: data.tz_localize(market).tz_convert(zone)


GUISES = {
    "New York in UTC": converted("America/New_York", "UTC"),
    "Tokyo in UTC": converted("Asia/Tokyo", "UTC"),
    "London in UTC": converted("Europe/London", "UTC"),
    "UTC in New York": converted("UTC", "America/New_York"),
    "the open": lambda data: data.shift(freq="570min"),
    "the close, with a zone": lambda data: data.shift(freq="16h").tz_localize("America/New_York"),
    "the day's end, with a zone": lambda data: data.shift(freq="1439min").tz_localize("America/New_York"),
}


@pytest.mark.parametrize("spacing", ["B", "W-MON", "W-SUN", "W-WED", "MS", "QS"])
@pytest.mark.parametrize("guise", GUISES)
def test_a_steady_time_of_day_lets_no_value_be_seen_sooner(guise, spacing):
    plain = dated_at_start(numbered(TRADING_DAYS), spacing)
    today, series = GUISES[guise](numbered(TRADING_DAYS)), GUISES[guise](plain)
    at_close, later = (seen(today.index, series, fills_later=flag) for flag in (False, True))
    assert not (at_close >= today).any() and not (later > today).any()
    due = plain.shift().reindex(TRADING_DAYS, method="ffill").shift().to_numpy()
    assert not (at_close.to_numpy() < due).any()
    assert "same_bar" in one_asset(walk(today.index), Extras.checked({"x": series})).origin.facts["notes"][0]


@pytest.mark.parametrize("guise", GUISES)
def test_a_series_with_the_prices_own_stamps_is_treated_as_with_plain_dates(guise):
    days = GUISES[guise](numbered(TRADING_DAYS))
    np.testing.assert_array_equal(seen(days.index, days), days.shift())
    np.testing.assert_array_equal(seen(days.index, days, fills_later=True), days)
    np.testing.assert_array_equal(seen(days.index, days, same_bar="x"), days)


def test_closing_times_count_in_their_own_zones_and_in_utc_on_the_users_word():
    days = numbered(TRADING_DAYS)
    london = days.shift(freq="990min").tz_localize("Europe/London")
    new_york = days.shift(freq="16h").tz_localize("America/New_York")
    np.testing.assert_array_equal(seen(new_york.index, london), days)
    np.testing.assert_array_equal(seen(london.index, new_york), days.shift())
    london, new_york = london.tz_convert("UTC"), new_york.tz_convert("UTC")
    np.testing.assert_array_equal(seen(new_york.index, london), days.shift())
    np.testing.assert_array_equal(seen(new_york.index, london, same_bar="x"), days)
    np.testing.assert_array_equal(seen(london.index, new_york, same_bar="x"), days.shift())


def test_beside_intraday_bars_a_daily_stamp_is_an_instant_only_on_the_users_word():
    times = pd.date_range("2015-01-05", periods=300, freq="h")
    series = pd.Series(np.arange(300.0), times)[9::24]
    expected = series.reindex(times).ffill()
    np.testing.assert_array_equal(seen(times, series), expected.shift(24))
    np.testing.assert_array_equal(seen(times, series, same_bar="x"), expected)


@pytest.mark.parametrize("guise", GUISES)
def test_no_later_row_changes_what_a_bar_with_a_time_of_day_saw(guise):
    today = GUISES[guise](numbered(WEEKDAYS[:90]))
    series = GUISES[guise](dated_at_start(numbered(WEEKDAYS[:90]), "W-MON"))
    whole = seen(today.index, series)
    for bars in range(15, 90, 2):
        before = today.index[:bars]
        pd.testing.assert_series_equal(seen(before, series[: before[-1]]), whole[before])


@pytest.mark.parametrize("guise", GUISES)
def test_a_steady_time_of_day_lets_no_assets_price_be_played_sooner(guise):
    daily = GUISES[guise](walk(WEEKDAYS[2:]))
    slow = GUISES[guise](dated_at_start(walk(WEEKDAYS[2:]), "W-MON"))
    played = closes_of({"daily": daily, "slow": slow})["slow"].dropna()
    assert (played.index >= pd.Index(daily.index[pd.Index(daily).get_indexer(played)])).all()
    assert len(played) >= len(slow) - 1


def related(times, seed):
    """Two assets whose returns have a correlation of 0.7."""
    first = walk(times, seed)
    return first, first * walk(times, seed + 100) / 100


@pytest.mark.parametrize("week", ["W-MON", "W-TUE", "W-WED", "W-THU", "W-SUN"])
@pytest.mark.parametrize("seed", range(3))
def test_allocate_refuses_a_price_that_would_be_stale_and_both_remedies_work(week, seed):
    daily, fund = related(WEEKDAYS, seed)
    weekly = fund.resample(week).last()
    with pytest.raises(ll.InputError, match=r"^fund: .*resample the others.*periods"):
        ll.allocate({"daily": daily, "fund": weekly})
    assert not any("forward" in note for note in ll.invest({"a": daily, "b": weekly}).summary()["data"]["notes"])
    for assets in (
        {"daily": daily.resample(week).last(), "fund": weekly},
        {"daily": daily, "fund": weekly.to_period(week)},
    ):
        ll.allocate(assets)
        played = closes_of(assets)["fund"].dropna()
        assert played.tolist() == fund.asof(played.index).tolist() and len(played) >= len(weekly) - 1


@pytest.mark.parametrize("seed", range(10))
def test_allocate_takes_a_week_that_is_dated_by_its_first_trading_day(seed):
    daily, fund = related(TRADING_DAYS[: 80 * (seed + 1)], seed)
    for prices in (fund, walk(fund.index, seed + 200)):
        weeks = prices.groupby(prices.index.to_period("W"))
        ll.allocate({"daily": daily, "fund": weeks.last().set_axis(weeks.head(1).index)})


@pytest.mark.parametrize("week", ["W-MON", "W-WED"])
def test_allocate_refuses_stale_prices_in_a_part_of_an_assets_history(week):
    daily, fund = related(WEEKDAYS, 0)
    with pytest.raises(ll.InputError, match=r"^fund: .*resample the others"):
        ll.allocate({"daily": daily, "fund": pd.concat([fund[:"2016-02"].resample(week).last(), fund["2016-04":]])})


def test_allocate_refuses_longer_intraday_bars_that_are_dated_by_their_end():
    fast, fund = related(pd.date_range("2015-01-05", periods=2000, freq="15min"), 0)
    ll.allocate({"fast": fast, "fund": fund.resample("h").last()})
    with pytest.raises(ll.InputError, match=r"^fund: "):
        ll.allocate({"fast": fast, "fund": fund[::4]})


def keep_their_dates(assets):
    universe = as_universe(assets)
    is_kept = [bars.times.equals(prices.index) for bars, prices in zip(universe.assets, assets.values(), strict=True)]
    return all(is_kept) and not universe.origin[0]["notes"]


def test_assets_of_equal_frequency_keep_their_dates():
    daily = walk(TRADING_DAYS)
    months = daily.groupby(TRADING_DAYS.to_period("M"))
    assert keep_their_dates({"a": daily.resample("MS").first(), "b": months.head(1)})
    for weeks in (["FRI", "WED"], ["FRI", "SUN"], ["TUE", "WED", "THU"], ["MON", "WED"]):
        assert keep_their_dates({day: daily.resample(f"W-{day}").last() for day in weeks})


def test_thin_intraday_assets_keep_their_times():
    generator, fast = np.random.default_rng(3), walk(pd.date_range("2015-01-05", periods=300, freq="min"))
    for share in (0.5, 0.6, 0.8, 0.95):
        assert keep_their_dates({"fast": fast, "thin": fast[generator.random(len(fast)) < share]})


def test_an_asset_dated_at_the_start_of_its_periods_joins_one_dated_at_their_end():
    daily = walk(WEEKDAYS)
    played = closes_of({"end": daily.resample("BME").last(), "start": daily.resample("MS").last()})
    assert played["start"].tolist() == played["end"].tolist()


def test_a_weekly_asset_dated_on_its_last_trading_day_keeps_every_price():
    closed = ["2015-09-15", "2015-09-16", "2015-09-17", "2015-09-18", "2015-12-25", "2016-01-01"]
    daily = walk(WEEKDAYS[:-4].difference(pd.to_datetime(closed)))
    assert keep_their_dates({"daily": daily, "fund": daily.groupby(daily.index.to_period("W")).tail(1)})


def test_assets_share_an_alignment_only_where_their_bars_are_the_same():
    series = pd.Series(np.arange(len(WEEKDAYS), dtype=float), WEEKDAYS.tz_localize("Europe/London"))
    closes, extras = pd.Series(100.0, WEEKDAYS), Extras({"x": series})
    york = closes.tz_localize("America/New_York")
    assets = {
        "a": york,
        "b": 2 * york,
        "late": york[50:],
        "tokyo": closes.tz_localize("Asia/Tokyo"),
        "own column": york.to_frame("close").assign(rating=1.0),
    }
    for together, alone in zip(as_universe(assets, None, extras, are_read=True).assets, assets.values(), strict=True):
        np.testing.assert_equal(together.extra, one_asset(alone, extras).assets[0].extra)
    with pytest.raises(ll.InputError, match="b: The extra series 'x' is named like a column"):
        as_universe({"a": york, "b": york.to_frame("close").assign(x=1.0)}, None, extras, are_read=True)
