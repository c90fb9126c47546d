"""Learners rewritten for the default pair, to play a path in each lane. A test ties each to the general loop.

A kernel takes the learner's starting state, a table of prices, the costs per unit of value bought and
sold, the marks, and a record of marks × figures × lanes to fill.
"""

from collections.abc import Callable

from leaderlab.arrays import Floats, Ints
from leaderlab.studies.tuned import fpl, tracker

PairKernel = Callable[[Floats, Floats, float, float, Ints, Floats], None]

PAIR_KERNELS: dict[str, PairKernel] = {"fpl": fpl.play, "tracker": tracker.play}
