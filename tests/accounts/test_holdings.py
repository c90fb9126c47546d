"""Brokers' layouts with made-up figures: 120 of KAP, 80 of LUM and, where there is a row for it, 700 in cash."""

import csv
import io
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import leaderlab as ll
from leaderlab.markets.holdings import as_holdings

ASSETS = ["KAP", "LUM", "NOV"]
TRADES = "Trade Date,Type,Symbol,Shares,Price\n03/14/2024,Buy,KAP,20,38\n"
WITH_CASH = {
    "plain": "asset,shares\nKAP,120\nlum,80\ncash,700\n",
    "no header": "cash,700\nKAP,120\nLUM,80\n",
    "title, cash and total": '''"Positions for account ...123 as of 2024/03/15"

"Symbol","Description","Qty (Quantity)","Price","Chng %","Mkt Val (Market Value)","Cost Basis","Type"
"KAP","KAPPA CORP","120","$40.00","1.5%","$4,800.00","$4,000.00","Equity"
"LUM","LUMEN TOTAL MARKET ETF","80","$25.00","-1%","$2,000.00","$1,500.00","ETFs & Closed End Funds"
"Cash & Cash Investments","--","--","--","--","$700.00","--","Cash and Money Market"
"Account Total","--","--","--","--","$7,500.00","$5,500.00","--"''',
    "a fund of cash and small print": '''Account,Account Name,Symbol,Description,Quantity,Last Price,Current Value,Type
Z1,Individual,CORE**,HELD IN MONEY MARKET,,,$695.00,Cash,
Z1,Individual,KAP,KAPPA CORP,60,$40.00,$2400.00,Cash,
Z2,Roth,KAP,KAPPA CORP,60,$40.00,$2400.00,Cash,
Z1,Individual,LUM,LUMEN,80,$25.00,$2000.00,Margin,
Z1,Individual,Pending Activity,,,,$5.00,,

"The data in this file are for your information only, and are not advice."
"Date downloaded 03/15/2024 9:00 PM ET"''',
    "trades below": f"""Investment Name,Symbol,Shares,Share Price,Total Value
Federal Money Market,FMMXX,700,1,700
Kappa,KAP,120,40,4800
Lumen,LUM,80,25,2000


{TRADES}""",
    "decimal commas": """Product;Symbool/ISIN;Aantal;Slotkoers;Waarde in EUR
CASH & CASH FUND (EUR);;;;700,00
Kappa;KAP;120;40,00;4800,00
Lumen;LUM;80;25,00;2000,00""",
    "a summary above": """Account Summary
Account,Net Worth,Gain,Cash Purchasing Power
Brokerage,7500,12,700

Symbol,Last Price $,Quantity,Price Paid $,Value $
KAP,40,120,30,4800
LUM,25,80,20,2000
CASH,,,,700
TOTAL,,,,7500""",
}
WITHOUT_CASH = {
    "headings": "Symbol,Quantity,Value\nShares,,\nKAP,120,4800\nSubtotal of shares,120,4800\nFunds,,\nLUM,80,2000\n",
    "a header for each section": "Stocks\nSymbol,Quantity\nKAP,120\n\nFunds\nSymbol,Quantity\nLUM,80\n",
    "trades above": f"{TRADES}\nSymbol,Shares\nKAP,120\nLUM,80\n",
    "lots": "Symbol,Date Acquired,Quantity\nKAP,01/02/2020,70\nKAP,01/05/2021,50\nLUM,01/02/2020,80\n",
    "marked lots": "Symbol,Quantity,Level\nKAP,120,SUMMARY\nKAP,70,LOT\nKAP,50,LOT\nLUM,80,SUMMARY\nLUM,80,LOT\n",
    "names elsewhere": "Asset Class,Currency,Instrument,Position\nStocks,USD,KAP,120\nStocks,USD,LUM,80\n",
    "equal lots": "Symbol,Date Acquired,Qty\nKAP,01/02/2020,60\nKAP,01/05/2021,60\nLUM,01/02/2020,80\n",
    "equal rows": "KAP,60\nKAP,60\nLUM,80\n",
    "notes": "Symbol,Quantity,As of,Notes\nKAP,120,2024-03-14,buy and hold\nLUM,80,2024-03-15,sell soon\n",
    "whole lines in cells": '"Symbol,Quantity"\n"KAP,120"\n"LUM,80"\n',
    "a closed position": "Symbol,Shares\nKAP,120\nOLD,0\nLUM,80\n",
    "one date": "Report Date,Symbol,Quantity,Rating\n2024-03-15,KAP,120,Sell\n2024-03-15,LUM,80,Buy\n",
    "sections with no gaps": """Statement,Header,Field Name,Field Value
Statement,Data,Period,"March 15, 2024"
Open Positions,Header,DataDiscriminator,Asset Category,Currency,Symbol,Quantity,Close Price,Value
Open Positions,Data,Summary,Stocks,USD,KAP,120,40,4800
Open Positions,Data,Summary,Stocks,USD,LUM,80,25,2000
Open Positions,Total,,Stocks,USD,,,,6800
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,T. Price
Trades,Data,Order,Stocks,USD,KAP,"2024-03-14, 09:31:00",20,38""",
}
EXPORTS = WITH_CASH | WITHOUT_CASH


def read(text, assets=ASSETS):
    return as_holdings(io.BytesIO(text.encode() if isinstance(text, str) else text), assets)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_as_saved_and_from_a_workbook(name):
    text = EXPORTS[name]
    rows = list(csv.reader(io.StringIO(text), delimiter=";" if ";" in text else ","))
    pd.DataFrame(list(map(pd.Series, rows))).to_excel(book := io.BytesIO(), header=False, index=False)
    for content in (text, text.replace("\n", "\r\n").encode("utf-16"), book.getvalue()):
        found = read(content)
        assert (found.shares.tolist(), found.cash) == ([120, 80, 0], 700 if name in WITH_CASH else None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TRADES, "shows trades"),
        ("Action,Ticker,Shares\nMarket buy,KAP,150\nMarket sell,KAP,30\n", "'Action' shows trades"),
        ("Date,Symbol,Side,Qty\n2024-03-14,KAP,Buy,150\n2024-03-14,KAP,Sell,30\n", "shows trades"),
        ("Date,Symbol,Position\n2024-03-14,KAP,110\n2024-03-15,KAP,120\n", "'Date' shows trades or several days"),
        ("Symbol,Quantity,Cost\nKAP,120,9\nKAP,70,4\nKAP,50,5\nLUM,80,3\n", "lines 2, 3, 4 may be the total"),
        ("Symbol,Quantity\nKAP,120\n\nSymbol,Quantity\nKAP,110\n", "several tables"),
        ("Symbol,Prior Quantity,Current Quantity\nKAP,110,120\n", "COLUMN with one of: Prior Quantity, Current"),
        ("Symbol,Underlying,Quantity\nKAP,KAP,120\nKAP 50 C,KAP,2\n", "no prices for the holding 'KAP 50 C'"),
        ("Symbol,Name,Quantity,Value\nKAP,Kappa,120,4800\nCOWZ,Cash Cows,10,550\n", "'COWZ'"),
        ("Symbol,Quantity,Value\nKAP,120,4800\nCash EUR,,5\nCash USD,,7\n", "cash in EUR, USD"),
        ("Symbol,Quantity\nKAP,1,200\n", "more cells"),
        ("Date,Close\n2024-03-14,1.5\n2024-03-15,2.5\n", "no table of positions"),
        ("Symbol,ReportDate,Quantity\nKAP,20240314,100\nKAP,20240315,120\n", "several days"),
        ("Symbol,Closed Date,Quantity,Proceeds\nKAP,03/15/2024,100,4000\n", "shows trades"),
        ("Symbol,Quantity,Change,Value,Type\nKAP,120,1,4800,Cash\nXYZ,125,1.25,5200,Cash\n", "'XYZ'"),
        ("Symbol,Quantity,Value\nKAP,120,4800\nCash & Equivalents,,25\nCash,,5\nBank Sweep,,20\n", "total of the cash"),
        ("Symbol,Quantity,Weight\nKAP,120,0.96\nCash,,0.04\n", "line 3"),
        ("Symbol,Strike,Type,Qty\nKAP,,ETF,120\nKAP,50,CALL,-1\n", "an option"),
        ("Name,Shares\nKAP,10\nKappa Total Market Fund,300\n", "Kappa Total Market Fund"),
        ("Symbol,Quantity\nKAP.US,120 shares\n", "no table of positions"),
        ("KAP,0.6\nLUM,0.4\n", "number of shares"),
        ("Symbol,Balance\nKAP,4800\n", "number of shares"),
        ("nothing to see\n", "no table of positions"),
    ],
)
def test_what_is_not_plainly_positions_is_refused(text, cause):
    with pytest.raises(ll.InputError, match=cause):
        read(text)


@pytest.mark.parametrize("short", ["Short", "Sell Short", "PositionSide.SHORT"])
@pytest.mark.parametrize("last", ["", "cash,Cash,700", "Total,Net,40"])
def test_a_short_stays_short_whatever_else_its_column_holds(short, last):
    assert read(f"Symbol,Type,Qty\nKAP,Margin,120\nLUM,{short},80\n{last}").shares.tolist() == [120, -80, 0]


def test_a_column_that_only_looks_like_trades_can_be_ignored(tmp_path):
    (file := tmp_path / "held.csv").write_text("Symbol,Date,Qty\nKAP,2024-03-14,120\nLUM,2024-03-15,80\n")
    with pytest.raises(ll.InputError, match=r"held\.csv:columns=Date=ignore"):
        as_holdings(file, ASSETS)
    assert as_holdings(f"{file}:columns=Date=ignore", ASSETS).shares.tolist() == [120, 80, 0]


def test_money_is_never_taken_for_shares_of_an_asset_named_cash():
    assets = ["KAP", "Cash"]
    for given in (read("KAP,120\ncash,25000\n", assets), as_holdings({"KAP": 120, "cash": 25_000}, assets)):
        assert (given.shares.tolist(), given.cash) == ([120, 0], 25_000)
    for call in (lambda: read("KAP,120\nCash,25000\n", assets), lambda: as_holdings({"Cash": 25_000}, assets)):
        with pytest.raises(ll.InputError, match="cash balance"):
            call()
    both = read("Cash,30\ncash balance,700\n", assets)
    assert (both.shares.tolist(), both.cash) == ([0, 30], 700)


def test_a_table_in_python_is_read_as_its_file():
    table = pd.read_csv(io.StringIO(WITH_CASH["decimal commas"]), sep=";", decimal=",")
    for given in (table, table.set_index("Symbool/ISIN"), pl.from_pandas(table), io.BytesIO(table.to_parquet())):
        found = as_holdings(given, ASSETS)
        assert (found.shares.tolist(), found.cash) == ([120, 80, 0], 700)


def test_what_was_read_stands_above_the_orders(command):
    Path("prices.csv").write_text("Date,KAP,LUM\n2024-03-14,39,26\n2024-03-15,40,25\n")
    Path("held.csv").write_text(WITH_CASH["trades below"])
    shown = " ".join(command("allocate", "prices.csv", "--holdings=held.csv", "--no-report")[1].split())
    said = "column 'Shares': KAP 120, LUM 80, and 700.00 in cash. Left out: the table from line 7"
    assert shown.index(said) < shown.index("for your equity of 7,500") < shown.index("Held Target")
