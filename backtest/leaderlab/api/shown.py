"""How every result is shown: as a PDF, in a notebook, and as one of the report's charts."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from leaderlab.core import checks, outputs
from leaderlab.core.errors import InputError
from leaderlab.report.document import Document, Lines, Table, as_html, as_pdf

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Plots = dict[str, Callable[["Axes"], None]]
Front = list[Lines | Table]


class Reported(ABC):
    _title: str

    @abstractmethod
    def _front(self) -> Front:
        """What a terminal or a notebook shows: the facts, a table and the verdict."""

    @abstractmethod
    def _document(self, progress: bool) -> Document: ...

    def _pdf(self, title: str | None = None, progress: bool = False) -> bytes:
        title, document = checks.title(title), self._document(progress)
        return as_pdf(replace(document, title=title or document.title))

    def report(self, path: outputs.PathLike, progress: bool = False, *, title: str | None = None) -> Path:
        """Write the PDF, and return its path.

        path: the file to write. Its name must end in .pdf.
        progress: show a progress bar for any luck tests.
        title: what stands at the top of page 1. By default, the kind of report.

        >>> import leaderlab as ll
        >>> ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl").report("game.pdf").name
        'game.pdf'
        """
        return outputs.write_pdf(path, lambda: self._pdf(title, progress))

    def _repr_html_(self) -> str:
        return as_html(self._title, self._front())


class Plotted(Reported):
    @abstractmethod
    def _plots(self) -> Plots: ...

    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the report's charts, and return the matplotlib Axes.

        kind: of a game, "gain" (the default), "weights", "regret", "drawdown", "volume", "deviation" or "sampled".
            A backtest adds "price", "position", "fees", "luck", "timing" and "hurst", and forecasts "forecast".
            Of an account, "equity" (the default), "drawdown", "sharpe", "yearly", "exposure", "turnover", "costs",
            "assets", "trades", "regret", "luck", "timing", "experts", "expert_weights" or "weights".
            Of a sweep, "grid" (the default), "equity", "halves", "luck" or "timing".
            Of a comparison, "gain", "regret" or "equity".
        ax: the axes to draw on, in your own style. By default, those of a new figure.

        >>> import leaderlab as ll
        >>> ll.play({"a": [1, -1, 2], "b": [0, 3, 1]}, "ftl").plot("weights").get_title()
        'Weights'
        """
        return draw(self._plots(), kind, ax)


def draw(plots: Plots, kind: str | None, ax: "Axes | None") -> "Axes":
    """The first of `plots` is the default."""
    from matplotlib.axes import Axes

    from leaderlab.report import charts

    plot = plots[next(iter(plots)) if kind is None else checks.one_of("kind of plot", kind, list(plots))]
    if not (ax is None or isinstance(ax, Axes)):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}. Of several, pass one: axes[0].")
    return charts.draw(plot, ax)
