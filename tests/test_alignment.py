"""When other series count as known, the unit of a rate, and which assets can share an account."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries.holiday import USFederalHolidayCalendar

import leaderlab as ll
from leaderlab.markets.rates import yearly_rates
from made_bars import bars_of


def walk(times, seed=0):
    return pd.Series(100 * np.exp(np.random.default_rng(seed).normal(0, 0.01, len(times)).cumsum()), times)


def seen(prices, series, same_bar="x"):
    return pd.Series(bars_of(prices, {"x": series}, same_bar).extra["x"], prices.index)


DAILY = walk(pd.date_range("2015-01-01", "2017-12-31"))
HOURLY = walk(pd.date_range("2015-01-01", periods=24 * 100, freq="h"))


@pytest.mark.parametrize("period", ["W", "M", "Q", "Y"])
@pytest.mark.parametrize("guise", [lambda s: s, lambda s: s.to_timestamp(), lambda s: s[::-1]])
def test_a_periods_value_is_known_on_its_last_day(period, guise):
    periods = DAILY.index.to_period(period)
    expected = DAILY.where(periods.end_time.normalize() == DAILY.index).ffill()
    series = guise(DAILY.groupby(periods).last())
    pd.testing.assert_series_equal(seen(DAILY, series), expected)
    pd.testing.assert_series_equal(seen(DAILY, series, same_bar=None), expected.shift())


@pytest.mark.parametrize("period", ["W", "M", "Q"])
@pytest.mark.parametrize("first", ["2015-07-01", "2015-05-21", "2015-06-01"])
def test_a_period_dated_by_its_first_trading_day_is_not_seen_before_it_ends(period, first):
    holidays = USFederalHolidayCalendar().holidays("2015", "2018")
    for start, length in (("2016-01-01", 5), ("2016-10-01", 9), ("2017-05-01", 3)):  # as in Tokyo and Shanghai
        holidays = holidays.union(pd.date_range(start, periods=length))
    days = pd.bdate_range(first, "2017-12-31").difference(holidays)
    numbers = pd.Series(np.arange(len(days), dtype=float), days)
    groups = numbers.groupby(days.to_period(period))
    found = seen(walk(days), groups.last().set_axis(groups.idxmin().to_numpy()), same_bar=None)
    assert not (found >= numbers).any()
    assert found[groups.idxmin().iloc[1:]].tolist() == groups.last().iloc[:-1].tolist()


def test_a_stray_date_does_not_let_the_next_month_be_seen_early():
    dates = pd.to_datetime(["2015-01-01", "2015-02-01", "2015-03-17", "2015-04-01", "2015-05-01"])
    found = seen(DAILY, pd.Series([1.0, 2, 3, 4, 5], dates), same_bar=None)
    assert found[["2015-03-31", "2015-04-30", "2015-05-01", "2015-05-31", "2015-06-01"]].tolist() == [2, 3, 4, 4, 5]


@pytest.mark.parametrize("dates", ["B", "W-TUE", "W-FRI", "ME", "WOM-2WED"])
def test_other_dates_are_known_on_their_day_if_the_user_says_so(dates):
    series = DAILY.reindex(pd.date_range("2015-01-01", "2017-12-31", freq=dates))
    pd.testing.assert_series_equal(seen(DAILY, series), series.reindex(DAILY.index).ffill())


def test_bars_of_the_same_periods_see_their_own_value():
    monthly = DAILY.groupby(DAILY.index.to_period("M")).last()
    for series in (monthly, monthly.to_timestamp(), HOURLY, HOURLY.to_period("h"), DAILY):
        assert seen(series, series).tolist() == series.tolist()


def test_a_file_of_months_is_delayed_with_a_note(tmp_path):
    DAILY.groupby(DAILY.index.to_period("M")).last().rename_axis("date").rename("level").to_csv(tmp_path / "m.csv")
    extra = {"d": ll.read_prices(tmp_path / "m.csv")}
    assert seen(DAILY, extra["d"])["2015-03-30"] == pytest.approx(DAILY["2015-02-28"])
    for run in (ll.invest, ll.backtest):
        assert "period's end" in run(DAILY, "hold", extra=extra).summary()["data"]["notes"][-1]
        assert not run(DAILY, "hold", extra={"d": DAILY}, same_bar=["d"]).summary()["data"]["notes"]


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
@pytest.mark.parametrize("period", ["D", "M"])
def test_a_bar_at_midnight_does_not_see_its_days_close(zone, period):
    periods = HOURLY.index.to_period(period)
    closes = HOURLY.groupby(periods).last()
    found = seen(HOURLY.tz_localize(zone), closes.to_timestamp().tz_localize(zone))
    np.testing.assert_array_equal(found, closes.shift()[periods])


@pytest.mark.parametrize("prices", [DAILY[:100], HOURLY], ids=["daily", "hourly"])
@pytest.mark.parametrize("period", ["D", "W", "MS", "QS"])
def test_a_new_row_changes_nothing_that_earlier_bars_saw(prices, period):
    series, live = DAILY[:100].resample(period).last(), pd.Series([99.0], pd.to_datetime(["2015-04-13 15:59"]))
    before = seen(prices, series, None).to_numpy()
    np.testing.assert_array_equal(seen(pd.concat([prices, live]), series, None)[:-1], before)
    np.testing.assert_array_equal(seen(prices, pd.concat([series, live]), None), before)


@pytest.mark.parametrize(
    ("header", "cells", "unit", "expected"),
    [
        ("DTB3", "0.15 0.05", None, None),
        ("DTB3", "0.04 0.05", None, None),
        ("rate", "0.15 0.05", None, None),
        ("DTB3", "0.15 0.05", "percent", 0.0015),
        ("DTB3", "0.15 1.05", None, 0.0015),
        ("Interest rate", "0.04 0.05", None, None),
        ("Rate (%)", "0.04 0.05", None, 0.0004),
        ("Bank Rate (%)", "0.5 0.25", None, 0.005),
        ("rate_pct", "0.04 0", None, 0.0004),
        ("DTB3", "0.15% 0.05%", None, 0.0015),
        ("Rate (%)", "4% 5%", "percent", 0.04),
    ],
)
def test_the_unit_of_a_file_of_rates(tmp_path, header, cells, unit, expected):
    (file := tmp_path / "rate.csv").write_text("date,{}\n2015-01-01,{}\n2016-01-01,{}\n".format(header, *cells.split()))
    if expected is None:
        with pytest.raises(ll.InputError, match="--rate-unit"):
            ll.invest(DAILY[:99], "cash", risk=None, rate=file)
    else:
        summary = ll.invest(DAILY[:99], "cash", risk=None, rate=file, rate_unit=unit).summary()
        assert summary["rate"] == pytest.approx(expected)


def test_a_series_of_rates_is_fractions_and_holds_from_the_start_of_its_period():
    rates = pd.Series([0.3, 0.05], pd.period_range("2015-01", periods=2, freq="M"))
    assert yearly_rates(rates, DAILY.index, None)[0][[0, 30, 31]].tolist() == [0.3, 0.3, 0.05]


def test_a_list_of_series_or_bars_holds_assets():
    a, b = DAILY[:400].rename("a"), walk(DAILY.index[:400], 1).rename("b")
    for run in (ll.allocate, ll.invest):
        expected = run({"a": a, "b": b})
        pd.testing.assert_frame_equal(run([a, b]).shares, expected.shares)
        bars = run((a.to_frame("close").assign(open=a), b.rename("close")))
        assert list(bars.shares) == ["asset 1", "asset 2"] and bars.equity.equals(expected.equity)


def test_an_asset_that_would_be_closed_between_its_prices_is_refused():
    with pytest.raises(ll.InputError, match=r"fund: .* Resample"):
        ll.allocate({"daily": DAILY, "fund": DAILY[DAILY.index.is_month_end]})
    assert not ll.allocate({"daily": DAILY, "fund": DAILY[1::7]}).summary()["assets"]["fund"]["closed"]


@pytest.mark.parametrize(("rows", "ending"), [(400, "each time)"), (325, "each time but the last)")])
def test_the_verdict_counts_an_assets_closures(rows, ending):
    prices = pd.DataFrame({"a": DAILY, "b": DAILY.mask(np.arange(len(DAILY)) % 100 // 30 == 0)})[:rows]
    said = ll.allocate(prices)._repr_html_()
    assert f"b 3 times from 2015-04-20 to 2015-11-06 (it reopened {ending}" in said


@pytest.mark.parametrize("hour", ["0h", "16h"])
@pytest.mark.parametrize(
    ("zone", "other", "lag"), [("Asia/Tokyo", "America/New_York", 1), ("America/New_York", "Europe/London", 0)]
)
def test_daily_files_with_offsets_see_each_other_by_the_instant(tmp_path, zone, other, lag, hour):
    def saved(name, series, zone):
        local = series.set_axis((series.index + pd.Timedelta(hour)).tz_localize(zone))
        local.rename("Close").rename_axis("Date").to_csv(tmp_path / name)
        return tmp_path / name

    def follow(prices, bars):
        return bars["x"].fillna(0)

    prices, signs = DAILY[:400], np.sign(walk(DAILY.index[:400], 1).diff().fillna(1))
    files = [saved(name, prices, zone) for name in ("a.csv", "b.csv")]
    extra = {"x": ll.read_prices(saved("x.csv", signs, other), values="prices")}
    expected = signs.shift(lag, fill_value=0)
    assert (
        ll.backtest(ll.read_prices(files[0]), follow, extra=extra).steps["position"].tolist() == expected[:-1].tolist()
    )
    for given in (ll.read_assets(files if hour == "0h" else files[0]), {"a": ll.read_bars(files[0])}):
        account = ll.invest(given, follow, extra=extra, risk=None, band=False)
        assert np.sign(account.shares["a"][-300:-1]).tolist() == expected[-300:-1].tolist()
