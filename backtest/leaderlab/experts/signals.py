"""vectorbt's entry and exit signals, as a position of 1, 0 or −1."""

from typing import Any

import numpy as np

from leaderlab.core.arrays import Floats
from leaderlab.kernels.compiled import kernel


@kernel
def signal_positions(signals: Floats) -> tuple[Floats, Any]:
    """Rows: entries, exits, short entries, short exits. The rules are `Portfolio.from_signals`' defaults.

    Signals that contradict each other are ignored, and an entry on the other side reverses the position.
    Returns the positions, and the bars whose entry counts.
    """
    positions, entries, side = np.empty(signals.shape[1]), np.empty(signals.shape[1], np.bool_), 0.0
    for t in range(signals.shape[1]):
        enter_long, leave_long = signals[0, t] > signals[1, t], signals[1, t] > signals[0, t]
        enter_short, leave_short = signals[2, t] > signals[3, t], signals[3, t] > signals[2, t]
        if enter_long != enter_short:
            side = 1.0 if enter_long else -1.0
        elif (side > 0 and leave_long) or (side < 0 and leave_short):
            side = 0.0
        positions[t], entries[t] = side, enter_long != enter_short
    return positions, entries
