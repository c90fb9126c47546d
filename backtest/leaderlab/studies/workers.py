"""Who plays the blocks: threads, or a Dask cluster, which replays the blocks of a lost worker."""

import asyncio
import logging
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from itertools import islice
from typing import Any

from tqdm import tqdm

from leaderlab.core import checks, user_code
from leaderlab.core.cores import usable_cores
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
    chosen: Callable[[], frozenset[str]] = frozenset
    """While some do not answer, those who do."""

    def play(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, Outcome]]:
        """Blocks as they finish. Only a few are handed out ahead, so finished ones never pile up.

        When the chosen workers change, the blocks under way are handed out again, and the first to finish one counts.
        """
        waiting, chosen = iter(blocks), self.chosen()
        running: dict[Block, list[Future[Outcome]]] = {}
        while True:
            room = max(0, 2 * self.size() + 1 - len(running))
            again = [] if self.chosen() == chosen else list(running)
            chosen = self.chosen()
            for block in (*again, *islice(waiting, room)):
                running.setdefault(block, []).append(self.submit(block))
            if not running:
                return
            block_of = {future: block for block, futures in running.items() for future in futures}
            for future in wait(block_of, timeout=1.0, return_when=FIRST_COMPLETED).done:
                if running.pop(block_of[future], None):
                    yield block_of[future], future.result()


@contextmanager
def threads(workers: object, plan: Plan) -> Iterator[Workers]:
    """By default a thread for each core, or fewer where paths are so long that memory would run short."""
    if workers is None:
        cores = usable_cores()
        workers = max(1, min(cores, _MOST_WORKERS, _DEFAULT_WORKING_BYTES // working_bytes(plan)))
    count = checks.whole("workers", workers, 1, _MOST_WORKERS)
    executor = ThreadPoolExecutor(count)
    try:
        yield Workers(lambda block: executor.submit(play_block, plan, block), lambda: count)
    finally:
        executor.shutdown(cancel_futures=True)


CONNECT_SECONDS = 3.0
FIRST_WORKER_SECONDS = 10.0
SILENT_SECONDS = 20.0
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
            stack.enter_context(_without_tracebacks("distributed.client"))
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
            stack.callback(_close, client)
        executor, packed, roll = client.get_executor(pure=False), _packed(plan), _RollCall(client)

        def submit(block: Block) -> Any:
            return executor.submit(_play_packed, packed, block, workers=list(roll.chosen()) or None)

        try:
            yield Workers(submit, roll.threads, roll.chosen)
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


def _close(client: Any) -> None:
    """A frozen scheduler may not answer this either, and leaves requests to be broken off."""
    with suppress(TimeoutError), _without_tracebacks("tornado.application"):
        client.close()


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


@contextmanager
def _without_tracebacks(logger: str) -> Iterator[None]:
    """A client that loses its scheduler logs its own cancellation. The study's error says it better."""

    def has_none(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logging.getLogger(logger).addFilter(has_none)
    try:
        yield
    finally:
        logging.getLogger(logger).removeFilter(has_none)


class _RollCall:
    """Which workers answer, asked once a second. Each must run this release.

    Dask itself waits five minutes for a frozen worker, and for ever for a frozen scheduler.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        self._threads: dict[str, int] = {}
        self._silent: set[str] = set()
        self._heartbeats: dict[str, tuple[float, float]] = {}
        """Each worker's latest, by the scheduler's clock and by ours."""
        self._next_call = 0.0
        self._deadline = time.monotonic() + FIRST_WORKER_SECONDS

    def chosen(self) -> frozenset[str]:
        return frozenset(self._threads if self._silent else ())

    def threads(self) -> int:
        if self._client.status != "running":
            raise InputError("The Dask client has no connection to its scheduler. Reconnect, and run or resume again.")
        if time.monotonic() >= self._next_call:
            self._call()
        return sum(self._threads.values())

    def _call(self) -> None:
        threads = self._answering()
        try:
            self._check_release(threads)
        except TimeoutError:  # by now a frozen newcomer counts as silent
            threads = self._answering()
            self._check_release(threads)
        now = time.monotonic()
        self._threads, self._next_call = threads, now + 1.0
        if threads:
            self._deadline = now + IDLE_SECONDS
        elif now > self._deadline:
            raise InputError("The Dask cluster has no workers that answer. Start some with `dask worker ADDRESS`.")

    def _answering(self) -> dict[str, int]:
        """The workers that have been heard from lately, with their threads."""
        try:
            cluster = self._client.sync(self._client.scheduler.identity, n_workers=-1, callback_timeout=SILENT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The Dask scheduler has not answered for {SILENT_SECONDS:g} seconds. Check it. "
                "A study that has a folder can be resumed."
            ) from None
        workers, now = cluster["workers"], time.monotonic()
        for address, worker in workers.items():
            known = self._heartbeats.get(address)
            if not known or (worker["last_seen"] != known[0] and worker["status"] == "running"):
                self._heartbeats[address] = worker["last_seen"], now
        silent = {address for address in workers if now - self._heartbeats[address][1] >= SILENT_SECONDS}
        for address in sorted(silent - self._silent):
            notice = f"The Dask worker {address} has been frozen or paused for {SILENT_SECONDS:g} seconds."
            tqdm.write(f"{notice} Its blocks go to any others.", file=sys.stderr)
        self._silent = silent
        return {address: worker["nthreads"] for address, worker in workers.items() if address not in silent}

    def _check_release(self, workers: Iterable[str]) -> None:
        if not (new := [worker for worker in workers if worker not in self._threads]):
            return
        releases = self._client.run(
            version, "leaderlab", workers=new, on_error="return", callback_timeout=SILENT_SECONDS
        )
        for worker, release in releases.items():
            if release != version("leaderlab") and not isinstance(release, OSError):  # OSError: it has just died
                found = f"leaderlab {release}" if isinstance(release, str) else "no leaderlab"
                raise InputError(
                    f"The Dask worker {worker} has {found}. "
                    f"Install leaderlab {version('leaderlab')} on every worker and on the scheduler."
                )
