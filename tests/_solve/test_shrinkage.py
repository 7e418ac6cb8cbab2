"""Estimated shrinkage intensities, the default, and their effect on held-out accuracy."""

import gzip
from itertools import permutations, product

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import covariance, datasets, discriminant_analysis, metrics

from gramian import LinearDiscriminantAnalysis
from reference.discriminant import compute_residuals_and_means, fit_reference_lda, make_labeled_data


def compute_standardized_residuals(X, y):
    residuals = compute_residuals_and_means(X, y)[0]
    return residuals / residuals.std(axis=0)


def compute_ledoit_wolf_intensities(X, y):
    """Return the intensity from the samples, from the classes, and the per-class average."""
    Z = compute_standardized_residuals(X, y)
    groups = [Z[y == c] for c in np.unique(y)]
    pooled, sizes = Z.T @ Z / len(Z), [len(group) for group in groups]
    squared_distances = [((group.T @ group / len(group) - pooled) ** 2).sum() for group in groups]
    error = np.average(squared_distances, weights=sizes) / (len(groups) - 1)
    per_class = [covariance.ledoit_wolf_shrinkage(group, assume_centered=True) for group in groups]
    return (
        covariance.ledoit_wolf_shrinkage(Z, assume_centered=True),
        error / ((pooled - np.eye(len(pooled))) ** 2).sum(),
        np.average(per_class, weights=sizes),
    )


@pytest.mark.parametrize("shape", [(200, 10), (50, 30), (32, 90)])
@pytest.mark.parametrize("scale_difference", [0, 0.2, 3])
@pytest.mark.parametrize("shrinkage", ["auto", "oas"])
def test_estimated_intensity_matches_reference(shape, scale_difference, shrinkage):
    X, y = make_labeled_data(*shape)
    X *= (1 + scale_difference * y[:, None]) * np.logspace(-3, 3, shape[1])
    if shrinkage == "oas":
        expected = covariance.oas(compute_standardized_residuals(X, y), assume_centered=True)[1]
    else:
        from_samples, from_classes, per_class = compute_ledoit_wolf_intensities(X, y)
        is_undersampled = len(X) - len(set(y)) < 2 * X.shape[1]
        expected = (
            max(from_samples, min(from_classes, per_class)) if is_undersampled else from_samples
        )
    augmented = np.c_[X, np.full(len(X), 0.1)]  # a constant feature is not counted
    model = LinearDiscriminantAnalysis(shrinkage=shrinkage).fit(augmented, y)
    assert model.shrinkage_ == pytest.approx(expected, 1e-9)
    posterior = fit_reference_lda(X, y, None, expected, standardized=True).predict_log_proba(X)
    assert_allclose(model.predict_log_proba(augmented), posterior, 1e-7, 1e-7)


@pytest.mark.parametrize(("n_classes", "scale_difference"), [(400, 0), (2, 1)])
def test_auto_shrinkage_vanishes_with_many_small_or_few_heteroscedastic_classes(
    n_classes, scale_difference
):
    X, y = make_labeled_data(2000, 10, n_classes)
    X *= 1 + scale_difference * y[:, None]
    assert LinearDiscriminantAnalysis(shrinkage="auto").fit(X, y).shrinkage_ < 0.03


@pytest.mark.parametrize("d", [1, 2, 5, 300])
def test_auto_shrinkage_preserves_feature_equal_to_label(d):
    X, y = make_labeled_data(200, d, separation=0)
    X[:, 0] = y
    model = LinearDiscriminantAnalysis(shrinkage="auto").fit(X[:100], y[:100])
    assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("shrinkage", ["auto", "oas"])
def test_intensity_is_invariant_to_class_separation(shrinkage):
    X, y = make_labeled_data(30, 50)
    model = LinearDiscriminantAnalysis(shrinkage=shrinkage)
    expected = model.fit(X, y).shrinkage_
    assert model.fit(X + 1e5 * y[:, None], y).shrinkage_ == pytest.approx(expected, 1e-3)


@pytest.mark.parametrize(
    ("p", "degrees_of_freedom", "is_plain"),
    [(30, 20, False), (30, 299, False), (30, 300, True), (4, 15, False), (4, 16, True)],
)
def test_default_is_plain_with_many_samples_and_reports_its_ridge(p, degrees_of_freedom, is_plain):
    X, y = make_labeled_data(degrees_of_freedom + 3, p)
    augmented = np.c_[X, np.ones((len(X), 5))]  # constant features are not counted
    model = LinearDiscriminantAnalysis(store_covariance=True).fit(augmented, y)
    intensity = model.shrinkage_
    assert (intensity == 0) == is_plain
    posterior = fit_reference_lda(X, y, None, intensity, standardized=True).predict_log_proba(X)
    assert_allclose(model.predict_log_proba(augmented), posterior, 1e-7, 1e-7)
    within = np.cov(compute_residuals_and_means(X, y)[0].T, bias=True)
    expected = (1 - intensity) * within + intensity * np.diag(within.diagonal())
    assert_allclose(model.covariance_[:p, :p], expected, atol=1e-12)


@pytest.mark.parametrize(("n", "d"), [(9, 13), (40, 20), (200, 70), (400, 150)])
def test_default_intensity_matches_formula(n, d):
    """Direct solves and SciPy's t distribution, which the solver only approximates."""
    X, y = make_labeled_data(n, d, separation=2 / np.sqrt(d))
    residuals, means = compute_residuals_and_means(X, y)
    W, means = np.corrcoef(residuals.T), means / residuals.std(axis=0)
    counts, nu, w = np.bincount(y), n - 3, np.linalg.eigvalsh(W)[-min(d, n - 3) :]
    ridges, errors = np.geomspace(0.03 * min(w[0], 1), 10, 24), np.zeros(24)
    for (index, g), (a, b) in product(enumerate(ridges), permutations(range(3), 2)):
        u = np.linalg.solve(W + g * np.eye(d), delta := means[a] - means[b])
        f = nu - (df := np.sum(w / (w + g)))
        margin = u @ delta / 2 + np.log(counts[a] / counts[b]) / (1 + g) - n / f * df / counts[a]
        degrees = f**2 / (nu - len(w) + np.sum((g / (w + g)) ** 2))
        errors[index] += counts[a] * stats.t.sf(margin * f / np.sqrt(n * nu * u @ W @ u), degrees)
    expected = np.exp(np.average(np.log(ridges), weights=(errors.min() / errors) ** 10))
    intensity = LinearDiscriminantAnalysis().fit(X, y).shrinkage_
    assert intensity / (1 - intensity) == pytest.approx(expected, 0.1)


@pytest.mark.parametrize(("n", "d", "n_classes"), [(60, 20, 3), (300, 40, 100), (36, 1100, 4)])
def test_default_is_equal_for_fit_batches_and_dask(n, d, n_classes):
    X, y = make_labeled_data(n, d, n_classes, separation=0.3)
    expected, batched = LinearDiscriminantAnalysis().fit(X, y), LinearDiscriminantAnalysis()
    for indices in np.array_split(np.random.default_rng(0).permutation(n), 5):
        batched.partial_fit(X[indices], y[indices])
    for model in batched, LinearDiscriminantAnalysis().fit(da.from_array(X, (n // 3, -1)), y):
        assert model.shrinkage_ == pytest.approx(expected.shrinkage_, 1e-8)
        assert_allclose(model.predict_log_proba(X), expected.predict_log_proba(X), 1e-7, 1e-7)


@pytest.mark.parametrize("samples_per_class", [20, 31, 100])
def test_default_keeps_small_peak_on_large_baseline(samples_per_class):
    rng = np.random.default_rng(0)
    position, y = np.linspace(0, 1, 60), np.arange(1000) % 2
    baseline = rng.normal(size=(1000, 1)) + 0.3 * rng.normal(size=(1000, 1)) * position
    peak = 0.01 * y[:, None] * np.exp(-(((position - 0.5) / 0.05) ** 2))
    X = baseline + peak + 0.002 * rng.normal(size=(1000, 60))
    assert held_out_accuracy(LinearDiscriminantAnalysis(), X, y, samples_per_class, 5) > 0.97


def test_default_does_not_rely_on_feature_that_is_constant_by_chance():
    X = [[0, 0.0, 0.1], [0, 0.1, -0.1], [1, 5.0, 5.1], [1, 5.2, 4.9]]
    model = LinearDiscriminantAnalysis().fit(X, [0, 0, 1, 1])
    assert_array_equal(model.predict([[1, 0, 0], [0, 5, 5]]), [0, 1])


def test_default_is_finite_with_fraction_of_a_spare_sample():
    X, y = make_labeled_data(6, 3, 2)
    weights = [0.5] * 5 + [0.05]  # an effective count of 5.19, for 2 classes and 3 features
    assert 0 < LinearDiscriminantAnalysis().fit(X, y, weights).shrinkage_ < 1


def make_correlated_prices(rng, is_shifted):
    """Return two nearly collinear columns whose difference separates the shifted samples."""
    price = 100 + 20 * rng.normal(size=len(is_shifted))
    return np.c_[price, price + 2 * is_shifted + 0.5 * rng.normal(size=len(is_shifted))]


@pytest.mark.parametrize("first_column", [0, 1])
def test_default_is_plain_for_class_defined_by_group_of_categories(first_column):
    rng = np.random.default_rng(0)
    category = rng.integers(20, size=10_000)
    y = np.where(category < 10, 2, rng.integers(2, size=10_000))
    X = np.c_[np.eye(20)[category][:, first_column:], make_correlated_prices(rng, y == 1)]
    model = LinearDiscriminantAnalysis().fit(X[::2], y[::2])
    assert model.shrinkage_ == 0
    assert model.score(X[1::2], y[1::2]) > 0.97


def test_default_keeps_small_direction_with_balanced_weights_for_rare_class():
    rng = np.random.default_rng(0)
    y = (rng.random(40_000) < 0.002).astype(int)
    X = np.c_[rng.normal(size=(40_000, 30)), make_correlated_prices(rng, y)]
    model = LinearDiscriminantAnalysis().fit(X[::2], y[::2], 1 / np.bincount(y[::2])[y[::2]])
    assert metrics.balanced_accuracy_score(y[1::2], model.predict(X[1::2])) > 0.93


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("n_samples", [30, 50])
@pytest.mark.parametrize("resampling", ["tripled", "oversampled", "interpolated"])
def test_duplicated_or_interpolated_samples_preserve_accuracy(resampling, n_samples, method, dtype):
    X, y = datasets.load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    indices = (
        np.arange(3 * n_samples) % n_samples
        if resampling == "tripled"
        else rng.integers(n_samples, size=2000)
    )
    resampled = X[indices]
    if resampling == "interpolated":
        partners = [rng.choice(np.flatnonzero(y[:n_samples] == y[index])) for index in indices]
        resampled += rng.random((len(indices), 1)) * (X[partners] - resampled)
    model = getattr(LinearDiscriminantAnalysis(), method)(resampled.astype(dtype), y[indices])
    baseline_accuracy = (
        LinearDiscriminantAnalysis()
        .fit(X[:n_samples], y[:n_samples])
        .score(X[n_samples:], y[n_samples:])
    )
    assert model.score(X[n_samples:], y[n_samples:]) > baseline_accuracy - 0.03


@pytest.mark.parametrize("n_samples", [6, 9, 12])
def test_repeating_few_samples_does_not_reduce_shrinkage(n_samples):
    X, y = datasets.load_wine(return_X_y=True)
    indices = (np.array([0, 60, 130]) + np.arange(n_samples // 3)[:, None]).ravel()
    model = LinearDiscriminantAnalysis().fit(np.tile(X[indices], (50, 1)), np.tile(y[indices], 50))
    expected = LinearDiscriminantAnalysis().fit(X[indices], y[indices]).shrinkage_
    assert expected > 0
    assert_allclose(model.shrinkage_, expected)


def held_out_accuracy(model, X, y, samples_per_class, n_draws):
    scores = []
    for seed in range(n_draws):
        rng = np.random.default_rng(seed)
        train_indices = [
            rng.permutation(np.flatnonzero(y == c))[:samples_per_class] for c in np.unique(y)
        ]
        train = np.isin(np.arange(len(y)), np.concatenate(train_indices))
        scores.append(model.fit(X[train], y[train]).score(X[~train], y[~train]))
    return np.mean(scores)


def load_mnist(shared):
    def read_idx(name, header_size):
        compressed = (shared / "data" / "mnist" / f"t10k-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(compressed), np.uint8, offset=header_size)

    return read_idx("images-idx3", 16).reshape(-1, 784), read_idx("labels-idx1", 8)


@pytest.mark.parametrize(
    ("name", "samples_per_class", "n_draws", "target"),
    [("wine", 5, 20, 0.94), ("digits", 4, 20, 0.80), ("mnist", 30, 3, 0.74)],
)
@pytest.mark.slow
def test_held_out_accuracy_with_few_samples(request, name, samples_per_class, n_draws, target):
    if name == "mnist":
        X, y = load_mnist(request.getfixturevalue("shared"))
    else:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    default, auto, reference = (
        held_out_accuracy(model, X, y, samples_per_class, n_draws)
        for model in (
            LinearDiscriminantAnalysis(),
            LinearDiscriminantAnalysis(shrinkage="auto"),
            discriminant_analysis.LinearDiscriminantAnalysis("lsqr", "auto"),
        )
    )
    assert default >= target - 0.02
    assert auto >= reference - 0.01


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sizes", "n_draws"),
    [
        ("wine", [4, 7, 9, 10, 12, 20, 29, 32], 60),
        ("breast_cancer", [10, 20, 30, 35, 60, 100, 150, 160], 30),
        ("digits", [2, 4, 8, 11, 13, 16, 30, 60, 70], 10),
        ("mnist", [60, 120, 140, 300, 700], 1),
    ],
)
def test_default_accuracy_grows_with_samples_and_is_no_worse_than_unshrunk(
    request, name, sizes, n_draws
):
    if name == "mnist":
        X, y = load_mnist(request.getfixturevalue("shared"))
    else:
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    default, unshrunk = (
        np.array([held_out_accuracy(model, X, y, size, n_draws) for size in sizes])
        for model in (LinearDiscriminantAnalysis(), LinearDiscriminantAnalysis(shrinkage=0))
    )
    assert (np.maximum.accumulate(default) - default).max() < 0.01
    assert (unshrunk - default).max() < 0.005
