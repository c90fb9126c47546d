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
        "k,x\n1,3.5\n2,2.5\n3,4.5\n",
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
    assert "--symbol one of: NA, B" in refusal(LONG.format("Ticker"))
    assert "--symbol one of: NA, B" in refusal(LONG.format("what"))
    assert read(LONG.format("Ticker"), symbol="NA").tolist() == [1, 2]
    assert "no symbol 'C'" in refusal(LONG.format("Ticker"), symbol="C")
    assert "symbol 'C'" in refusal(WIDE, symbol="C")
    assert "--symbol" in refusal(YFINANCE)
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
    assert "--column" in refusal(bars("close", "high", "low", "open")[0])
    assert "--column" in refusal(bars("open", "close", "high", "low")[0])


def test_a_bar_length_in_minutes_is_neither_date_nor_price(pairs):
    lines = [f"SBER,60,240314,{hour}0000,{100 + hour % 3},120,90,{100 + (hour + 1) % 3},500" for hour in range(10, 22)]
    assert pairs("\n".join(lines), date_format="ymd") == [
        (f"2024-03-14 {hour}:00:00", 100 + (hour + 1) % 3) for hour in range(10, 22)
    ]
