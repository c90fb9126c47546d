"""A study on disk: study.json holds its settings, and blocks/ a file for each finished block.

Every later release must open this format. A block's file is named after the settings' digest, so blocks
of two studies can never mix.
"""

import hashlib
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from leaderlab import __version__, checks, outputs
from leaderlab.errors import InputError
from leaderlab.limits import MAX_STUDY_ROWS
from leaderlab.studies.blocks import Block, Outcome, blocks_of
from leaderlab.studies.plan import Plan

FORMAT = 1
_MANIFEST, _BLOCKS = "study.json", "blocks"
_BLOCK_NAME = re.compile(r"([0-9a-f]{12})-\d+-\d+-\d+\.npz")


@dataclass(frozen=True)
class Folder:
    path: Path
    plan: Plan
    digest: str
    block_size: int
    like: dict[str, Any] | None

    @classmethod
    def opened(cls, path: Path) -> Self:
        file = path / _MANIFEST
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] != FORMAT:
                raise InputError(f"it has format {stored['format']!r}, and this release reads {FORMAT}.")
            plan, size = Plan.checked(**stored["settings"]), stored["block_size"]
            digest = _digest(stored["settings"])
            return cls(path, plan, digest, checks.whole("block_size", size, 1, MAX_STUDY_ROWS), stored["like"])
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
        if old and old.plan == plan:
            yield old
            return
        if old and old._is_part_done():
            raise InputError(f"{path} holds another, unfinished study. Resume it, delete it, or use another folder.")
        new = cls(path, plan, _digest(asdict(plan)), block_size, like)
        previous = manifest.read_bytes() if old else None
        stored = {"format": FORMAT, "leaderlab": __version__, "settings": asdict(plan), "block_size": block_size}
        with outputs.output_folder(path):
            outputs.write_files({manifest: outputs.json_text(stored | {"like": like}).encode()})
            try:
                yield new
            except InputError:
                if not new._files():
                    _put_back(manifest, previous)
                raise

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

    def load(self, block: Block) -> Outcome | None:
        """None for a block that is missing or damaged, and so has to be played."""
        try:
            with self._file(block).open("rb") as file, np.load(file) as stored:
                return Outcome(stored["finals"], stored["traces"])
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None


def _digest(settings: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(outputs.strict(settings), sort_keys=True).encode()).hexdigest()[:12]


def _put_back(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink()
    else:
        outputs.write_files({file: content})
