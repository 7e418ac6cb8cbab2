"""Terminal output that escapes control characters in file names and labels."""

import errno
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

# Control characters, line separators, bidirectional overrides and undecodable bytes.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# Library errors name Python parameters; these map them to command-line options.
_OPTION_SUBSTITUTIONS = {
    r'labels="(\w+)"': r"--labels \1",
    r"size=\(height, width\)": "--shape HxW",
    r"n_components=(\d+)": r"-k \1",
    r"method='(\w+)'": r"--method \1",
    r"^false_accept_rate\b": "--false-accepts",
    r"^(threshold|labels)\b": r"--\1",
}


def escape_unsafe(text: object) -> str:
    r"""Return the text with control characters escaped, as in ``\x1b``."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def print_line(line: str, stream: TextIO | None = None) -> None:
    """Print one line, on standard output by default, escaping unsafe or unencodable text."""
    stream = stream or sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    with _translate_broken_pipe():
        print(
            escape_unsafe(line).encode(encoding, "backslashreplace").decode(encoding), file=stream
        )


def flush_stdout() -> None:
    """Flush standard output, so that a write error is raised now."""
    with _translate_broken_pipe():
        print(end="", flush=True)


@contextmanager
def _translate_broken_pipe() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL:  # Windows reports a closed pipe as EINVAL
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


def print_error(line: str) -> None:
    """Print one line on standard error."""
    print_line(f"gramian: {line}", sys.stderr)


def format_count(count: int, noun: str) -> str:
    """Return ``1 image`` or ``2 images``."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def show_progress[T](items: Iterable[T], description: str) -> Iterable[T]:
    """Show a progress bar after 0.5 s, if standard error is a terminal."""
    from tqdm import tqdm

    return tqdm(items, description, leave=False, delay=0.5, disable=None)


def describe_error(error: Exception) -> str:
    """Return a one-line error message for command-line users."""
    if isinstance(error, ModuleNotFoundError) and "gramian" not in str(error):
        return f'{error}. Install it with: pip install "gramian[all]"'
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, ValueError | OSError | ImportError):
        message = str(error)
        for argument, option in _OPTION_SUBSTITUTIONS.items():
            message = re.sub(argument, option, message)
        return message
    return f"{type(error).__name__}: {error}"
