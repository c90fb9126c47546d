"""`leaderlab.study`: settles the plan, and gathers its blocks from the disk and from the workers."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tqdm import tqdm

from leaderlab.api.shown import Front, Plots, Reported, draw
from leaderlab.core import checks, outputs
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_STUDY_ROWS
from leaderlab.engine.loop import GAIN
from leaderlab.markets.building import as_prices
from leaderlab.report import study_words
from leaderlab.report.document import Document
from leaderlab.studies.blocks import TRACED_PATHS, Block, Outcome, blocks_of, default_block_size, marks
from leaderlab.studies.folder import RULES, Folder
from leaderlab.studies.plan import Plan, settings_like
from leaderlab.studies.results import Results
from leaderlab.studies.workers import Workers, cluster, threads

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Study(Results, Reported):
    """What `study` returns. A cell is a Hurst value, a learner and a fee. Every table that it hands out is a copy."""

    _title = "Monte Carlo study"

    def _front(self) -> Front:
        return study_words.front(self._figures)

    def _document(self, progress: bool) -> Document:
        from leaderlab.report.study import study_pdf

        return study_pdf(self)

    def plot(
        self, kind: str | None = None, ax: "Axes | None" = None, *, hurst: object = None, fees: object = None
    ) -> "Axes":
        """Draw one of the report's charts, with a curve for each learner, and return the matplotlib Axes.

        kind: "share" (the default) is the share of the best expert's gain, against H. "gain", "distribution" and
            "regret" show one market.
        ax: the axes to draw on, in your own style. By default, those of a new figure.
        hurst, fees: the market and the fee to show. By default, the study's first.

        >>> import leaderlab as ll
        >>> study = ll.study(hurst=0.7, paths=20, steps=50, seed=1)
        >>> study.plot("distribution").get_xlabel()
        'gain'
        """
        from leaderlab.report.study_charts import KINDS, one_panel

        cell = _among("hurst", hurst, self._plan.hurst), _among("fees", fees, self._plan.fees)
        plots: Plots = {name: partial(one_panel, self, name, *cell) for name in KINDS}
        return draw(plots, kind, ax)


def _among(name: str, given: object, played: Any) -> Any:
    if given is not None and given not in played:
        raise InputError(f"The study has no {name} of {given!r}. Choose from: {', '.join(map(str, played))}.")
    return played[0] if given is None else given


def study(
    hurst: Any = None,
    paths: int | None = None,
    steps: int | None = None,
    learners: Any = None,
    seed: int | None = None,
    fees: Any = None,
    workers: int | None = None,
    *,
    experts: Any = None,
    pool: str | None = None,
    stake: float | None = None,
    slippage: float | None = None,
    market: str | None = None,
    volatility: float | None = None,
    generator: str | None = None,
    like: Any = None,
    jumps: str = "refuse",
    values: str | None = None,
    scheduler: Any = None,
    out: outputs.PathLike | None = None,
    resume: outputs.PathLike | None = None,
    block_size: int | None = None,
    progress: bool = False,
) -> Study:
    """Play each learner at each fee on the same simulated paths, for each Hurst value.

    hurst: one value or a list. A regime such as "0.7/0.3" changes along the path. By default 0.3, 0.5 and 0.7.
    paths, steps: for each value. By default, 1,000 paths of 2,520 steps.
    learners: one or a list, as in `backtest`. By default, fpl.
    seed: draws the paths. By default one is drawn, and recorded.
    fees: one or a list. By default, 0.
    workers: the threads to use.
    experts, pool, stake, slippage: as in `backtest`.
    market, volatility, generator: as in `simulate`.
    like: real prices, from which to take the Hurst value and the volatility.
    jumps, values: how `like` is checked, as in `backtest`.
    scheduler: a Dask client or address, to use in place of threads.
    out: a folder that keeps the finished blocks of paths.
    resume: such a folder, to carry on with its settings.
    block_size: the paths in a block. It changes no result.
    progress: show a progress bar.

    >>> import leaderlab as ll
    >>> study = ll.study(hurst=0.7, paths=20, steps=50, seed=1)
    >>> study.summary()["broken_bounds"]
    0
    """
    grid = {"hurst": hurst, "paths": paths, "steps": steps, "learners": learners, "seed": seed, "fees": fees}
    trading = {"experts": experts, "pool": pool, "stake": stake, "slippage": slippage}
    prices = {"market": market, "volatility": volatility, "generator": generator}
    given: dict[str, Any] = {key: value for key, value in (grid | trading | prices).items() if value is not None}
    estimate = None
    if like is not None:
        table = as_prices(like, jumps, values)
        given, estimate = settings_like(table, given)
        estimate["arguments"] = table.origin[1]
    if workers is not None and scheduler is not None:
        raise InputError("workers counts threads on this machine, and a scheduler has its own. Give only one.")
    folder = None if resume is None else _resumed(Path(resume), out, given)
    plan = folder.plan if folder else Plan.checked(**given)
    unchecked = [name for name, check in plan.check_lookahead().items() if not check.checked]
    size = default_block_size(plan) if block_size is None else checks.whole("block_size", block_size, 1, MAX_STUDY_ROWS)
    with ExitStack() as stack:
        players = stack.enter_context(threads(workers, plan) if scheduler is None else cluster(scheduler, plan))
        if out is not None and folder is None:
            stack.enter_context(outputs.output_folder(out))
            folder = Folder.started(Path(out), plan, size, estimate)
        outcome = _gather(plan, folder.block_size if folder else size, players, folder, progress)
    if folder:
        folder.drop_replaced_blocks()
    return Study(
        plan, outcome, estimate or (folder.like if folder else None), unchecked, bool(folder and folder.rules != RULES)
    )


def _resumed(path: Path, out: outputs.PathLike | None, given: dict[str, Any]) -> Folder:
    if out is not None and Path(out).resolve() != path.resolve():
        raise InputError(f"A resumed study stays in its own folder, {path}. Leave out the output folder.")
    return Folder.opened(path).resumed(given)


def _require_same_results(stored: dict[Block, Outcome], players: Workers, path: Path) -> None:
    """A setting may hide from the code's hash, and change nothing on the first path."""
    for block, outcome in players.play(stored):
        gains, kept = outcome.finals[..., GAIN], stored[block].finals[..., GAIN]
        if not np.allclose(gains, kept, rtol=0, atol=1e-6 * np.abs(kept).max()):
            raise InputError(
                f"Your code no longer gives the results that are stored in {path}, and they must not mix. "
                "Put its settings back, or start a new study."
            )


def _gather(plan: Plan, block_size: int, players: Workers, folder: Folder | None, progress: bool) -> Outcome:
    """The outcome of every path, with for each cell."""
    per_market, mark_count = len(plan.learners) * len(plan.fees), len(marks(plan.steps_played()))
    whole = Outcome.empty(len(plan.cells()), plan.paths, min(plan.paths, TRACED_PATHS), mark_count)

    def take(block: Block, outcome: Outcome) -> None:
        cells, first = slice(block.market * per_market, (block.market + 1) * per_market), block.paths.start
        whole.finals[cells, first : block.paths.stop] = outcome.finals
        whole.traces[cells, first : first + len(block.traced)] = outcome.traces

    samples: dict[int, tuple[Block, Outcome]] = {}
    missing, total = [], plan.paths * len(plan.hurst)
    for block in blocks_of(plan, block_size):
        if folder and (kept := folder.load(block)):
            take(block, kept)
            samples.setdefault(block.market, (block, kept))
        else:
            missing.append(block)
    if folder and plan.code and missing:
        _require_same_results(dict(samples.values()), players, folder.path)
    done = total - sum(len(block.paths) for block in missing)
    # With a delay the bar first shows after a block, and so after any word about compiling.
    pace = {"delay": 0.01, "mininterval": 0.5}
    with tqdm(total=total, initial=done, unit=" paths", leave=False, disable=not progress, **pace) as bar:
        for block, outcome in players.play(missing):
            if folder:
                folder.save(block, outcome)
            take(block, outcome)
            bar.update(len(block.paths))
    return whole
