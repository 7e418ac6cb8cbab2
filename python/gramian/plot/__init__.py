"""Plots of components, projections and matches, drawn from plain arrays.

Each function draws on the `figure` or `ax` it is given, or on a new pyplot figure, and returns
it. None calls ``show``. Images are a stack (n, height, width), or flattened, with a `shape`.
"""

from .charts import biplot, projection, variance
from .grids import eigenfaces, gallery, matches, reconstructions

__all__ = [
    "biplot",
    "eigenfaces",
    "gallery",
    "matches",
    "projection",
    "reconstructions",
    "variance",
]
