"""A learner in plain Python: Hart and Mas-Colell's regret matching.

leaderlab run --learner strategies/regret_matching.py --learner fpl --seed 1
"""

import math

import numpy as np

import leaderlab as ll


class RegretMatching(ll.Learner):
    """Weights in proportion to how far the learner trails each expert."""

    name = "regret-matching"
    scale_free = shift_free = True

    def start(self, experts: int) -> np.ndarray:
        """The bound so far, and then the regret against each expert."""
        return np.zeros(1 + experts)

    def decide(self, state: np.ndarray, experts: int) -> np.ndarray:
        behind = np.maximum(state[1:], 0)
        return behind / behind.sum() if behind.any() else np.full(experts, 1 / experts)

    def update(self, state: np.ndarray, weights: np.ndarray, gains: np.ndarray, own_gain: float) -> float:
        regrets = gains - own_gain
        state[1:] += regrets
        state[0] = math.hypot(state[0], *regrets)
        return state[0]


if __name__ == "__main__":
    ll.check_learner(RegretMatching())
    print("RegretMatching keeps the contract.")
