"""Figure creation and plain-text labels."""

import re
import textwrap
from functools import cache

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text


def create_figure(width: float, height: float) -> Figure:
    from matplotlib import pyplot  # Callers that pass a figure do not need a backend.

    return pyplot.figure(figsize=(width, height), layout="constrained")


def format_label(label: object, width: int = 40, max_lines: int = 1) -> str:
    """Wrap a label to `max_lines` lines of `width` characters. None becomes "unknown"."""
    if isinstance(label, float | np.floating):
        return _format_number(float(label))
    # No font draws control characters, or the undecodable bytes of file names.
    content = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", str(label))
    wrapped = textwrap.wrap("unknown" if label is None else content, width)
    if len(wrapped) > max_lines:  # The end is kept, since names often differ only there.
        half_width = (width - 1) // 2
        wrapped[max_lines - 1 :] = [
            f"{' '.join(wrapped[max_lines - 1 :])[:half_width]}\u2026{content[-half_width:]}"
        ]
    return "\n".join(wrapped)


def _format_number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"


def set_plain_text(text: Text, content: str) -> None:
    """Set plain text, adding installed fonts for the scripts that the default one lacks."""
    fallback_families = dict.fromkeys(
        _find_font_family(character) for character in content if not character.isascii()
    )
    families = [*mpl.rcParams["font.family"], *filter(None, fallback_families)]
    text.set(text=content, parse_math=False, usetex=False, fontfamily=families)


@cache
def _find_font_family(character: str) -> str | None:
    fonts = font_manager.fontManager.ttflist
    regular = {font.name for font in fonts if (font.style, font.weight) == ("normal", 400)}
    # Last Resort fonts map every character to a placeholder glyph.
    for family in ["DejaVu Sans", *sorted(n for n in regular if not re.search("Last ?Resort", n))]:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        try:
            if font_manager.get_font(path).get_char_index(ord(character)):
                return family
        except OSError, RuntimeError:  # Skip bitmap-only and corrupt fonts.
            continue
    return None
