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


def test_one_time_with_two_prices(read, refusal):
    text = table((2, 10), (1, 9), (2, 11))
    assert "lines 2 and 4 give 2024-03-02 two prices, 10.0 and 11.0" in refusal(text)
    assert read(text, duplicates="first").tolist() == [9, 10]
    assert read(text, duplicates="last").tolist() == [9, 11]


@pytest.mark.parametrize(
    ("after", "told"),
    [
        ((25.8, 26), "split of about 4-for-1"),
        ((66.5, 67), "split of about 3-for-2"),
        ((980, 990), "split of about 1-for-10"),
        ((45424, 45425), "change of unit"),
        ((10, 101), "straight back"),
    ],
)
def test_a_jump_is_pointed_out_with_its_date(read, after, told):
    prices = read(table(*enumerate([100, 101, 99, 100, *after], 1)))
    [note] = facts(prices)["notes"]
    assert "2024-03-05" in note and told in note
    assert prices.iloc[4] == after[0]


@pytest.mark.parametrize("prices", [(100, 101, 99, 78, 80), (1, 2, 4, 2, 1, 2), (20, 18, -37, 9, 13)])
def test_crashes_and_wild_series_are_not_splits(read, prices):
    assert facts(read(table(*enumerate(prices, 1))))["notes"] == []
