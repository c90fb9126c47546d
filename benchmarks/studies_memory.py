"""The peak memory and the time of `leaderlab study`, with its PDF and CSV, as the paths grow.

python benchmarks/studies_memory.py
"""

import os
import subprocess
import sys
import tempfile
import time

from leaderlab.text import columns


def measure(paths):
    with tempfile.TemporaryDirectory() as folder:
        words = [sys.executable, "-m", "leaderlab", "study", "--hurst=0.7", "--seed=1", f"--paths={paths}"]
        start = time.perf_counter()
        process = subprocess.Popen([*words, f"--out={folder}"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit("The study failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return [f"{paths:,}", f"{seconds:.1f}", f"{megabytes:,.0f}"]


if __name__ == "__main__":
    measure(100)  # compiles, if need be
    print(columns([["paths", "seconds", "peak MB"], *map(measure, (1000, 100_000, 1_000_000))], left=0))
