"""Type names shared by the package."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]
DType = np.dtype[Any]
# An origin and an offset, whose sum has more digits than one float.
SplitMean = tuple[Array, Array]
# Eigenvalues in descending order, and their eigenvectors as rows.
Eigenpairs = tuple[Array, Array]

SINGLE: DType = np.dtype(np.float32)
DOUBLE: DType = np.dtype(np.float64)
