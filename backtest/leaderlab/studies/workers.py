"""Who plays the blocks: threads, or a Dask cluster, which replays the blocks of a lost worker."""

import asyncio
import logging
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from importlib.metadata import version
from itertools import islice
from typing import Any

from leaderlab.core import checks, user_code
from leaderlab.core.errors import InputError
from leaderlab.studies.blocks import Block, Outcome, play_block, working_bytes
from leaderlab.studies.plan import Plan

_MOST_WORKERS = 1024
_DEFAULT_WORKING_BYTES = 2**31


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Block], Future[Outcome]]
    size: Callable[[], int]
    """How many blocks they can play at once just now."""

    def play(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Outcome]]:
        """Blocks as they finish. Only a few are handed out ahead, so finished ones never pile up."""
        waiting = iter(blocks)
        running: dict[Future[Outcome], Block] = {}
        while True:
            for block in islice(waiting, max(0, 2 * self.size() + 1 - len(running))):
                running[self.submit(block)] = block
            if not running:
                return
            for future in wait(running, timeout=1.0, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


@contextmanager
def threads(workers: object, plan: Plan) -> Iterator[Workers]:
    """By default a thread for each core, or fewer where paths are so long that memory would run short."""
    if workers is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        workers = max(1, min(cores, _MOST_WORKERS, _DEFAULT_WORKING_BYTES // working_bytes(plan)))
    count = checks.whole("workers", workers, 1, _MOST_WORKERS)
    executor = ThreadPoolExecutor(count)
    try:
        yield Workers(lambda block: executor.submit(play_block, plan, block), lambda: count)
    finally:
        executor.shutdown(cancel_futures=True)


CONNECT_SECONDS = 3.0
FIRST_WORKER_SECONDS = 10.0
IDLE_SECONDS = 120.0


@contextmanager
def cluster(scheduler: Any, plan: Plan) -> Iterator[Workers]:
    """`scheduler` is an address, or a `distributed.Client`, which is left open."""
    try:
        import distributed
        from distributed.comm.addressing import resolve_address
    except ImportError:
        raise InputError("A scheduler needs Dask. In a clone of leaderlab, run: pip install '.[dask]'") from None
    if not isinstance(scheduler, str | distributed.Client) or not scheduler:
        raise InputError(f"scheduler must be an address or a distributed.Client, not {scheduler!r}.")
    with ExitStack() as stack:
        client: Any = scheduler
        if isinstance(scheduler, str):
            log = logging.getLogger("distributed.client")
            log.addFilter(_has_no_traceback)
            stack.callback(log.removeFilter, _has_no_traceback)
            try:
                resolve_address(scheduler)  # a Client that fails on a malformed address hangs when it is collected
                with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has an event loop already
                    thread.submit(asyncio.run, _greet(scheduler)).result()
                client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except Exception as error:  # whatever listens there may answer with anything
                raise InputError(
                    f"Cannot reach a Dask scheduler at {scheduler!r} ({str(error) or 'no answer'}). "
                    "Start one with `dask scheduler`, and give the address that it prints."
                ) from None
            stack.enter_context(client)
        executor = client.get_executor(pure=False)
        try:
            yield Workers(partial(executor.submit, _play_packed, _packed(plan)), _Headcount(client))
        except ImportError as error:
            raise InputError(f"A Dask worker cannot load your code ({error}). Install that on every worker.") from error
        except (CancelledError, distributed.KilledWorker, OSError) as error:
            raise InputError(
                f"The Dask cluster gave up on the study ({type(error).__name__}). Check its logs and its workers' "
                "memory. A study that has a folder can be resumed."
            ) from error
        finally:
            if client.status == "running":
                executor.shutdown(wait=False)


def _packed(plan: Plan) -> bytes:
    """With the user's own code in it, since the workers need not have its files."""
    import cloudpickle

    for name, module in list(sys.modules.items()):
        if name.startswith(user_code.MODULE_PREFIX):
            cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(replace(plan)))  # a copy, without what the plan has worked out and kept
    except Exception as error:  # each kind of object refuses in its own way
        raise InputError(f"Your code cannot be sent to the cluster: {error}. Run it on threads.") from None


@lru_cache(maxsize=2)
def _unpacked(plan: bytes) -> Any:
    return pickle.loads(plan)


def _play_packed(plan: bytes, block: Block) -> Outcome:
    return play_block(_unpacked(plan), block)


async def _greet(address: str) -> None:
    """A Client's own timeout covers only the connection: it would wait for ever for a first answer."""
    import distributed

    security = distributed.Security().get_connection_args("client")
    async with asyncio.timeout(CONNECT_SECONDS), distributed.rpc(address, connection_args=security) as scheduler:
        await scheduler.identity()


def _has_no_traceback(record: logging.LogRecord) -> bool:
    """A client that loses its scheduler logs its own cancellation. The study's error says it better."""
    return not record.exc_info


class _Headcount:
    """The cluster's threads, asked for once a second. Each new worker must run this release."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._threads: dict[str, int] = {}
        self._next_count = 0.0
        self._deadline = time.monotonic() + FIRST_WORKER_SECONDS

    def __call__(self) -> int:
        if self._client.status != "running":
            raise InputError("The Dask client has no connection to its scheduler. Reconnect, and run or resume again.")
        if (now := time.monotonic()) >= self._next_count:
            threads = self._client.nthreads()
            self._check_release([worker for worker in threads if worker not in self._threads])
            self._threads, self._next_count = threads, now + 1.0
            if threads:
                self._deadline = now + IDLE_SECONDS
            elif now > self._deadline:
                raise InputError("The Dask cluster has no workers. Start some with `dask worker ADDRESS`.")
        return sum(self._threads.values())

    def _check_release(self, workers: list[str]) -> None:
        releases = self._client.run(version, "leaderlab", workers=workers, on_error="return") if workers else {}
        for worker, release in releases.items():
            if release != version("leaderlab") and not isinstance(release, OSError):  # OSError: it has just died
                found = f"leaderlab {release}" if isinstance(release, str) else "no leaderlab"
                raise InputError(
                    f"The Dask worker {worker} has {found}. "
                    f"Install leaderlab {version('leaderlab')} on every worker and on the scheduler."
                )
