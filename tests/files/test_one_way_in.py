"""On generated tables: the source makes no difference, and no column goes unexplained."""

import io
import json
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import leaderlab as ll

ROWS = 40
HOLD = {"experts": "hold", "risk": None, "fees": 0, "band": False}
# What a user would call the closes of each layout. None: they could mean two things.
LAYOUTS = {
    "Close": ["Close"],
    "Open,High,Low,Close,Volume": ["Close"],
    "Open,High,Low,Close,Adj Close,Volume,Dividends": ["Adj Close"],
    "OPEN,HIGH,LOW,LAST": ["LAST"],
    "Price,Market Cap": ["Price"],
    "Settle,Open Interest": ["Settle"],
    "Last,Bid,Ask": ["Last"],
    "NAV,AUM": ["NAV"],
    "Close,Volume,SMA 20,Change %": ["Close"],
    "v,vw,o,c,h,l,n": ["c"],
    "BidOpen,BidHigh,BidLow,BidClose,AskOpen,AskHigh,AskLow,AskClose": ["BidClose"],
    "Eröffnung,Hoch,Tief,Schluss": ["Schluss"],
    "Alin,Päätös,Ylin,Avaus": ["Päätös"],
    "volume,bid.o,bid.h,bid.l,bid.c,mid.o,mid.h,mid.l,mid.c": ["mid.c"],
    "Net Asset Value,Total Net Assets": ["Net Asset Value"],
    "AAPL_CLOSE,LOW_CLOSE,MA_CLOSE": ["AAPL_CLOSE", "LOW_CLOSE", "MA_CLOSE"],
    "AAPL US,BAS GY,MA US": ["AAPL US", "BAS GY", "MA US"],
    "60/40,Capital Gains Fund,Close Brothers,Treasury 4% 2034": [
        "60/40",
        "Capital Gains Fund",
        "Close Brothers",
        "Treasury 4% 2034",
    ],
    "Gold,Volume": ["Gold"],
    "Gold,Oil,Corn": ["Gold", "Oil", "Corn"],
    "cls,aapl,msft": ["cls", "aapl", "msft"],
    "ADJ.DE,SAP.DE": ["ADJ.DE", "SAP.DE"],
    "HD,LOW,NAV,MA": ["HD", "LOW", "NAV", "MA"],
    "A,C,F,H,KO,L,O,T,V": ["A", "C", "F", "H", "KO", "L", "O", "T", "V"],
    "High Yield,Small Cap,Gold": ["High Yield", "Small Cap", "Gold"],
    "SPY Close,SPY Volume,QQQ Close,QQQ Volume": ["SPY Close", "QQQ Close"],
    "SPY,SPY Volume,QQQ": ["SPY", "QQQ"],
    "Price,Gold,Oil": None,
    "Close,Gold": None,
    "Close,Settle": None,
    "Bid,Ask": None,
    "Gold,Vaihto": None,
}
OF_A_BAR = {
    "open": r"(.*\.)?o|avaus|eröffnung|(bid|ask)?open",
    "high": r"(.*\.)?h|ylin|hoch|(bid|ask)?high",
    "low": r"(.*\.)?l|alin|tief|(bid|ask)?low",
}


class Case(NamedTuple):
    table: pd.DataFrame
    closes: dict | None
    """The true prices by asset, oldest first."""


def walk(generator):
    return generator.uniform(20, 200) * np.exp(generator.normal(0, 0.01, ROWS).cumsum())


def numbers(generator, names, closes):
    close = walk(generator)
    start = np.append(close[0], close[:-1]) * generator.normal(1, 0.001, ROWS)
    bar = {"open": start, "high": np.maximum(start, close) * 1.004, "low": np.minimum(start, close) * 0.996}
    is_one = closes is not None and len(closes) == 1

    def column(name):
        fields = [field for field, pattern in OF_A_BAR.items() if is_one and re.fullmatch(pattern, name.lower())]
        if re.search(r"(?i:Volume|Vaihto)|^[vn]$", name):
            return generator.integers(10_000, 900_000, ROWS).astype(float)
        if not is_one or fields:
            return bar[fields[0]] + 0.004 * name.startswith("Ask") if fields else walk(generator)
        others = {"Adj Close": close * np.linspace(0.9, 1, ROWS), "Dividends": 0 * close, "Change %": close / start - 1}
        others |= {"vw": (start + close) / 2, "SMA 20": close.cumsum() / np.arange(1, ROWS + 1)}
        return others.get(
            name, 1e6 * close if name in ("Market Cap", "AUM") else close + 0.004 * name.startswith("Ask")
        )

    return pd.DataFrame({name: column(name).round(4) for name in names})


def case(seed):
    generator = np.random.default_rng(seed)
    header = list(LAYOUTS)[seed % len(LAYOUTS)]
    closes, days = LAYOUTS[header], pd.bdate_range("2021-03-01", periods=ROWS)
    symbols = ["KAP", "LUM"] if closes and len(closes) == 1 and generator.random() < 0.4 else [None]
    parts, true = [], {}
    for symbol in symbols:
        part = numbers(generator, header.split(","), closes)
        for name in closes or []:
            gaps = generator.choice(np.arange(2, ROWS - 2), generator.integers(3), replace=False)
            true[symbol or name] = part[name].drop(gaps).set_axis(days.delete(gaps))
            part.loc[gaps, name] = generator.choice([0, np.nan])
        part.insert(0, "Date", days)
        parts.append(part.assign(Symbol=symbol) if symbol else part)
    table = pd.concat(parts, ignore_index=True)
    spelling = generator.integers(4)
    if spelling:
        dates = table["Date"].dt
        table["Date"] = [dates.strftime("%F"), dates.strftime("%d.%m.%Y"), dates.as_unit("ms").astype("int64")][
            spelling - 1
        ]
    if generator.random() < 0.3:
        table = pd.concat([table, table.iloc[[1]]])
    if generator.random() < 0.3:
        table = table.assign(Remark="final", complete=generator.random(len(table)) < 0.9)
    table = table.iloc[[slice(None), slice(None, None, -1), generator.permutation(len(table))][generator.integers(3)]]
    if generator.random() < 0.3:
        table = table.assign(id=np.arange(len(table)), Year=2021)
    return Case(table.reset_index(drop=True), true or None)


def sources(table):
    """The same table in every guise. The files go in the current folder."""
    table.to_csv("t.csv", index=False)
    table.to_csv("german.csv", index=False, sep=";", decimal=",")
    table.to_excel("t.xlsx", index=False)
    table.to_parquet("t.parquet")
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    polars = pl.from_arrow(arrow)
    pq.write_table(pa.table(polars), "views.parquet")
    found = {name: name for name in ("t.csv", "german.csv", "t.xlsx", "t.parquet", "views.parquet")}
    found |= {"pandas": table, "polars": polars, "arrow": arrow, "records": table.to_dict("records")}
    found |= {"read_csv": pd.read_csv("t.csv"), "nullable": table.convert_dtypes(), "objects": table.astype(object)}
    return found | ({"indexed": table.set_index("Date"), "dict": table.to_dict("list")} if "Date" in table else {})


def cause(message):
    """Without the source's name, and what only Python needs."""
    return re.sub(r"^(leaderlab: )?[^:]*: | In Python.*|(line|row)s? \d+( and \d+)?", "", str(message).strip())


def outcome(play, source, keys):
    try:
        summary = play(source).summary()
    except ll.InputError as error:
        return cause(error)
    return digest(summary, keys)


def digest(summary, keys):
    data = summary["data"]
    return [round(summary[key], 6) for key in keys], data["columns"], data["ignored"], data["notes"], data["rows"]


@pytest.mark.parametrize("seed", range(3 * len(LAYOUTS)))
def test_a_table_of_prices_means_the_same_everywhere(command, seed):
    guises = sources(case(seed).table)
    for play, keys, words in (
        (
            lambda source: ll.invest(source, **HOLD),
            ["final_equity"],
            ["invest", "--expert=hold", "--risk=none", "--fees=0", "--no-band"],
        ),
        (lambda source: ll.backtest(source, "hold"), ["gain"], ["run", "--expert=hold"]),
    ):
        found = {name: outcome(play, source, keys) for name, source in guises.items()}
        code, printed, complaint = command(*words, "t.csv", "--json", "--no-report")
        found["command"] = cause(complaint) if code else digest(json.loads(printed), keys)
        assert found == dict.fromkeys(found, found["t.csv"])


@pytest.mark.parametrize("seed", range(8 * len(LAYOUTS)))
def test_the_prices_are_the_true_ones_and_every_other_column_has_its_reason(seed):
    table, true = case(seed)
    if true is None:
        with pytest.raises(ll.InputError, match="--columns"):
            ll.read_assets(table)
        return
    closes = ll.read_assets(table)
    assert closes.shape[1] == len(true)
    for name, found in zip(sorted(true), closes.sort_index(axis=1).items(), strict=True):
        assert found[1].dropna().to_dict() == true[name].to_dict()
    data = ll.invest(table, **HOLD).summary()["data"]
    assert list(data["columns"]) == list(table)
    assert {name for name, role in data["columns"].items() if role == "ignore"} == {
        name for name, why in data["ignored"].items() if why
    }
    told = ll.read_assets(table, columns=data["columns"])
    np.testing.assert_array_equal(told, closes)


def advice(message):
    """Each option that a refusal offers, as its words."""
    return [
        shlex.split(re.sub(r" (?:for|to|if) [^']*$", "", each))
        for each in message.strip(".\n").split(" Give ")[1].split(", or ")
    ]


@pytest.mark.parametrize("header", [header for header, closes in LAYOUTS.items() if closes is None])
def test_each_reading_that_a_refusal_offers_runs_and_differs(command, header):
    case(list(LAYOUTS).index(header)).table.to_csv("t.csv", index=False)
    code, _, complaint = command("inspect", "t.csv") if header != "Close,Gold" else command("allocate", "t.csv")
    assert code == 2
    readings = [json.loads(command("inspect", "t.csv", "--json", *words)[1])["columns"] for words in advice(complaint)]
    assert len(readings) > 1 and len({str(each) for each in readings}) == len(readings)


@pytest.mark.parametrize("seed", range(12))
def test_a_table_of_gains_means_the_same_everywhere(command, seed):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(generator.normal(size=(ROWS, 3)).round(4), columns=["close", "Volume", "b"])
    table.iloc[3, 0], table.iloc[5, seed % 3] = 0, np.nan if seed % 2 else 0
    extras = [{"Date": pd.bdate_range("2021", periods=ROWS)[::-1]}, {"step": range(ROWS)}, {"Desk": "x"}, {}][seed % 4]
    guises = sources(pd.DataFrame(extras, table.index).join(table))
    found = {name: outcome(ll.play, source, ["gain"]) for name, source in guises.items()}
    assert found == dict.fromkeys(found, found["t.csv"])
    if seed % 2:
        assert "missing value" in found["t.csv"]
    else:
        assert [name for name, role in found["t.csv"][1].items() if role == "asset"] == list(table)


def test_the_user_overrules_the_roles(command):
    table, _ = case(list(LAYOUTS).index("Price,Gold,Oil"))
    table = table.drop_duplicates()
    ends = ll.read_table(table).iloc[[0, -1]]
    growth = ends.iloc[1] / ends.iloc[0]
    for columns, held in (
        ({"Price": "close"}, ["Price"]),
        ({"Price": "ignore"}, ["Gold", "Oil"]),
        ("Price=asset", list(growth.index)),
    ):
        account = ll.invest(table, columns=columns, **HOLD)
        assert account.summary()["benchmarks"]["buy_and_hold"]["final_equity"] == pytest.approx(
            100_000 * growth[held].mean()
        )
    table.rename(columns={"Gold": "a,b=c"}).to_csv("t.csv", index=False)
    summary = json.loads(
        command("allocate", "t.csv", "--columns", "a,b=c=ignore,Price=asset", "--json", "--no-report")[1]
    )
    assert list(summary["assets"]) == ["Price", "Oil"]
    assert json.loads(command(*shlex.split(summary["command"])[1:], "--json", "--no-report")[1]) == summary
    for columns, said in (
        ({"Tin": "close"}, "no column 'Tin'"),
        ({"Oil": "price"}, "Unknown role"),
        ("Oil", "NAME=ROLE"),
    ):
        with pytest.raises(ll.InputError, match=said):
            ll.invest(table, columns=columns)


def test_told_fields_make_bars():
    bars = numbers(np.random.default_rng(0), ["Open", "Close"], ["Close"])
    found = ll.read_bars(bars.set_axis(["a", "b"], axis=1), columns={"a": "open", "b": "close"})
    np.testing.assert_array_equal(found[["open", "close"]], bars)


def test_letters_among_tickers_are_bars_only_if_they_move_as_bars():
    generator = np.random.default_rng(0)
    table = numbers(generator, ["O", "H", "L", "C"], ["C"]).set_axis(pd.bdate_range("2021-03-01", periods=ROWS))
    table = table.assign(**{name: walk(generator) for name in ("AA", "BB", "DD", "EE")})
    assert ll.read_assets(table).to_numpy().T.tolist() == [table["C"].tolist()]
    table = table.assign(O=walk(generator), L=walk(generator), H=walk(generator))
    table.iloc[:10, 1] = np.nan
    np.testing.assert_array_equal(ll.read_assets(table), table)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_closes_of_one_date_are_one_bar_whatever_their_hours(zone):
    generator, days = np.random.default_rng(0), pd.bdate_range("2021-03-01", periods=ROWS)
    closes = pd.DataFrame({name: walk(generator) for name in "abc"}, days)
    apart = {
        name: closes[name].shift(hours, "h").tz_localize(zone) for name, hours in zip("abc", (0, 5, 6), strict=True)
    }
    wide = pd.concat(apart, axis=1, sort=True)
    long = wide.rename_axis(index="Date", columns="Symbol").stack().dropna().rename("Close")
    for given in (apart, wide, long, io.StringIO(wide.to_csv()), io.StringIO(long.to_csv())):
        assert ll.allocate(given).equity.to_dict() == pytest.approx(ll.allocate(closes).equity.to_dict())


def test_an_eastern_market_on_a_western_clock_is_not_put_a_day_early():
    generator, days = np.random.default_rng(0), pd.bdate_range("2021-03-01", periods=ROWS)
    zones = {"tokyo": "Asia/Tokyo", "york": "America/New_York"}
    local = {name: pd.Series(walk(generator), days.tz_localize(zone)) for name, zone in zones.items()}
    assert ll.allocate(local).equity.index.tolist() == days.tolist()
    for clock in ("UTC", "America/New_York"):
        with pytest.raises(ll.InputError, match="tokyo falls on Sunday to Thursday"):
            ll.allocate({name: each.tz_convert(clock) for name, each in local.items()})


@pytest.mark.parametrize("lower", ["Price", "Close"])
def test_the_lower_half_of_a_name_is_not_the_name(refusal, read, lower):
    text = f",Index,,Real\nDate,P,CPI,{lower}\n" + "".join(
        f"1990.{at:02},{50 + at},{99 + at},{70 + at}\n" for at in range(1, 9)
    )
    assert "--columns P=close" in refusal(text)
    assert read(text, column="P").iloc[0] == 51


def test_a_misspelled_symbol_is_refused_or_named():
    days = pd.bdate_range("2021-03-01", periods=ROWS)
    long = pd.concat(
        [pd.DataFrame({"Date": days, "Symbol": name, "Close": 50.0}) for name in ("SPY", "QQQ", "BF.B", "BFB")],
        ignore_index=True,
    )
    assert len(ll.read_assets(long).columns) == 4
    long.loc[7, "Symbol"] = "SPY."
    with pytest.raises(ll.InputError, match=r"row 8, .*'SPY\.' may be 'SPY' misspelled"):
        ll.allocate(long)
    long.loc[7, "Symbol"] = "SPU"
    assert "SPU (1 price)" in ll.read_assets(long).attrs["leaderlab"]["facts"]["notes"][0]


def test_a_sparse_long_table_is_refused_before_it_is_laid_out():
    count = 40_000
    long = pd.DataFrame(
        {"Date": pd.date_range("1990", periods=count, freq="h"), "Symbol": np.arange(count) // 2, "Close": 1.5}
    )
    with pytest.raises(ll.InputError, match="40,000 bars × 20,000 assets"):
        ll.read_assets(long)


def test_a_zero_is_real_where_the_series_comes_near_it():
    assert ll.backtest([0, 1, 3, 2, 0, 1, 2], "hold").summary()["steps"] == 6
    assert ll.backtest([50, 51, 0, 53, 52, 51], "hold").summary()["data"]["zeros_dropped"] == 1


def test_what_a_reader_gives_is_not_guessed_at_again():
    table, _ = case(list(LAYOUTS).index("Price,Gold,Oil"))
    closes = ll.read_assets(table, columns={"Price": "asset"})
    for given in (closes, closes[5:], 2 * closes):
        assert list(ll.allocate(given).shares) == ["Price", "Gold", "Oil"]


def test_advice_reaches_the_file_that_it_is_about(command, dated_prices):
    dated_prices.to_csv("p.csv")
    days = pd.to_datetime(["2020-01-02", "2020-02-03", "2020-03-04"]).strftime("%d/%m/%Y")
    pd.DataFrame({"Date": days, "a": [2, 3, 4], "b": [5, 6, 7]}).to_csv("my rates.csv", index=False)
    Path("held.csv").write_text("Symbol,Before,After\np,3,4\n")
    words = {"--rate": "my rates.csv", "--holdings": "held.csv"}
    for _ in range(4):
        line = [word for pair in words.items() for word in pair]
        code, printed, complaint = command(
            "invest", "p.csv", "--expert=hold", *line, "--json", "--no-report", "--out=o"
        )
        if code:
            [offered, *_] = shlex.split(complaint.split(" Give ")[1].split(", or ")[0])
            option = "--rate" if "rates" in offered else "--holdings"
            words[option] = offered.replace("COLUMN", "a" if option == "--rate" else "After")
    summary = json.loads(printed)
    assert summary["orders"]["assets"]["p"]["held"] == 4 and 0.038 < summary["rate"] < 0.04
    again = json.loads(command(*shlex.split(summary["command"])[1:], "--json", "--no-report")[1])
    assert again["final_equity"] == summary["final_equity"]


def test_each_file_may_name_its_own_column(command, dated_prices):
    pd.DataFrame({"a": dated_prices, "b:c": 2 * dated_prices}).to_csv("x:y.csv")
    assert ll.read_assets(["x:y.csv:a", "x:y.csv:b:c"]).iloc[0].to_dict() == pytest.approx(
        {"a": dated_prices.iloc[0], "b:c": 2 * dated_prices.iloc[0]}
    )
    Path("out").mkdir()
    dated_prices.to_csv("out/steps.csv")
    assert command("run", "out/steps.csv:Close", "--out=out", "--no-report")[0] == 2


@pytest.mark.parametrize("fields", ["Open High Low Close", "o h l c"])
def test_tickers_above_fields_are_assets_whatever_either_is_called(fields):
    generator = np.random.default_rng(0)
    bars = {name: numbers(generator, fields.split(), ["one"]) for name in ("LOW", "OPEN", "HD")}
    wide = pd.concat(bars, axis=1)
    for given in (wide, wide.swaplevel(axis=1), io.StringIO(wide.to_csv())):
        assert ll.read_assets(given).to_dict() == {name: own.iloc[:, 3].to_dict() for name, own in bars.items()}


@pytest.mark.parametrize("header", ["Low,Mid,High", "Fund A (%),Fund B (%),Benchmark", "SPY,Total Return"])
def test_every_column_of_returns_is_an_asset(header):
    returns = pd.DataFrame(
        np.random.default_rng(0).normal(0, 1, (ROWS, header.count(",") + 1)), columns=header.split(",")
    )
    pd.testing.assert_frame_equal(ll.read_assets(returns, values="percent"), 100 * (1 + returns / 100).cumprod())


def test_a_symbol_has_one_price_and_a_dates_parts_are_no_assets():
    generator, days = np.random.default_rng(0), pd.bdate_range("2021-03-01", periods=ROWS)
    table = pd.DataFrame({"Date": days, "a": walk(generator), "b": walk(generator)})
    assert list(ll.read_assets(table.assign(Year=days.year, Month=days.month))) == ["a", "b"]
    for given, cause in (
        (table.assign(tic="X"), "several columns"),
        (table.set_axis(["x", "y", "z"], axis=1).assign(y=days), "could be the dates"),
    ):
        with pytest.raises(ll.InputError, match=cause):
            ll.read_assets(given)


def test_a_period_cuts_the_outcomes_with_the_forecasts():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 3)), pd.bdate_range("2021-03-01", periods=ROWS))
    forecasts, truth = table[[0, 1]], table[2]
    expected = ll.combine(forecasts["2021-03-04":], truth["2021-03-04":]).predictions
    assert ll.combine(forecasts, truth, start="2021-03-04").predictions.equals(expected)
    with pytest.raises(ll.InputError, match="need dates"):
        ll.combine(forecasts, truth.to_numpy()[:-7], start="2021-03-04")


@pytest.mark.parametrize(
    "name",
    [
        "read_prices",
        "read_bars",
        "read_assets",
        "read_table",
        "hurst",
        "backtest",
        "invest",
        "allocate",
        "play",
        "combine",
    ],
)
def test_an_unknown_keyword_is_named_with_the_nearest_known_one(name):
    table, outcome = {"a": [1.0, 2.0, 3.0], "b": [2.0, 1.0, 3.0]}, ["b"] * (name == "combine")
    with pytest.raises(ll.InputError, match=r"Unknown keyword 'timzone'\. Did you mean 'timezone'\?"):
        getattr(ll, name)(table, *outcome, timzone="UTC")


def test_a_function_s_own_keywords_are_suggested_too():
    with pytest.raises(ll.InputError, match="Did you mean 'fees'"):
        ll.invest([1.0, 2.0, 3.0], fee=0.001)
    with pytest.raises(ll.InputError, match=r"Unknown keyword 'xyz'\. Choose from: .*fees.*timezone"):
        ll.invest([1.0, 2.0, 3.0], xyz=1)
