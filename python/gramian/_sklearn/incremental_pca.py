"""`IncrementalPCA`: scikit-learn's interface to the principal components of a running scatter."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sklearn import decomposition

from .._data.accumulator import ScatterAccumulator
from .._data.record import export_class
from .._data.scatter import Scatter, Source
from .._native.types import Array
from .._solve.pca.model import PCAFit, fit_pca
from .base import EstimatorState
from .base_pca import BasePCA
from .parameters import BOOLEAN, NONE, allow_integers


@dataclass(frozen=True, eq=False)
class IncrementalFit(PCAFit):
    var: Array
    n_samples_seen: float
    batch_size: int

    PUBLIC_FIELDS = (*PCAFit.PUBLIC_FIELDS, "var", "n_samples_seen", "batch_size")


@export_class
class IncrementalPCA(BasePCA, decomposition.IncrementalPCA):  # type: ignore[misc]
    """:class:`gramian.PCA` with the arguments and attributes of scikit-learn's `IncrementalPCA`.

    The result is exact, whatever the batches. It keeps min(n, d) x d values, in stored models too.

    Parameters
    ----------
    n_components : int or None
        How many components to keep; None for ``min(n_samples, n_features)``.
    whiten : bool
        Scale each output column to unit variance.
    copy, batch_size
        As in scikit-learn. They are checked, and change nothing: X is read in place.

    Attributes
    ----------
    var_ : ndarray of shape (d,)
        Each feature's variance, over n.
    n_samples_seen_ : int or float
    batch_size_ : int
        `batch_size`, or five times the number of features.
    components_, explained_variance_, explained_variance_ratio_, singular_values_, mean_
    noise_variance_, n_components_, n_features_in_, feature_names_in_
        As in :class:`gramian.PCA`.
    """

    _MODEL_NAME, _FIT_CLASS = "IncrementalPCA", IncrementalFit
    _CONSTRAINTS: ClassVar = {
        "n_components": NONE | allow_integers(1),
        "whiten": BOOLEAN,
        "copy": BOOLEAN,
        "batch_size": NONE | allow_integers(1),
    }
    batch_size: int | None

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, progress: bool = False
    ) -> Self:
        """Find the components of X, as `PCA.fit` does."""
        source = self._read_source(X, None, sample_weight, progress)
        try:
            accumulator, source = ScatterAccumulator().add(source).consolidate()
        except MemoryError:  # an iterative solver needs less, but cannot be continued
            return self._fit_source(source, stores_scatter=True)
        state = EstimatorState(self._solve(source, None)[0], accumulator, stores_scatter=True)
        return self._set_fitted_state(state, source.n_features, source.column_labels)

    def partial_fit(
        self, X: Any, y: Any = None, check_input: bool = True, sample_weight: Any = None
    ) -> Self:
        """Add a batch of any size, which is always checked. It is solved when next read."""
        return self._add_batch(X, None, sample_weight)

    def _solve(
        self, source: Source, declared_classes: Array | None
    ) -> tuple[IncrementalFit, Scatter | None]:
        fit, scatter, statistics = fit_pca(source, self.n_components)
        return IncrementalFit(
            **vars(fit),
            var=statistics.column_sum_of_squares / statistics.means.counts[0],
            n_samples_seen=fit.n_samples,
            batch_size=int(self.batch_size or 5 * source.n_features),
        ), scatter
