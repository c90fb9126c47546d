"""The peak memory and the time of `leaderlab study`, with its PDF and CSV, as the paths grow.

python benchmarks/studies_memory.py
"""

import tempfile

from leaderlab.core.text import columns
from timing import python_process


def measure(paths):
    with tempfile.TemporaryDirectory() as folder:
        words = ["--hurst=0.7", "--seed=1", f"--paths={paths}", f"--out={folder}"]
        seconds, megabytes = python_process("-m", "leaderlab", "study", *words)
    return [f"{paths:,}", f"{seconds:.1f}", f"{megabytes:,.0f}"]


if __name__ == "__main__":
    measure(100)  # compiles, if need be
    print(columns([["paths", "seconds", "peak MB"], *map(measure, (1000, 100_000, 1_000_000))], left=0))
