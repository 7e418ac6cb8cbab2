"""The value ranges that pixels use."""

from typing import Any

import numpy as np

from .._native.types import Array

OVERSHOOT = 0.25  # how far resampling may exceed black or white at a sharp edge
_WHITE_LEVELS = np.array([1, 255, 65535])


def get_white_level(peaks: Array | float, overshoot: float = OVERSHOOT) -> Any:
    """The first of 1, 255 and 65535 that is not below each peak."""
    return _WHITE_LEVELS[np.searchsorted((1 + overshoot) * _WHITE_LEVELS[:-1], peaks)]
