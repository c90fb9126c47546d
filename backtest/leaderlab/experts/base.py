"""What an expert is: a rule from prices to the position held from each bar's close."""

from abc import ABC, abstractmethod
from functools import partial

import pandas as pd

from leaderlab import checks
from leaderlab.arrays import Floats
from leaderlab.limits import MAX_STEPS
from leaderlab.specs import Parameter, Specified


class Expert(Specified, ABC):
    @abstractmethod
    def positions(self, prices: Floats, times: pd.Index) -> Floats:
        """One position for each price. Leading NaNs are warm-up."""

    def holds_data(self, rows: int) -> bool:
        """Whether it is seen to keep a series of at least this length, besides the prices that it is given."""
        return False


def bars(default: int | None, meaning: str, least: int = 1) -> Parameter:
    return Parameter(default, meaning, partial(checks.whole, low=least, high=MAX_STEPS))
