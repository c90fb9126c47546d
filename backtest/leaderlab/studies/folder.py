"""A study on disk: study.json holds its settings, and blocks/ a file for each finished block.

Every later release must open this format. A block's file is named after the digest of the settings and
the rules, so blocks of two studies, or of two versions of a learner, can never mix.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from leaderlab import __version__
from leaderlab.core import checks, outputs, own_files
from leaderlab.core.arrays import Floats
from leaderlab.core.errors import InputError
from leaderlab.core.limits import MAX_STUDY_ROWS
from leaderlab.engine.loop import REGRET
from leaderlab.studies.blocks import FIGURES, Block, Outcome, blocks_of, marks
from leaderlab.studies.plan import Plan

FORMAT = 2
RULES = 2
"""Raise this when a built-in learner's weights or bound change. Release 0.1, which did not record it, had rules 1."""
_MANIFEST, _BLOCKS = own_files.STUDY, "blocks"
_KEYS = {"format", "leaderlab", "rules", "settings", "block_size", "like"}
_BLOCK_NAME = re.compile(r"([0-9a-f]{12})-\d+-\d+-\d+\.npz")


@dataclass(frozen=True)
class Folder:
    path: Path
    plan: Plan
    digest: str
    block_size: int
    like: dict[str, Any] | None
    rules: int = RULES
    outdated: list[Path] = field(default_factory=list)
    """An earlier result's files. They go with the first new block, so a study that cannot start costs nothing."""

    @classmethod
    def opened(cls, path: Path) -> Self:
        file = path / _MANIFEST
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] not in (1, FORMAT):
                raise InputError(f"it has format {stored['format']!r}, and this release reads up to {FORMAT}.")
            plan, size = Plan.stored(stored["settings"]), stored["block_size"]
            size, rules = checks.whole("block_size", size, 1, MAX_STUDY_ROWS), stored.get("rules", 1)
            return cls(path, plan, _digest(stored["settings"], rules), size, stored["like"], rules)
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}. Name the folder that a study wrote to.") from None
        except InputError as error:
            raise InputError(f"Cannot use {file}: {error} Upgrade leaderlab, or use another folder.") from None
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is damaged or is not a study's. Use another folder.") from None

    @classmethod
    @contextmanager
    def started(cls, path: Path, plan: Plan, block_size: int, like: dict[str, Any] | None) -> Iterator[Self]:
        """The folder of a new study. It may replace a finished study, and carries on with its own unfinished one."""
        manifest = path / _MANIFEST
        old = cls.opened(path) if manifest.exists() else None
        _require_own_blocks(path / _BLOCKS, is_study=old is not None)
        if old and old.plan == plan and old.rules == RULES:
            # No hash shows all that a user's code depends on, so a finished study of it is played again.
            yield replace(old, plan=plan, outdated=old._files() if plan.code and not old._is_part_done() else [])
            return
        if old and old.plan != plan and old._is_part_done():
            raise InputError(f"{path} holds another, unfinished study. Resume it, delete it, or use another folder.")
        if old and own_files.read_json(manifest).keys() - _KEYS:
            raise InputError(f"{manifest} has entries that leaderlab did not write. Move it, or use another folder.")
        outdated = outputs.replaceable_result(path, inputs=[path / Path(like["source"]).name] if like else [])
        new = cls(path, plan, _digest(plan.settings(), RULES), block_size, like, outdated=outdated)
        previous = manifest.read_bytes() if old else None
        with outputs.output_folder(path):
            new._write_manifest()
            try:
                yield new
            except BaseException:
                if not new._files():
                    _put_back(manifest, previous)
                raise

    def resumed(self) -> Self:
        """A study played by other rules opens as it is if it is whole. If not, all of it is played again."""
        if self.rules == RULES or all(self.load(block) for block in blocks_of(self.plan, self.block_size)):
            return self
        outdated = outputs.replaceable_result(self.path)
        new = replace(self, digest=_digest(self.plan.settings(), RULES), rules=RULES, outdated=outdated)
        new._write_manifest()
        return new

    def _write_manifest(self) -> None:
        stored = {"format": FORMAT, "leaderlab": __version__, "rules": self.rules, "settings": self.plan.settings()}
        text = outputs.json_text(stored | {"block_size": self.block_size, "like": self.like})
        outputs.write_files({self.path / _MANIFEST: text.encode()})

    def drop_replaced_blocks(self) -> None:
        for file in (self.path / _BLOCKS).glob("*.npz"):
            if (named := _BLOCK_NAME.fullmatch(file.name)) and named[1] != self.digest:
                file.unlink(missing_ok=True)

    def _file(self, block: Block) -> Path:
        return self.path / _BLOCKS / f"{self.digest}-{block.market}-{block.paths.start}-{block.paths.stop}.npz"

    def _files(self) -> list[Path]:
        return list((self.path / _BLOCKS).glob(f"{self.digest}-*.npz"))

    def _is_part_done(self) -> bool:
        done = [self._file(block).exists() for block in blocks_of(self.plan, self.block_size)]
        return any(done) and not all(done)

    def save(self, block: Block, outcome: Outcome) -> None:
        outputs.write_file(self._file(block), lambda file: np.savez(file, finals=outcome.finals, traces=outcome.traces))
        outputs.remove([file for file in self.outdated if file != self._file(block)])
        self.outdated.clear()

    def load(self, block: Block) -> Outcome | None:
        """None for a block that is missing or damaged, and so has to be played."""
        if self.outdated and self._file(block) in self._outdated_at_first:
            return None
        try:
            with self._file(block).open("rb") as file, np.load(file) as stored:
                if stored.zip.testzip():  # numpy stops where a damaged header tells it to, short of the checksum
                    return None
                finals, traces = stored["finals"], stored["traces"]
        except Exception:  # zipfile and numpy have a dozen kinds of error for damaged bytes
            return None
        cells, (final, traced) = (
            len(self.plan.learners) * len(self.plan.fees),
            (7, 5) if self.rules == 1 else (FIGURES,) * 2,
        )
        shapes = (cells, len(block.paths), final), (cells, len(block.traced), self._marks, traced)
        if (finals.shape, traces.shape) != shapes or not finals.dtype == traces.dtype == np.float64:
            return None
        return Outcome(_widened(finals), _widened(traces))

    @cached_property
    def _outdated_at_first(self) -> frozenset[Path]:
        return frozenset(self.outdated)

    @cached_property
    def _marks(self) -> int:
        return len(marks(self.plan.steps_played()))


def _widened(figures: Floats) -> Floats:
    """Format 1 has fewer figures. Its bounds include the costs of switching, and so speak of the actual regret."""
    missing = FIGURES - figures.shape[-1]
    return np.concatenate([figures, figures[..., [REGRET] * missing]], axis=-1) if missing else figures


def _require_own_blocks(blocks: Path, is_study: bool) -> None:
    if blocks.is_dir():
        if is_study or all(_BLOCK_NAME.fullmatch(file.name) for file in blocks.glob("[!.]*")):
            return
    elif not blocks.exists():
        return
    raise InputError(
        f"A study keeps its work in {blocks}, and that is not leaderlab's. Move it, or use another folder."
    )


def _digest(settings: dict[str, Any], rules: int) -> str:
    named = settings if rules == 1 else settings | {"rules": rules}
    return hashlib.sha256(json.dumps(outputs.strict(named), sort_keys=True).encode()).hexdigest()[:12]


def _put_back(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink()
    else:
        outputs.write_files({file: content})
