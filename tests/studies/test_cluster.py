"""A real cluster of worker processes on this machine."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from distributed import Client, LocalCluster
from distributed.comm import listen

import leaderlab as ll
from leaderlab.studies import workers
from leaderlab.studies.folder import Folder

SETTINGS = {"hurst": [0.3, "0.7/0.3"], "paths": 400, "steps": 300, "learners": ["fpl", "poly"], "seed": 1}


def local_cluster(workers):
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=quiet
    )


@pytest.fixture(scope="module")
def threaded():
    return ll.study(**SETTINGS)


@pytest.fixture(scope="module")
def client(threaded):
    with local_cluster(2) as workers, Client(workers, set_as_default=False) as client:
        yield client


def test_a_cluster_gives_the_threaded_result(client, threaded):
    study = ll.study(**SETTINGS, scheduler=client.scheduler.address, block_size=70)
    assert study.paths.equals(threaded.paths)
    assert study.horizons.equals(threaded.horizons)
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == 12


def test_a_users_own_code_goes_to_the_workers(client, root, tmp_path):
    (tmp_path / "rule.py").write_text("import numpy as np\nLAG = 3\ndef swing(p):\n    return np.sign(p.diff(LAG))\n")
    learners = [str(root / "strategies" / f"{name}.py") for name in ("regret_matching", "compiled_hedge")]
    experts = {"file": str(tmp_path / "rule.py"), "lambda": lambda prices: prices * 0 + 1, "cash": "cash"}
    settings = {"hurst": 0.7, "paths": 20, "steps": 30, "seed": 1, "learners": learners, "experts": experts}
    assert ll.study(**settings, scheduler=client).paths.equals(ll.study(**settings).paths)


def test_a_worker_with_another_release_is_named(client, monkeypatch):
    monkeypatch.setattr(client, "run", lambda *_, workers, **__: dict.fromkeys(workers, "0.0.1"))
    with pytest.raises(ll.InputError, match=r"has leaderlab 0\.0\.1"):
        ll.study(**SETTINGS, scheduler=client)


def test_a_worker_killed_mid_study_changes_nothing(client, threaded, tmp_path, monkeypatch):
    address, victim = next(iter(client.run(os.getpid).items()))
    saved, save = [], Folder.save

    def save_and_kill(folder, block, outcome):
        save(folder, block, outcome)
        saved.append(block)
        if len(saved) == 3:
            os.kill(victim, signal.SIGKILL)

    monkeypatch.setattr(Folder, "save", save_and_kill)
    study = ll.study(**SETTINGS, scheduler=client, out=tmp_path, block_size=40)
    assert len(saved) == 20
    assert address not in client.nthreads()
    assert study.paths.equals(threaded.paths)
    assert client.status == "running"


@contextmanager
def frozen(pid, after_blocks, monkeypatch):
    """The process stops once so many blocks are saved."""
    saved, save = [], Folder.save

    def save_and_freeze(folder, block, outcome):
        save(folder, block, outcome)
        saved.append(block)
        if len(saved) == after_blocks:
            os.kill(pid, signal.SIGSTOP)

    monkeypatch.setattr(Folder, "save", save_and_freeze)
    monkeypatch.setattr(workers, "SILENT_SECONDS", 2.0)
    try:
        if not after_blocks:
            os.kill(pid, signal.SIGSTOP)
        yield saved
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("after_blocks", [0, 3])
def test_a_frozen_worker_is_named_and_changes_nothing(client, threaded, tmp_path, monkeypatch, capsys, after_blocks):
    client.wait_for_workers(2)
    address, victim = next(iter(client.run(os.getpid).items()))
    with frozen(victim, after_blocks, monkeypatch) as saved:
        study = ll.study(**SETTINGS, scheduler=client, out=tmp_path, block_size=40)
        assert address in client.nthreads()  # Dask has not yet given up on it
    assert f"worker {address} has been frozen" in capsys.readouterr().err
    assert len(saved) == 20
    assert study.paths.equals(threaded.paths)


def test_a_frozen_scheduler_is_an_error_and_the_study_resumes(threaded, tmp_path, monkeypatch):
    script = """
import sys, distributed
options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
with distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", **options) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as cluster:
        address = cluster.stdout.readline().decode().strip()
        with frozen(cluster.pid, 3, monkeypatch), pytest.raises(ll.InputError, match="scheduler has not answered"):
            ll.study(**SETTINGS, scheduler=address, out=tmp_path, block_size=40)
        cluster.kill()
    assert ll.study(resume=tmp_path).paths.equals(threaded.paths)


def test_a_cluster_without_workers_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "FIRST_WORKER_SECONDS", 0.1)
    with local_cluster(0) as empty, pytest.raises(ll.InputError, match="no workers"):
        ll.study(**SETTINGS, scheduler=empty.scheduler_address, out=tmp_path / "study")
    assert not list(tmp_path.iterdir())


def test_an_unreachable_scheduler_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ll.InputError, match="Cannot reach"):
            ll.study(scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}", out=tmp_path / "study")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shakes_hands", [False, True])
def test_a_scheduler_that_accepts_and_never_answers_is_an_error(shakes_hands, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)

    async def with_a_mute_scheduler():
        async def say_nothing(comm):
            await done.wait()
            comm.abort()

        done = asyncio.Event()
        async with listen("tcp://127.0.0.1:0", say_nothing) as mute:
            await asyncio.wait_for(asyncio.to_thread(refused, mute.contact_address), 20)
            done.set()

    def refused(address):
        with pytest.raises(ll.InputError, match=r"Cannot reach.*no answer"):
            ll.study(scheduler=address)

    if shakes_hands:
        asyncio.run(with_a_mute_scheduler())
    else:
        with socket.create_server(("127.0.0.1", 0)) as mute:
            refused(f"tcp://127.0.0.1:{mute.getsockname()[1]}")


@pytest.mark.parametrize("address", ["foo://127.0.0.1:1", "127.0.0.1", "127.0.0.1:port"])
def test_a_malformed_address_is_refused_before_a_client_is_made(address, monkeypatch):
    monkeypatch.setattr(Client, "__init__", lambda *_, **__: pytest.fail("a client was made"))
    with pytest.raises(ll.InputError, match="Cannot reach"):
        ll.study(scheduler=address)


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ll.InputError, match=r"pip install .*\[dask\]"):
        ll.study(scheduler="tcp://127.0.0.1:1")


def test_a_module_that_the_workers_lack_is_named(client, tmp_path):
    (tmp_path / "only_here.py").write_text("LAG = 3\n")
    (tmp_path / "mine.py").write_text("import only_here\ndef up(prices): return prices.diff(only_here.LAG)\n")
    with pytest.raises(ll.InputError, match=r"cannot load your code.*only_here"):
        ll.study(0.7, paths=8, steps=50, experts=str(tmp_path / "mine.py"), scheduler=client)
