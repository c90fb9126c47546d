"""Telling the files that leaderlab wrote, and that nobody has changed since, from everything else."""

import hashlib
import json
import re
from functools import partial
from pathlib import Path
from typing import Any

MANIFEST = ".leaderlab.json"
"""Lies beside a result, and has the SHA-256 of each of its files."""
SUMMARY, REPORT, STUDY = "summary.json", "report.pdf", "study.json"

_LARGEST_JSON = _LARGEST_PDF = 2**28

# Release 0.1 wrote no manifest. These are all the keys and columns that it did write, and they never change.
_OLD_KEYS = re.compile(
    "learner|mode|seed|steps|experts|ranking|best_expert|best_gain|gain|expected_gain|costs|regret|regret_bound|"
    "bound_held|paper_floor|volume|deviation|sharpe|periods_per_year|max_drawdown|next_weights|command|data|learners|"
    "loss|mean_loss|best_mean_loss|next_predictions|gross_gain|experts_costs|netting_saved|switching_paid|"
    "bound_allowance|value_traded|holding_size|holding_gain|equal_weights_gain|fees|slippage|stake|delay|warm_up|"
    "start|lookahead_unchecked|next_position|pending_positions|capital|ruined_on|return_pct|max_drawdown_pct|luck|"
    "hurst|paths|pool|market|volatility|generator|steps_played|traced_paths|like|broken_bounds|cells|"
    "ok|passed|failed|not_applicable|claims"
)
_OLD_HEADERS = {
    "steps.csv": r'("learner",)?"step","time",.*"step_gain","gain","best_gain",.*"gain:([^"]|"")*"',
    "paths.csv": r'"hurst","learner","path","gain",.*"costs","bound_broken"',
    "cells.csv": r'"hurst","learner","fees","gain",.*"worst_path","worst_gain"',
    "claims.csv": r'"claim","learner","verdict",.*"formula","note"',
}
_OLD_SECONDS_APART = 120


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_json(path: Path) -> dict[str, Any]:
    """The object in this file, or an empty one if there is none."""
    try:
        found = json.loads(path.read_bytes()) if path.is_file() and path.stat().st_size < _LARGEST_JSON else None
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def holds_study(folder: Path) -> bool:
    return {"format", "leaderlab", "settings"} <= read_json(folder / STUDY).keys()


def is_report(path: Path) -> bool:
    """Whether this PDF is one of leaderlab's. A viewer that saves notes adds a second ending, or rewrites it."""
    if not path.is_file() or path.stat().st_size > _LARGEST_PDF:
        return False
    content = path.read_bytes()
    marks = (rb"/Creator ?\(Typst", rb"LibertinusSerif", rb"DejaVuSans-Bold", rb"/Title ?\((Verdict|Audit\))")
    return content.find(b"%%EOF") == len(content) - 5 and all(re.search(mark, content) for mark in marks)


def result_files(folder: Path) -> list[Path]:
    if not isinstance(listed := read_json(folder / MANIFEST).get("sha256"), dict):
        return _old_result_files(folder)
    found = [folder / MANIFEST]
    for name, expected in listed.items():
        if (path := folder / name).name == name and path.is_file() and digest(path) == expected:
            found.append(path)
    return found + ([folder / REPORT] if folder / REPORT not in found and is_report(folder / REPORT) else [])


def has_figures(folder: Path, digests: dict[str, str]) -> bool:
    """Whether the result in `folder` has the summary and the tables with these digests, and no others."""
    listed = read_json(folder / MANIFEST).get("sha256")
    return isinstance(listed, dict) and listed | {REPORT: None} == digests | {REPORT: None}


def _old_result_files(folder: Path) -> list[Path]:
    summary = read_json(folder / SUMMARY)
    # A report that stands alone was saved from Python, and is no part of a result.
    found = [folder / REPORT] if (summary or holds_study(folder)) and is_report(folder / REPORT) else []
    rows = _old_row_counts(summary)
    if not rows or not all(map(_OLD_KEYS.fullmatch, summary)):
        return found
    if (folder / SUMMARY).read_bytes() != f"{json.dumps(summary, indent=2)}\n".encode():
        return found
    written = (folder / SUMMARY).stat().st_mtime
    return [*found, folder / SUMMARY, *(folder / name for name in rows if _is_old(folder / name, rows[name], written))]


def _old_row_counts(summary: dict[str, Any]) -> dict[str, int]:
    try:
        if {"regret_bound", "bound_held", "next_weights"} <= summary.keys():
            rows = summary["steps"] + len(summary.get("next_predictions", ()))
            return {"steps.csv": rows * len(summary.get("learners", [summary]))}
        if {"traced_paths", "broken_bounds"} <= summary.keys():
            return {"cells.csv": len(summary["cells"]), "paths.csv": len(summary["cells"]) * summary["paths"]}
        return {"claims.csv": len(summary["claims"])} if "not_applicable" in summary else {}
    except (KeyError, TypeError):
        return {}


def _is_old(table: Path, rows: int, written: float) -> bool:
    """A table that was edited has other columns, other quoting or other rows, or was saved later."""
    if not table.is_file() or abs(table.stat().st_mtime - written) > _OLD_SECONDS_APART:
        return False
    with table.open("rb") as file:
        header = file.readline(2**24).decode("utf-8-sig", "replace")
        lines = sum(chunk.count(b"\n") for chunk in iter(partial(file.read, 2**20), b""))
    return lines == rows and re.fullmatch(f"{_OLD_HEADERS[table.name]}\n", header) is not None
