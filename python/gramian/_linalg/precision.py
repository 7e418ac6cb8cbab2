"""The rounding error of each arithmetic, and the tolerances that follow from it.

The error of a cross-product C along a unit vector v scales with u = sum(v[j]**2 * C[j, j]), the
variance along v if the variables were uncorrelated. docs/accuracy.md explains the thresholds.
"""

from typing import NamedTuple

from .._native.types import DOUBLE, SINGLE, DType


class Precision(NamedTuple):
    dtype: DType
    rounding_error: float  # of a cross-product, relative to u
    refinement_threshold: float  # a variance below this times u is computed again
    rank_tolerance: float  # a variance below this times u is the rounding of the stored values
    residual_tolerance: float  # of Lanczos, relative to the eigenvalues
    sign_tolerance: float  # entries of a vector that are this close tie for its largest

    def is_coarser_than(self, other: Precision) -> bool:
        return self.rounding_error > other.rounding_error


FLOAT64 = Precision(DOUBLE, 1e-13, 1e-8, 1e-22, residual_tolerance=1e-12, sign_tolerance=1e-6)
FLOAT32 = Precision(SINGLE, 1e-6, 5e-3, 1e-12, residual_tolerance=3e-7, sign_tolerance=1e-3)
# float32 quantized to 16 bits. Its error also depends on the data, so each result is checked.
QUANTIZED = FLOAT32._replace(rounding_error=2e-6)


def get_result_precision(dtype: DType) -> Precision:
    """FLOAT32 for data in float32, float16 or bfloat16, and FLOAT64 for any other."""
    return FLOAT32 if dtype.kind in "fV" and dtype.itemsize <= 4 else FLOAT64


def get_coarser(a: Precision, b: Precision) -> Precision:
    return a if a.is_coarser_than(b) else b
