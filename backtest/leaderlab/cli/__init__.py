"""The command line: argument parsing and printing only.

Each command is a module with `configure(parser)` and `run(options) -> exit code`. A command imports
the library inside `run`, so that `--help` answers at once.
"""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from leaderlab import __version__
from leaderlab.core.errors import InputError, LedgerError
from leaderlab.core.text import printable

_COMMANDS = {
    "run": "backtest on a price file or a simulated path",
    "invest": "run a compounding account on one asset or many",
    "allocate": "divide an account between portfolio strategies, or assets",
    "sweep": "try a grid of settings, and see how far the best can be trusted",
    "study": "play learners on many simulated paths",
    "combine": "combine a table of gains or of forecasts",
    "verify": "run the theorems and adversaries on real learners",
    "inspect": "show how a price file will be read",
    "list": "list the learners, experts and strategies",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="leaderlab", description="Backtest online choice between trading strategies.")
    parser.add_argument("--version", action="version", version=f"leaderlab {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, job in _COMMANDS.items():
        module = import_module(f"leaderlab.cli.{name}_command")
        command = commands.add_parser(name, help=job, description=module.__doc__, allow_abbrev=False)
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # the libraries make a million objects as they load, and none is garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as standard error does: a pipe on Windows has no ≤
    try:
        try:
            options = _parser().parse_args(arguments)
            code: int = options.run(options)
        finally:
            print(end="", flush=True)
    except (InputError, LedgerError) as error:
        return _fail(error, 2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        return _fail("interrupted.", 130)
    except MemoryError:
        return _fail("Out of memory. Use fewer steps, experts, paths or workers, or a machine with more memory.", 2)
    except OSError as error:
        # Python would flush standard output again as it exits, and complain.
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 141  # the reader, such as `head`, has seen enough
        return _fail(f"Cannot finish: {error}. Check the disk, and where standard output goes.", 2)
    return code


def _fail(message: object, code: int) -> int:
    with suppress(OSError):
        print(f"leaderlab: {printable(message)}", file=sys.stderr)
    return code
