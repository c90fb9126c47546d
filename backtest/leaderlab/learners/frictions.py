"""What it costs to change a blend of experts, in terms that say nothing of prices.

Before each step a trading game gives a learner one flat row: the toll per unit for raising and for
lowering a level, each expert's level, and the toll already taken out of each expert's gain. A blend's
level is the weighted sum of the experts' levels. Any other game gives an empty row.
"""

from leaderlab.compiled import inlined

RAISING, LOWERING, LEVELS = 0, 1, 2


@inlined
def toll(change: float, raising: float, lowering: float) -> float:
    return change * raising if change > 0 else -change * lowering
