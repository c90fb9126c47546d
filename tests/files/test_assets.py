import doctest
import io

import numpy as np
import pandas as pd
import pytest

from leaderlab import read_assets, read_bars
from leaderlab.core.errors import InputError
from leaderlab.markets.building import as_universe
from leaderlab.markets.intake import readers
from leaderlab.markets.provenance import origin

DAYS = pd.DatetimeIndex(["2024-03-13", "2024-03-14", "2024-03-15"], name="Date")
CLOSES = pd.DataFrame({"LOW": [10, 11, 12.5], "BRK-B": [np.nan, 20, 22], "CLS": [5, np.nan, 6]}, DAYS)
BARS = {
    name: pd.DataFrame({"Open": close - 1, "High": close + 1, "Low": close - 2, "Close": close, "Volume": close * 100})
    for name, close in CLOSES.items()
}
BY_TICKER = pd.concat(BARS, axis=1, names=["Ticker", "Price"])


def text(content):
    return io.StringIO(content)


def same(found, expected):
    assert list(found.columns) == list(expected.columns) and list(found.index) == list(expected.index)
    np.testing.assert_allclose(found, expected)


def test_the_examples_in_the_docstrings():
    failed, attempted = doctest.testmod(readers)
    assert attempted and not failed


def test_bars_are_adjusted_alike_and_run_oldest_first():
    content = "Date,Open,High,Low,Close,Adj Close,Volume\n2024-03-15,9,12,8,10,10,7\n2024-03-14,18,22,0,20,5,3\n"
    bars = read_bars(text(content))
    assert list(bars) == ["open", "high", "low", "close", "volume"]
    np.testing.assert_allclose(bars, [[4.5, 5.5, np.nan, 5, 3], [9, 12, 8, 10, 7]])
    assert origin(bars)[0]["adjusted"] is True
    plain = read_bars(text(content), column="Close")
    assert (plain["open"].tolist(), origin(plain)[0]["adjusted"]) == ([18, 9], False)


def test_a_files_own_adjusted_fields_are_not_adjusted_twice():
    content = "date,close,open,volume,adjClose,adjOpen,adjVolume\n2024-03-14,20,18,3,5,4.5,12\n"
    assert read_bars(text(content)).iloc[0].to_dict() == {"open": 4.5, "close": 5, "volume": 12}


def test_fields_that_cannot_be_adjusted_are_left_out():
    bars = read_bars(text("Date,Open,Adj Close\n2024-03-14,18,5\n"))
    assert list(bars) == ["close"] and "open" in origin(bars)[0]["notes"][0]


def test_volume_is_shares_and_may_have_a_suffix():
    content = "Datum;Zuletzt;Umsatz;Vol.\n14.03.2024;1.234,5;9;1,5M\n15.03.2024;1.235,5;9;900,25K\n"
    assert read_bars(text(content))["volume"].tolist() == [1_500_000, 900_250]


LAYOUTS = {
    "long": pd.concat(BARS, names=["Symbol"]).dropna().to_csv().encode(),
    "ticker above field": BY_TICKER.to_csv().encode(),
    "field above ticker": BY_TICKER.swaplevel(axis=1).to_csv().encode(),
    "joined names": BY_TICKER.set_axis([".".join(pair) for pair in BY_TICKER], axis=1).to_csv().encode(),
    "parquet": BY_TICKER.swaplevel(axis=1).to_parquet(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_asset_of_a_file_with_bars(layout):
    same(read_assets(io.BytesIO(LAYOUTS[layout])), CLOSES)
    same(read_assets(io.BytesIO(LAYOUTS[layout]), column="open"), CLOSES - 1)
    universe = as_universe(io.BytesIO(LAYOUTS[layout]), are_read=True)
    assert universe.names == list(BARS)
    for name, bars in zip(universe.names, universe.assets, strict=True):
        same(bars.frame(), BARS[name].dropna().rename(columns=str.lower))


@pytest.mark.parametrize("names", [("LOW", "BRK-B", "CLS"), ("Gold Price", "Small Cap", "SPX"), ("a", "b", "c")])
def test_a_wide_file_loses_no_asset_to_its_name(names):
    wide = CLOSES.set_axis(names, axis=1)
    same(read_assets(text(wide[::-1].to_csv())), wide)
    same(read_assets(text(wide.to_csv(index=False))), wide.reset_index(drop=True))


def test_series_side_by_side_are_aligned_by_their_own_dates():
    content = "Date,A,Date,B\n2024-03-13,1,2024-03-14,3\n2024-03-14,2,2024-03-15,4\n"
    same(read_assets(text(content)), pd.DataFrame({"A": [1, 2, np.nan], "B": [np.nan, 3, 4]}, DAYS))


def test_several_files_are_named_by_their_stems_and_matched_by_day(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = ["LOW.csv", "BRK-B.csv.gz", "CLS.csv"]
    BARS["LOW"].assign(**{"Adj Close": CLOSES["LOW"]}).to_csv(files[0])
    BARS["BRK-B"].set_axis(DAYS + pd.Timedelta(hours=16)).to_csv(files[1])
    CLOSES["CLS"].rename("Close").tz_localize("Asia/Tokyo").to_csv(files[2])
    same(closes := read_assets(files, start="2024"), CLOSES)
    facts, arguments = origin(closes)
    assert (facts["adjusted"], arguments) == ({"LOW": True, "BRK-B": False, "CLS": False}, [*files, "--start=2024"])
    assert [len(bars.columns()) for bars in as_universe(files, are_read=True).assets] == [5, 5, 1]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ([], "empty"),
        (["Date,A\n2024-03-14,1\n", "Date,A\n2024-03-15,1\n"], "named 'A'"),
        (["Date,A\n2024-03-14,1\n", "B\n1\n"], "no dates"),
        (["Date,A\n2024-03-14 10:00Z,1\n2024-03-14 11:00Z,2\n", "Date,B\n2024-03-14 10:00,1\n"], "time zone"),
        (["Date,A,A\n2024-03-14,1,2\n"], "several columns"),
        (["Date,Open,High,Low\n2024-03-14,2,3,1\n"], "--column"),
    ],
)
def test_assets_that_cannot_be_matched_are_refused(contents, cause):
    with pytest.raises(InputError, match=cause):
        read_assets(list(map(text, contents)))


@pytest.mark.parametrize("names", [["Value", "Low Vol"], ["Stocks", "Bonds", "Min Vol"], ["Trend", "Carry", "Vol"]])
def test_a_fund_may_be_named_for_volatility(names):
    funds = CLOSES.iloc[:, : len(names)].set_axis(names, axis=1)
    same(read_assets(text(funds.to_csv())), funds)
