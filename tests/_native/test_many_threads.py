"""Every partitioning of work among threads, compared with NumPy."""

import time

import numpy as np
import pytest

import gramian
from gramian._native import core
from reference.layouts import LAYOUTS, make_random_matrix
from reference.scatter import assert_close

TOLERANCE = {"u1": 1e-13, "f4": 1e-6, "f8": 1e-13}


@pytest.fixture(params=[1, 2, 7, 64], ids=lambda count: f"{count}threads")
def thread_count(request):
    previous_count = gramian.info()["threads"]
    core.set_thread_count(request.param)
    yield request.param
    core.set_thread_count(previous_count)


@pytest.mark.parametrize(
    ("n_samples", "n_features", "n_classes", "dtype"),
    [
        (1300, 150, 1, "f8"),  # fewer chunks than threads
        (30_000, 20, 3, "f4"),  # one partial sum per thread
        (3100, 601, 5, "f4"),  # shared output, with per-thread class sums
        (5000, 601, 5, "u1"),
        (2500, 530, 1200, "f8"),  # too many classes for per-thread sums
        (731, 1501, 1, "f4"),  # exceeds the cache: an odd number of chunks, taken in pairs
        (2000, 1501, 2, "u1"),
    ],
)
def test_scatter_matches_numpy_and_is_deterministic(
    thread_count, n_samples, n_features, n_classes, dtype
):
    X, y = make_random_matrix((n_samples, n_features), dtype), np.arange(n_samples) % n_classes
    result = gramian.scatter(X, y)
    values = X.astype(float)
    means = np.array([values[y == label].mean(axis=0) for label in range(n_classes)])
    deviations = values - means[y]
    assert_close(result.within, deviations.T @ deviations, TOLERANCE[dtype])
    assert_close(result.mean, values.mean(axis=0), TOLERANCE[dtype], np.abs(values).max())
    assert np.array_equal(result.within, gramian.scatter(X, y).within)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("n_samples", "n_features", "n_outputs"),
    [
        (2, 3000, 301),  # one row at a time, in chunks
        (9, 20_000, 11),  # split along the inner dimension
        (13, 300, 1203),  # the weights are read in place, except for the last columns
        (150, 200, 701),  # rectangular blocks
        (3000, 7, 700),  # small inner dimension
    ],
)
def test_projection_matches_numpy(thread_count, n_samples, n_features, n_outputs, dtype):
    X = make_random_matrix((n_samples, n_features), dtype)
    mean, bias = (X[0], np.full(n_features, 0.25)), np.arange(n_outputs) / n_outputs
    centered = X.astype(float) - X[0] - 0.25
    for layout in ("page_end", "page_end_fortran"):
        weights = LAYOUTS[layout](make_random_matrix((n_features, n_outputs), dtype, seed=2))
        result, finite = core.project(X, mean, weights, bias, X.dtype)
        magnitude = (np.abs(centered) @ np.abs(weights)).max()
        assert finite
        assert_close(result, centered @ weights + bias, TOLERANCE[dtype], magnitude)


@pytest.mark.parametrize("n_samples", [3, 40, 2500])
def test_classify_returns_first_maximum(thread_count, n_samples):
    """Scores are integers, so they are exact, and many of them tie."""
    rng = np.random.default_rng(0)
    X, weights = rng.integers(-2, 3, (n_samples, 6)) * 1.0, rng.integers(-2, 3, (6, 1500)) * 1.0
    mean, bias = (np.ones(6), np.ones(6)), rng.integers(3, size=1500) * 1.0
    class_indices, finite = core.classify(X, mean, weights, bias, X.dtype)
    assert finite
    assert np.array_equal(class_indices, ((X - 2) @ weights + bias).argmax(axis=1))
    weights[0, -1] = np.nan
    assert not core.classify(X, mean, weights, bias, X.dtype)[1]


@pytest.mark.parametrize("thread_count", [16], indirect=True)
def test_thread_simulation_matches_threaded_result(thread_count):
    X = make_random_matrix((20_000, 300), "f8")
    expected = gramian.scatter(X).total
    initial_saved, start = core.get_simulated_seconds_saved(), time.perf_counter()
    core.simulate_threads(on=True)
    try:
        simulated = gramian.scatter(X).total
    finally:
        core.simulate_threads(on=False)
    # Sixteen threads can save no more than fifteen sixteenths of the time.
    seconds_saved = core.get_simulated_seconds_saved() - initial_saved
    assert 0 < seconds_saved < (time.perf_counter() - start) * 15 / 16
    assert np.array_equal(simulated, expected)
