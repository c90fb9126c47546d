"""What the commands that write a result have in common."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from leaderlab.core import checks, outputs, own_files, specs, user_code
from leaderlab.core.errors import InputError
from leaderlab.core.text import printable


def add(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    group.add_argument("--out", metavar="DIR", help="the folder to write to (default: a new one under reports/)")
    group.add_argument("--title", metavar="TEXT", help="the title on the PDF's first page")
    group.add_argument("--no-report", action="store_true", help="skip the PDF")
    group.add_argument("--json", action="store_true", help="print the summary as JSON, and nothing else")


@contextmanager
def working(
    options: argparse.Namespace,
    prefix: str,
    inputs: Iterable[str | Path | None] = (),
    tables: Iterable[str] = ("steps.csv",),
) -> Iterator[Path]:
    """The output folder, tried before any work. Meanwhile all printing, a user's own too, goes to standard error.

    `inputs` are the files that the command reads, and `tables` the CSV files that it may write.
    """
    checks.title(options.title)
    with outputs.output_folder(options.out, prefix) as folder, redirect_stdout(sys.stderr), user_code.each_file_once():
        if prefix != "study" and own_files.holds_study(folder):
            raise InputError(f"{folder} holds a study, whose summary this would replace. Choose another --out.")
        paths = (specs.split_path(str(source))[0] for source in inputs if source)
        sources = ["/dev/stdin" if path == "-" else path for path in paths]
        outputs.replaceable_result(folder, outputs.result_names(tables), sources)
        from leaderlab.kernels.compiled import on_first_compilation

        notice = "Compiling for this machine. Later runs skip this for the built-in parts."
        on_first_compilation(lambda: print(notice, file=sys.stderr))
        yield folder


def show(options: argparse.Namespace, folder: Path, summary: Any, text: str, last_line: str | None = None) -> None:
    """Print the summary as JSON, or else `text` and where the files are."""
    where = printable(f"Files: {folder}" if options.no_report else f"Report: {folder / 'report.pdf'}")
    if options.json:
        print(where, file=sys.stderr)
        print(outputs.json_text(summary), end="")
    else:
        print("\n\n".join(filter(None, [text, where, last_line and printable(last_line)])))
