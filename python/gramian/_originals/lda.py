"""`LDA`: the interface of Ian Russell's LDA.py, with the mathematics corrected."""

from collections.abc import Hashable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._data.dense import DenseMatrix
from .._data.passes import compute_moments, compute_scatter
from .._data.record import export_class
from .._data.scatter import Scatter, Source
from .._data.summary import summarize
from .._data.validation import as_array, as_matrix
from .._linalg.cholesky import PivotedCholesky
from .._linalg.orthogonalization import extend_basis, normalize_signs
from .._linalg.precision import FLOAT64
from .._linalg.products import compute_cross_product, multiply
from .._native.memory import require_memory
from .._native.types import DOUBLE, Array, SplitMean
from .._solve.affine import AffineMap
from .._solve.lda.solver import solve_fisher, solve_lda
from .._solve.lda.statistics import compute_class_statistics


class _Fingerprint(NamedTuple):
    """Detects edits to labeled data in one cheap pass, without a copy.

    Each sample is projected on a random direction that weights every standardized feature alike,
    so an edit shows unless it is also lost in the rounding of the scatter.
    """

    mean: SplitMean
    direction: Array
    digest: tuple[Any, ...]

    @classmethod
    def from_data(cls, data: DenseMatrix) -> Self:
        (counts, means, _), squares, _ = compute_moments(data, FLOAT64)
        scales = np.sqrt(squares / counts.sum()) + np.ptp(means, axis=0)
        direction = np.random.default_rng(0).uniform(1, 2, len(scales)) / scales.clip(1e-200)
        blank = cls((means[0], np.zeros(len(scales))), direction[:, None], ())
        return blank._replace(digest=blank._compute_digest(data))

    def matches(self, data: DenseMatrix) -> bool:
        if data.n_features != len(self.direction):
            return False
        return all(map(np.array_equal, self.digest, self._compute_digest(data), strict=True))

    def _compute_digest(self, data: DenseMatrix) -> tuple[Any, ...]:
        scores = multiply(data.values, self.direction, self.mean)
        return scores.view(np.uint64), data.class_indices, data.weights, data.values.dtype.str


@export_class
class LDA:
    """Fisher's linear discriminant analysis of a table with a column of labels.

    Parameters
    ----------
    data : DataFrame, or anything that ``pandas.DataFrame`` takes
        Rows without a label are left out of every statistic, and still projected.
    d_disc : int
        Read at each call, as the slice ``[:d_disc]`` of all d directions.
    label : hashable
        The column that holds the labels.

    Attributes
    ----------
    data : DataFrame
        Read at each call.
    size : tuple
        The shape of `data`, with the label column.
    mean_vectors : DataFrame
        The class means, features by classes. Once it is edited or assigned, both scatters are
        taken about it.
    """

    _label: Hashable = "Label"
    _remembered: tuple[_Fingerprint, Array] | None = None  # what `transform` last used
    _unedited_means: pd.DataFrame | None = None  # older pickles lack it

    def __init__(
        self, data: Any = ..., d_disc: Any = ..., *, label: Hashable = "Label", **others: Any
    ) -> None:
        if others or data is ... or d_disc is ...:  # many programs call scikit-learn's class LDA
            raise TypeError(
                'gramian.LDA takes (data, d_disc, *, label="Label"). For the estimator, '
                f"write gramian.LinearDiscriminantAnalysis({', '.join(f'{n}=...' for n in others)})"
            )
        self.data = pd.DataFrame(_convert_to_pandas(data))
        self.d_disc = d_disc
        self._label = label
        self.size = self.data.shape
        matrix, classes = self._read_table()
        means = compute_moments(matrix, FLOAT64).means.origins
        self.mean_vectors = pd.DataFrame(
            means.T, index=self._get_features().columns, columns=classes
        )
        self._unedited_means = self.mean_vectors.copy()

    def w_scatter(self) -> Array:
        """The within-class scatter, of shape (d, d)."""
        matrix, classes = self._read_table()
        (counts, origins, offsets), within, _ = compute_scatter(matrix, FLOAT64)
        if not self._has_edited_means():
            return within
        shifts = (self._get_mean_vectors(classes, matrix) - origins) - offsets
        return within + compute_cross_product(shifts * np.sqrt(counts)[:, None])

    def b_scatter(self) -> Array:
        """The between-class scatter, of shape (d, d)."""
        matrix, classes = self._read_table()
        means = compute_moments(matrix, FLOAT64).means
        if not self._has_edited_means():
            return means.compute_between_scatter()
        (origin, offset), is_listed = means.center()[0], classes.isin(self.mean_vectors.columns)
        deviations = (self._get_mean_vectors(classes[is_listed], matrix) - origin) - offset
        return compute_cross_product(deviations * np.sqrt(means.counts[is_listed])[:, None])

    def disc(self) -> Array:
        """The rows of `data`, not centered, on the unit-length discriminants: shape (k, n)."""
        matrix, _ = self._read_table()
        return _project(matrix.values, self._solve(matrix), matrix)

    def transform(self, rows: Any) -> Array:
        """Project new rows as `disc` does. Named columns are matched by name.

        The discriminants are solved for again only if `data` or `d_disc` has changed, or if a
        scatter method is overridden or `mean_vectors` is edited.
        """
        training, _ = self._read_table()
        values = _match_columns(rows, list(training.column_labels or ()))
        if self._is_overridden():
            return _project(values, self._solve(training), training)
        cached = self._remembered
        if not (
            cached
            and len(cached[1]) == self._count_directions(training)
            and cached[0].matches(training)
        ):
            cached = self._remembered = _Fingerprint.from_data(training), self._solve(training)
        return _project(values, cached[1], training)

    def __getstate__(self) -> Any:
        """Only the table is stored: the cached directions are computed again."""
        state: Any = super().__getstate__()
        attributes, slots = state if isinstance(state, tuple) else (state, None)
        attributes = {name: value for name, value in attributes.items() if name != "_remembered"}
        return (attributes, slots) if slots else attributes

    def _get_features(self) -> pd.DataFrame:
        if self._label not in self.data.columns:
            raise KeyError(f"there is no column {self._label!r} among {self.data.columns.tolist()}")
        return self.data.drop(columns=[self._label])

    def _read_table(self) -> tuple[DenseMatrix, pd.Index[Any]]:
        features, labels = self._get_features(), self.data[self._label]
        if labels.ndim != 1:
            raise ValueError(f"there is more than one column {self._label!r}")
        class_indices, classes = pd.factorize(labels, sort=True)
        if len(classes) == 0:
            raise ValueError(f"no row has a label in column {self._label!r}")
        weights = (class_indices >= 0).astype(DOUBLE) if class_indices.min() < 0 else None
        names = features.columns.tolist()
        matrix = DenseMatrix(
            as_matrix(features), weights, class_indices.clip(0), np.arange(len(classes)), names
        )
        return matrix, pd.Index(classes, name=self._label)

    def _count_directions(self, matrix: DenseMatrix) -> int:
        try:
            return len(range(matrix.n_features)[: self.d_disc])
        except TypeError:
            raise TypeError(f"d_disc must be an integer, not {self.d_disc!r}") from None

    def _has_edited_means(self) -> bool:
        if self._unedited_means is not None:
            return not self._unedited_means.equals(self.mean_vectors)
        means = compute_moments(self._read_table()[0], FLOAT64).means.origins.T
        actual = np.asarray(self.mean_vectors, DOUBLE)
        return actual.shape != means.shape or not np.allclose(actual, means, 1e-6, 0)

    def _get_mean_vectors(self, classes: pd.Index[Any], matrix: DenseMatrix) -> Array:
        """As rows. As in LDA.py, classes are matched by label and features by position."""
        if (indices := self.mean_vectors.columns.get_indexer(classes)).min(initial=0) < 0:
            raise KeyError(f"mean_vectors has no column {classes[int(indices.argmin())]!r}")
        means = as_matrix(self.mean_vectors.iloc[:, indices]).T.astype(DOUBLE)
        if means.shape[1] != matrix.n_features or not np.isfinite(means).all():
            raise ValueError(f"mean_vectors must have {matrix.n_features} rows of finite numbers")
        return means

    def _is_overridden(self) -> bool:
        """Whether the scatters may differ from those of the table."""
        return self._has_edited_means() or any(
            getattr(getattr(self, name), "__func__", None) is not own
            for name, own in _OWN_METHODS.items()
        )

    def _solve(self, matrix: DenseMatrix) -> Array:
        """The unit-length discriminants as rows."""
        k, d = self._count_directions(matrix), matrix.n_features
        require_memory(8 * k * d, f"{k} discriminants of {d} features")
        if self._is_overridden():
            within = _check_scatter(self.w_scatter(), "w_scatter", d)
            directions = _solve_matrices(
                within, _check_scatter(self.b_scatter(), "b_scatter", d), k
            )
        else:
            statistics = compute_class_statistics(_summarize_if_tall(matrix))
            directions = solve_lda(statistics, statistics.frequencies, k, 0.0).directions
        if len(directions) < k:  # these span the data, so any further directions are valid
            basis = np.linalg.qr(directions.T).Q.T
            directions = np.concatenate([directions, extend_basis(basis, k)[len(directions) :]])
        return normalize_signs(np.ascontiguousarray(directions))


_OWN_METHODS = {"w_scatter": LDA.w_scatter, "b_scatter": LDA.b_scatter}


def _summarize_if_tall(matrix: DenseMatrix) -> Source:
    """In float64, since the results are float64 whatever the table's dtypes."""
    if matrix.n_features > matrix.n_samples:
        return matrix
    return Scatter.from_source(matrix, summarize(matrix, compute_scatter(matrix, FLOAT64)))


def _convert_to_pandas(table: Any) -> Any:
    """pandas would drop the column names of an Arrow or Polars table."""
    return table.to_pandas() if hasattr(type(table), "to_pandas") else table


def _match_columns(rows: Any, names: list[Any]) -> Array:
    """Rows as a matrix, with any named columns in the order of `names`."""
    rows = _convert_to_pandas(rows)
    if isinstance(rows, pd.Series):
        rows = rows.to_frame().T
    elif isinstance(rows, dict):
        rows = pd.DataFrame([rows] if all(map(np.isscalar, rows.values())) else rows)
    elif _holds_records(rows):
        rows = pd.DataFrame(rows)
    if hasattr(rows, "columns") and rows.columns.tolist() != names:
        if missing := [name for name in names if name not in rows.columns]:
            raise KeyError(f"the rows lack the columns {missing}")
        rows = rows[names]
    values = as_matrix(np.atleast_2d(as_array(rows, "rows")), allow_empty=True)
    if values.shape[1] != len(names):
        raise ValueError(f"the rows have {values.shape[1]} features, not {len(names)}")
    return values


def _holds_records(rows: Any) -> bool:
    if isinstance(rows, np.ndarray):
        return rows.ndim == 1 and rows.dtype.names is not None
    return isinstance(rows, list) and bool(rows) and isinstance(rows[0], dict)


def _project(values: Array, directions: Array, training: DenseMatrix) -> Array:
    data = DenseMatrix(values, column_labels=training.column_labels)
    return AffineMap(None, directions.T, None, DOUBLE).apply(data).T


def _solve_matrices(within: Array, between: Array, k: int) -> Array:
    """Up to k discriminants of the matrices that a subclass has computed."""
    if _factor_semidefinite(within) is None:
        raise ValueError("w_scatter() must return a matrix without negative eigenvalues")
    if (factor := _factor_semidefinite(between)) is not None:
        return solve_fisher(
            within, factor if len(factor) else np.zeros((1, len(within))), k
        ).directions
    # No class means have this scatter: the maximum margin criterion, B - W, is an example.
    cholesky = PivotedCholesky(within, within.diagonal(), 1e-13)
    _, vectors = np.linalg.eigh(cholesky.whiten(cholesky.whiten(between).T))
    return cholesky.unwhiten(vectors.T[::-1][:k])


def _factor_semidefinite(matrix: Array) -> Array | None:
    """Rows F with F.T @ F = matrix, or None unless it is semidefinite within float32."""
    factor = PivotedCholesky(matrix, matrix.diagonal(), 1e-13).get_factor()
    scales = np.sqrt(np.abs(matrix.diagonal()))
    return (
        factor
        if (np.abs(factor.T @ factor - matrix) <= 1e-4 * np.outer(scales, scales)).all()
        else None
    )


def _check_scatter(result: Any, method: str, d: int) -> Array:
    matrix = as_array(result, f"the result of {method}()").astype(DOUBLE)
    if matrix.shape != (d, d) or not np.isfinite(matrix).all():
        raise ValueError(f"{method}() must return a finite {d} x {d} matrix")
    return np.asarray((matrix + matrix.T) / 2)
