"""`PCA`: scikit-learn's interface to the principal components."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn import decomposition

from .._data.record import export_class
from .._data.scatter import Scatter, Source
from .._data.validation import is_dask_collection
from .._native.types import DOUBLE, SINGLE, Array
from .._solve.pca.model import PCAFit, fit_pca
from .attributes import get_vector
from .base import get_map
from .base_pca import REQUIRED_FOR_DENSITY, BasePCA, get_gaussian_model
from .dask_dispatch import dispatch_dask, score_dask_collection
from .parameters import (
    BOOLEAN,
    ITERATIVE_SOLVER_CONSTRAINTS,
    NONE,
    allow_integers,
    allow_numbers,
    allow_options,
)

_FRACTION = allow_numbers("a fraction of the variance in (0, 1)", lambda value: 0 < value < 1)


@export_class
class PCA(BasePCA, decomposition.PCA):  # type: ignore[misc]
    """Exact principal component analysis, by the cheapest solver for the data.

    Parameters
    ----------
    n_components : int, float, "mle" or None
        The number of components to keep; or the fraction of the variance, between 0 and 1, that
        they must exceed; or "mle" for Minka's estimate; or None for ``min(n_samples, n_features)``.
    whiten : bool
        Scale each output column to unit variance. Components past the rank give zero.
    scale : bool
        Standardize each feature first, as a `StandardScaler` would, but without its copy.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer, random_state
        As in scikit-learn. They are checked, and change nothing: the result is exact.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
        Orthonormal components, by descending variance. Those past the rank complete the basis.
    explained_variance_, explained_variance_ratio_, singular_values_ : ndarray of shape (k,)
    mean_ : ndarray of shape (d,)
    scale_ : ndarray of shape (d,)
        Only with `scale`: each feature's standard deviation, or 1 if it is constant. The components
        and variances are those of ``(X - mean_) / scale_``.
    noise_variance_ : float
        The mean of the ``min(n_samples, n_features) - k`` variances left out.
    n_components_ : int
    n_samples_ : int or float
        The number of samples, or the number that their weights represent.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if X had text column names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from gramian import PCA
    >>> PCA(2).fit(load_iris().data).explained_variance_ratio_.round(3)
    array([0.925, 0.053])
    """

    _MODEL_NAME, _FIT_CLASS = "PCA", PCAFit
    _ACCEPTS_WIDE_DASK = True
    _CONSTRAINTS: ClassVar = ITERATIVE_SOLVER_CONSTRAINTS | {
        "n_components": NONE | allow_integers(0) | _FRACTION | allow_options("mle"),
        "copy": BOOLEAN,
        "whiten": BOOLEAN,
        "scale": BOOLEAN,
        "svd_solver": allow_options("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "iterated_power": allow_options("auto") | allow_integers(0),
    }

    def __init__(
        self,
        n_components: float | Literal["mle"] | None = None,
        *,
        whiten: bool = False,
        scale: bool = False,
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | Literal["auto"] = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_components,
            whiten=whiten,
            copy=copy,
            svd_solver=svd_solver,
            tol=tol,
            iterated_power=iterated_power,
            n_oversamples=n_oversamples,
            power_iteration_normalizer=power_iteration_normalizer,
            random_state=random_state,
        )
        self.scale = scale

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, progress: bool = False
    ) -> Self:
        """Find the components of X, of shape (n, d); y is ignored.

        Weights are frequencies if all are integers, and otherwise relative. `progress` shows
        a bar while the rows are summed into a scatter, if they are.
        """
        return self._fit_source(self._read_source(X, None, sample_weight, progress))

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of any size. The components are found when a result is next read."""
        return self._add_batch(X, None, sample_weight)

    @dispatch_dask
    def score_samples(self, X: Any) -> Any:
        """The log-likelihood of each (scaled) sample under probabilistic PCA (Tipping and Bishop).

        Where the model has no variance in some directions, it is the density within the others,
        and minus infinity for a sample that lies off them.
        """
        attributes = self._get_solved_attributes(REQUIRED_FOR_DENSITY)
        data = self._read_input(X, attributes)
        mask, components, variances, noise = get_gaussian_model(attributes)
        scores = self._project(data, attributes)
        scores = scores if mask.all() else scores[:, mask]
        deviance = np.einsum("ij,ij,j->i", scores, scores, 1 / variances)
        deviance += np.log(2 * np.pi * variances).sum()
        if noise_dimension := data.n_features - len(components):
            scales = None
            if "scale_" in attributes:
                scales = 1 / get_vector(attributes, "scale_", data.n_features)
            mean = get_map(self._PROJECTION, attributes, data)[0].mean
            residuals = data.compute_squared_residuals(mean, components, scales)
            if noise:
                deviance += residuals / noise + noise_dimension * math.log(2 * math.pi * noise)
            else:
                norms = variances.sum() + np.einsum("ij,ij->i", scores, scores, dtype=DOUBLE)
                tolerance = 1e-6 if components.dtype == SINGLE else 1e-13
                deviance[residuals > tolerance * norms] = np.inf
        return (-0.5 * deviance).astype(scores.dtype, copy=False)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        if is_dask_collection(X):
            return score_dask_collection(self, X)
        return float(self.score_samples(X).mean(dtype=DOUBLE))

    def _solve(
        self, source: Source, declared_classes: Array | None
    ) -> tuple[PCAFit, Scatter | None]:
        return fit_pca(source, self.n_components, self.scale)[:2]
