import pytest


def table(*rows):
    return "Date,Close,Volume\n" + "".join(f"2024-03-{day:02},{price},9\n" for day, price in rows)


def facts(prices):
    return prices.attrs["leaderlab"]["facts"]


def test_everything_dropped_or_moved_is_counted_and_told(read):
    prices = read(table((6, 12), (5, ""), (4, 0), (3, 11), (3, "11.0"), (3, ""), (2, 10), (1, 9)), start="2024-03-02")
    assert prices.tolist() == [10, 11, 12]
    counts = ("missing_dropped", "zeros_dropped", "duplicates_dropped", "outside_period", "reordered")
    assert [facts(prices)[name] for name in counts] == [2, 1, 1, 1, True]
    assert len(facts(prices)["notes"]) == 5


def test_a_clean_file_has_no_notes(read):
    assert facts(read(table((1, 10), (2, 11))))["notes"] == []


def test_zero_is_real_among_negative_prices_or_on_request(read):
    assert read(table((1, 1), (2, 0), (3, -1))).tolist() == [1, 0, -1]
    assert read(table((1, 1), (2, 0)), keep_zeros=True).tolist() == [1, 0]


def test_a_blank_line_in_a_lone_column_is_a_missing_price(read):
    assert facts(read("close\n1\n\n1\n\n\n"))["missing_dropped"] == 1
    assert facts(read("close\r\r\n1\r\r\n2\r\r\n3\r\r\n"))["missing_dropped"] == 0


def test_one_time_with_two_prices(read, refusal):
    text = table((2, 10), (1, 9), (2, 11))
    assert "lines 2 and 4 give 2024-03-02 two prices, 10.0 and 11.0" in refusal(text)
    assert read(text, duplicates="first").tolist() == [9, 10]
    assert read(text, duplicates="last").tolist() == [9, 11]


@pytest.mark.parametrize(
    ("cells", "values"),
    [(("0.1", "0", "-0.5"), "returns"), (("10", "0", "-50"), "percent"), (("10%", "0%", "-50%"), "percent")],
)
def test_returns_are_compounded_and_a_zero_among_them_is_real(read, cells, values):
    prices = read(table(*enumerate(cells, 1)), values=values)
    assert prices.tolist() == pytest.approx([110, 110, 55])
    assert (facts(prices)["values"], prices.attrs["leaderlab"]["arguments"][-1]) == (values, f"--values={values}")
    assert len(read(table(*enumerate(cells[:2], 1)), values=values)) == 2


def test_a_last_row_with_no_price_is_recorded(read):
    assert facts(read(table((3, ""), (2, 10), (1, 9))))["unpriced_end"] == "2024-03-03"
    assert facts(read(table((3, 11), (2, ""), (1, 9))))["unpriced_end"] is None
