"""`result.plot`: one of the report's charts, by name."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from leaderlab.analysis.luck import Evidence, Luck, Untested
from leaderlab.core import checks
from leaderlab.core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Plots = dict[str, Callable[["Axes"], None]]


def draw(plots: Plots, kind: str | None, ax: "Axes | None") -> "Axes":
    """The first of `plots` is the default."""
    from matplotlib.axes import Axes

    from leaderlab.report import charts

    plot = plots[next(iter(plots)) if kind is None else checks.one_of("kind of plot", kind, list(plots))]
    if not (ax is None or isinstance(ax, Axes)):
        raise InputError(f"ax must be one matplotlib Axes, not {type(ax).__name__}. Of several, pass one: axes[0].")
    return charts.draw(plot, ax)


def tested(evidence: Evidence) -> Luck:
    if not isinstance(evidence, Luck):
        raise InputError(evidence.reason if isinstance(evidence, Untested) else "Luck was not tested.")
    return evidence
