"""A study on disk: study.json holds its settings, and blocks/ a file for each finished block.

Every later release must open this format. A block's file is named after the digest of the settings and
the rules, so blocks of two studies, or of two versions of a learner, can never mix.
"""

import hashlib
import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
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
_SOFTWARE = {"leaderlab": __version__, "python": f"{sys.version_info.major}.{sys.version_info.minor}"}
_KEYS = {"format", *_SOFTWARE, "rules", "settings", "files", "block_size", "like"}
_BLOCK_NAME = re.compile(r"([0-9a-f]{12})-\d+-\d+-\d+\.npz")


@dataclass
class Folder:
    """What a study replaces stays until it has a block to save, so a study that cannot start costs nothing."""

    path: Path
    plan: Plan
    digest: str
    block_size: int
    like: dict[str, Any] | None
    rules: int = RULES
    is_same_software: bool = True
    is_new: bool = False
    """Whether the folder still holds what this study replaces."""
    unconfirmed: set[Path] = field(default_factory=set)
    """Stored blocks that count only once they have been played again, with the same outcome."""

    @classmethod
    def opened(cls, path: Path) -> Self:
        file = path / _MANIFEST
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] not in (1, FORMAT):
                raise InputError(f"it has format {stored['format']!r}, and this release reads up to {FORMAT}.")
            files = {label: path.resolve() / Path(way).expanduser() for label, way in stored.get("files", {}).items()}
            plan, size = Plan.stored(stored["settings"], files), stored["block_size"]
            size, rules = checks.whole("block_size", size, 1, MAX_STUDY_ROWS), stored.get("rules", 1)
            is_same_software = _SOFTWARE.items() <= stored.items()
            return cls(path, plan, _digest(stored["settings"], rules), size, stored["like"], rules, is_same_software)
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}. Name the folder that a study wrote to.") from None
        except InputError as error:
            raise InputError(f"Cannot use {file}: {error} Upgrade leaderlab, or use another folder.") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{file} is damaged or is not a study's. Use another folder.") from None

    @classmethod
    def started(cls, path: Path, plan: Plan, block_size: int, like: dict[str, Any] | None) -> Self:
        """The folder of a new study. It may replace a finished study, and carries on with its own unfinished one."""
        manifest = path / _MANIFEST
        old = cls.opened(path) if manifest.exists() else None
        _require_own_blocks(path / _BLOCKS, is_study=old is not None)
        if old and old.plan == plan and old.rules == RULES:
            # No hash shows all that a user's code depends on, so a finished study of it is played again.
            is_played_again = plan.code and not old._is_part_done()
            return replace(old, plan=plan, unconfirmed=set(old._files() if is_played_again else ()))
        if old and old.plan != plan and old._is_part_done():
            raise InputError(f"{path} holds another, unfinished study. Resume it, delete it, or use another folder.")
        if old and own_files.read_json(manifest).keys() - _KEYS:
            raise InputError(f"{manifest} has entries that leaderlab did not write. Move it, or use another folder.")
        outputs.replaceable_result(path, inputs=[path / Path(like["source"]).name] if like else [])
        return cls._new(path, plan, block_size, like)

    @classmethod
    def _new(cls, path: Path, plan: Plan, block_size: int, like: dict[str, Any] | None) -> Self:
        return cls(path, plan, _digest(plan.settings(), RULES), block_size, like, is_new=True)

    def resumed(self, given: Mapping[str, Any]) -> Self:
        """A study played by other rules opens as it is if it is whole. If not, all of it is played again."""
        plan = self.plan.resumed_with(given, self.path, self.is_same_software)
        folder = replace(self, plan=replace(plan, code=self.plan.code))
        if self.rules == RULES or all(folder.load(block) for block in blocks_of(plan, self.block_size)):
            return folder
        return self._new(self.path, plan, self.block_size, self.like)

    def _take_over(self) -> None:
        """The earlier result goes first, so that a report beside study.json is always one of that study."""
        outputs.remove_result(self.path, outputs.replaceable_result(self.path))
        outputs.remove(self.unconfirmed)
        if self.is_new:
            stored = {"format": FORMAT, **_SOFTWARE, "rules": self.rules, "settings": self.plan.settings()}
            if self.plan.files:
                stored["files"] = {label: _way_to(file, self.path) for label, file in self.plan.files.items()}
            text = outputs.json_text(stored | {"block_size": self.block_size, "like": self.like})
            outputs.write_file(self.path / _MANIFEST, text.encode(), outputs.RESULT_DRAFT)
        self.is_new, self.unconfirmed = False, set()

    def drop_replaced_blocks(self) -> None:
        """And the drafts that a kill has left."""
        for file in (self.path / _BLOCKS).glob("*.npz"):
            if (named := _BLOCK_NAME.fullmatch(file.name)) and named[1] != self.digest:
                file.unlink(missing_ok=True)
        outputs.remove((self.path / _BLOCKS).glob(f".*{outputs.RESULT_DRAFT}"))

    def _file(self, block: Block) -> Path:
        return self.path / _BLOCKS / f"{self.digest}-{block.market}-{block.paths.start}-{block.paths.stop}.npz"

    def _files(self) -> list[Path]:
        return list((self.path / _BLOCKS).glob(f"{self.digest}-*.npz"))

    def _is_part_done(self) -> bool:
        done = [self._file(block).exists() for block in blocks_of(self.plan, self.block_size)]
        return any(done) and not all(done)

    def save(self, block: Block, outcome: Outcome) -> None:
        path = self._file(block)
        if path in self.unconfirmed and (stored := self._read(block)) and stored.equals(outcome):
            self.unconfirmed.remove(path)
            return
        if self.is_new or self.unconfirmed:
            self._take_over()
        outputs.write_file(path, partial(np.savez, finals=outcome.finals, traces=outcome.traces), outputs.RESULT_DRAFT)

    def load(self, block: Block) -> Outcome | None:
        """None for a block that has to be played."""
        return None if self.is_new or self._file(block) in self.unconfirmed else self._read(block)

    def _read(self, block: Block) -> Outcome | None:
        """None for a block that is missing or damaged."""
        try:
            with self._file(block).open("rb") as file, np.load(file) as stored:
                if stored.zip.testzip():  # numpy stops where a damaged header tells it to, short of the checksum
                    return None
                finals, traces = stored["finals"], stored["traces"]
        except Exception:  # zipfile and numpy have a dozen kinds of error for damaged bytes
            return None
        cells = len(self.plan.learners) * len(self.plan.fees)
        final, traced = (7, 5) if self.rules == 1 else (FIGURES, FIGURES)
        shapes = (cells, len(block.paths), final), (cells, len(block.traced), self._marks, traced)
        if (finals.shape, traces.shape) != shapes or not finals.dtype == traces.dtype == np.float64:
            return None
        return Outcome(_widened(finals), _widened(traces))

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


def _way_to(file: Path, folder: Path) -> str:
    """The file's path from a study's folder. Studies get passed on, so it never spells out the user's home."""
    file, folder, home = file.parent.resolve() / file.name, folder.resolve(), Path.home().resolve()
    if file.is_relative_to(home) and not folder.is_relative_to(home):
        return f"~/{file.relative_to(home).as_posix()}"
    return Path(os.path.relpath(file, folder)).as_posix() if file.drive == folder.drive else file.name
