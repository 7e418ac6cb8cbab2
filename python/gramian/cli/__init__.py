"""The ``gramian`` command.

A command is a module in `COMMANDS` with the command's name. The first line of its docstring is its
help, ``add_arguments(parser)`` defines its arguments and ``run(args)`` executes it. It imports
heavy libraries inside ``run``, so that ``--help`` is fast, and prints with `terminal.print_line`.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import gramian
from gramian.cli import eigenfaces, evaluate, identify, info, train
from gramian.cli.terminal import describe_error, flush_stdout, print_error

COMMANDS = (train, identify, evaluate, eigenfaces, info)

# Shells report termination by a signal as 128 plus its number.
_INTERRUPTED, _BROKEN_PIPE = 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print_error(f"error: {message} (see {self.prog} --help)")
        self.exit(2)


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="gramian", description="Fast, exact PCA (eigenfaces) and Fisher LDA.")
    parser.add_argument("--version", action="version", version=f"gramian {gramian.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in COMMANDS:
        summary = (module.__doc__ or "").partition("\n")[0]
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments after the program's name. By default those of the process.
    """
    try:
        # Warnings are deferred, so that a failure prints one line and warnings are escaped.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            status = _run_command(argv)
        flush_stdout()
    except KeyboardInterrupt:
        print_error("interrupted")
        return _INTERRUPTED
    except Exception as error:
        print_error(f"error: {describe_error(error)}")
        _drop_unwritable_output()
        return _BROKEN_PIPE if isinstance(error, BrokenPipeError) else 1
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        print_error(f"warning: {message}")
    return status


def _run_command(argv: Sequence[str] | None) -> int:
    try:
        args = _build_parser().parse_args(argv)
    except SystemExit as exit_request:  # After --help, --version or a usage error.
        return int(exit_request.code or 0)
    args.run(args)
    return 0


def _drop_unwritable_output() -> None:
    """Keep Python from reporting a closed pipe or a full disk a second time as it exits."""
    try:
        flush_stdout()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
