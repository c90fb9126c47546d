"""Whole commands against `python -c "import vectorbt"`, and the cost of long runs."""

import tempfile
from functools import partial
from pathlib import Path

from leaderlab.core.text import columns
from timing import best_seconds, python_process

with tempfile.TemporaryDirectory() as scratch:
    run = ("-m", "leaderlab", "run", "--seed", 1, "--out", scratch)
    commands = {
        "import vectorbt": ("-c", "import vectorbt"),
        "leaderlab --help": ("-m", "leaderlab", "--help"),
        "leaderlab run --no-report": (*run, "--no-report"),
        "leaderlab run": run,
    }
    times = best_seconds(*(partial(python_process, *command) for command in commands.values()))
    cold, _ = python_process(*run, environment={"NUMBA_CACHE_DIR": str(Path(scratch, "cache"))})
    rows = zip([*commands, "leaderlab run, nothing compiled yet"], [*times, cold], strict=True)
    print(columns([("Command", "Seconds", "Ratio"), *((name, f"{t:.2f}", f"{t / times[0]:.2f}") for name, t in rows)]))

    rows = [("Bars", "Seconds", "Peak MB", "PDF MB")]
    for steps in (125_000, 250_000, 500_000, 1_000_000):
        seconds, memory = python_process(*run, "--steps", steps, "--trials", 39)
        size = Path(scratch, "report.pdf").stat().st_size / 1e6
        rows.append((f"{steps:,}", f"{seconds:.1f}", f"{memory:.0f}", f"{size:.2f}"))
    print(columns(rows))
