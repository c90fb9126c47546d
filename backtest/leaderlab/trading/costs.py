"""Positions to gains, with fees and slippage charged as vectorbt charges them.

A change of d shares at price S costs |d·S|·slippage + fees·|d·S|·(1 + sign(d)·slippage). Entry is
charged. The last bar has no trade: the open position is marked to market.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from leaderlab import checks
from leaderlab.arrays import Floats
from leaderlab.compiled import kernel
from leaderlab.learners.frictions import LEVELS, LOWERING, RAISING, toll


@kernel
def account_columns(prices: Floats, held: Floats, buying: float, selling: float, gains: Floats, costs: Floats) -> None:
    for t in range(len(costs)):
        size = abs(prices[t])
        move = prices[t + 1] - prices[t] if t < len(gains) else 0.0
        for i in range(held.shape[1]):
            change = held[t, i] - held[t - 1, i] if t > 0 else held[t, i]
            costs[t, i] = toll(change, buying * size, selling * size)
        if t < len(gains):
            for i in range(held.shape[1]):
                gains[t, i] = held[t, i] * move - costs[t, i]


@kernel
def fill_frictions(prices: Floats, held: Floats, costs: Floats, buying: float, selling: float, rows: Floats) -> None:
    """What a learner is told of costs: shares are its levels."""
    experts = held.shape[1]
    for t in range(len(prices)):
        rows[t, RAISING], rows[t, LOWERING] = buying * abs(prices[t]), selling * abs(prices[t])
        for i in range(experts):
            rows[t, LEVELS + i], rows[t, LEVELS + experts + i] = held[t, i], costs[t, i]


@dataclass(frozen=True)
class Costs:
    fees: float = 0.0
    slippage: float = 0.0

    @classmethod
    def checked(cls, fees: object, slippage: object) -> Self:
        return cls(
            checks.number("fees (0.001 is 10 basis points)", fees, at_least=0, below=1),
            checks.number("slippage (0.001 is 10 basis points)", slippage, at_least=0, below=1),
        )

    @property
    def buying(self) -> float:
        """The cost per unit of value bought."""
        return self.slippage + self.fees * (1 + self.slippage)

    @property
    def selling(self) -> float:
        return self.slippage + self.fees * (1 - self.slippage)

    def account(self, prices: Floats, held: Floats) -> tuple[Floats, Floats]:
        """Each column's net gain on each step, and its cost at each bar.

        `held` has a row for each price. The last bar's cost is what its trade would cost: no gain has it.
        """
        gains, costs = np.empty((len(prices) - 1, held.shape[1])), np.empty((len(prices), held.shape[1]))
        account_columns(prices, held, self.buying, self.selling, gains, costs)
        return gains, costs

    def account_one(self, prices: Floats, held: Floats) -> tuple[Floats, Floats]:
        """One position's net gain and cost on each step."""
        gains, costs = self.account(prices, np.array(held[: len(prices), np.newaxis], order="C"))
        return gains[:, 0], costs[:-1, 0]
