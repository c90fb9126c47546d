"""Random series in random dialects come back exactly or are refused as ambiguous, and are never wrong."""

import csv
import io
import random

import pandas as pd

from leaderlab.core.errors import InputError

DAYS = "%Y-%m-%d %Y/%m/%d %Y%m%d %d/%m/%Y %m/%d/%Y %d.%m.%Y %d-%b-%y %d/%m/%y %m/%d/%y %y%m%d %d%m%y %b_%d,_%Y"
MARKS = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", "\xa0")]
NAMES = [("Date", "Close"), (" DATUM", "schluss "), ("Дата", "Цена"), ("日期", "收盘价"), ("date", "XYZ")]


def random_times(chance):
    spacing = chance.choice(["B", "B", "D", "W-FRI", "MS", "BME", "QS", "YE", "h", "5min"])
    count = chance.choice([2, 3, 8] if spacing == "YE" else [2, 3, 8, 14, 40])
    start = pd.Timestamp("1985-01-01") + pd.Timedelta(days=chance.randrange(11_000))
    times = pd.date_range(start, periods=count, freq=spacing)
    if chance.random() < 0.15:
        scale = 1000 ** chance.randrange(4)
        return times, [str(int(time.timestamp()) * scale) for time in times]
    pattern = chance.choice(DAYS.split()).replace("_", " ")
    if spacing in ("h", "5min"):
        pattern = pattern.replace("%y%m%d", "%Y%m%d").replace("%d%m%y", "%Y%m%d")
        pattern += chance.choice([" %H:%M", " %H:%M:%S", " %I:%M %p"])
    return times, list(times.strftime(pattern))


def random_file(chance):
    times, stamps = random_times(chance)
    point, thousands = chance.choice(MARKS)
    digits, level = chance.randrange(6), 10 ** chance.uniform(0.5, 6.5)
    money = chance.choice(["{}", "{}", "${}", "{} €"])
    separator = chance.choice(",;\t")
    if (separator, thousands, digits) in [(",", ".", 0), ("\t", ".", 0)]:
        digits = 2  # 1.234 with no sign of a decimal comma is by definition the plain number
    prices = [round(level * chance.uniform(0.8, 1.2), digits) for _ in times]
    marks = str.maketrans({".": point, ",": thousands})
    rows = [
        [stamp, money.format(f"{price:,.{digits}f}".translate(marks)), str(chance.randrange(900))]
        for stamp, price in zip(stamps, prices, strict=True)
    ]
    expected = dict(zip(times, prices, strict=True))
    if len(rows) > 3 and chance.random() < 0.3:
        at = chance.randrange(len(rows))
        rows[at][1] = chance.choice(["", "null", ".", "0"])
        del expected[times[at]]
    if chance.random() < 0.2:
        rows.insert(at := chance.randrange(len(rows)), rows[at])
    chance.choice([len, list.reverse, chance.shuffle])(rows)
    order = chance.sample(range(3), 3) if chance.random() < 0.3 else [0, 1, 2]
    rows = [[row[place] for place in order] for row in [[*chance.choice(NAMES), "Volume"], *rows]]
    title = chance.choice([[], [], [["Report"], []], [[f"sep={separator}"]]])
    text = io.StringIO()
    quoting = chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    ending = chance.choice(["\n", "\r\n", "\r"])
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending).writerows(title + rows)
    return text.getvalue().encode(chance.choice(["utf-8", "utf-8-sig", "utf-16"])), expected


def test_never_wrong(read):
    trials, refused = 400, 0
    for seed in range(trials):
        content, expected = random_file(random.Random(seed))
        try:
            found = read(content)
        except InputError as error:
            assert "--date-format=" in str(error) or "--decimal=" in str(error), seed
            refused += 1
        else:
            assert list(found.items()) == list(expected.items()), seed
    assert refused < trials / 4
