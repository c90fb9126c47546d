import datetime
import gzip
import hashlib
import io
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from leaderlab import read_prices
from leaderlab.core.errors import InputError
from leaderlab.markets.intake.columns import LIMITS

TEXT = b"Date,Close\n2024-03-15,1.255\n2024-03-14,1.234\n"
EXPECTED = [("2024-03-14", 1.234), ("2024-03-15", 1.255)]
ROWS = [["Date", "Close"], [datetime.date(2024, 3, 15), 1.255], [datetime.date(2024, 3, 14), 1.234]]


def zipped(**files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_paths_and_open_files_agree_and_the_hash_is_the_files(tmp_path):
    path = tmp_path / "prices.csv.gz"
    path.write_bytes(gzip.compress(TEXT))
    prices = read_prices(path)
    assert prices.attrs["leaderlab"]["facts"]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
    assert prices.equals(read_prices(io.StringIO(TEXT.decode())))


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        read_prices(tmp_path / name)


def test_archives(pairs, refusal):
    assert pairs(zipped(a=TEXT)) == EXPECTED
    assert "2 files" in refusal(zipped(a=TEXT, b=TEXT))
    assert "cannot be unpacked" in refusal(gzip.compress(TEXT)[:-12])


def test_workbooks(pairs, refusal):
    assert pairs(workbook(Notes=[["Exported", "today"]], Data=[[], *([None, *row] for row in ROWS)])) == EXPECTED
    assert pairs(workbook(Data=[[line] for line in TEXT.decode().splitlines()])) == EXPECTED
    two = workbook(A=[["Close"], [1], [2]], B=ROWS)
    assert "--sheet" in refusal(two)
    assert pairs(two, sheet="b") == EXPECTED
    assert "line 4" in refusal(workbook(Data=[*ROWS, [datetime.date(2024, 3, 13), "#DIV/0!"]]))
    assert "workbook" in refusal(zipped(**{"[Content_Types].xml": "<"}))


@pytest.mark.parametrize(
    "index",
    [
        pd.DatetimeIndex(["2024-03-15", "2024-03-14"]),
        pd.DatetimeIndex(["2024-03-15", "2024-03-14"], tz="Asia/Tokyo", name="Date"),
        pd.Index([datetime.date(2024, 3, 15), datetime.date(2024, 3, 14)], name="day"),
        pd.Index([1710460800000, 1710374400000], name="timestamp"),
        pd.Index([20240315, 20240314], name="date"),
    ],
)
def test_parquet(pairs, index):
    frame = pd.DataFrame({"Close": [1.255, 1.234], "Symbol": pd.Categorical(["A", "A"]), "x": [[1], [2]]}, index)
    assert pairs(frame.to_parquet()) == EXPECTED


def test_parquet_of_several_tickers(pairs, refusal):
    columns = pd.MultiIndex.from_product([["Close", "Open"], ["A", "B"]], names=["Price", "Ticker"])
    frame = pd.DataFrame([[1, 1.255, 2, 3], [1, 1.234, 2, 3]], pd.DatetimeIndex(["2024-03-15", "2024-03-14"]), columns)
    assert pairs(frame.to_parquet(), symbol="B") == EXPECTED
    assert "damaged" in refusal(frame.to_parquet()[:-20])


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.csv").open("wb") as file:
        file.truncate(LIMITS["bytes"] + 1)
    with pytest.raises(InputError, match="limit of 2,000,000,000 bytes"):
        read_prices(path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda data: zipped(a=data)])
@pytest.mark.parametrize("limit", ["bytes", "rows", "cells"])
def test_limits_apply_to_the_unpacked_content(monkeypatch, refusal, pack, limit):
    monkeypatch.setitem(LIMITS, limit, 1000)
    assert "limit of 1,000" in refusal(pack(b"1.5\n" * 2000))


def test_an_endless_line_is_refused_before_the_rest_is_unpacked(refusal):
    assert "bytes in a line" in refusal(gzip.compress(bytes(5_000_000)) + b"never reached")


def saved(book):
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_serial_numbers_in_a_1904_workbook(pairs):
    book = openpyxl.Workbook()
    book.epoch = start = datetime.datetime(1904, 1, 1)
    for row in [ROWS[0], *([(day - start.date()).days, price] for day, price in ROWS[1:])]:
        book.active.append(row)
    assert pairs(saved(book)) == EXPECTED


def test_formulas_with_no_values_do_not_give_way_to_the_close(pairs, refusal):
    content = workbook(Data=[[*ROWS[0], "Adj Close"], *([*row, "=B2/2"] for row in ROWS[1:])])
    assert "formulas" in refusal(content)
    assert pairs(content, column="Close") == EXPECTED


@pytest.mark.parametrize("cell", ["IV1048576", "XFD2", "A5000", "Z9"])
def test_a_stray_cell_is_left_out(pairs, cell):
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.active[cell] = 1
    assert pairs(saved(book)) == EXPECTED


@pytest.mark.parametrize("freq", ["D", "W", "M", "Q"])
def test_periods_in_parquet(read, freq):
    starts = pd.DatetimeIndex(["2024-01-01", "2024-04-01"])
    frame = pd.DataFrame({"Close": [1.5, 2.5]}, starts.to_period(freq))
    assert list(read(frame.to_parquet()).index) == list(starts)


def test_identifiers_in_parquet(read):
    table = pa.table({"id": pa.array([bytes([255] * 16)] * 2, pa.uuid()), "Close": [1.5, 2.5]})
    pq.write_table(table, content := io.BytesIO())
    assert read(content.getvalue()).tolist() == [1.5, 2.5]


@pytest.mark.parametrize("method", [zipfile.ZIP_LZMA, zipfile.ZIP_BZIP2, zipfile.ZIP_DEFLATED])
def test_a_damaged_archive(refusal, method):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        archive.writestr("a", TEXT * 50)
    data = content.getvalue()
    assert "cannot be unpacked" in refusal(data[:40] + b"\xff" * 12 + data[52:])


def test_an_old_workbook(pairs):
    assert pairs((Path(__file__).parent / "two_days.xls.gz").read_bytes()) == EXPECTED
