"""One path at a time: from the `fbm` package, or by our own circulant embedding (Davies and Harte, 1987).

numpy's global generator, which `fbm` draws from, is left as it was.
"""

import threading
import warnings

import numpy as np
from scipy import fft

from leaderlab.core.arrays import Floats
from leaderlab.stats.hurst import autocovariance


def amplitudes(hurst: float, half: int) -> Floats:
    """The FFT of these times 2·`half` complex normals begins with `half` steps of unit fGn, in each of its parts."""
    covariance = autocovariance(hurst, half)
    eigenvalues = fft.fft(np.concatenate([covariance, covariance[-2:0:-1]])).real
    roots: Floats = np.sqrt(np.maximum(eigenvalues, 0) / (2 * half))  # only rounding can make one negative
    return roots


def own_path(hurst: float, steps: int, seed: int) -> Floats:
    """B_H at t = 0, 1/steps, ..., 1."""
    half = fft.next_fast_len(steps)
    normals = np.random.default_rng(seed).standard_normal(4 * half).view(np.complex128)
    noise = fft.fft(amplitudes(hurst, half) * normals).real[:steps]
    return np.concatenate([[0.0], np.cumsum(noise * steps**-hurst)])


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
