from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import leaderlab as ll
from leaderlab.cli import main


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture
def dated_prices():
    moves = np.random.default_rng(7).normal(0, 0.01, 400)
    return pd.Series(50 * np.exp(moves.cumsum()), index=pd.bdate_range("2020-01-01", periods=400), name="Close")


@pytest.fixture
def worked_prices():
    return [100, 102, 101, 105, 103, 108]


@pytest.fixture
def wti(root):
    return ll.read_prices(root / "data" / "wti.csv")


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder. Gives the exit code, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        code = main([str(word) for word in words])
        return code, *capsys.readouterr()

    return run
