"""`LinearDiscriminantAnalysis`: scikit-learn's interface to Fisher's discriminants."""

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from sklearn import discriminant_analysis
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import column_or_1d

from .._data.labels import encode_labels, require_discrete, unwrap_labels
from .._data.matrix import LocalMatrix
from .._data.record import FORMAT_VERSION, export_class
from .._data.scatter import Scatter, Source
from .._data.tables import get_only_column, is_column, is_frame
from .._data.validation import is_dask_collection
from .._linalg.precision import get_result_precision
from .._native import core
from .._native.types import DOUBLE, Array
from .._solve.lda.model import LDAFit, Solver, fit_lda
from .._solve.lda.solver import solve_lda, solve_truncated_lda
from .._store.pickles import VERSION_KEY
from . import lda_arguments as arguments
from .base import Estimator, get_map, get_state
from .dask_dispatch import dispatch_dask, score_dask_collection
from .lda_maps import CLASSIFIER, INVERSE, PROJECTION
from .locks import get_lock
from .map_cache import find_fast_path
from .parameters import (
    BOOLEAN,
    NONE,
    TOLERANCE,
    Constraint,
    ParameterError,
    allow_integers,
    allow_numbers,
    allow_options,
)

_SOLVER = allow_options("svd", "lsqr", "eigen")
_ESTIMATOR_INSTANCE = Constraint(
    "an estimator instance, such as OAS() and not the class OAS",
    lambda given: hasattr(given, "fit") and not isinstance(given, type),
)
_REQUIRED_TO_CLASSIFY = *CLASSIFIER.required, "classes_"
_DECLARATION = "_class_declaration"  # an attribute, which is not stored


@export_class
class LinearDiscriminantAnalysis(Estimator, discriminant_analysis.LinearDiscriminantAnalysis):  # type: ignore[misc]
    """Fisher's linear discriminants, and the classifier of Gaussians that share a covariance.

    Parameters
    ----------
    n_components : int or None
        How many discriminants `transform` gives; None for ``min(n_classes - 1, n_features)``.
    shrinkage : float, "auto", "oas" or None
        Moves the pooled within covariance toward a diagonal. A number from 0 (plain LDA) to 1
        moves it toward a multiple of the identity. "auto" (Ledoit-Wolf) and "oas" estimate the
        intensity on standardized features. None is plain LDA from min(10, n_features) samples per
        feature. With fewer it chooses the intensity, on standardized features, by the estimated
        classification error.
    priors : array-like of shape (c,), mapping, Series or None
        A mapping or a Series is matched to the classes by label.
        They weight the between scatter and the intercept. None for the classes' frequencies.
    store_covariance : bool
        Whether to keep `covariance_`. As in scikit-learn, "lsqr" and "eigen" always do.
    covariance_estimator : estimator or None
        In place of `shrinkage`: a copy is fitted to each class, and gives its `covariance_`.
    solver : "svd", "lsqr" or "eigen"
        As in scikit-learn. It decides only whether `covariance_` is kept and `tol` applies.
    tol : float or None
        With the "svd" solver and a `shrinkage` of None or 0, a number gives scikit-learn's model:
        no shrinkage, and no direction whose standardized within-class deviation is below `tol`.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (c,)
    means_ : ndarray of shape (c, d)
    xbar_ : ndarray of shape (d,)
        The mean of the class means under the priors.
    scalings_ : ndarray of shape (d, min(c - 1, d))
        The discriminants, strongest first, each of unit within-class variance (over n).
    coef_, intercept_ : ndarray of shape (c, d) and (c,); (1, d) and (1,) for two classes
    explained_variance_ratio_ : ndarray of shape (n_components,)
    shrinkage_ : float
        The intensity a that was used, and 0 for plain LDA.
    covariance_ : ndarray of shape (d, d)
        (1 - a) W + a T, if it is kept. W is the pooled within covariance (over n). T is its
        diagonal, or for a numeric `shrinkage` the mean of that diagonal times the identity.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if X had text column names.
    """

    _MODEL_NAME, _FIT_CLASS = "LinearDiscriminantAnalysis", LDAFit
    _PROJECTION = PROJECTION
    _CONSTRAINTS: ClassVar = {
        "n_components": NONE | allow_integers(1),
        "shrinkage": NONE
        | allow_numbers("from 0 to 1", lambda a: 0 <= a <= 1)
        | allow_options("auto", "oas"),
        "solver": _SOLVER,
        "store_covariance": BOOLEAN,
        "tol": NONE | TOLERANCE,
        "covariance_estimator": NONE | _ESTIMATOR_INSTANCE,
    }

    def __init__(
        self,
        n_components: int | None = None,
        *,
        shrinkage: float | Literal["auto", "oas"] | None = None,
        priors: Any = None,
        solver: str = "svd",
        store_covariance: bool = False,
        tol: float | None = None,
        covariance_estimator: Any = None,
    ) -> None:
        super().__init__(
            n_components=n_components,
            shrinkage=shrinkage,
            priors=priors,
            solver=solver,
            store_covariance=store_covariance,
            tol=tol,
            covariance_estimator=covariance_estimator,
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, progress: bool = False) -> Self:
        """Fit to X, of shape (n, d), and its labels.

        Weights are frequencies if all are integers, and otherwise relative. `progress` shows
        a bar while the rows are summed into a scatter, if they are.
        """
        return self._fit_source(
            self._read_source(X, self._check_target(y), sample_weight, progress)
        )

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch of any size. The model is solved when a result is next read.

        `classes`, in any call, fixes `classes_`: a class without samples has probability zero, and
        any other label is an error. Without it, a class may first appear in any batch.
        """
        with get_lock(self):
            state = get_state(self.__dict__)
            declared, last = state.declared_classes, self.__dict__.get(_DECLARATION)
            if classes is None or (last and last.classes is declared and last.matches(classes)):
                return self._add_batch(X, self._check_target(y), sample_weight, declared)
            declared = arguments.parse_declared_classes(classes, declared)
            if declared is not state.declared_classes and state.accumulator:
                self._check_classes(state.accumulator.compute_total().classes, declared)
            self._add_batch(X, self._check_target(y), sample_weight, declared)
            self.__dict__[_DECLARATION] = arguments.ClassDeclaration(
                classes, len(classes), declared
            )
            return self

    @dispatch_dask
    def inverse_transform(self, X: Any) -> Any:
        """The least-squares estimate of the features from the result of `transform`."""
        return self._inverse_transform(X, INVERSE)

    @dispatch_dask
    def decision_function(self, X: Any) -> Any:
        """Each class's log posterior, up to a term per sample; for two classes, the log odds."""
        scores, dtype = self._compute_class_scores(X)
        if scores.shape[1] == 2:
            scores = scores[:, 1] - scores[:, 0]
        return scores.astype(dtype, copy=False)

    @dispatch_dask
    def predict(self, X: Any) -> Any:
        """The most probable class of each sample."""
        attributes = self.__dict__
        if self._is_decision_overridden():
            return np.asarray(self.classes_)[self._call_decision_function(X)[0].argmax(axis=1)]
        if (cached := find_fast_path(attributes, CLASSIFIER, X)) and "classes_" in attributes:
            class_indices, is_finite = core.classify(X, *cached.map)
            if is_finite:
                return np.asarray(attributes["classes_"])[class_indices]
        attributes = self._get_solved_attributes(_REQUIRED_TO_CLASSIFY)
        data = self._read_input(X, attributes)
        classifier, _ = get_map(CLASSIFIER, attributes, data)
        return np.asarray(attributes["classes_"])[classifier.compute_argmax(data)]

    @dispatch_dask
    def predict_proba(self, X: Any) -> Any:
        """The posterior probability of each class, of shape (n, c)."""
        return self._compute_posterior(X, logarithm=False)

    @dispatch_dask
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`, accurate in the far tails too."""
        return self._compute_posterior(X, logarithm=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`, weighted by any `sample_weight`."""
        if is_dask_collection(X):
            return score_dask_collection(self, X, self._check_target(y), sample_weight)
        if is_column(y) or getattr(y, "dtype", None) == np.dtypes.StringDType():
            classes, class_indices = encode_labels(y, len(y))  # which rejects nulls
            y = _as_comparable(classes)[class_indices]
        return float(
            accuracy_score(y, _as_comparable(self.predict(X)), sample_weight=sample_weight)
        )

    def _compute_class_scores(self, X: Any) -> tuple[Array, Any]:
        """The scores, and the dtype in which to return what follows from them."""
        attributes = self._get_solved_attributes(_REQUIRED_TO_CLASSIFY)
        data = self._read_input(X, attributes)
        classifier, dtype = get_map(CLASSIFIER, attributes, data)
        return classifier.apply(data), dtype

    def _is_decision_overridden(self) -> bool:
        return (
            type(self).decision_function is not _OWN_DECISION_FUNCTION
            or "decision_function" in self.__dict__
        )

    def _call_decision_function(self, X: Any) -> tuple[Array, Any]:
        """Like `_compute_class_scores`, from an overridden `decision_function`."""
        decision = np.asarray(self.decision_function(X))
        scores = np.array(decision, DOUBLE, order="C")
        if scores.ndim == 1:  # log odds, as two scores of which neither is +infinity
            scores = np.minimum(np.c_[-scores, scores], 0)
        return scores, get_result_precision(decision.dtype).dtype

    def _compute_posterior(self, X: Any, logarithm: bool) -> Array:
        if self._is_decision_overridden():
            scores, dtype = self._call_decision_function(X)
        else:
            scores, dtype = self._compute_class_scores(X)
        core.apply_softmax(scores, logarithm=logarithm)
        return scores.astype(dtype, copy=False)

    @property
    def _n_features_out(self) -> int:
        """scikit-learn's `get_feature_names_out` asks for this."""
        return min(np.shape(self.scalings_)[1], len(self.explained_variance_ratio_))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            """Declared classes are known without solving."""
            if (
                name == "classes_"
                and (declared := get_state(self.__dict__).declared_classes) is not None
            ):
                return declared
            return super().__getattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        """The version tells a given `tol` of 1e-4 from the default of earlier releases."""
        state = super().__getstate__() | {VERSION_KEY: FORMAT_VERSION}
        state.pop(_DECLARATION, None)
        return state

    # Fitting

    def check_parameters(self, one_pass: bool = False) -> None:
        if _SOLVER.allows(solver := self.n_components):
            raise ParameterError(f'n_components is the first argument: write solver="{solver}"')
        super().check_parameters()
        if self.priors is not None:
            arguments.as_priors(self.priors)
        if self.covariance_estimator is not None and self.shrinkage:
            raise ValueError(
                "covariance_estimator and shrinkage parameters are not None. "
                "Only one of the two can be set."
            )
        if one_pass and (self.shrinkage == "auto" or self.covariance_estimator is not None):
            name = 'shrinkage="auto"' if self.shrinkage else "a covariance_estimator"
            raise ValueError(f'{name} needs all the rows at once: use "oas" shrinkage instead')

    def _check_target(self, y: Any) -> Any:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if is_frame(y) and np.ma.is_masked(column := unwrap_labels(get_only_column(y))):
            return column  # whose nulls `column_or_1d` could turn into labels
        shape = getattr(y, "shape", ())
        return column_or_1d(y, warn=True) if len(shape) == 2 and not is_dask_collection(y) else y

    def _check_classes(self, classes: Array | None, declared_classes: Array | None) -> None:
        if classes is not None:
            require_discrete(classes)
            if declared_classes is not None:
                arguments.require_declared(classes, declared_classes)

    def _solve(
        self, source: Source, declared_classes: Array | None
    ) -> tuple[LDAFit, Scatter | None]:
        if source.classes is None:
            raise ValueError("the Scatter has no classes: pass y to gramian.scatter")
        require_discrete(source.classes)
        classes = source.classes if declared_classes is None else declared_classes
        class_count = len(classes)
        if not source.weight_summary.nonzero_count:
            raise ValueError("LDA needs at least 2 classes, but there are no rows")
        if class_count < 2:
            label = source.classes.tolist()[0]
            raise ValueError(
                f"LDA needs at least 2 classes, but there is only one class, {label!r}"
            )
        max_count = min(class_count - 1, source.n_features)
        if (self.n_components or max_count) > max_count:
            raise ValueError(
                f"n_components cannot be larger than min(n_features, n_classes - 1)={max_count}, "
                f"but is {self.n_components}"
            )
        priors = None if self.priors is None else arguments.check_priors(self.priors, classes)

        solve = self._select_solver()
        store_covariance = self.store_covariance or self.solver != "svd"
        if self.covariance_estimator is not None and isinstance(source, LocalMatrix):
            source = arguments.estimate_scatter(source, self.covariance_estimator)
            fit, _ = fit_lda(source, self.n_components, priors, solve, None, store_covariance)
            return fit, None
        return fit_lda(source, self.n_components, priors, solve, declared_classes, store_covariance)

    def _select_solver(self) -> Solver:
        shrinkage: Any = self.shrinkage
        if self.covariance_estimator is not None:
            shrinkage = 0
        elif self.tol is not None and self.solver == "svd" and not shrinkage:
            return partial(solve_truncated_lda, tol=float(self.tol))
        shrinkage = shrinkage if isinstance(shrinkage, str | None) else float(shrinkage)
        return partial(solve_lda, shrinkage=shrinkage)


def _as_comparable(labels: Array) -> Array:
    """scikit-learn's metrics do not accept NumPy's variable-width strings."""
    return labels.astype(object) if labels.dtype.kind == "T" else labels


_OWN_DECISION_FUNCTION = LinearDiscriminantAnalysis.decision_function
