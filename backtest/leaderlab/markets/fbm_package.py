"""Paths from the `fbm` package, drawn without disturbing numpy's global generator."""

import threading
import warnings

import numpy as np

from leaderlab.arrays import Floats

METHODS = ("daviesharte", "hosking", "cholesky")

_GLOBAL_GENERATOR = threading.Lock()


def fbm_path(hurst: float, steps: int, seed: int | list[int], method: str = "daviesharte") -> Floats | None:
    """What `np.random.seed(seed); fbm.FBM(steps, hurst).fbm()` gives.

    None where fbm would give up Davies–Harte for a quadratic method, as it does at high H.
    """
    from fbm import FBM

    with _GLOBAL_GENERATOR, warnings.catch_warnings():
        warnings.filterwarnings("error", message=".*Reverting to Hosking")
        callers_state = np.random.get_state(legacy=False)
        try:
            np.random.seed(seed)
            return np.asarray(FBM(steps, hurst, method=method).fbm(), dtype=np.float64)
        except UserWarning:
            return None
        finally:
            np.random.set_state(callers_state)
