"""A study's speed beside other ways to do the same job, and beside the least that the job can cost.

    python benchmarks/studies.py

All play `fpl` with its bound on the default market, at H = 0.7 and 2,520 steps. They take turns, warm,
and the best round of each counts. The baselines are first checked against `leaderlab.backtest`.
"""

import os
from functools import partial

import numpy as np
import vectorbt as vbt
from fbm import FBM
from scipy import fft

import leaderlab as ll
from leaderlab.core.text import columns
from leaderlab.kernels.lanes import table_of_lanes
from leaderlab.learners import LEARNERS
from leaderlab.markets.fbm.noise import Noise, stream_states
from leaderlab.markets.fbm.prices import BATCH
from leaderlab.markets.fbm.single_paths import amplitudes
from timing import best_seconds

HURST, STEPS, ROUNDS = 0.7, 2520, 5
NUMPY_BLOCK = 16  # paths: the fastest of 4, 8, ..., 256


def numpy_fpl(prices):
    """The position, gain, best gain and bound for each row of prices, with no loop over time."""
    level = 2 * (prices[:, :-1] - prices[:, :1])
    gains = level * np.diff(prices)
    totals, sizes = gains.cumsum(axis=1), np.abs(gains)
    eta = np.full_like(gains, 1e-200)
    # The first step is the only one on which the two experts tie.
    volumes = sizes.cumsum(axis=1)[:, 1:-1]
    floors = np.sqrt((sizes**2).cumsum(axis=1)[:, 1:-1]) / 2
    np.maximum.accumulate(np.maximum(volumes * np.arange(2, gains.shape[1]) ** -0.5, floors), axis=1, out=eta[:, 2:])
    rate, lead = -2 / eta, totals - gains
    doubt, decay = (np.exp(np.maximum(each * rate, -300)) for each in (np.abs(lead), sizes))
    tilt = np.copysign(1 - doubt, lead)
    by_variance = np.where(decay > 1e-130, doubt * (2 - doubt) * sizes**2 / np.maximum(eta * decay, 1e-250), np.inf)
    curvature = np.minimum(2 * sizes + eta * (decay - 1), by_variance).sum(axis=1)
    return tilt * level, np.einsum("pt,pt->p", tilt, gains), np.abs(totals[:, -1]), eta[:, -1] / 2 + curvature


def vectorbt_gains(prices):
    positions = np.pad(numpy_fpl(prices)[0], ((0, 0), (0, 1)), mode="edge")
    book = vbt.Portfolio.from_orders(prices.T, positions.T, size_type="targetamount", init_cash=1e9, min_size=0)
    return np.asarray(book.total_profit())


def obvious_stack(paths):
    """One FBM object and one portfolio for all paths, which is the quick way to use both packages."""
    motion = FBM(STEPS, HURST)
    return vectorbt_gains(100 * np.exp(0.3 * np.array([motion.fbm() for _ in range(paths)])))


def numpy_noise(paths):
    """Blocks of fGn, two paths from each complex transform."""
    random, scales = np.random.Generator(np.random.SFC64(1)), amplitudes(HURST, STEPS) * 0.3 * STEPS**-HURST
    normals = np.empty((NUMPY_BLOCK // 2, 2 * STEPS), dtype=np.complex128)
    for _ in range(paths // NUMPY_BLOCK):
        random.standard_normal(out=normals.view(np.float64))
        normals *= scales
        yield fft.fft(normals, overwrite_x=True)[:, :STEPS]


def blocked_numpy(paths):
    prices, results = np.full((NUMPY_BLOCK, STEPS + 1), 100.0), []
    for noise in numpy_noise(paths):
        np.multiply(100, np.exp(np.concatenate([noise.real, noise.imag]).cumsum(axis=1)), out=prices[:, 1:])
        results.append(numpy_fpl(prices)[1:])
    return results


def library_floor(paths):
    for _ in numpy_noise(paths):
        pass


def own_floor(paths):
    noise, out = Noise(HURST, STEPS, 1.0), table_of_lanes(2, STEPS)
    work = table_of_lanes(noise.size, 2)
    for states in stream_states(1, 0, range(paths // BATCH)):
        noise.draw(states, work, *out)


def study(paths, **settings):
    return ll.study(HURST, paths, STEPS, seed=1, **settings).cells


def check_baselines():
    prices = np.array([ll.simulate(HURST, STEPS, 1, path=path) for path in range(2)])
    runs = [ll.backtest(path).summary() for path in prices]
    expected = [[run[key] for run in runs] for key in ("gain", "best_gain", "regret_bound")]
    np.testing.assert_allclose(numpy_fpl(prices)[1:], expected, rtol=1e-9)
    np.testing.assert_allclose(vectorbt_gains(prices), expected[0], atol=1e-3)


def nanoseconds(jobs):
    """Each job's best time for a path-step."""
    times = best_seconds(*(partial(job, paths) for job, paths in jobs.values()), repeats=ROUNDS)
    return {name: t * 1e9 / (paths * STEPS) for t, (name, (_, paths)) in zip(times, jobs.items(), strict=True)}


def main():
    check_baselines()
    ways = {
        "study": (study, 64_000),
        "study, one thread": (partial(study, workers=1), 32_000),
        "fbm + numpy + vectorbt": (obvious_stack, 128),
        "blocked numpy, one thread": (blocked_numpy, 3200),
        "floor: numpy's normals and scipy's FFT, one thread": (library_floor, 6400),
        "floor: our normals and FFT, one thread": (own_floor, 32_000),
        "study with fees": (partial(study, fees=0.001), 64_000),
    }
    ways |= {f"study of {name}": (partial(study, learners=name), 3200) for name in LEARNERS if name != "fpl"}
    times = nanoseconds(ways)
    threads, one = times["study"], times["study, one thread"]
    rows = [[name, f"{ns:,.1f}", f"{ns / threads:,.2f}", f"{ns / one:,.2f}"] for name, ns in times.items()]
    print(columns([[f"{os.cpu_count()} cores", "ns a path-step", "÷ study", "÷ one thread"], *rows]))
    print()
    for name in (name for name in times if name.startswith("floor")):
        print(f"One thread takes {one / times[name]:.2f}× the {name}")


if __name__ == "__main__":
    main()
