"""`TruncatedSVD`: scikit-learn's interface to the leading components of uncentered data."""

from typing import Any, ClassVar, Self

from sklearn import decomposition

from .._data.record import export_class
from .._data.scatter import Source
from .._native.types import Array, DType
from .._solve.affine import AffineMap
from .._solve.pca.model import SVDFit, fit_svd
from .attributes import (
    Attributes,
    build_inverse_map,
    get_matrix,
    get_output_dtype,
    require_features,
)
from .base import Estimator
from .dask_dispatch import dispatch_dask
from .map_cache import MapBuilder
from .parameters import ITERATIVE_SOLVER_CONSTRAINTS, allow_integers, allow_options


def _build_projection(
    attributes: Attributes, fit: SVDFit | None, input_dtype: DType, n_features: int
) -> tuple[AffineMap, DType]:
    components = get_matrix(attributes, "components_")
    require_features(n_features, "components_", components, axis=1)
    dtype = get_output_dtype(input_dtype, components.dtype)
    return AffineMap(None, components.T, None, dtype), dtype


def _build_inverse(
    attributes: Attributes, fit: SVDFit | None, input_dtype: DType, column_count: int
) -> tuple[AffineMap, DType]:
    components = get_matrix(attributes, "components_")
    dtype = get_output_dtype(input_dtype, components.dtype)
    return build_inverse_map(components, None, dtype, column_count)


_INVERSE = MapBuilder(_build_inverse, ("components_",))


@export_class
class TruncatedSVD(Estimator, decomposition.TruncatedSVD):  # type: ignore[misc]
    """The exact leading singular vectors of X itself: PCA without centering.

    Parameters
    ----------
    n_components : int
        How many components to keep. With fewer samples, there is one per sample.
    algorithm, n_iter, n_oversamples, power_iteration_normalizer, random_state, tol
        As in scikit-learn. They are checked, and change nothing: the result is exact.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
        Orthonormal components, by descending singular value.
    singular_values_ : ndarray of shape (k,)
    explained_variance_, explained_variance_ratio_ : ndarray of shape (k,)
        The variance (over n) of each output column, and its fraction of that of X.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if X had text column names.
    """

    _MODEL_NAME, _FIT_CLASS = "TruncatedSVD", SVDFit
    _PROJECTION = MapBuilder(_build_projection, ("components_",))
    _ACCEPTS_WIDE_DASK = True
    _CONSTRAINTS: ClassVar = ITERATIVE_SOLVER_CONSTRAINTS | {
        "n_components": allow_integers(1),
        "algorithm": allow_options("arpack", "randomized"),
        "n_iter": allow_integers(0),
    }

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, progress: bool = False
    ) -> Self:
        """Find the components of X, of shape (n, d). The other arguments are those of `PCA.fit`."""
        return self._fit_source(self._read_source(X, None, sample_weight, progress))

    @dispatch_dask
    def inverse_transform(self, X: Any) -> Any:
        """Map the result of `transform` back to the features."""
        return self._inverse_transform(X, _INVERSE)

    def _solve(self, source: Source, declared_classes: Array | None) -> tuple[SVDFit, None]:
        self._check_n_components(source.n_features)
        return fit_svd(source, int(self.n_components)), None
