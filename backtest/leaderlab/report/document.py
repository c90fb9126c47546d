"""A report as typed blocks, and its three renderings: a PDF, a terminal's text and a notebook's HTML."""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from html import escape
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from leaderlab import __version__
from leaderlab.core.text import columns, printable, wrapped

_CODE_COLUMNS = 92
_NOTEBOOK_ROWS = 30
_TYPESETTER = """
import sys
library, template, fonts = sys.argv[1:]
sys.path.append(library)
import typst
inputs = {"document": sys.stdin.read()}
sys.stdout.buffer.write(typst.compile(template, font_paths=[fonts], sys_inputs=inputs))
"""


class Block:
    """document.typ lays each out by its class's name. All its text is shown as text."""


@dataclass
class Paragraph(Block):
    text: str


class Heading(Paragraph): ...


class Note(Paragraph): ...


@dataclass
class Lines(Block):
    sentences: Sequence[str]


@dataclass
class Verdict(Lines):
    question: str = ""


class Code(Lines):
    def __init__(self, command: str) -> None:
        """A shell command, broken between options so that it can be copied from the page and run."""
        self.sentences = lines = [""]
        for word in map(shlex.quote, shlex.split(command)):
            if lines[-1] and len(lines[-1]) + len(word) > _CODE_COLUMNS:
                lines[-1] += "\\"
                lines.append("")
            lines[-1] += f"{word} "


@dataclass
class KeyFigures(Block):
    items: Sequence[tuple[str, str]]


@dataclass
class Figure(Block):
    alt: str
    svg: bytes = b""


@dataclass
class Table(Block):
    rows: Sequence[Sequence[str]]
    header: Sequence[str] | None = None
    _: KW_ONLY
    left: int = 1
    """So many columns are flush left."""
    stretch: int | None = 0
    """The column that takes the spare width. None shares it."""
    marked: Sequence[int] = ()
    size: float = 7.5
    shades: Sequence[Sequence[float]] | None = None
    """Each cell's colour, from −1 for the deepest red to 1 for the deepest blue."""


@dataclass
class SideBySide(Block):
    sides: Sequence[Sequence[Block]]


class Section(Block):
    def __init__(self, title: str, *blocks: Block | None, appendix: Sequence[Block] = ()) -> None:
        """It shares a page with the section before, if all of it fits. Its `appendix` ends the document."""
        self.title, self.blocks, self.appendix = title, list(filter(None, blocks)), appendix


@dataclass
class Document:
    title: str
    subtitle: str
    sections: Sequence[Section | None]


def yes_or_no(answer: bool | None) -> str:
    return "n/a" if answer is None else "yes" if answer else "no"


def versions() -> str:
    packages = ("numpy", "pandas", "numba", "scipy", "fbm", "vectorbt", "matplotlib", "typst")
    return ", ".join([f"leaderlab {__version__}, Python {python_version()}", *(f"{n} {version(n)}" for n in packages)])


def as_text(blocks: Iterable[Lines | Table]) -> str:
    def drawn(block: Lines | Table) -> str:
        if isinstance(block, Table):
            return columns([block.header or (), *block.rows], block.left)
        return wrapped([block.question, *block.sentences] if isinstance(block, Verdict) else block.sentences).lstrip()

    return "\n\n".join(map(drawn, blocks))


def as_html(title: str, blocks: Iterable[Lines | Table]) -> str:
    def tags(name: str, texts: Iterable[str]) -> str:
        return "".join(f"<{name}>{escape(printable(text))}</{name}>" for text in texts)

    def drawn(block: Lines | Table) -> str:
        if isinstance(block, Verdict):
            return f"{tags('b', [block.question])}<ul>{tags('li', block.sentences)}</ul>"
        if isinstance(block, Lines):
            return tags("p", block.sentences)
        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in block.rows[:_NOTEBOOK_ROWS])
        cut = f"<p>The table shows {_NOTEBOOK_ROWS} of {len(block.rows):,} rows.</p>" * (
            len(block.rows) > _NOTEBOOK_ROWS
        )
        return f"<table><thead><tr>{tags('th', block.header or ())}</tr></thead><tbody>{body}</tbody></table>{cut}"

    # The classes keep a notebook from typesetting what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{tags("b", [title])}{"".join(map(drawn, blocks))}</div>'


def as_pdf(document: Document) -> bytes:
    """typst runs in a process of its own: it keeps a pool of threads, and a forked child would wait for them."""
    import matplotlib
    import typst

    sections = list(filter(None, document.sections))
    content = json.dumps(_plain(vars(document) | {"footer": f"leaderlab {__version__}", "sections": sections}))
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    places = Path(typst.__file__).parents[1], Path(__file__).with_name("document.typ"), fonts
    command = [sys.executable, "-P", "-S", "-c", _TYPESETTER, *map(str, places)]
    done = subprocess.run(command, input=content.encode(), capture_output=True)
    if done.returncode:
        raise RuntimeError(f"typst ended with code {done.returncode}. {done.stderr.decode(errors='replace')}")
    return done.stdout


def _plain(value: Any) -> Any:
    match value:
        case Block():
            return _plain(vars(value) | {"kind": type(value).__name__})
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
    return printable(value) if isinstance(value, str) else value.decode() if isinstance(value, bytes) else value
