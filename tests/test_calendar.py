import numpy as np
import pandas as pd
import pytest

from leaderlab.stats.calendar import bars_per_year, days_between, long_gaps, size_changes, size_text


def sessions(days, bars, gap):
    return pd.DatetimeIndex(
        [day + pd.Timedelta("9h30min") + k * pd.Timedelta(gap) for day in days for k in range(bars)]
    )


@pytest.mark.parametrize(
    ("times", "bars"),
    [
        (pd.bdate_range("2020-01-01", periods=300), 252),
        (pd.bdate_range("2024-01-05", periods=2), 252),
        (pd.bdate_range("2020-01-01", periods=300, freq="C", weekmask="Sun Mon Tue Wed Thu"), 252),
        (pd.date_range("2020-01-01", periods=300), 365),
        (pd.date_range("2020-01-01", periods=300, tz="Europe/Paris"), 365),
        (pd.date_range("2020-01-01", periods=60, freq="W"), 52),
        (pd.date_range("2020-01-01", periods=60, freq="ME"), 12),
        (pd.date_range("2020-01-01", periods=20, freq="QS"), 4),
        (pd.date_range("2020-01-01", periods=2000, freq="h"), 24 * 365),
        (sessions(pd.bdate_range("2024-01-01", periods=10), 78, "5min")[30:-50], 78 * 252),
        (sessions(pd.bdate_range("2024-01-01", periods=1), 20, "5min"), 78 * 252),
        (pd.RangeIndex(10), 252),
    ],
)
def test_bars_a_year_come_from_the_timestamps(times, bars):
    assert bars_per_year(times).bars == bars


def weekdays(start, end):
    return pd.bdate_range(start, end)


def thinned(times, share):
    return times[np.random.default_rng(0).random(len(times)) < share]


MONTHS = pd.date_range("2009-01-01", "2014-12-31", freq="ME")
HOURS = sessions(weekdays("2015-01-01", "2015-12-31"), 7, "1h")


@pytest.mark.parametrize(
    ("times", "bars"),
    [
        (thinned(weekdays("2010", "2020"), 0.93), 252),
        (pd.bdate_range("2020", periods=40, freq="C", weekmask="Sun Mon Tue Wed Thu Fri"), 313),
        (pd.bdate_range("2020", periods=900, freq="C", weekmask="Mon Tue Wed Thu Fri Sat"), 313),
        (pd.bdate_range("2020", periods=900, freq="C", weekmask="Mon Tue Wed Thu"), 4 * 52.18),
        (thinned(weekdays("2000", "2020"), 0.7), 0.7 * 261),
        (thinned(HOURS, 0.6)[:-1].append(HOURS[-1:]), 0.6 * 7 * 252),
        (weekdays("2000", "2009-12-31").append(weekdays("2011", "2019-12-31")), 261 * 19 / 20),
        (MONTHS.append(weekdays("2015", "2015-12-31")), (72 + 261) / 6.92),
    ],
)
def test_bars_a_year_follow_the_real_density(times, bars):
    assert bars_per_year(times).bars == pytest.approx(bars, rel=0.035)


@pytest.mark.parametrize(
    ("first", "second", "sizes"),
    [
        (MONTHS, weekdays("2015", "2016"), ["monthly", "daily"]),
        (weekdays("2008", "2008-12-31"), MONTHS, ["daily", "monthly"]),
        (weekdays("2014", "2014-12-31"), HOURS, ["daily", "1-hour"]),
        (pd.date_range("2000", "2008-12-31", freq="QE"), MONTHS, ["quarterly", "monthly"]),
    ],
)
def test_a_change_of_bar_size_is_found_and_is_no_gap(first, second, sizes):
    days = days_between(first.append(second))
    (change,) = size_changes(days)
    assert [size_text(change.before), size_text(change.after)] == sizes
    assert change.bar in (len(first) - 1, len(first))
    assert not len(long_gaps(days))


@pytest.mark.parametrize("times", [MONTHS, HOURS, thinned(HOURS, 0.5), thinned(weekdays("2000", "2020"), 0.75)])
def test_nights_weekends_and_thin_trading_are_no_change_and_no_gap(times):
    days = days_between(times)
    assert (size_changes(days), len(long_gaps(days))) == ([], 0)
