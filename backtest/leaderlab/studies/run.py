"""`leaderlab.study`: settles the plan, and gathers its blocks from the disk and from the crew."""

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from leaderlab import checks, outputs
from leaderlab.errors import InputError
from leaderlab.limits import MAX_STUDY_ROWS
from leaderlab.studies.blocks import Block, Outcome, blocks_of, default_block_size
from leaderlab.studies.cluster import cluster
from leaderlab.studies.crew import Crew, threads
from leaderlab.studies.folder import Folder
from leaderlab.studies.likeness import settings_like
from leaderlab.studies.plan import Plan
from leaderlab.studies.record import TRACED_PATHS, marks
from leaderlab.studies.result import Study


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
    scheduler: Any = None,
    out: outputs.PathLike | None = None,
    resume: outputs.PathLike | None = None,
    block_size: int | None = None,
    progress: bool = False,
) -> Study:
    """Play each of `learners` at each of `fees` on the same `paths` simulated paths for each of `hurst`.

    By default that is fpl without costs, on 1,000 paths of 2,520 steps at H = 0.3, 0.5 and 0.7. `like`
    takes the market from prices. Finished blocks are kept in the folder `out`, and `resume` carries on
    from such a folder with its settings. Work goes to `workers` threads or to a Dask `scheduler`.
    """
    grid = {"hurst": hurst, "paths": paths, "steps": steps, "learners": learners, "seed": seed, "fees": fees}
    trading = {"experts": experts, "pool": pool, "stake": stake, "slippage": slippage}
    prices = {"market": market, "volatility": volatility, "generator": generator}
    given = {key: value for key, value in (grid | trading | prices).items() if value is not None}
    given, estimate = (given, None) if like is None else settings_like(like, given)
    if workers is not None and scheduler is not None:
        raise InputError("workers counts threads on this machine, and a scheduler has its own. Give only one.")
    folder = None if resume is None else _resumed(Path(resume), out, given)
    plan = folder.plan if folder else Plan.checked(**given)
    size = default_block_size(plan) if block_size is None else checks.whole("block_size", block_size, 1, MAX_STUDY_ROWS)
    with ExitStack() as stack:
        crew = stack.enter_context(threads(workers, plan) if scheduler is None else cluster(scheduler))
        if out is not None and folder is None:
            folder = stack.enter_context(Folder.started(Path(out), plan, size, estimate))
        outcome = _gather(plan, folder.block_size if folder else size, crew, folder, progress)
    if folder:
        folder.drop_replaced_blocks()
    return Study(plan, outcome, estimate or (folder.like if folder else None))


def _resumed(path: Path, out: outputs.PathLike | None, given: dict[str, Any]) -> Folder:
    if out is not None and Path(out).resolve() != path.resolve():
        raise InputError(f"A resumed study stays in its own folder, {path}. Leave out the output folder.")
    folder = Folder.opened(path)
    stored = asdict(folder.plan)
    for key, value in asdict(Plan.checked(**stored | given)).items():
        if value != stored[key]:
            raise InputError(
                f"The study in {path} has {key} {outputs.strict(stored[key])}, not {outputs.strict(value)}. "
                "Resume it with no settings, or start a new study."
            )
    return folder


def _gather(plan: Plan, block_size: int, crew: Crew, folder: Folder | None, progress: bool) -> Outcome:
    """The outcome of every path, with a setup for each cell."""
    per_market, mark_count = len(plan.learners) * len(plan.fees), len(marks(plan.steps_played()))
    whole = Outcome.empty(len(plan.cells()), plan.paths, min(plan.paths, TRACED_PATHS), mark_count)

    def take(block: Block, outcome: Outcome) -> None:
        cells, first = slice(block.market * per_market, (block.market + 1) * per_market), block.paths.start
        whole.finals[cells, first : block.paths.stop] = outcome.finals
        whole.traces[cells, first : first + len(block.traced)] = outcome.traces

    missing, total = [], plan.paths * len(plan.hurst)
    for block in blocks_of(plan, block_size):
        if folder and (kept := folder.load(block)):
            take(block, kept)
        else:
            missing.append(block)
    done = total - sum(len(block.paths) for block in missing)
    # With a delay the bar first shows after a block, and so after any word about compiling.
    pace = {"delay": 0.01, "mininterval": 0.5}
    with tqdm(total=total, initial=done, unit=" paths", leave=False, disable=not progress, **pace) as bar:
        for block, outcome in crew.play(plan, missing):
            if folder:
                folder.save(block, outcome)
            take(block, outcome)
            bar.update(len(block.paths))
    return whole
