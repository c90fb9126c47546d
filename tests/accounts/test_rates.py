import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import leaderlab as ll

DAYS = pd.bdate_range("2020-01-01", periods=60, name="Date")
FLAT = pd.Series(100.0, DAYS)
WOBBLE = np.resize([0, 0.01, 0, -0.01], len(DAYS))


def guises(name, values):
    table = pd.DataFrame({"Date": DAYS, name: values})
    return io.StringIO(table.to_csv(index=False)), table, table.set_index("Date")[name], pl.from_pandas(table)


def rate_of(rate, unit=None):
    return ll.invest(FLAT, "cash", risk=None, rate=rate, rate_unit=unit).summary()["rate"]


@pytest.mark.parametrize(
    ("name", "values", "unit", "yearly"),
    [
        ("DFF", 4 + WOBBLE, None, 0.04),
        ("Rate (%)", 0.08 + WOBBLE, None, 0.0008),
        ("rate", "4%", None, 0.04),
        ("rate", "4%", "percent", 0.04),
        ("rate", 0.08 + WOBBLE, "percent", 0.0008),
        ("rate", 0.08 + WOBBLE, "fraction", 0.08),
        ("RF", 0.4, "percent/month", 1.004**12 - 1),
        ("RF", 0.0002, "fraction/day", 1.0002**252 - 1),
        ("RF", 4, "percent/year", 0.04),
        ("Daily Sterling overnight index average rate", 4 + WOBBLE, None, 0.04),
        ("rate", 0, None, 0),
        ("TRY", 45 + WOBBLE, "percent", 0.45),
    ],
)
def test_a_rate_is_read_in_the_unit_that_is_told(name, values, unit, yearly):
    for rate in guises(name, values):
        assert rate_of(rate, unit) == pytest.approx(yearly)


@pytest.mark.parametrize(
    ("name", "values", "unit", "cause"),
    [
        ("rate", 0.08 + WOBBLE, None, "may be 0.09% or 9%"),
        ("RF", 1.2 + WOBBLE, None, "a month or a day"),
        ("RF", 0.07 + WOBBLE, "percent", "a month or a day"),
        ("Rate (% per month)", 0.4, None, "a month or a day"),
        ("SOFRAI", 1.08 * 1.0001 ** np.arange(60), None, "an index"),
        ("ESTR", 9.9 * 0.99998 ** np.arange(60), None, "an index"),
        ("SOFR Index", 1.08 + WOBBLE, "percent", "an index"),
        ("Close", 91.5 + WOBBLE, None, "prices"),
        ("RF (%)", 0.14, None, "a month or a day"),
        ("Cash", np.linspace(1, 1.02, 60).round(3), None, "an index"),
        ("rate_bps", 8 + WOBBLE, None, "basis points"),
    ],
)
def test_a_unit_is_never_guessed(name, values, unit, cause):
    for rate in guises(name, values):
        with pytest.raises(ll.InputError, match=f"{cause}.*--rate-unit"):
            rate_of(rate, unit)


def test_one_of_several_figures_is_never_taken_for_the_rate():
    with pytest.raises(ll.InputError, match="COLUMN with one of: NAV, Yield"):
        rate_of(io.StringIO(pd.DataFrame({"NAV": 1.0, "Yield (%)": 2 + WOBBLE}, DAYS).to_csv()))


def test_a_nameless_series_is_fractions_as_a_number_is():
    assert rate_of(pd.Series(0.08, DAYS)) == pytest.approx(0.08)
