import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gramian import center, gram, scatter
from reference.layouts import make_random_matrix
from reference.pca import center_columns
from reference.scatter import assert_close, assert_same_scatter, compute_class_scatter

ARRAY_ATTRIBUTES = ["classes", "counts", "means", "mean", "within", "between", "total"]


@pytest.fixture
def X():
    return make_random_matrix((60, 4), "f8")


@pytest.fixture
def y():
    return np.arange(60) // 20


def test_within_plus_between_equals_total(X, y):
    result = scatter(X, y)
    assert_close(result.within + result.between, center_columns(X).T @ center_columns(X), 1e-13)
    assert repr(result) == "<Scatter of 60 rows, 4 features, 3 classes>"


def test_unlabeled_samples_form_one_class(X):
    result = scatter(X)
    assert result.classes is None
    assert not result.between.any()
    assert_same_scatter(result, compute_class_scatter(X))


def test_weights_are_frequencies(X, y):
    weights = np.arange(60) % 4 * (y != 1)
    X[weights == 0] = np.nan
    result = scatter(X, y, weights)
    assert_array_equal(result.classes, [0, 2])
    assert_same_scatter(result, compute_class_scatter(X.repeat(weights, 0), y.repeat(weights)))


@pytest.mark.parametrize(
    "classes",
    [
        np.array([127, -128, 0], "i1"),
        np.array([2**64 - 1, 2**64 - 3, 2**64 - 2], "u8"),
        np.array([-(2**63), 2**63 - 1, 5]),
        np.array([True, False, True]),
        np.array([0.5, -1, np.inf]),
        np.array(["b", "a", "ab"]),
        np.array([b"b", b"a", b""]),
        np.array(["b", "a", "ab"], object),
        np.array(["2020-02", "2020-01", "1999-01"], "M8[ns]"),
        pd.array(["b", "a", "c"], "string"),
        pd.array([3, 1, 2], "Int64"),
        pd.Categorical(["b", "a", "c"], ["c", "unused", "b", "a"]),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_labels_of_any_dtype_are_sorted_and_merged(X, y, classes):
    labels = classes[y]
    expected = compute_class_scatter(X, np.asarray(labels))
    merged = scatter(X[:30], labels[:30]) + scatter(X[30:], labels[30:])
    for result in (scatter(X, labels), scatter(X, pd.Series(labels)), merged):
        assert_array_equal(result.classes, expected.classes)
        assert_same_scatter(result, expected)


def test_merge_distinguishes_labels_that_collide_in_float64(X):
    a, b = scatter(X[:1], np.array([2**60 + 1], "i8")), scatter(X[1:2], np.array([2**60], "u8"))
    assert (a + b).classes.tolist() == [2**60, 2**60 + 1]


def test_label_list_distinguishes_labels_that_collide_in_float64(X):
    labels = [-1, 2**63 + 1, 2**63 + 2]
    assert scatter(X[:3], labels).classes.tolist() == labels


@pytest.mark.parametrize(
    ("dtype", "offset", "tolerance"), [("f4", 1e4, 1e-6), ("f8", 1.7e9, 1e-13)]
)
def test_merging_single_samples_is_accurate_at_large_offsets(X, y, dtype, offset, tolerance):
    X = (X + offset).astype(dtype)
    merged = sum(scatter(row[None], [label]) for row, label in zip(X, y, strict=True))
    assert_same_scatter(merged, compute_class_scatter(X, y), tolerance)


@pytest.mark.parametrize("batch_size", [700, 1500])
def test_batches_with_subsets_of_many_classes_merge(batch_size):
    X = make_random_matrix((6000, 3), "f8") + 1e6
    y = np.random.default_rng(0).integers(2000, size=6000)
    batches = ((X[i : i + batch_size], y[i : i + batch_size]) for i in range(0, 6000, batch_size))
    assert_same_scatter(scatter(batches), compute_class_scatter(X, y))


def test_counts_exceed_int32_range(X):
    merged = scatter(X)
    for _ in range(33):
        merged += merged
    assert merged.counts == [60 * 2**33]
    assert_close(merged.total / 2**33, compute_class_scatter(X).total, 1e-13)


def test_empty_scatter_is_additive_identity(X, y):
    for empty in (scatter(X[:0]), scatter(X[:0], y[:0]), scatter(X, y, 0)):
        assert_array_equal(empty.total, np.zeros((4, 4)))
        assert_same_scatter(empty + scatter(X, y) + empty, compute_class_scatter(X, y))


def test_batches_may_reuse_one_buffer(X, y):
    def generate_batches():
        samples, labels, weights = np.empty((6, 4)), np.empty(6, int), np.empty(6)
        for indices in np.arange(60).reshape(10, 6):
            samples[:], labels[:], weights[:] = X[indices], y[indices], indices + 1
            yield samples, labels, weights

    assert_same_scatter(scatter(generate_batches()), compute_class_scatter(X, y, np.arange(1, 61)))


@pytest.mark.parametrize("clone", [lambda s: s, lambda s: pickle.loads(pickle.dumps(s))])
def test_scatter_is_immutable_and_picklable(X, y, clone):
    expected, result = compute_class_scatter(X, y), clone(scatter(X, y))
    X[:], y[:] = 0, 0
    for name in ARRAY_ATTRIBUTES:
        with pytest.raises(AttributeError):
            setattr(result, name, None)
        with pytest.raises(ValueError, match="read-only"):
            getattr(result, name)[0] = 1
    assert_same_scatter(result, expected)


def test_column_names_are_preserved_and_compared(X):
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert (scatter(X) + scatter(frame)).feature_names == tuple("abcd")
    with pytest.raises(ValueError, match="'c' stands where earlier rows have 'b'"):
        scatter(frame) + scatter(frame[list("acbd")])
    frame.loc[3, "c"] = np.nan
    for function in (center, gram, scatter):
        with pytest.raises(ValueError, match="NaN in row 3, column 'c'"):
            function(frame)


IDENTITY = np.eye(3)


@pytest.mark.parametrize(
    ("a", "b", "error", "message"),
    [
        ((IDENTITY,), (IDENTITY[:, :2],), ValueError, "2 features cannot join rows of 3"),
        ((IDENTITY,), (IDENTITY, [1, 2, 3]), ValueError, "with labels"),
        ((IDENTITY, [1, 2, 3]), (IDENTITY, list("123")), TypeError, "cannot be put in order"),
        (([[1e200]],), ([[-1e200]],), ValueError, "overflows"),
        (([[1e200]], [0]), ([[-1e200]], [1]), ValueError, "overflows"),
        (([[1e-200]],), ([[-1e-200]],), ValueError, "underflow"),
    ],
)
def test_incompatible_merge_error_reports_cause(a, b, error, message):
    a, b = scatter(*a), scatter(*b)
    with pytest.raises(error, match=message):
        a + b


@pytest.mark.parametrize(
    ("y", "weights", "error", "message"),
    [
        ([1, 2], None, ValueError, "each of 3 rows"),
        ([[1], [1, 2], [3]], None, ValueError, "ragged"),
        ([1, np.nan, 2], None, ValueError, "missing label in row 1"),
        (["a", np.nan, "b"], None, ValueError, "missing label in row 1"),
        ([["a"], [np.nan], ["b"]], None, ValueError, "missing label in row 1"),
        ([b"a", np.nan, b"b"], None, ValueError, "missing label in row 1"),
        (["a", "b", None], None, ValueError, "missing label in row 2"),
        (pd.Series([1, None, 2], dtype="Int64"), None, ValueError, "missing label in row 1"),
        (np.array([0, "NaT", 1], "M8[s]"), None, ValueError, "missing label in row 1"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), None, ValueError, "missing label in row 1"),
        ([1, "1", 2], None, TypeError, "cannot be put in order"),
        (None, [1, 1], ValueError, "3 rows"),
        (None, [1, -1, 1], ValueError, "row 1 has -1"),
        (None, [1, 1, np.nan], ValueError, "row 2 has nan"),
    ],
)
def test_invalid_labels_and_weights_error_reports_cause(y, weights, error, message):
    with pytest.raises(error, match=message):
        scatter(IDENTITY, y, weights)


def test_invalid_batch_error_reports_index(X):
    with pytest.raises(ValueError, match=r"batch 2: .*NaN"):
        scatter([X, X, X * np.nan])


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_center_succeeds_when_squares_are_out_of_range(X, scale):
    assert_close(center(X * scale)[0] / scale, center_columns(X), 1e-13)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_center_raises_when_result_overflows(dtype):
    with pytest.raises(ValueError, match="overflows"):
        center(np.array([[1], [1], [1], [-1]], dtype) * np.finfo(dtype).max)


@pytest.mark.parametrize("function", [center, gram, scatter])
def test_memory_error_reports_required_size(function):
    with pytest.raises(MemoryError, match=r"needs 800\.0 TB"):
        function(np.broadcast_to(1.0, (10**7, 10**7)))
