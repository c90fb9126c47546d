"""Each vendor's layout with made-up figures: 1234.5 on 14 March 2024, and 1240.25 a day later."""

import csv
import io

import pandas as pd
import pytest

from leaderlab import InputError, read_assets

EXPECTED = [("2024-03-14", 1234.5), ("2024-03-15", 1240.25)]

EXPORTS = {
    "yahoo": """Date,Open,High,Low,Close,Adj Close,Volume
2024-03-13,null,null,null,null,null,null
2024-03-14,1300,1310,1290,1305.5,1234.5,100
2024-03-15,1301,1311,1291,1306.5,1240.25,200""",
    "yahoo page": """Date\tOpen\tClose*\tAdj Close**\tVolume
Mar 15, 2024\t1,301.00\t1,306.50\t1,240.25\t2,000,000
Mar 15, 2024\t0.24 Dividend
Mar 14, 2024\t1,300.00\t1,305.50\t1,234.50\t1,000,000""",
    "yfinance": """Price,Close,High,Low,Open,Volume
Ticker,7203.T,7203.T,7203.T,7203.T,7203.T
Date,,,,,
2024-03-14,1234.5,1310,1200,1300,100
2024-03-15,1240.25,1311,1201,1301,200""",
    "yfinance by ticker": """Ticker,SPY,SPY
Price,Open,Close
Date,,
2024-03-14,1300,1234.5
2024-03-15,1301,1240.25""",
    "yfinance without index": """Date,Close,Open
,SPY,SPY
2024-03-14,1234.5,1300
2024-03-15,1240.25,1301""",
    "yfinance saved twice": """,Price,Close,Open
0,Ticker,SPY,SPY
1,Date,,
2,2024-03-14,1234.5,1300
3,2024-03-15,1240.25,1301""",
    "yfinance history": """Date,Open,Close,Volume,Dividends,Stock Splits,Capital Gains
2024-03-14 00:00:00+09:00,1300,1234.5,100,0.0,0.0,0.0
2024-03-15 00:00:00+09:00,1301,1240.25,200,0.0,0.0,0.0""",
    "nasdaq": """Date,Close/Last,Volume,Open
03/15/2024,"$1,240.25",200,$1301
03/14/2024,$1234.50,N/A,$1300""",
    "investing de": '''"Datum","Zuletzt","Eröffn.","Hoch","Tief","Vol.","+/- %"
"15.03.2024","1.240,25","1.301,00","1.311,00","1.201,00","5,52K","0,47%"
"14.03.2024","1.234,50","1.300,00","1.310,00","1.200,00","","-0,21%"''',
    "investing fr": '''"Date","Dernier","Ouv."," Plus Haut","Variation %"
"15/03/2024","1\u202f240,25","1\u202f301,00","1\u202f311,00","0,47%"
"14/03/2024","1\u202f234,50","1\u202f300,00","1\u202f310,00","-0,21%"''',
    "investing cn": '''"日期","收盘","开盘","高","低","交易量","涨跌幅"
"2024年3月15日","1,240.25","1,301.00","1,311.00","1,201.00","3.21M","0.47%"
"2024年3月14日","1,234.50","1,300.00","1,310.00","1,200.00","3.04M","-0.21%"''',
    "investing old": '''"Date","Price","Open"
"Mar 15, 2024","1,240.25","1,301.00"
"Mar 14, 2024","1,234.50","1,300.00"
"","",""
"Highest:1,311.00","Lowest:1,200.00","Difference:111.00"''',
    "stooq bulk": """<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>
X.US,D,20240314,000000,1300,1310,1200,1234.5,100,0
X.US,D,20240315,000000,1301,1311,1201,1240.25,200,0""",
    "fred": """observation_date,SP500
2024-03-13,
2024-03-14,1234.5
2024-03-15,1240.25
2024-03-18,.""",
    "binance": """1710374400000,1230,1310,1200,1234.5,1.5,1710460799999,10,1,0,0,0
1710460800000000,1234.5,1311,1201,1240.25,2.5,1710547199999999,10,1,0,0,0""",
    "binance futures": """open_time,open,high,low,close,volume,close_time,quote_volume,count,ignore
1710374400000,1230,1310,1200,1234.5,1.5,1710460799999,10,1,0
1710460800000,1234.5,1311,1201,1240.25,2.5,1710547199999,10,1,0""",
    "cryptodatadownload": """Timestamps are UTC timezone,https://www.CryptoDataDownload.com
Unix Timestamp,Date,Symbol,Open,Close,Volume BTC
1.71046E+12,2024-03-15 12-AM,BTCUSD,1301,1240.25,2
1.71037E+12,2024-03-14 12-AM,BTCUSD,1300,1234.5,1""",
    "coinmarketcap": '''timeOpen;timeClose;name;open;close;marketCap;timestamp
"2024-03-15T00:00:00.000Z";"2024-03-15T23:59:59.999Z";"2781";1301;1240.25;9.5;"2024-03-15T23:59:59.999Z"
"2024-03-14T00:00:00.000Z";"2024-03-14T23:59:59.999Z";"2781";1300;1234.5;9.4;"2024-03-14T23:59:59.999Z"''',
    "metatrader 4": """2024.03.14,00:00,1230,1310,1200,1234.5,100
2024.03.15,00:00,1234.5,1311,1201,1240.25,200""",
    "metatrader 5": """<DATE>\t<OPEN>\t<CLOSE>\t<TICKVOL>\t<SPREAD>
2024.03.14\t1300\t1234.5\t100\t5
2024.03.15\t1301\t1240.25\t200\t5""",
    "finam": """SBER;D;20240314;0;1230;1310;1200;1234.5;100
SBER;D;20240315;0;1234.5;1311;1201;1240.25;200""",
    "nse": '''"Symbol  ","Series  ","Date  ","Prev Close  ","Last Price  ","Close Price  ","Turnover ₹  "
"ITC","EQ","14-Mar-2024","1,220.00","1,235.00","1,234.50","7,02,50,82,961.80"
"ITC","BL","14-Mar-2024","1,220.00","1,221.00","1,221.00","82,961.80"
"ITC","EQ","15-Mar-2024","1,234.50","1,241.00","1,240.25","8,02,50,82,961.80"''',
    "tradingview": """time,open,close,MA,Volume,Volume MA
1710374400,1300,1234.5,NaN,100,NaN
1710460800,1301,1240.25,1237.4,200,150""",
    "nse bhavcopy": """TradDt,TckrSymb,SctySrs,OpnPric,HghPric,LwPric,ClsPric,LastPric,PrvsClsgPric
2024-03-14,ITC,EQ,1230,1310,1200,1234.5,1235,1220
2024-03-14,ITC,BL,1221,1221,1221,1221,1221,1220
2024-03-15,ITC,EQ,1235,1311,1201,1240.25,1241,1234.5""",
    "nasdaq with a live quote": """date,close,volume,open
16:00,1250.5,300,1241
2024/03/15,1240.25,200,1235
2024/03/14,1234.5,100,1230""",
    "alpha vantage": """timestamp,open,close,adjusted_close,volume,dividend_amount,split_coefficient
2024-03-15,1301,1306.5,1240.25,200,0.0000,1.0
2024-03-14,1300,1305.5,1234.5,100,0.0000,1.0""",
    "alpha vantage client": """date,1. open,4. close,5. adjusted close,6. volume
2024-03-15,1301,1306.5,1240.25,200
2024-03-14,1300,1305.5,1234.5,100""",
    "quantmod": """"","X.Open","X.Close","X.Volume","X.Adjusted","mavg"
"2024-03-14",1300,1305.5,100,1234.5,1
"2024-03-15",1301,1306.5,200,1240.25,2""",
    "tushare": """,ts_code,trade_date,open,close,pre_close,change,pct_chg,vol
0,600519.SH,20240315,1301,1240.25,1234.5,5.75,0.47,200
1,600519.SH,20240314,1300,1234.5,1220,14.5,1.19,100""",
    "netease": """日期,股票代码,名称,收盘价,前收盘,成交量
2024/3/18,'600519,茅台,0,1240.25,0
2024/3/15,'600519,XD茅台,1240.25,1234.5,200
2024/3/14,'600519,茅台,1234.5,1220,100""",
}


@pytest.mark.parametrize("vendor", EXPORTS)
def test_export_reads_with_no_options(pairs, vendor):
    assert pairs(EXPORTS[vendor]) == EXPECTED


@pytest.mark.parametrize("vendor", EXPORTS)
def test_export_reads_the_same_after_a_spreadsheet(pairs, vendor):
    text = EXPORTS[vendor]
    separator = next(mark for mark in "\t;," if mark in text)
    rows = list(csv.reader(io.StringIO(text), delimiter=separator))
    width = max(map(len, rows)) + 2
    saved = io.StringIO()
    csv.writer(saved, delimiter=";").writerows(row + [""] * (width - len(row)) for row in [*rows, [], []])
    assert pairs(saved.getvalue().encode("utf-8-sig")) == EXPECTED


@pytest.mark.parametrize("vendor", ["yahoo", "nasdaq", "investing de", "nse"])
def test_lines_that_a_spreadsheet_took_for_single_cells(pairs, vendor):
    saved = io.StringIO()
    csv.writer(saved, delimiter=";", quoting=csv.QUOTE_ALL).writerows(zip(EXPORTS[vendor].splitlines()))
    assert pairs(saved.getvalue()) == EXPECTED


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("Datum;Eröffnung;Vortag;Schlusskurs", "cp1252"),
        ("Date;Ouverture;Clôture;Clôture ajustée", "cp1252"),
        ("Fecha;Apertura;Cierre anterior;Último", "cp1252"),
        ("Data;Abertura;Máxima;Preço", "cp1252"),
        ("DATA;APERTURA;VOLUMI;CHIUSURA", "ascii"),
        ("Data;Otwarcie;Najwyższy;Zamknięcie", "cp1250"),
        ("Дата;Открытие;Объём;Цена закрытия", "cp1251"),
        ("日期;开盘;前收盘;收盘价", "gbk"),
        ("日期;開盤價;成交量;收盤價", "big5"),
        ("date ; Open;PrevClose; CLOSE ", "utf-16"),
        ("date ; Open;PrevClose; CLOSE ", "utf-32"),
        ("Date;Open;Close;adjClose", "utf-16-le"),
    ],
)
@pytest.mark.parametrize(("title", "repeats"), [("", 1), ("", 3000), ("Export\n\n", 9)])
def test_languages_and_their_encodings(read, header, encoding, title, repeats):
    rows = "14.03.2024;1;2;1234,5\n15.03.2024;3;4;1240,25\n" * repeats
    prices = read(f"{title}{header}\n{rows}".encode(encoding))
    assert (prices.name, prices.tolist()) == (header.split(";")[-1].strip(), [1234.5, 1240.25])


@pytest.mark.parametrize("name", ["Vol.", "Size"])
def test_volumes_with_a_suffix_are_not_taken_for_symbols(read, name):
    text = f"Date,Price,{name}\n2024-03-13,4,1.5M\n2024-03-14,5,2M\n2024-03-14,6,3M\n2024-03-15,7,900K\n"
    with pytest.raises(InputError, match="--duplicates"):
        read(text)
    assert read(text, duplicates="last").tolist() == [4, 6, 7]


def test_a_long_file_in_utf8_may_have_its_first_accent_late(read):
    early = "".join(f"2024-03-14,plain{number},1.5\n" for number in range(50_000))
    text = f"Date,Symbol,Close\n{early}2024-03-14,Nestlé,95.5\n2024-03-15,Nestlé,96.5\n"
    assert read(text.encode(), symbol="Nestlé").tolist() == [95.5, 96.5]


def test_a_late_letter_decides_the_encoding(read):
    text = "Date;Close\n" + "14.03.2024;999,50\n" * 15_000 + "15.03.2024;1\xa0000,50\n"
    assert read(text).tolist() == read(text.encode("cp1252")).tolist() == [999.5, 1000.5]


@pytest.mark.parametrize("rows", [2, 300, 9000])
def test_figures_do_not_drown_the_letters(rows):
    days = pd.bdate_range("1990-01-01", periods=rows, name="Date")
    text = pd.DataFrame({"ČEZ": 1.5, "Škoda": 2.5}, days).to_csv()
    assert list(read_assets(io.BytesIO(text.encode("cp1250")))) == ["ČEZ", "Škoda"]


@pytest.mark.parametrize("name", ["Close", "Price", "Close (£)", "Close £", "£"])
@pytest.mark.parametrize("cells", [("1.5", "2.5"), ("£1.5", "£2.5"), ("1.5", "£2.5")])
def test_a_pound_sign_is_read_or_the_option_is_named(read, name, cells):
    content = "Date,{}\n2024-03-14,{}\n2024-03-15,{}\n".format(name, *cells).encode("cp1252")
    try:
        prices = read(content)
    except InputError as error:
        assert "--encoding" in str(error)
    else:
        assert prices.tolist() == [1.5, 2.5]
        assert prices.name == name or "--encoding" in prices.attrs["leaderlab"]["facts"]["notes"][0]
    assert read(content, encoding="cp1252").name == name
