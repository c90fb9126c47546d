"""The command line: argument parsing and printing only.

Each command is a module with `configure(parser)` and `run(options) -> exit code`. A command imports
the library inside `run`, so that `--help` answers at once.
"""

import argparse
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from leaderlab import __version__
from leaderlab.errors import InputError, LedgerError
from leaderlab.text import printable

_COMMANDS = {
    "run": "backtest on a price file or a simulated path",
    "study": "play learners on many simulated paths",
    "combine": "combine a table of gains or of forecasts",
    "verify": "run the theorems and adversaries on real learners",
    "inspect": "show how a price file will be read",
    "list": "list the learners and experts",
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
    try:
        options = _parser().parse_args(arguments)
        code: int = options.run(options)
        sys.stdout.flush()
    except (InputError, LedgerError) as error:
        print(f"leaderlab: {printable(error)}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("leaderlab: interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return code
