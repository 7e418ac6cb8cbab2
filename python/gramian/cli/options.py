"""Arguments that commands share, and their types."""

import argparse
import re


def parse_positive_integer(text: str) -> int:
    """Parse a positive integer."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, not '{text}'")
    return int(text)


def parse_shape(text: str) -> tuple[int, int]:
    """Parse HEIGHTxWIDTH."""
    match = re.fullmatch(r"([1-9]\d*)[xX,]([1-9]\d*)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected HEIGHTxWIDTH such as 112x92, not '{text}'")
    return int(match[1]), int(match[2])


def parse_threshold(text: str) -> float | str:
    """Parse a distance, ``auto`` or ``none``."""
    try:
        return text if text in ("auto", "none") else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected a number, auto or none, not '{text}'") from None


def add_labels_argument(parser: argparse.ArgumentParser) -> None:
    """Add the option that selects the labeling rule."""
    parser.add_argument(
        "--labels",
        metavar="RULE",
        default="auto",
        help="the source of labels: folder (the top-level subdirectory), parent (the last), name "
        "(the file name without its number), word (its first word), or a regular expression with "
        "a group (default: auto)",
    )
