"""What the estimators share: fitting in one call or many, applying a fit, and storing it."""

import copy
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._data.accumulator import ScatterAccumulator
from .._data.conversion import is_native_array
from .._data.dense import DenseMatrix
from .._data.matrix import LocalMatrix
from .._data.reader import read_matrix
from .._data.record import decode_column_labels
from .._data.scatter import Scatter, Source
from .._data.tables import as_feature_names
from .._data.validation import is_dask_collection
from .._functions import scatter
from .._native import core
from .._native.types import Array, DType
from .._solve.fit import Fit
from .._store.keys import decode_fit, encode_fit
from .._store.pickles import pack_state, unpack_state
from .attributes import Attributes, require_finite
from .columns import read_first_input, read_later_input
from .dask_dispatch import dispatch_dask, make_example_row
from .locks import get_lock
from .map_cache import MapBuilder, MapCache, find_fast_path
from .parameters import Constraint, check_constraints


@dataclass(frozen=True, eq=False)
class EstimatorState:
    """All that fitting leaves in an estimator, besides its public attributes."""

    fit: Fit | None = None  # None after `partial_fit`, until a result is read
    accumulator: ScatterAccumulator | None = None  # from which `partial_fit` continues
    stores_scatter: bool = False  # a model from `fit` is stored without it
    declared_classes: Array | None = None
    maps: MapCache = field(default_factory=MapCache, init=False)


class _WrappedTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    def transform(self: Any, X: Any) -> Any:
        """scikit-learn wraps this method, to return the table that `set_output` asks for."""
        return self._compute_scores(X)


class _UnwrappedTransformer:
    """Precedes that wrapper, which would load a lazy result and is slow next to a few rows."""

    @dispatch_dask
    def transform(self: Any, X: Any) -> Any:
        """Project X, of shape (n_samples, n_features), on the components."""
        attributes = self.__dict__
        if (
            (cached := find_fast_path(attributes, self._PROJECTION, X))
            and cached.map.dtype is cached.output_dtype
            and "_sklearn_output_config" not in attributes
            and not attributes.get("whiten")
            and get_config()["transform_output"] == "default"
        ):
            scores, is_finite = core.project(X, *cached.map)
            if is_finite:
                return scores
        return super().transform(X)  # type: ignore[misc]

    def fit_transform(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit to X, and project it."""
        return self.fit(X, y, **fit_params).transform(X)


class Estimator(_UnwrappedTransformer, _WrappedTransformer):
    """The state is replaced in one step, under the model's lock, once nothing more can fail."""

    # scikit-learn's classes take no weights, so by default a router passes them on to others.
    __metadata_request__fit: ClassVar = {"sample_weight": False}
    __metadata_request__partial_fit: ClassVar = {"sample_weight": False}

    _MODEL_NAME: ClassVar[str]  # in stored records
    _FIT_CLASS: ClassVar[type[Fit]]
    _CONSTRAINTS: ClassVar[Mapping[str, Constraint]]
    _PROJECTION: ClassVar[MapBuilder]
    _ACCEPTS_WIDE_DASK: ClassVar[bool] = False  # without a d x d scatter
    n_components: Any
    n_features_in_: int

    def check_parameters(self, one_pass: bool = False) -> None:
        """Raise an error that names an invalid parameter, or one that needs a second pass."""
        check_constraints(self, self._CONSTRAINTS)

    def get_metadata_routing(self) -> Any:
        """The metadata requests. Weights reach `fit` only if `set_fit_request` asks for them."""
        routing = super().get_metadata_routing()
        for method in routing.fit, routing.partial_fit:
            if method.requests.get("sample_weight") is False:
                # Only an explicit request overrides the automatic one of scikit-learn's classes.
                method.add_request(param="sample_weight", alias=False)
        return routing

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.array_api_support, tags.input_tags.sparse = False, True
        return tags

    # Fitting

    def fit_scatter(self, scatter: Scatter) -> Self:
        """Fit to the samples that a :class:`gramian.Scatter` summarizes."""
        if not isinstance(scatter, Scatter):
            raise TypeError(f"expected the result of gramian.scatter, not {type(scatter).__name__}")
        self.check_parameters(one_pass=True)
        return self._fit_source(scatter, stores_scatter=True)

    def _solve(self, source: Source, declared_classes: Array | None) -> tuple[Fit, Scatter | None]:
        """The fit, and the scatter from which `partial_fit` can continue, if there is one."""
        raise NotImplementedError

    def _check_classes(self, classes: Array | None, declared_classes: Array | None) -> None:
        pass

    def _check_overflow(self, total: Scatter) -> None:
        """Reject a batch after which the model could never be solved."""

    def _check_n_components(self, n_features: int) -> None:
        if not isinstance(count := self.n_components or 0, str) and count > n_features:
            raise ValueError(f"n_components={count} is more than n_features={n_features}")

    def _read_source(self, X: Any, y: Any, sample_weight: Any, progress: bool) -> Source:
        self.check_parameters(one_pass=is_dask_collection(X))
        if not is_dask_collection(X):
            return read_first_input(X, y, sample_weight, show_progress=progress)
        from .._dask.wide import is_wide, read_wide_array

        self._check_n_components(read_first_input(make_example_row(X)).n_features)
        if self._ACCEPTS_WIDE_DASK and is_wide(X):
            return read_wide_array(X, sample_weight, progress)
        return scatter(X, y, sample_weight, progress=progress)

    def _fit_source(self, source: Source, stores_scatter: bool = False) -> Self:
        fit, total = self._solve(source, None)
        accumulator = ScatterAccumulator(total) if total else None
        state = EstimatorState(fit, accumulator, stores_scatter and total is not None)
        return self._set_fitted_state(state, source.n_features, source.column_labels)

    def _add_batch(
        self, X: Any, y: Any, sample_weight: Any, declared_classes: Array | None = None
    ) -> Self:
        self.check_parameters(one_pass=True)
        arguments = (make_example_row(X),) if is_dask_collection(X) else (X, y, sample_weight)
        with get_lock(self):
            if "_state" in self.__dict__ or not self._get_attribute_names().isdisjoint(
                self.__dict__
            ):
                data = read_later_input(self, *arguments, is_batch=True)
                accumulator = self._get_accumulator()
            else:
                data, accumulator = (
                    read_first_input(*arguments, is_batch=True),
                    ScatterAccumulator(),
                )
            self._check_n_components(data.n_features)
            batch: Source = scatter(X, y, sample_weight) if is_dask_collection(X) else data
            self._check_classes(batch.classes, declared_classes)
            accumulator = accumulator.add(batch)
            if not accumulator.buffer:  # buffered values are too small to overflow
                self._check_overflow(accumulator.compute_total())
            state = EstimatorState(None, accumulator, True, declared_classes)
            return self._set_fitted_state(state, data.n_features, data.column_labels)

    def _get_accumulator(self) -> ScatterAccumulator:
        if (accumulator := get_state(self.__dict__).accumulator) is None:
            raise ValueError(
                "partial_fit cannot add to this model, which has no scatter: fit makes none of "
                "wide or large data, and stores none. Pass the first batch to partial_fit too"
            )
        return accumulator

    def _set_fitted_state(self, state: EstimatorState, n_features: int, column_labels: Any) -> Self:
        fitted_attributes = state.fit.get_attributes() if state.fit else {}
        if names := as_feature_names(column_labels):
            fitted_attributes["feature_names_in_"] = np.asarray(names, object)
        elif column_labels:  # scikit-learn checks only text labels
            fitted_attributes["_column_labels"] = column_labels
        with get_lock(self):
            attributes = self.__dict__
            for name in {"feature_names_in_", "_column_labels"}.difference(fitted_attributes):
                attributes.pop(name, None)
            attributes.update(fitted_attributes, n_features_in_=n_features, _state=state)
            for name in self._get_attribute_names().intersection(attributes):
                if name not in fitted_attributes:
                    del attributes[name]
        return self

    # Reading the fit

    @classmethod
    @cache
    def _get_attribute_names(cls) -> frozenset[str]:
        return frozenset(f"{name}_" for name in cls._FIT_CLASS.PUBLIC_FIELDS)

    def _get_solved_attributes(self, required: tuple[str, ...] = ()) -> Attributes:
        """A snapshot of the attributes of one fit, which is solved now if it was deferred.

        Without a fit, users may have assigned those that are `required`.
        """
        attributes: Attributes = self.__dict__.copy()
        if "_state" not in attributes:
            check_is_fitted(self, required or "_state")
        elif attributes["_state"].fit is None:
            with get_lock(self):
                if (state := get_state(self.__dict__)).fit is None:
                    self.check_parameters(one_pass=True)
                    accumulator, source = self._get_accumulator().consolidate()
                    fit, _ = self._solve(source, state.declared_classes)
                    state = replace(state, fit=fit, accumulator=accumulator)
                    self.__dict__.update(fit.get_attributes() | self.__dict__, _state=state)
                return self.__dict__.copy()
        return attributes

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in self._get_attribute_names() and "_state" in self.__dict__:
                try:
                    attributes = self._get_solved_attributes()
                except (ValueError, MemoryError) as error:  # `hasattr` expects an AttributeError
                    raise NotFittedError(f"{name} cannot be found yet: {error}") from error
                if name in attributes:
                    return attributes[name]
            return object.__getattribute__(self, name)

    def __dir__(self) -> Iterable[str]:
        """scikit-learn's reads every property, and so would solve the model."""
        return object.__dir__(self)

    # Applying the fit

    def _read_input(self, X: Any, attributes: Attributes) -> LocalMatrix:
        has_fitted_shape = is_native_array(X) and X.shape[1:] == (attributes.get("n_features_in_"),)
        if has_fitted_shape and len(X) and "feature_names_in_" not in attributes:
            return DenseMatrix(X)
        return read_later_input(self, X)

    def _compute_scores(self, X: Any) -> Array:
        attributes = self._get_solved_attributes(self._PROJECTION.required)
        return self._project(self._read_input(X, attributes), attributes)

    def _project(self, data: LocalMatrix, attributes: Attributes) -> Array:
        projection, dtype = get_map(self._PROJECTION, attributes, data)
        try:
            scores: Array = projection.apply(data)
        except ValueError:  # the cause is in X, unless it is in an edited attribute
            require_finite(attributes, *self._PROJECTION.required, *self._PROJECTION.optional)
            raise
        return scores.astype(dtype, copy=False)

    def _inverse_transform(self, X: Any, builder: MapBuilder) -> Array:
        attributes = self._get_solved_attributes(builder.required)
        data: LocalMatrix
        if attributes.get("n_components_") == 0 and (shape := np.shape(X))[1:] == (0,):
            # read_matrix requires a column. A frame without columns has no dtype.
            data = DenseMatrix(X if is_native_array(X) else np.empty(shape, np.float32))
        else:
            data = read_matrix(X)
        return np.asarray(get_map(builder, attributes, data)[0].apply(data))

    # Storing and copying

    def __getstate__(self) -> Attributes:
        with get_lock(self):
            # Only a solved record can hold edits, or the exact bits that buffered samples give.
            accumulator = get_state(self.__dict__).accumulator
            has_edits = not self._get_attribute_names().isdisjoint(self.__dict__)
            if accumulator and (has_edits or not accumulator.merged):
                with suppress(ValueError):
                    self._get_solved_attributes()
            attributes = dict(super().__getstate__())
        if (state := attributes.pop("_state", None)) is None:
            return attributes
        record = state.accumulator.compute_total().to_record() if state.stores_scatter else {}
        record |= {
            "n_features": attributes.pop("n_features_in_"),
            "feature_names": attributes.pop("feature_names_in_", None),
            "column_labels": attributes.pop("_column_labels", None),
            "solved": state.fit is not None,
            "has_scatter": state.stores_scatter,
            "declared_classes": state.declared_classes,
        }
        if state.fit:
            record |= encode_fit(self._MODEL_NAME, state.fit.take_attributes(attributes))
        return pack_state(self._MODEL_NAME, attributes, record)

    def __setstate__(self, pickled_state: Attributes) -> None:
        attributes, record = unpack_state(self._MODEL_NAME, pickled_state)
        if record:
            state = EstimatorState(
                decode_fit(self._FIT_CLASS, record) if record["solved"] else None,
                ScatterAccumulator(Scatter.from_record(record)) if record["has_scatter"] else None,
                record["has_scatter"],
                record["declared_classes"],
            )
            self._set_fitted_state(state, record["n_features"], decode_column_labels(record))
        super().__setstate__(attributes)

    def __copy__(self) -> Self:
        """Unlike a stored model, a copy can continue wherever the model can."""
        duplicate = object.__new__(type(self))
        with get_lock(self):
            duplicate.__dict__.update(self.__dict__)
        return duplicate

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        duplicate = memo[id(self)] = copy.copy(self)
        duplicate.__dict__.update(copy.deepcopy(duplicate.__dict__, memo))
        return duplicate

    def _copy_for_tasks(self) -> Self:
        """A solved copy without the scatter, which later changes to the model do not reach."""
        with get_lock(self):
            fit = (
                get_state(self._get_solved_attributes()).fit if "_state" in self.__dict__ else None
            )
            duplicate = copy.copy(self)
        if fit:
            duplicate.__dict__["_state"] = EstimatorState(fit)
        return copy.deepcopy(duplicate).set_output(transform="default")  # type: ignore[no-any-return]


def get_state(attributes: Attributes) -> EstimatorState:
    return attributes.get("_state") or EstimatorState()


def get_map(builder: MapBuilder, attributes: Attributes, data: LocalMatrix) -> tuple[Any, DType]:
    """The map that the attributes define for this input, and the dtype of its output."""
    state = get_state(attributes)
    return state.maps.get_or_build(builder, attributes, state.fit, data.values)
