"""A Dask cluster as a study's crew. Only plain settings go out, and Dask replays the blocks of a lost worker."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any

from leaderlab.errors import InputError
from leaderlab.studies.crew import Crew

CONNECT_SECONDS = 3.0
FIRST_WORKER_SECONDS = 10.0
IDLE_SECONDS = 120.0


@contextmanager
def cluster(scheduler: Any) -> Iterator[Crew]:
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
                client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise InputError(
                    f"Cannot reach a Dask scheduler at {scheduler!r} ({error}). "
                    "Start one with `dask scheduler`, and give the address that it prints."
                ) from None
            stack.enter_context(client)
        executor = client.get_executor(pure=False)
        try:
            yield Crew(executor, _Headcount(client))
        except (CancelledError, distributed.KilledWorker, OSError) as error:
            raise InputError(
                f"The Dask cluster gave up on the study ({type(error).__name__}). Check its logs and its workers' "
                "memory. A study that has a folder can be resumed."
            ) from error
        finally:
            if client.status == "running":
                executor.shutdown(wait=False)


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
