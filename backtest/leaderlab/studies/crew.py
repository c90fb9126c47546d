"""Who plays the blocks, and how they are kept busy."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from leaderlab import checks
from leaderlab.studies.blocks import Block, Outcome, play_block, working_bytes
from leaderlab.studies.plan import Plan

_MOST_WORKERS = 1024
_DEFAULT_WORKING_BYTES = 2**31


@dataclass(frozen=True)
class Crew:
    executor: Executor
    size: Callable[[], int]
    """How many blocks it can play at once just now."""

    def play(self, plan: Plan, blocks: Iterable[Block]) -> Iterator[tuple[Block, Outcome]]:
        """Blocks as they finish. Only a few are handed out ahead, so finished ones never pile up."""
        waiting = iter(blocks)
        running: dict[Future[Outcome], Block] = {}
        while True:
            for block in islice(waiting, max(0, 2 * self.size() + 1 - len(running))):
                running[self.executor.submit(play_block, plan, block)] = block
            if not running:
                return
            for future in wait(running, timeout=1.0, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


@contextmanager
def threads(workers: object, plan: Plan) -> Iterator[Crew]:
    """By default a thread for each core, or fewer where paths are so long that memory would run short."""
    if workers is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        workers = max(1, min(cores, _MOST_WORKERS, _DEFAULT_WORKING_BYTES // working_bytes(plan)))
    count = checks.whole("workers", workers, 1, _MOST_WORKERS)
    executor = ThreadPoolExecutor(count)
    try:
        yield Crew(executor, lambda: count)
    finally:
        executor.shutdown(cancel_futures=True)
