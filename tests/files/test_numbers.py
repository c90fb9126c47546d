import pytest


def table(*prices, separator=";", other=""):
    rows = [("Date", "Close", "Other"), *((f"2024-03-{at}", cell, other) for at, cell in enumerate(prices, 13))]
    return "".join(separator.join(f'"{cell}"' for cell in row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("cells", "meant"),
    [
        (("1.234", "1.234,5"), [1234, 1234.5]),
        (("1,234", "999.5"), [1234, 999.5]),
        (("1,234", "0,999"), [1.234, 0.999]),
        (("1'234.5", "1’235.5"), [1234.5, 1235.5]),
        (("1\xa0234,5 €", "€ 12,5"), [1234.5, 12.5]),
        (("R$ 1.234,5", "12,5 zł", "3,5 руб."), [1234.5, 12.5, 3.5]),
        (("₹1,23,456.5", "Rs. 12.5", "7.5 USD"), [123456.5, 12.5, 7.5]),
        (("($1.5)", "−2.5", "3.5-", "-$4.5", "$-5.5"), [-1.5, -2.5, -3.5, -4.5, -5.5]),
        (("1,5E-05", "2,5e3"), [0.000015, 2500]),
        (("１２.５", "+.5"), [12.5, 0.5]),
        (("1,234,567", "999"), [1234567, 999]),
        (("$1.5", "$ -", "#N/A", "$2.5"), [1.5, 2.5]),
        (("0.30000000000000004", "1e-300"), [0.1 + 0.2, 1e-300]),
    ],
)
def test_spellings(read, cells, meant):
    assert read(table(*cells)).tolist() == meant


def test_pounds_in_a_windows_code_page(read):
    assert read(table("£1.5", "£2.5").encode("cp1252")).tolist() == [1.5, 2.5]


def test_a_sign_that_a_wrong_encoding_garbled_names_the_option(read, refusal):
    content = ("Data;Zamknięcie\n" + "2024-03-14;Ł1.5\n").encode("cp1250")
    assert "--encoding" in refusal(content)
    assert read(content, encoding="cp1252").tolist() == [1.5]


def test_other_columns_settle_the_mark(read):
    assert read(table("123.907", "124.308", separator=",", other="-0,32%")).tolist() == [123907, 124308]
    assert read(table("123,907", "124,308", other="9.07B")).tolist() == [123907, 124308]
    assert read(table("123.907", "124.308", other="1731")).tolist() == [123.907, 124.308]
    assert read(table("123.907", "124.308", separator=",")).tolist() == [123.907, 124.308]


@pytest.mark.parametrize(
    ("text", "with_point", "with_comma"),
    [
        (table("1.234", "1.250"), 1.25, 1250),
        (table("1,234", "1,250", separator=","), 1250, 1.25),
        (table("998", "1.002", separator=","), 1.002, 1002),
    ],
)
def test_an_unsettled_mark_is_refused_until_an_option_says(read, refusal, text, with_point, with_comma):
    assert "--decimal" in refusal(text)
    assert read(text, decimal="point").iloc[-1] == with_point
    assert read(text, decimal="comma").iloc[-1] == with_comma


@pytest.mark.parametrize("cell", ["about 3", "#DIV/0!", "inf", "1e999", "12,5", "1.2.3", "1.5K", "0x10", "\x1b[2J"])
@pytest.mark.parametrize("row", [0, 1, 2])
def test_an_unreadable_price_is_refused_with_its_line(refusal, cell, row):
    cells = ["10.5", "11.5"]
    cells.insert(row, cell)
    assert f"line {row + 2}, column 'Close'" in refusal(table(*cells))


@pytest.mark.parametrize("cells", [("4.494.649.902", "454.620.019"), ("78.33", "78.329.338", "7.832.933")])
def test_decimal_points_lost_in_a_spreadsheet(refusal, cells):
    assert "lost its decimal point" in refusal(table(*cells))


def test_millions_with_points_are_real_where_the_file_has_decimal_commas(read):
    assert read(table("1.650.000", "1.700.000", other="0,5%")).tolist() == [1_650_000, 1_700_000]


def test_two_currencies_are_refused(refusal):
    assert "line 3" in refusal(table("$10.5", "€9.5"))
