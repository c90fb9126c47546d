"""The largest files accepted. docs/price-files.md states them for users."""

from leaderlab.errors import InputError
from leaderlab.limits import MAX_CELLS, MAX_EXPERTS, MAX_STEPS

MAX_BYTES = 2_000_000_000
MAX_WORKBOOK_BYTES = 500_000_000
MAX_ROWS = MAX_STEPS + 1_000
MAX_COLUMNS = 2 * MAX_EXPERTS
MAX_FILE_CELLS = 3 * MAX_CELLS


def check_size(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"it holds more than the limit of {limit:,} {unit}. Split it, or export less.")


def check_shape(rows: int, columns: int) -> None:
    check_size(rows, MAX_ROWS, "rows")
    check_size(columns, MAX_COLUMNS, "columns")
    check_size(rows * columns, MAX_FILE_CELLS, "cells")
