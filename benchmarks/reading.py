"""Time the price-file reader against pandas: `python benchmarks/reading.py [--rows N]`."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from leaderlab import read_assets, read_prices, read_table
from leaderlab.core.text import columns
from timing import best_seconds


def bars(rows: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    close = (100 * np.exp(random.normal(0, 1e-4, rows).cumsum())).round(4)
    return pd.DataFrame(
        {
            "Date": pd.date_range("2005-01-01", periods=rows, freq="min", unit="s"),
            "Open": np.roll(close, 1),
            "High": (close + 0.05).round(4),
            "Low": (close - 0.05).round(4),
            "Close": close,
            "Volume": random.integers(1, 1_000_000, rows),
        }
    )


def write_clean(frame: pd.DataFrame, path: Path) -> None:
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), path, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    results = [("file", "compared with", "ours, s", "other, s", "ratio")]

    def record(label: str, other: str, ours: float, theirs: float) -> None:
        results.append((label, other, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}"))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "prices.csv"
        frame = bars(rows)

        def compare(label: str, **options: object) -> float:
            np.testing.assert_array_equal(read_prices(path), frame["Close"])
            ours, theirs = best_seconds(
                lambda: read_prices(path), lambda: pd.read_csv(path, parse_dates=["Date"], **options)
            )
            record(label, "pd.read_csv", ours, theirs)
            return ours

        write_clean(frame, path)
        clean = compare(f"{rows:,} clean OHLCV rows")

        german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"}
        frame[::-1].to_csv(path, index=False, **german)
        compare("the same in German, newest first", **german)

        write_clean(bars(10 * rows), path)
        record(
            f"{10 * rows:,} clean rows",
            f"ours on {rows:,}",
            best_seconds(lambda: read_prices(path), repeats=2)[0],
            clean,
        )

        gains = np.random.default_rng(0).normal(size=(max(rows // 400, 2), 2000)).round(6)
        write_clean(pd.DataFrame(gains).add_prefix("desk"), path)
        np.testing.assert_array_equal(read_table(path), gains)
        label = f"a table of {len(gains):,} × 2,000"
        record(label, "pd.read_csv", *best_seconds(lambda: read_table(path), lambda: pd.read_csv(path)))

        days = pd.bdate_range("1990-01-01", periods=max(rows // 500, 2), name="Date")
        walks = (100 * np.exp(np.random.default_rng(0).normal(0, 0.01, (len(days), 500)).cumsum(axis=0))).round(4)
        closes = pd.DataFrame(walks, days).add_prefix("S").rename_axis(columns="Symbol")
        write_clean(closes.stack().rename("Close").reset_index(), path)
        np.testing.assert_array_equal(read_assets(path), walks)

        def pivoted() -> pd.DataFrame:
            return pd.read_csv(path, parse_dates=["Date"]).pivot(index="Date", columns="Symbol", values="Close")

        record("a long file of 500 assets", "pd.read_csv, pivot", *best_seconds(lambda: read_assets(path), pivoted))

        write_clean(closes.reset_index(), path)
        np.testing.assert_array_equal(read_assets(path), walks)
        times = best_seconds(lambda: read_assets(path), lambda: pd.read_csv(path, parse_dates=["Date"]))
        record("a wide file of 500 assets", "pd.read_csv", *times)
    print(columns(results, left=2))


if __name__ == "__main__":
    main()
