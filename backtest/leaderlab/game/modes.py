"""Three ways to act on weights: blend the experts, or follow one that a race picks.

In the race, expert i finishes at ξ_i/p_i, with ξ standard exponential, and so wins with probability
p_i exactly. `sample` draws new ξ at each step. `lazy` draws them once, and so switches far less.
"""

import numpy as np

from leaderlab import checks
from leaderlab.arrays import Floats

MODES = ("mix", "sample", "lazy")


def checked_mode(mode: object, seed: object) -> tuple[str, int | None]:
    """The mode, and the seed of its draws. `mix` draws nothing."""
    known, drawn = checks.one_of("mode", mode, MODES), checks.seed_or_fresh(seed)
    return known, None if known == "mix" else drawn


def follow(weights: Floats, mode: str, seed: int | None, first_step: int = 0) -> Floats:
    """The share held in each expert at each step. A step's draws depend only on the seed and the step."""
    if mode == "mix":
        return weights
    steps, experts = weights.shape
    stream = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(0x6D6F6465,)))
    if mode == "sample":
        stream.advance(first_step * experts)
    uniforms = np.random.Generator(stream).random((steps if mode == "sample" else 1, experts))
    speeds = weights / (np.finfo(np.float64).tiny - np.log1p(-uniforms))
    followed = np.zeros_like(weights)
    followed[np.arange(steps), speeds.argmax(axis=1)] = 1.0
    return followed
