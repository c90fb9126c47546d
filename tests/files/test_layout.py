import pytest

HEADER, FIRST, SECOND = "Date,Name,X\n", "2024-03-14,a,1.5\n", "2024-03-15,a,2.5\n"
CLEAN = HEADER + FIRST + SECOND


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",a,", ', "a, b", '),
        CLEAN.replace(",a,", ',"a\nb",'),
        CLEAN.replace("\n", ",,\n") + ",,,,\n,,,,\n",
        CLEAN.replace("5\n", "5,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Prices, daily\nSymbol,600519\nFrom,2024-03-14\n2024-03-16\n\n" + CLEAN,
        "# Exported: 2024-03-16\n" + CLEAN,
        "Details,,Values\n" + CLEAN,
        '"Prices\n2024"\n' + CLEAN,
        HEADER + "-,,USD\n" + FIRST + SECOND,
        HEADER + FIRST + "   \n\n" + SECOND,
        HEADER + FIRST + HEADER + SECOND,
        CLEAN + "Total,,4.0\n",
        CLEAN + '"Downloaded from a vendor as of 03-16-2024"\n',
        f"```csv\n{CLEAN}```\n",
        FIRST + SECOND,
        "Daily prices\n\n" + FIRST + SECOND,
    ],
)
def test_surroundings_change_nothing(pairs, text):
    assert pairs(text) == [("2024-03-14", 1.5), ("2024-03-15", 2.5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("\ufeff \n\n", "empty"),
        (HEADER, "no rows"),
        ("No data", "no rows"),
        ("\n<!DOCTYPE html><html><td>1.5</td>", "web page"),
        ('{\n "Information": "rate limit"\n}', "JSON"),
        (b"\xd0\xcf\x11\xe0" + bytes(50), ".xls"),
        ("Date,Close\n2024-03-14,1,5\n2024-03-15,2,5\n", "line 2 has 3 cells"),
        ("Date,Close\n2024-03-14,999.5\n2024-03-15,1,002.5\n", "line 3 has 3 cells"),
        ("Date,Open,Close,Volume\n2024-03-14,1,2,900\n2024-03-15,2,900\n", "line 3 has 3 cells"),
        ('Date,X,Note\n2024-03-13,1,"a\n2024-03-14,2,b\n2024-03-15,3,c\n', "line 2 opens a quotation"),
        ('Date,X,Note\r2024-03-13,1,"a\r2024-03-14,2,b\r2024-03-15,3,c\r', "line 2 opens a quotation"),
        ('Title\n\nDate,X,Note\n2024-03-13,1,"a\nb"\n\n2024-03-14,?!,b\n', "line 7"),
        ("2024-03-13,abc\n2024-03-14,1.5\n2024-03-15,2.5\n", "line 1"),
        ("close\nabc\n1.5\n2.5\n", "line 2"),
        ("close\n1.5\n2.5\nabc\n", "line 4"),
        (CLEAN + "15 Marhc,a,3.5\n", "line 4"),
        ("Date,Close\n2024-03-14,null\n2024-03-15,null\n", "'Close' has no prices"),
    ],
)
def test_what_is_no_table_is_refused(refusal, text, cause):
    assert cause in refusal(text)


def test_a_series_that_starts_far_down(pairs):
    empty = "".join(f"{year}-01-01,.\n" for year in range(1800, 2000))
    assert pairs(f"DATE,X\n{empty}2024-03-14,1.5\n") == [("2024-03-14", 1.5)]


def test_options_override_the_layout(read):
    assert read("2019,2020\n1.5,3.5\n2.5,4.5\n", header_line=1, column="2020").tolist() == [3.5, 4.5]
    assert read("x~y\n1~3\n2~4\n", separator="~", column="y").tolist() == [3, 4]
    assert read("Цена\n1\n2\n".encode("koi8-r"), encoding="koi8-r").name == "Цена"
    assert read(HEADER + SECOND + FIRST, date_column="none").tolist() == [2.5, 1.5]


@pytest.mark.parametrize(
    "option", ["separator", "encoding", "decimal", "timezone", "date_format", "date_column", "duplicates", "column"]
)
def test_a_bad_option_is_named(refusal, option):
    assert f"--{option.replace('_', '-')}" in refusal(CLEAN, **{option: "nonsense"})


@pytest.mark.parametrize("between", ["\nYearly\n,X\n", "\n,Y\n", "Yearly\n,X\n", "\nYearly\n"])
def test_a_second_table_is_not_joined_to_the_first(pairs, refusal, between):
    text = f",X\n199001,1.5\n199002,2.5\n{between}1990,8.5\n1991,9.5\n"
    assert "another table starts at line" in refusal(text)
    assert pairs(text, header_line=1) == [("1990-01-01", 1.5), ("1990-02-01", 2.5)]


def test_only_dated_downloads_may_be_pasted_together(read, refusal):
    assert read(HEADER + FIRST + "\n" + HEADER + SECOND + "2024-03-18,a,3.5\n").tolist() == [1.5, 2.5, 3.5]
    assert "another table" in refusal("X\n1.5\n2.5\n\nX\n8.5\n9.5\n")


def test_uneven_rows_keep_their_places_and_lines(read, refusal):
    rows = [f"{at}.5,a" + ["", ",b", ",b,,"][at % 3] for at in range(300)]
    text = "\n".join(["Close,Name2,Remark", *rows])
    assert read(text, symbol_column="none").tolist() == [at + 0.5 for at in range(300)]
    assert "line 252" in refusal(text.replace("250.5", "?"), symbol_column="none")
