"""`fpl` on the default pair. The leader's weight is 1 − ½·exp(−lead/η), and H_2 − 1 is ½."""

from leaderlab.arrays import Floats, Ints
from leaderlab.compiled import kernel
from leaderlab.learners.perturbation import OWN
from leaderlab.markets.batches.lanes import filled, larger, sqrt, where
from leaderlab.markets.batches.series import exp
from leaderlab.studies.tuned.books import next_step, note, open_books, settle

_NO_NOISE = 1e-200  # stands for η = 0, at which the experts are level


@kernel
def play(start: Floats, prices: Floats, buying: float, selling: float, marks: Ints, record: Floats) -> None:
    mu, books = start[OWN], open_books()
    eta, moves, curvature = filled(_NO_NOISE), filled(1.0), filled(0.0)
    for mark in range(len(marks)):
        for t in range(marks[mark - 1] if mark else 0, marks[mark]):
            step = next_step(books, prices, t, buying, selling)
            lead, rate = books.momentum - books.contrarian, -1.0 / eta
            edge = 1.0 - exp(abs(lead) * rate)
            spread = 2.0 * step.half_spread
            curvature += spread + eta * (exp(spread * rate) - 1.0)
            books = settle(books, step, where(lead > 0.0, edge, -edge), 0.5 * eta + curvature)
            moves += where(spread > 0.0, 1.0, 0.0)
            eta = larger(eta, books.volume * mu if mu > 0 else books.volume / sqrt(moves))
        note(books, record, mark)
