"""Show the version, the kernels this CPU can run and the number of threads."""

import argparse

import gramian
from gramian.cli.terminal import print_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add no arguments."""


def run(args: argparse.Namespace) -> None:
    """Print `gramian.info`, one entry per line."""
    for name, value in gramian.info().items():
        print_line(f"{name}: {', '.join(value) if isinstance(value, list | tuple) else value}")
