import numpy as np
import pandas as pd
import pytest

WIDE = "Date,AAPL,LOW\n2024-03-14,1,3\n2024-03-15,2,4\n"
LONG = "{},date,price\nNA,2024-03-14,1\nB,2024-03-14,3\nNA,2024-03-15,2\nb ,2024-03-15,4\n"
YFINANCE = """Price,Close,Close,Volume,Volume
Ticker,A,BRK-B,A,BRK-B
Date,,,,
2024-03-14,1,3,5,7
2024-03-15,2,4,6,8"""


@pytest.mark.parametrize(
    "text",
    [
        "3.5\n2.5\n4.5\n",
        "close\n3,5\n2,5\n4,5\n",
        ",0\n0,3.5\n1,2.5\n2,4.5\n",
        "0\n3.5\n2.5\n4.5\n",
        "1,3.5\n2,2.5\n3,4.5\n",
        "1 3.5\n2 2.5\n3 4.5\n",
        "step,x\n0,3.5\n1,2.5\n2,4.5\n",
        "time,x\n0.0,3.5\n0.5,2.5\n1.0,4.5\n",
        "Volume,Prev Close,Index\n10,1.5,3.5\n20,3.5,2.5\n30,2.5,4.5\n",
        "Close,Adj Close\n3.5,\n2.5,\n4.5,\n",
        "Close,Adj Factor,adj_flag\n3.5,1,3\n2.5,1,3\n4.5,1,3\n",
        "Dow Jones Industrial Average\n3.5\n2.5\n4.5\n",
        "Close,Split-adjusted close\n9,3.5\n9,2.5\n9,4.5\n",
        "Close Close price adjusted for splits.,Adj Close Adjusted close price adjusted for splits and dividends.\n"
        "9,3.5\n9,2.5\n9,4.5\n",
        "Schluss,Berein. Schluss\n9,3.5\n9,2.5\n9,4.5\n",
        "Close,Adj Close (USD)\n9,3.5\n9,2.5\n9,4.5\n",
    ],
)
def test_the_price_is_found_and_undated_rows_keep_their_order(read, text):
    assert read(text).to_dict() == {0: 3.5, 1: 2.5, 2: 4.5}


@pytest.mark.parametrize(
    "names",
    [
        "AAPL,MSFT",
        "AAPL,LOW",
        "SPY,OI",
        "Gold,S&P 500 Total Return",
        "Bid,Ask",
        "A Close,B Adj Close",
        "Gold Price,SPX",
        "Close,Close",
        "Close,Adj Close Gross",
        "Open,Volume",
    ],
)
def test_no_guess_among_possible_prices(refusal, names):
    assert "--column" in refusal(f"Date,{names}\n2024-03-14,1,3\n2024-03-15,2,4\n")


@pytest.mark.parametrize("name", ["Volume", "Prev Close", "Change %", "Unnamed: 0"])
def test_some_columns_are_never_the_price(refusal, name):
    assert "no column holds closing prices" in refusal(f"Date,{name}\n2024-03-14,1\n2024-03-15,2\n")


def test_an_unreadable_close_is_not_replaced_by_another_column(refusal):
    assert "line 2" in refusal("Date,Close,Last\n2024-03-14,#REF!,1\n2024-03-15,#REF!,2\n")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (WIDE, {"column": " low"}),
        (WIDE, {"column": "3"}),
        (WIDE, {"symbol": "LOW"}),
        (WIDE.replace("AAPL,LOW", "CL=F_VOLUME,CL=F_CLOSE"), {"symbol": "CL=F"}),
        (LONG.format("Ticker"), {"symbol": "B"}),
        (LONG.format("what"), {"symbol": "b"}),
        (YFINANCE, {"symbol": "BRK-B"}),
        (YFINANCE, {"column": "BRK-B"}),
        (YFINANCE, {"column": "close", "symbol": "BRK-B"}),
    ],
)
def test_one_series_of_several(read, text, options):
    assert read(text, **options).tolist() == [3, 4]


def test_symbols_are_never_mixed_or_ignored(read, refusal):
    assert "--symbol with one of: NA, B" in refusal(LONG.format("Ticker"))
    assert "--symbol with one of: NA, B" in refusal(LONG.format("what"))
    assert read(LONG.format("Ticker"), symbol="NA").tolist() == [1, 2]
    assert "no symbol 'C'" in refusal(LONG.format("Ticker"), symbol="C")
    assert "symbol 'C'" in refusal(WIDE, symbol="C")
    assert "--columns 'Close A=close'" in refusal(YFINANCE)
    renamed = "ticker,date,close\nFB,2022-06-08,1\nMETA,2022-06-09,2\n"
    assert "--symbol" in refusal(renamed)
    assert read(renamed, symbol_column="none").tolist() == [1, 2]


def bars(*fields):
    closes = [100 + (7 * day) % 11 for day in range(20)]
    values = [
        {"open": before, "high": 120, "low": 90, "close": close, "adjusted": close / 2, "volume": 500 + day % 3 * 90}
        for day, (before, close) in enumerate(zip([100, *closes], closes, strict=False))
    ]
    lines = [",".join([f"2024-03-{day:02}", *(str(bar[name]) for name in fields)]) for day, bar in enumerate(values, 1)]
    return "\n".join(reversed(lines)), closes


def test_bars_without_a_header(read, refusal):
    text, closes = bars("open", "high", "low", "close", "volume")
    assert read(text).tolist() == closes
    text, _ = bars("open", "high", "low", "close", "adjusted", "volume")
    assert read(text).tolist() == [close / 2 for close in closes]
    assert read(bars("close", "high", "low", "open")[0]).tolist() == closes
    assert read(bars("open", "close", "high", "low")[0]).tolist() == closes


def test_a_bar_length_in_minutes_is_neither_date_nor_price(pairs):
    lines = [f"SBER,60,240314,{hour}0000,{100 + hour % 3},120,90,{100 + (hour + 1) % 3},500" for hour in range(10, 22)]
    assert pairs("\n".join(lines), date_format="ymd") == [
        (f"2024-03-14 {hour}:00:00", 100 + (hour + 1) % 3) for hour in range(10, 22)
    ]


@pytest.mark.parametrize(
    "name", ["World (Large Cap)", "US High Yield", "Low Volatility", "S&P 500 Total Return", "LOW"]
)
def test_the_only_column_of_numbers_may_have_a_known_word_in_its_name(read, name):
    assert read(f"Date,{name}\n2024-03-14,3.5\n2024-03-15,4.5\n").tolist() == [3.5, 4.5]


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("日付,始値,終値,調整後終値", "cp932"),
        ("날짜,시가,전일비,종가", "cp949"),
        ("Tarih,AÇILIŞ,Düşük,KAPANIŞ", "cp1254"),
    ],
)
def test_japanese_korean_and_turkish(read, header, encoding):
    prices = read(f"{header}\n2024-03-14,1,2,3.5\n2024-03-15,1,2,4.5\n".encode(encoding))
    assert (prices.name, prices.tolist()) == (header.split(",")[-1], [3.5, 4.5])


def test_crsp_marks_a_quote_with_a_minus_sign(read):
    text = "PERMNO,date,BIDLO,ASKHI,PRC,RETX\n1,20240314,9,11,10,0\n1,20240315,9,12,-10.5,0.05\n"
    assert read(text).tolist() == [10, 10.5]
    assert read(text, values="returns").tolist() == [100, 105]


def test_behaviour_finds_the_close_in_any_language_but_not_among_four_assets(read, refusal):
    text, closes = bars("volume", "low", "close", "high", "open")
    assert read(f"Päivä,Vaihto,Alin,Päätös,Ylin,Avaus\n{text}").tolist() == closes
    walks = [100, 400, 50, 130] * np.exp(np.random.default_rng(0).normal(0, 0.01, (50, 4)).cumsum(axis=0))
    assets = pd.DataFrame(walks, pd.bdate_range("2024-01-01", periods=50), list("ABCD"))
    assert "--column" in refusal(assets.to_csv())
    assert "--column" in refusal(assets.to_csv(header=False))


def test_an_adjusted_close_below_zero_is_refused_unless_asked_for(read, refusal):
    text = "Date,Close,Adj Close\n2024-03-14,39,-12\n2024-03-15,40,-11\n"
    assert "--column=Close" in refusal(text)
    assert read(text, column="Adj Close").tolist() == [-12, -11]
