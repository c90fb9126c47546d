"""Timing that the benchmarks share."""

import os
import subprocess
import sys
import time


def best_seconds(*jobs, repeats=5):
    """Each job's best time after a warm-up. The jobs take turns, so that a busy spell hits them alike."""

    def once(job):
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    rounds = [[once(job) for job in jobs] for _ in range(repeats + 1)]
    return [min(times) for times in zip(*rounds[1:], strict=True)]


def python_process(*arguments, environment=None):
    """Run Python in a new process. Returns its seconds and its peak memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=os.environ | (environment or {})
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed.")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
