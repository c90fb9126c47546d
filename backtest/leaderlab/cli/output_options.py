"""What the commands that write a result have in common."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from leaderlab import outputs
from leaderlab.errors import InputError
from leaderlab.text import printable


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--out", metavar="DIR", help="the folder to write to (default: a new one under reports/)")
    group.add_argument("--no-report", action="store_true", help="skip the PDF")
    group.add_argument("--json", action="store_true", help="print the summary as JSON, and nothing else")


@contextmanager
def working(out: str | None, prefix: str) -> Iterator[Path]:
    """The output folder, tried before any work. Meanwhile all printing, a user's own too, goes to standard error."""
    with outputs.output_folder(out, prefix) as folder, redirect_stdout(sys.stderr):
        if prefix != "study" and (folder / "study.json").exists():
            raise InputError(f"{folder} holds a study, whose summary this would replace. Choose another --out.")
        from leaderlab.compiled import on_first_compilation

        on_first_compilation(lambda: print("Compiling for this machine. Later runs skip this.", file=sys.stderr))
        yield folder


def show(options: argparse.Namespace, folder: Path, summary: Any, text: str, last_line: str | None = None) -> None:
    """Print the summary as JSON, or else `text` and where the files are."""
    where = printable(f"Files: {folder}" if options.no_report else f"Report: {folder / 'report.pdf'}")
    if options.json:
        print(where, file=sys.stderr)
        print(outputs.json_text(summary), end="")
    else:
        print("\n\n".join(filter(None, [text, where, last_line and printable(last_line)])))
