"""A report's building blocks, and their typesetting. document.typ lays them out."""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

import matplotlib

from leaderlab import __version__
from leaderlab.core.text import printable

Block = dict[str, Any]
Section = dict[str, Any]

_CODE_COLUMNS = 92
_TYPESETTER = """
import sys
library, template, fonts = sys.argv[1:]
sys.path.append(library)
import typst
inputs = {"document": sys.stdin.read()}
sys.stdout.buffer.write(typst.compile(template, font_paths=[fonts], sys_inputs=inputs))
"""


def section(title: str, *blocks: Block | None) -> Section:
    """A part that starts on a new page. Blocks that are None are left out."""
    return {"title": title, "blocks": [block for block in blocks if block is not None]}


def heading(text: str) -> Block:
    return {"kind": "heading", "text": printable(text)}


def paragraph(text: str) -> Block:
    return {"kind": "paragraph", "text": printable(text)}


def note(text: str) -> Block:
    return {"kind": "note", "text": printable(text)}


def code(command: str) -> Block:
    """A shell command, broken between options so that it can be copied from the page and run."""
    lines = [""]
    for word in map(shlex.quote, shlex.split(command)):
        if lines[-1] and len(lines[-1]) + len(word) > _CODE_COLUMNS:
            lines[-1] += "\\"
            lines.append("")
        lines[-1] += f"{printable(word)} "
    return {"kind": "code", "lines": lines}


def verdict(sentences: Iterable[str]) -> Block:
    return {"kind": "verdict", "sentences": [printable(sentence) for sentence in sentences]}


def yes_or_no(answer: bool | None) -> str:
    return "n/a" if answer is None else "yes" if answer else "no"


def key_figures(items: Iterable[tuple[str, str]]) -> Block:
    return {"kind": "key_figures", "items": [[printable(label), printable(value)] for label, value in items]}


def table(
    rows: Iterable[Sequence[object]],
    header: Sequence[str] | None = None,
    *,
    left: int = 1,
    stretch: int | None = 0,
    marked: Iterable[int] = (),
    size: float = 8,
    shades: Sequence[Sequence[float]] | None = None,
) -> Block:
    """The first `left` columns are flush left. Column `stretch` takes the spare width; None shares it.

    `shades` colour the cells, from −1 for the deepest red to 1 for the deepest blue.
    """
    return {
        "kind": "table",
        "rows": [[printable(cell) for cell in row] for row in rows],
        "header": header and [printable(cell) for cell in header],
        "left": left,
        "stretch": stretch,
        "marked": list(marked),
        "size": size,
        "shades": shades,
    }


def side_by_side(*sides: Sequence[Block]) -> Block:
    return {"kind": "side_by_side", "sides": [list(side) for side in sides]}


def versions() -> str:
    packages = ("numpy", "pandas", "numba", "scipy", "fbm", "vectorbt", "matplotlib", "typst")
    return ", ".join(
        [
            f"leaderlab {__version__}",
            f"Python {python_version()}",
            *(f"{name} {version(name)}" for name in packages),
        ]
    )


def typeset(title: str, subtitle: str, sections: Iterable[Section | None], flow: bool = False) -> bytes:
    """With `flow`, a section after the first shares a page with the one before, if all of it fits there.

    A section's own key `flows` overrides that.
    """
    document = {
        "title": printable(title),
        "subtitle": printable(subtitle),
        "footer": f"leaderlab {__version__}",
        "sections": [{"flows": flow} | part for part in sections if part is not None],
    }
    return _compile(json.dumps(document))


def _compile(document: str) -> bytes:
    """In a process of its own. typst keeps a pool of threads, and a forked child would wait for them for ever."""
    import typst

    library = Path(typst.__file__).parents[1]
    template = Path(__file__).with_name("document.typ")
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    command = [sys.executable, "-P", "-S", "-c", _TYPESETTER, *map(str, (library, template, fonts))]
    done = subprocess.run(command, input=document.encode(), capture_output=True)
    if done.returncode:
        raise RuntimeError(f"typst ended with code {done.returncode}. {done.stderr.decode(errors='replace')}")
    return done.stdout
