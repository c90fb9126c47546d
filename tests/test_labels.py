"""A DataFrame whose times or symbols are in its columns, as `pd.read_csv` leaves them."""

import io

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll

DAYS = pd.bdate_range("2019-01-01", periods=300)
CLOSE = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, 300).cumsum())
BARS = pd.DataFrame({"Open": CLOSE * 0.999, "Close": CLOSE}, DAYS)
SPELLINGS = {
    "timestamps": {"Date": DAYS},
    "text": {"Date": DAYS.strftime("%d %b %Y")},
    "no name": {"Unnamed: 0": DAYS.strftime("%Y-%m-%d")},
    "objects": {"day": DAYS.date},
    "epochs": {"timestamp": DAYS.as_unit("ms").astype("int64")},
    "short epochs": {"t": DAYS.as_unit("s").astype("int64")},
    "digits": {"date": DAYS.strftime("%Y%m%d").astype(int)},
    "parts": {"Year": DAYS.year, "Month": DAYS.month, "Day": DAYS.day},
    "one symbol": {"Date": DAYS, "Symbol": "SPY"},
}


def as_read(frame, spelling):
    """Newest first, under row numbers."""
    return frame.assign(**SPELLINGS[spelling])[::-1].reset_index(drop=True)


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("frame", [BARS, BARS[["Close"]].rename(columns={"Close": "fund"})], ids=["bars", "one column"])
def test_a_column_of_times_orders_the_prices(frame, spelling):
    found, expected = ll.backtest(as_read(frame, spelling)), ll.backtest(BARS["Close"])
    assert found.steps["gain"].tolist() == expected.steps["gain"].tolist()
    assert found.steps["time"].tolist() == expected.steps["time"].tolist()


@pytest.mark.parametrize("spelling", ["text", "epochs", "one symbol"])
@pytest.mark.parametrize("guise", [lambda a, b: {"a": a, "b": b}, lambda a, b: [a, b]], ids=["dict", "list"])
def test_assets_with_columns_of_times_are_matched_by_them(guise, spelling):
    found = ll.invest(guise(as_read(BARS, spelling), as_read(2 * BARS, spelling)[:-40]), "hold").equity
    assert found.to_dict() == ll.invest({"a": BARS, "b": 2 * BARS[40:]}, "hold").equity.to_dict()


@pytest.mark.parametrize("spelling", ["text", "epochs", "digits"])
def test_a_column_of_times_is_no_asset_expert_or_forecaster(spelling):
    closes = BARS.set_axis(["a", "b"], axis=1)
    assert ll.allocate(as_read(closes, spelling)).equity.tolist() == ll.allocate(closes).equity.tolist()
    assert ll.combine(as_read(closes, spelling), "b")._names == ["a"]
    gains = closes.diff().fillna(0) * [1, -1]
    assert ll.play(as_read(gains, spelling)).weights.to_numpy().tolist() == ll.play(gains).weights.to_numpy().tolist()


def test_a_date_and_a_time_of_day_are_joined():
    text = "Date,Time,Close\n2024-03-15,09:31,11\n2024-03-15,09:30,10\n2024-03-15,09:32,13"
    assert ll.backtest(pd.read_csv(io.StringIO(text)), ["hold", "cash"]).gains["hold"].tolist() == [1, 2]


def test_forecasters_with_the_names_of_times_stay():
    loads = np.random.default_rng(1).normal(50_000, 900, (200, 5)).round()
    frame = pd.DataFrame(loads, columns=["dt", "day", "year", "time", "load"]).astype(int)
    assert ll.combine(frame, "load")._names == ["dt", "day", "year", "time"]


@pytest.mark.parametrize("spelling", ["text", "epochs"])
def test_a_long_table_is_several_assets(spelling):
    long = pd.concat([as_read(BARS, spelling).assign(Symbol="A"), as_read(1.3 * BARS, spelling).assign(Symbol="B")])
    with pytest.raises(ll.InputError, match=r"several symbols.*A, B"):
        ll.backtest(long)
    assert ll.invest(long, "hold").equity.tolist() == ll.invest({"A": BARS, "B": 1.3 * BARS}, "hold").equity.tolist()


def test_dates_that_could_be_either_way_round_are_refused():
    frame = pd.DataFrame({"Date": ["03/01/2024", "02/01/2024", "01/01/2024"], "Close": [3.0, 2, 1]})
    with pytest.raises(ll.InputError, match=r"column 'Date'.*day or month.*date_format='dmy'"):
        ll.backtest(frame)


def test_prices_may_come_from_a_generator():
    assert ll.backtest(price for price in CLOSE).summary()["gain"] == ll.backtest(CLOSE).summary()["gain"]


@pytest.mark.parametrize("rows", [slice(None, None, -1), slice(50, None)], ids=["newest first", "later rows"])
def test_another_column_of_the_table_stays_with_its_rows(rows):
    signs = np.sign(BARS["Close"].diff(5)).fillna(0)
    table = BARS.assign(Date=DAYS.strftime("%F"), signal=signs).reset_index(drop=True)[rows]
    table = table.reset_index(drop=True) if rows.step else table
    prices, expected = table[["Date", "Close"]], signs[rows].sort_index()[:-1].tolist()
    assert ll.backtest(prices, {"a": table["signal"]}).steps["position"].tolist() == expected
    run = ll.backtest(prices, lambda _, bars: bars["x"], extra={"x": table["signal"]}, same_bar=["x"])
    assert run.steps["position"].tolist() == expected
    account = ll.invest(prices, {"a": table["signal"]}, risk=None)
    assert np.sign(account.shares.iloc[:-1, 0]).tolist() == expected


def test_positions_without_dates_are_refused_beside_prices_that_had_to_be_sorted():
    for run in (ll.backtest, ll.invest):
        with pytest.raises(ll.InputError, match="the expert 'a' has no dates"):
            run(BARS["Close"][::-1], {"a": np.ones(300)})


def test_volume_is_never_played_as_a_price():
    one = as_read(BARS[["Close"]].assign(Volume=np.arange(900, 1200)), "text")
    long = pd.concat([one.assign(Symbol="A"), one.assign(Symbol="B", Close=one["Close"][::-1].to_numpy())])
    expected = ll.allocate(long.pivot(index="Date", columns="Symbol", values="Close")).equity.tolist()
    by_ticker = [
        pd.concat({name: rows.set_index("Date")[["Close", "Volume"]]}, axis=1).swaplevel(axis=1)
        for name, rows in long.groupby("Symbol")
    ]
    for given in (long.astype({"Close": object}), long.to_dict("records"), long.set_index("Symbol"), by_ticker):
        assert ll.allocate(given).equity.tolist() == expected
    assert ll.allocate(one.rename(columns={"Close": "Price"})).equity.equals(ll.allocate(one).equity)


def test_a_column_that_counts_the_rows_is_no_expert():
    gains = BARS.diff().fillna(0).reset_index(drop=True)
    assert ll.play(gains.rename_axis("step").reset_index())._names == ["Open", "Close"]
    kept = ll.read_table(io.StringIO(gains.to_csv(index_label="step")), keep_column="step")
    assert ll.play(kept, values="gains")._names == ["step", "Open", "Close"]
    bars = BARS.reset_index(drop=True).reset_index()
    bars.insert(0, "name", "Fund")
    assert ll.backtest(bars).summary()["gain"] == ll.backtest(CLOSE).summary()["gain"]


def test_offsets_in_a_table_keep_tokyo_from_seeing_new_yorks_close(tmp_path):
    signs = np.sign(BARS["Close"].diff().fillna(1))

    def saved(name, *parts):
        tables = [
            pd.DataFrame({"Date": DAYS.tz_localize(zone).astype(str), "Symbol": zone, "Close": series.to_numpy()})
            for zone, series in parts
        ]
        pd.concat(tables).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    long = saved("long.csv", ("America/New_York", BARS["Open"]), ("Asia/Tokyo", BARS["Close"]))
    other = saved("other.csv", ("America/New_York", signs))
    for prices, extra in (
        (pd.read_csv(long), pd.read_csv(other, index_col=0)["Close"]),
        (ll.read_assets(long), ll.read_table(other)),
    ):
        account = ll.invest(prices, lambda _, bars: bars["x"].fillna(0), extra={"x": extra}, risk=None, band=False)
        held = np.sign(account.shares[1:-1])
        assert held["Asia/Tokyo"].tolist() == signs[:-2].tolist()
        assert held["America/New_York"].tolist() == signs[:-2].tolist()
    renamed = ll.read_assets(long).set_axis(["us", "jp"], axis=1)
    account = ll.invest(renamed, lambda _, bars: bars["x"].fillna(0), extra={"x": extra}, risk=None, band=False)
    assert np.sign(account.shares["jp"][1:-1]).tolist() == signs[:-2].tolist()


@pytest.fixture(scope="module")
def sp_bars():
    from arch.data import sp500

    bars = sp500.load().iloc[-600:]
    return bars.assign(**{"Adj Close": bars["Close"] * np.linspace(0.7, 1, len(bars))})


def held_at_the_open(prices):
    return ll.invest(prices, "trend:lookback=5,20", fill="next-open").equity.to_numpy()


@pytest.mark.parametrize(
    "names",
    [
        ["SPY.Open", "SPY.High", "SPY.Low", "SPY.Close", "SPY.Adjusted", "SPY.Volume"],
        ["open", "high", "low", "close", "close_adj", "volume"],
        ["Open", "High", "Low", "Close", "Close (adjusted)", None],
        ["Open", "High", "Low", "Price", None, "Vol."],
        ["Eröffnung", "Hoch", "Tief", "Schluss", None, None],
        ["o", "h", "l", "c", None, "v"],
    ],
    ids=str,
)
@pytest.mark.parametrize("order", [1, -1])
def test_bars_under_other_names_are_one_asset(sp_bars, names, order):
    kept = sp_bars.loc[:, [name is not None for name in names]]
    renamed = kept.set_axis([name for name in names if name], axis=1).iloc[::order]
    np.testing.assert_allclose(held_at_the_open(renamed), held_at_the_open(kept))
    assert len(ll.allocate(renamed).summary()["assets"]) == 1
    assert ll.backtest(renamed).summary()["gain"] == pytest.approx(ll.backtest(kept).summary()["gain"])


def test_two_assets_bars_side_by_side_are_two_assets(sp_bars):
    both = {"SPY": sp_bars, "QQQ": sp_bars.iloc[::-1].set_axis(sp_bars.index)}
    wide = pd.concat([bars.add_prefix(f"{name} ") for name, bars in both.items()], axis=1)
    np.testing.assert_allclose(held_at_the_open(wide), held_at_the_open(both))


def test_an_exchanges_lists_of_epochs_and_bars_are_one_dated_asset(sp_bars):
    plain = sp_bars.drop(columns="Adj Close")
    rows = [[int(time.timestamp() * 1000), *bar] for time, *bar in plain.itertuples()]
    np.testing.assert_allclose(held_at_the_open(rows), held_at_the_open(plain))
    np.testing.assert_allclose(held_at_the_open(dict(plain.items())), held_at_the_open(plain))
    assert ll.allocate([[row[0], row[4]] for row in rows[::-1]]).equity.equals(ll.allocate(plain["Close"]).equity)


def test_tickers_and_funds_that_sound_like_fields_stay_assets(sp_bars):
    closes = pd.DataFrame(100 * np.exp(np.random.default_rng(0).normal(0, 0.01, (300, 4)).cumsum(axis=0)))
    for names in (["LOW", "HD", "OPEN", "NAV"], ["High Yield", "Low Vol", "Small Cap", "Gold"]):
        assert list(ll.allocate(closes.set_axis(names, axis=1)).shares) == names


def test_opens_that_cannot_be_adjusted_are_not_filled_at(sp_bars):
    with pytest.raises(ll.InputError, match="need open prices"):
        held_at_the_open(sp_bars.drop(columns="Close"))


@pytest.mark.parametrize("name", ["Date", None])
@pytest.mark.parametrize("spelling", ["%d%b%Y:16:00:00", "day %j of %Y"])
def test_dates_that_cannot_be_read_are_not_played_backwards(dated_prices, spelling, name):
    backwards = dated_prices[::-1]
    with pytest.raises(ll.InputError, match=r"is not a date|unknown spelling"):
        ll.backtest(backwards.set_axis(pd.Index(backwards.index.strftime(spelling), name=name)))


@pytest.mark.parametrize(
    "names",
    [
        "Shares,Bonds",
        "Shares,Bonds,Gold",
        "Stock Price,Bond Price,Gold Price",
        "Vol,Carry",
        "cls,aapl,msft",
        "ADJ.DE,SAP.DE",
    ],
)
def test_assets_that_are_named_like_fields_but_do_not_behave_so_are_all_held(names):
    moves = np.random.default_rng(0).normal(0, [0.012, 0.004, 0.01], (500, 3))[:, : names.count(",") + 1]
    closes = pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), columns=names.split(","))
    assert list(ll.allocate(closes).shares) == names.split(",")
    if names in ("Shares,Bonds", "Stock Price,Bond Price,Gold Price", "Vol,Carry"):
        np.testing.assert_allclose(ll.read_assets(io.StringIO(closes.to_csv(index=False))), closes)


@pytest.mark.parametrize("flag", [True, 1.0])
def test_a_flag_named_adjusted_is_no_price(sp_bars, flag):
    bars = sp_bars.drop(columns="Adj Close")
    flagged = bars.assign(adjusted=flag)
    for given in (flagged, ll.read_bars(io.StringIO(flagged.to_csv()))):
        assert ll.backtest(given).summary()["gain"] == pytest.approx(ll.backtest(bars).summary()["gain"])


def test_a_large_rising_forecast_is_no_epoch():
    truth = np.round(np.linspace(2.5e8, 2.6e8, 50))
    assert len(ll.combine(truth[:, np.newaxis] + [0, 1e5, -1e6], truth)._names) == 3
