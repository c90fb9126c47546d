"""`fpl` on the default pair. The leader's weight is 1 − ½·exp(−lead/η), and H_2 − 1 is ½."""

from leaderlab.arrays import Floats, Ints
from leaderlab.compiled import inlined, kernel
from leaderlab.learners.perturbation import OWN
from leaderlab.markets.batches.lanes import filled, larger, sqrt, where
from leaderlab.markets.batches.series import exp
from leaderlab.studies.tuned.books import next_step, note, open_books, settle

_NO_NOISE = 1e-200  # stands for η = 0, at which the experts are level


@kernel
def play(start: Floats, prices: Floats, buying: float, selling: float, marks: Ints, record: Floats) -> None:
    if buying == 0:  # a copy of the loop with no costs in it needs fewer registers
        _play(start, prices, 0.0, 0.0, marks, record)
    else:
        _play(start, prices, buying, selling, marks, record)


@inlined
def _play(start: Floats, prices: Floats, buying: float, selling: float, marks: Ints, record: Floats) -> None:
    mu, books = start[OWN], open_books()
    eta, rate, tilt, curvature = filled(_NO_NOISE), filled(-1 / _NO_NOISE), filled(0.0), filled(0.0)
    moves, shrunk = filled(2.0), filled(0.5**0.5)
    for mark in range(len(marks)):
        for t in range(marks[mark - 1] if mark else 0, marks[mark]):
            step = next_step(books, prices, t, buying, selling)
            spread = 2.0 * step.half_spread
            # Roots and divisions are slow, so each starts a step before its result is needed. `shrunk` is μ
            # as it will be if the experts differ on this step. If they do not, it leaves η as it is.
            next_eta = larger(eta, (books.volume + step.half_spread) * (filled(mu) if mu > 0 else shrunk))
            exponent, rate = spread * rate, -1.0 / next_eta
            moves += where(spread > 0.0, 1.0, 0.0)
            shrunk = 1.0 / sqrt(moves)
            curvature += spread + eta * (exp(exponent) - 1.0)
            books, eta = settle(books, step, tilt, 0.5 * eta + curvature), next_eta
            lead = books.momentum - books.contrarian
            edge = 1.0 - exp(abs(lead) * rate)
            tilt = where(lead > 0.0, edge, -edge)
        note(books, record, mark)
