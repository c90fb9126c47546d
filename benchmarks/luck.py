"""The luck tests of accounts, with their usual numbers of copies. Any arguments pick cases by their names."""

import sys
import time

import leaderlab as ll
from invest import market

STRATEGIES = ["equal", "inverse-vol", "timing", "rotation"]


def minutes(bars):
    """So many business days would outlast the calendar."""
    return market(1, bars, "min") ** 0.1


CASES = {
    "invest, 1 asset × 200,000 bars": lambda: ll.invest(minutes(200_000)),
    "invest, 10 assets × 5,000 bars": lambda: ll.invest(market(10, 5_000)),
    "allocate, 100 assets × 2,520 bars": lambda: ll.allocate(market(100, 2_520)),
    "allocate, 100 assets × 5,000 bars": lambda: ll.allocate(market(100, 5_000)),
    "4 strategies, 100 assets × 2,520 bars": lambda: ll.allocate(market(100, 2_520), strategies=STRATEGIES),
}


def timed_luck(account):
    """The seconds on the clock, those of CPU time, and the result."""
    start, used = time.perf_counter(), time.process_time()
    luck = account.luck()
    return time.perf_counter() - start, time.process_time() - used, luck


def main():
    for name, make in CASES.items():
        if all(word in name for word in sys.argv[1:]):
            make().luck(1)
            seconds, used, luck = min((timed_luck(make()) for _ in range(3)), key=lambda timed: timed[0])
            print(
                f"{name:38} {luck['trials']:3} copies: {seconds:5.2f} s, {used:5.2f} s of CPU time, "
                f"p = {luck['p_value']:.3f} and {luck['timing_p_value']:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
