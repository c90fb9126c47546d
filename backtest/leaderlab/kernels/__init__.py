"""Compilation, its cache and vector lanes: the only place that touches numba's internals.

The names here are what a learner in the built-ins' form is written with. See docs/reference/learners.md.
"""

from leaderlab.kernels.compiled import inlined, step_kernel
from leaderlab.kernels.elementary import exp, hypot, log
from leaderlab.kernels.lanes import anywhere, larger, smaller, sqrt, where
from leaderlab.kernels.rows import extremes, mix, normalise

__all__ = [
    "anywhere",
    "exp",
    "extremes",
    "hypot",
    "inlined",
    "larger",
    "log",
    "mix",
    "normalise",
    "smaller",
    "sqrt",
    "step_kernel",
    "where",
]
