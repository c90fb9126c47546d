import datetime
import io

import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.core.errors import InputError


def table(*dates):
    return "Date;Close\n" + "".join(f"{date};{at}.5\n" for at, date in enumerate(dates, 10))


@pytest.mark.parametrize(
    ("spelling", "meant"),
    [
        ("14 mars 2024", "2024-03-14"),
        ("14. März 2024", "2024-03-14"),
        ("14 de agosto de 2024", "2024-08-14"),
        ("14 juil. 2024", "2024-07-14"),
        ("14 мая 2024 г.", "2024-05-14"),
        ("14 paź 2024", "2024-10-14"),
        ("Thursday, March 14th, 2024", "2024-03-14"),
        ("Donnerstag, 14. März 2024", "2024-03-14"),
        ("quinta-feira, 14 de março de 2024", "2024-03-14"),
        ("2024年3月14日 星期四", "2024-03-14"),
        ("14MAR2024", "2024-03-14"),
        ("03-Jan-50", "1950-01-03"),
        ("Mar 2024", "2024-03-01"),
        ("2024-03", "2024-03-01"),
        ("2024Q3", "2024-07-01"),
        ("2024M03", "2024-03-01"),
        ("2024", "2024-01-01"),
        ("1871.01.31", "1871-01-31"),
        ("3/14/2024 4:05 PM", "2024-03-14 16:05:00"),
        ("3/14/2024 12:05:09\u202fAM", "2024-03-14 00:05:09"),
        ("20240314 170000", "2024-03-14 17:00:00"),
        ("20240314  09:30:00 US/Eastern", "2024-03-14 09:30:00"),
        ("14.03.2024 09:30:00.250 GMT+0200", "2024-03-14 09:30:00.250000"),
        ("202403141630", "2024-03-14 16:30:00"),
        ("20240314163000001", "2024-03-14 16:30:00.001000"),
        ("20240314.0", "2024-03-14"),
        ("45365", "2024-03-14"),
        ("45365,75", "2024-03-14 18:00:00"),
        ("1710374400.5", "2024-03-14 00:00:00.500000"),
        ("1710374400000000001", "2024-03-14 00:00:00.000000001"),
    ],
)
def test_spellings(pairs, spelling, meant):
    assert pairs(table(spelling)) == [(meant, 10.5)]


def test_months_that_a_spreadsheet_respelled(read, refusal):
    months = pd.date_range("2021-01-01", "2024-03-01", freq="MS")
    assert read(table(*months.strftime("%y-%b"))).index.tolist() == months.tolist()
    assert "no year" in refusal(table("14-Mar", "15-Mar", "18-Mar"))


def test_one_late_row_settles_the_whole_column(pairs):
    assert pairs(table("01/02/2024", "02/02/2024", "13/02/2024"))[0] == ("2024-02-01", 10.5)
    assert pairs(table("01/02/2024", "01/03/2024", "01/13/2024"))[0] == ("2024-01-02", 10.5)


def test_day_or_month_first_is_refused_until_an_option_says(pairs, refusal):
    text = table("01/01/2024", "02/01/2024", "03/01/2024")
    assert all(part in refusal(text) for part in ("line 3", "2024-01-02", "2024-02-01", "--date-format=dmy"))
    assert pairs(text, date_format="dmy")[-1][0] == "2024-01-03"
    assert pairs(text, date_format="mdy")[-1][0] == "2024-03-01"
    assert pairs(text, date_format="%d/%m/%Y")[-1][0] == "2024-01-03"


@pytest.mark.parametrize("pattern", ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%b %y", "%Y%m"])
def test_years_of_monthly_bars_are_not_twelve_days_of_each_january(read, pattern):
    months = pd.date_range("2010-01-01", periods=30, freq="MS")
    assert list(read(table(*months.strftime(pattern))).index) == list(months)


@pytest.mark.parametrize("pattern", ["%y%m%d", "%d%m%y", "%y/%m/%d", "%d/%m/%y", "%m/%d/%y"])
def test_two_digit_years_are_told_from_days(read, pattern):
    days = pd.bdate_range("2021-03-01", periods=40)
    assert list(read(table(*days.strftime(pattern))).index) == list(days)


def test_two_digit_years_run_across_the_century_and_past_today(read):
    years = range(1950, datetime.date.today().year + 3)
    assert list(read(table(*(f"15-Jun-{year % 100:02}" for year in years))).index.year) == list(years)


@pytest.mark.parametrize(
    ("dates", "cause"),
    [
        (("13/01/2024", "01/14/2024"), "another order"),
        (("2024-02-28", "2024-02-30"), "line 3"),
        (("2024-02-28", "soon", "2024-03-01"), "line 3"),
        (("2024-02-28", "", "2024-03-01"), "line 3"),
        (("20240228", "20240231", "20240301"), "line 3"),
        (("2024-02-28 10:00", "2024-02-28 25:00"), "line 3"),
        (("1.71037E+12", "1.71046E+12"), "spreadsheet rounded"),
        (("20000000000", "30000000000"), "close to 1970"),
        (("Mar 14", "Mar 15"), "no year"),
        (("09:31", "09:30"), "--date-column"),
        (("2024-02-28 10:00+01:00", "2024-02-28 11:00"), "no offset"),
    ],
)
def test_bad_dates_are_refused(refusal, dates, cause):
    assert cause in refusal(table(*dates))


def test_dates_that_a_spreadsheet_half_converted_are_put_right(pairs):
    found = pairs(table("2024-11-03", "2024-12-03", "03/13/2024", "03/14/2024"))
    assert [day for day, _ in found] == ["2024-03-11", "2024-03-12", "2024-03-13", "2024-03-14"]


def test_epochs_in_milliseconds_pass_through_1970(read):
    days = pd.date_range("1968-01-01", "1975-01-01", freq="MS")
    assert list(read(table(*(int(day.timestamp()) * 1000 for day in days))).index) == list(days)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo", "Australia/Sydney", "Europe/London"])
def test_daily_bars_keep_their_local_date(read, zone):
    days = pd.bdate_range("2024-01-01", "2024-12-31")
    assert list(read(table(*days.tz_localize(zone))).index) == list(days)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata", "UTC"])
def test_the_hour_that_daylight_saving_repeats_is_kept(read, zone):
    hours = pd.date_range("2024-11-02", periods=60, freq="h", tz=zone)
    assert list(map(str, read(table(*hours)).index)) == list(map(str, hours))


def test_timezone_gives_daily_epochs_their_local_date(pairs):
    assert pairs(table(1710342000, 1710428400), timezone="Asia/Tokyo")[0][0] == "2024-03-14"


@pytest.mark.parametrize("clocks", [("09:30", "10:00"), ("93000", "100000"), ("930", "1000")])
def test_separate_date_and_time(pairs, clocks):
    text = "Date,Time,Close\n2024-03-14,{1},2\n2024-03-14,{0},1\n".format(*clocks)
    assert pairs(text) == [("2024-03-14 09:30:00", 1), ("2024-03-14 10:00:00", 2)]


def test_year_month_and_day_columns(pairs):
    assert pairs("Year,Month,Day,X\n2024,3,5,2\n2024,3,4,1\n") == [("2024-03-04", 1), ("2024-03-05", 2)]


def test_series_side_by_side_keep_their_own_dates(pairs):
    text = "Date,A,Date,B\n2024-03-14,1,2024-04-15,3\n2024-03-15,2,2024-04-16,4\n"
    assert pairs(text, column="B") == [("2024-04-15", 3), ("2024-04-16", 4)]


def test_period_includes_the_whole_last_day(read, refusal):
    text = table("2024-02-29 23:00", "2024-03-01 00:00", "2024-03-31 23:59", "2024-04-01 00:00")
    for start, end in [("2024-03", "2024-03"), (datetime.date(2024, 3, 1), "2024-03-31")]:
        prices = read(text, start=start, end=end)
        assert prices.tolist() == [11.5, 12.5]
        assert prices.attrs["leaderlab"]["facts"]["outside_period"] == 2
    assert "runs from 2024-02-29 23:00:00" in refusal(text, start="2025")
    assert "--end must be like" in refusal(text, end="01/03/2024")
    assert "need dates" in refusal("close\n1\n2\n", start="2024")


def test_dates_in_an_unknown_spelling_are_not_ignored(refusal):
    assert "unknown spelling" in refusal("Päivä;Close\n15 maalis 2024;2\n14 maalis 2024;1\n")


def test_daily_bars_that_utc_puts_a_day_early_are_pointed_out(read):
    days = pd.bdate_range("2024-03-04", periods=15, tz="Asia/Tokyo").tz_convert("UTC")
    assert "--timezone" in read(table(*days)).attrs["leaderlab"]["facts"]["notes"][0]


def test_three_months_across_new_year_do_not_settle_day_and_month(refusal):
    assert "--date-format" in refusal(table("12/01/1987", "01/01/1988", "02/01/1988"))


def test_a_bar_is_dated_by_its_opening_in_any_order_of_columns(pairs):
    text = "TIMESTAMP,close,TIMECLOSE,TIMEOPEN\n2024-03-14 23:59,1,2024-03-14 23:59,2024-03-14 00:00\n"
    assert pairs(text) == [("2024-03-14", 1)]


def test_another_kind_of_date_before_the_price_is_not_its_date(pairs):
    assert pairs("Date,Strike,Expiry Date,Close\n2024-03-14,9,2024-06-21,1\n") == [("2024-03-14", 1)]


@pytest.mark.parametrize("year", [1986, 2011, 2015])
@pytest.mark.parametrize("spacing", ["B", "D", "W", "ME"])
def test_serial_numbers_that_could_be_spelled_days_are_serial_numbers(read, year, spacing):
    days = pd.date_range(f"{year}-02-03", periods=40, freq=spacing)
    assert read(table(*(days - pd.Timestamp("1899-12-30")).days)).index.tolist() == days.tolist()


def test_yearly_dates_in_five_digits_are_not_taken_for_serial_numbers(refusal):
    assert "2010-03-31" in refusal(table(*range(33110, 33120)))


@pytest.mark.parametrize("name", ["time", "Date", ""])
@pytest.mark.parametrize("start", ["1925-05-01", "1956-05-01", "1975-05-01"])
def test_epochs_of_long_ago(read, name, start):
    days = pd.bdate_range(start, periods=5)
    assert list(read(table(*(int(day.timestamp()) for day in days)).replace("Date", name)).index) == list(days)


@pytest.mark.parametrize("name", ["Date", "Month", ""])
def test_a_year_and_a_month_that_look_like_a_number(read, name):
    months = pd.date_range("1871-01-01", periods=14, freq="MS")
    text = table(*(f"{month.year}.{month.month:02}".rstrip("0") for month in months))
    assert list(read(text.replace("Date", name)).index) == list(months)


def test_other_numbers_with_a_year_are_no_serial_numbers(pairs, refusal):
    assert pairs(table("01.1871", "02.1871"))[1][0] == "1871-02-01"
    assert "line 2" in refusal(table(1871.042, 1871.125))


@pytest.mark.parametrize(
    "text",
    [
        "Date,Close\n,1\n,2\n",
        "Exchange Time,Close\nday a,1\nday b,2\n",
        "time,Close\n1710374400,1\n5,2\n1710547200,3\n",
        "time,Close\n-20000000,1\n-19913600,2\n",
    ],
)
def test_times_that_cannot_be_read_are_never_no_dates(refusal, text):
    assert "--date-" in refusal(text)


def test_six_digits_with_one_sensible_reading(read):
    days = pd.bdate_range("2023-02-01", "2023-02-24")
    assert list(read(table(*days.strftime("%y%m%d"))).index) == list(days)
    hourly = "".join(f"23020{day},{hour}0000,1.5\n" for day in (1, 2, 3) for hour in (10, 11))
    assert str(read(f"Date,Time,Close\n{hourly}").index[-1]) == "2023-02-03 11:00:00"


@pytest.mark.parametrize("header", ["", "Pvm;Close\n"])
@pytest.mark.parametrize("year", [2009, 2023])
def test_digits_under_no_known_name_are_not_played_backwards(read, refusal, header, year):
    days = pd.bdate_range(f"{year}-02-02 09:00:07", periods=30, normalize=False)

    def backwards(stamps):
        return table(*stamps[::-1]).replace("Date;Close\n", header)

    assert list(read(backwards(days.strftime("%y%m%d"))).index) == list(days.normalize())
    assert list(read(backwards([int(day.timestamp()) for day in days])).index) == list(days)
    assert "counts down" in refusal(backwards((days - pd.Timestamp("1899-12-30")).days))


def test_a_date_and_a_time_in_digits_without_a_header(pairs):
    assert pairs("20180101 170000;1.25\n20180101 170100;1.5\n")[1] == ("2018-01-01 17:01:00", 1.5)
    assert pairs("20180101 170000250,1.25\n") == [("2018-01-01 17:00:00.250000", 1.25)]


def label_times(labels):
    index = ll.read_table(pd.Series(1.5, labels)).index
    return index if isinstance(index, pd.DatetimeIndex) else None


@pytest.mark.parametrize(
    "labels",
    [
        ["15 Mar 2024", "14 Mar 2024"],
        [20240315, 20240314],
        [1710460800, 1710374400],
        [1710460800000.0, 1710374400000.0],
    ],
)
def test_the_labels_of_an_index_as_times(labels):
    assert list(label_times(pd.Index(labels))) == [pd.Timestamp("2024-03-14"), pd.Timestamp("2024-03-15")]


def test_labels_that_are_no_times_or_ambiguous_ones():
    for labels in ([3, 2, 1], [45365, 45366], [0.5, 1 / 3], ["a", "b"], [2020, 2021], [1, "a"]):
        assert label_times(pd.Index(labels)) is None
    with pytest.raises(InputError, match="date_format"):
        label_times(pd.Index(["01/02/2024", "01/03/2024"]))


@pytest.mark.parametrize(
    ("name", "days", "spell"),
    [
        ("Day", pd.bdate_range("2018-01-01", periods=60), lambda day: f"{day:%d%m%Y}"),
        ("Quarter", pd.date_range("1995-01-01", periods=60, freq="QS"), lambda day: f"{day.quarter}Q{day:%y}"),
        ("", pd.bdate_range("1966-01-01", periods=2500), lambda day: int(day.timestamp())),
    ],
)
def test_a_weakly_named_column_of_dates_is_not_read_backwards(name, days, spell):
    text = f"{name},Close\n" + "".join(f"{spell(day)},{100 + at}.5\n" for at, day in enumerate(days[::-1]))
    assert ll.read_prices(io.StringIO(text)).index.tolist() == days.tolist()


def test_dates_that_parquet_holds_as_bytes_are_read():
    file = io.BytesIO(pd.DataFrame({"date": [b"2024-03-15", b"2024-03-14"], "close": [2.0, 1.0]}).to_parquet())
    assert ll.read_prices(file).to_dict() == {pd.Timestamp("2024-03-14"): 1, pd.Timestamp("2024-03-15"): 2}
