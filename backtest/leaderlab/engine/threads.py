"""Work that is spread over the cores. The kernels run without the GIL."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from leaderlab.core.arrays import Ints
from leaderlab.core.cores import usable_cores

_PRICES_AT_ONCE = 2_000_000  # over all threads, as each has tables of them
_PRICES_A_JOB = 1_500_000


def in_threads(job: Callable[[Any], Any], items: Iterable[Any], threads: int) -> Generator[Any, None, None]:
    """The job's result for each item, in turn, from at most so many threads."""
    workers = ThreadPoolExecutor(threads := min(threads, usable_cores()))
    try:
        yield from (workers.map if threads > 1 else map)(job, items)
    finally:
        workers.shutdown(cancel_futures=True)


def in_runs(job: Callable[[Ints], Any], items: Ints, prices: int, most: int) -> Iterator[Any]:
    """The job's result for each run of at `most` so many items, in turn. Each item takes so many `prices`."""
    threads = min(usable_cores(), _PRICES_AT_ONCE // prices or 1, 1 + len(items) * prices * 20 // _PRICES_A_JOB)
    rounds = -(-len(items) // (threads * max(min(_PRICES_A_JOB // prices, most), 1)))
    return in_threads(job, np.array_split(items, min(rounds * threads, len(items))), threads)
