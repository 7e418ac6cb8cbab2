"""Property tests: each public function matches the reference or raises a descriptive error."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.linalg import orth

import gramian
from reference.discriminant import compute_residuals_and_means
from reference.layouts import DTYPES, LAYOUTS, is_single_precision, make_random_matrix
from reference.pca import center_columns, compute_reference_pca
from reference.scatter import assert_close, assert_same_scatter, compute_class_scatter

seeds = st.integers(0, 2**16)
sizes = st.integers(1, 3) | st.integers(4, 40)
CONTAINERS = {
    **LAYOUTS,
    "list": np.ndarray.tolist,
    "object": lambda X: X.astype(object),
    "long_double": lambda X: X.astype(np.longdouble),
    "empty_mask": lambda X: np.ma.array(X, mask=np.zeros(X.shape, bool)),
}


@st.composite
def draw_unusual_array(draw):
    """Draw a matrix in an unusual layout or container, and an ndarray of the same values."""
    n, d = draw(sizes), draw(sizes)
    X = make_random_matrix((n, d), draw(st.sampled_from(DTYPES)), draw(seeds))
    form = draw(st.sampled_from([*CONTAINERS, "one_row", "one_column", "one_value", "windows"]))
    if form in CONTAINERS:
        X_input = CONTAINERS[form](X)
        return X_input, X.astype(float) if form in {"list", "object", "long_double"} else X
    if form == "windows":
        X_input = np.lib.stride_tricks.sliding_window_view(X.ravel()[: n + d - 1], d)
    else:
        part = {"one_row": X[:1], "one_column": X[:, :1], "one_value": X[0, 0]}[form]
        X_input = np.broadcast_to(part, (n, d))
    return X_input, X_input.copy()


def make_labels(X):
    return np.arange(len(X)) % 3


def select_tolerance(X, float64_tolerance, float32_tolerance):
    return float32_tolerance if is_single_precision(X) else float64_tolerance


# A check calls one public function on X_input = X * scale, and compares with the reference on X.


def check_center(X_input, X, scale=1.0):
    result, mean = gramian.center(X_input)
    tolerance = select_tolerance(X, 1e-13, 1e-6)
    spacing = float(np.finfo(mean.dtype).smallest_subnormal)
    for actual, expected in [(result, center_columns(X)), (mean, X[0] - center_columns(X)[0])]:
        magnitude = np.abs(X.astype(float)).max() + 2 * spacing / scale / tolerance
        assert_close(actual.astype(float) / scale, expected, tolerance, magnitude)


def check_gram(X_input, X, scale=1.0):
    expected = center_columns(X) @ center_columns(X).T
    result = gramian.gram(X_input) / scale / scale
    assert_close(result, expected, select_tolerance(X, 1e-13, 1e-6), np.linalg.norm(expected))


def check_scatter(X_input, X, scale=1.0):
    result = gramian.scatter(X_input, make_labels(X))
    expected = compute_class_scatter(X, make_labels(X))
    tolerance = select_tolerance(X, 1e-13, 1e-6)
    assert_close(result.total / scale / scale, expected.total, tolerance, expected.total.trace())
    if scale == 1:
        assert_same_scatter(result, expected, tolerance)


def check_scores(scores, eigenvalues, X):
    """Assert that the full set of scores preserves the Gram matrix and is uncorrelated."""
    expected, tolerance = compute_reference_pca(X)[0], select_tolerance(X, 1e-10, 1e-4)
    assert_close(eigenvalues[: len(expected)], expected, tolerance)
    assert_close(scores @ scores.T, center_columns(X) @ center_columns(X).T, tolerance, expected[0])
    assert_close(scores.T @ scores, np.diag(eigenvalues), tolerance, expected[0])


def check_eigenface(X_input, X, scale=1.0):
    model = gramian.EigenFace(2).fit(X_input)
    model.n_components = len(X)
    eigenvalues = model.eigvals[::-1].astype(float) / scale / scale
    check_scores(model.transform(X_input)[:, ::-1].astype(float) / scale, eigenvalues, X)


def check_pca(X_input, X, scale=1.0):
    if len(X) == 1:
        with pytest.raises(ValueError, match="1 sample"):
            gramian.PCA().fit(X_input)
        return
    model = gramian.PCA().fit(X_input)
    eigenvalues = model.explained_variance_.astype(float) / scale / scale * (len(X) - 1)
    check_scores(model.transform(X_input).astype(float) / scale, eigenvalues, X)


def drop_within_null_space(X):
    """The scores of X along the directions that LDA keeps with fewer samples than features."""
    residuals, _ = compute_residuals_and_means(X, make_labels(X))
    deviations = np.linalg.norm(residuals, axis=0)
    varies = deviations > 1e-12 * np.abs(center_columns(X)).max()
    standardized = center_columns(X)[:, varies] / deviations[varies]
    row_space = orth((residuals[:, varies] / deviations[varies]).T, rcond=1e-10)
    return np.c_[standardized @ row_space, center_columns(X)[:, ~varies]]


def check_separation(scores, X, tolerance):
    """Assert that scores[:, 0] maximizes between / total scatter, which is basis-invariant."""
    assert np.isfinite(scores).all()
    if len(X) - 3 < X.shape[1]:
        X = drop_within_null_space(X)
    basis, singular_values, _ = np.linalg.svd(center_columns(X), full_matrices=False)
    if singular_values[0] == 0:
        assert not np.ptp(scores, axis=0).any()
        return
    is_nonzero = singular_values > 1e-12 * singular_values[0]
    assume(singular_values[is_nonzero][-1] > 1e-2 * singular_values[0])
    max_ratio = np.linalg.eigvalsh(
        compute_class_scatter(basis[:, is_nonzero], make_labels(X)).between
    )[-1]
    actual = compute_class_scatter(scores[:, :1] / np.abs(scores[:, 0]).max(), make_labels(X))
    assert_close(actual.between / actual.total, [[max_ratio]], tolerance, 1)


def make_lda(X_input, d_disc=2):
    import pandas as pd

    return gramian.LDA(pd.DataFrame(X_input, copy=False).assign(Label=make_labels(X_input)), d_disc)


def check_lda(X_input, X, scale=1.0):
    is_native = not isinstance(X_input, np.ndarray) or X_input.dtype.isnative  # required by pandas
    model = make_lda(X_input if is_native else X)
    assert_close(
        model.transform(X_input), model.disc(), 1e-13, np.abs(X.astype(float)).max() * scale
    )
    check_separation(model.disc().T / scale, X, 1e-7)


def check_discriminant_analysis(X_input, X, scale=1.0):
    model, y = gramian.LinearDiscriminantAnalysis(shrinkage=0), make_labels(X)
    if len(X) == 1:
        with pytest.raises(ValueError, match=r"class|sample"):
            model.fit(X_input, y)
        return
    probabilities = model.fit(X_input, y).predict_proba(X_input)
    assert_close(probabilities.sum(axis=1), np.ones(len(X)), 1e-5)
    assert_close(
        probabilities[np.arange(len(X)), model.predict(X_input)], probabilities.max(axis=1), 1e-3
    )
    check_separation(model.transform(X_input).astype(float), X, select_tolerance(X, 1e-7, 1e-3))


CHECKS = [
    check_center,
    check_gram,
    check_scatter,
    check_eigenface,
    check_pca,
    check_lda,
    check_discriminant_analysis,
]
parametrize_checks = pytest.mark.parametrize("check", CHECKS)


@parametrize_checks
@given(draw_unusual_array())
def test_unusual_arrays_match_contiguous_arrays(check, arrays):
    X_input, X = arrays
    check(X_input, X)
    assert np.array_equal(np.asarray(X_input, X.dtype), X)


EXTREME_EXPONENTS = {
    "f4": [-149, -140, -126, -100, -75, -64, -55, -50, 50, 55, 60, 64, 100, 120, 124],
    "f8": [-1074, -1060, -1022, -700, -537, -511, -465, -460, 485, 490, 495, 511, 700, 1015, 1020],
}


# Sums of squares are accumulated in float64, and must lie in this range for every input dtype.
MIN_SUM_OF_SQUARES, MAX_SUM_OF_SQUARES = 1e-280, 1e300
# A returned variance must exceed the smallest normal number of its dtype by this factor.
UNDERFLOW_MARGIN = 1e4
# LDA raises a zero within-class variance to this fraction of the between-class variance.
WITHIN_VARIANCE_FLOOR = 1e-9


def is_in_supported_range(check, X, scale):
    """Return whether the function that `check` calls must succeed on X * scale."""
    # Python floats overflow to infinity and underflow to zero in products, without a warning.
    dtype_min, dtype_max = float(np.finfo(X.dtype).tiny), float(np.finfo(X.dtype).max)
    centered = center_columns(X)
    if not centered.any():
        return True
    max_difference = float(np.ptp(X, axis=0).max()) * scale
    if check is check_center:  # needs no squares, only the column sums of differences
        return len(X) * max_difference < dtype_max

    column_variances = centered.var(axis=0)
    min_variance = float(column_variances[column_variances > 0].min()) * scale * scale
    sum_of_squares = float(np.square(centered).sum()) * scale * scale
    # The range check adds the squared distance between class means, at most 2 * sum_of_squares.
    if not (min_variance > MIN_SUM_OF_SQUARES and 3 * sum_of_squares < MAX_SUM_OF_SQUARES):
        return False

    eigenvalues = compute_reference_pca(X)[0]
    if check in (check_pca, check_eigenface):  # the variances are returned in X.dtype
        largest = float(eigenvalues[0]) * scale * scale
        return largest / len(X) > UNDERFLOW_MARGIN * dtype_min and largest < dtype_max
    if check is check_discriminant_analysis:  # scalings_ and X - xbar_ are in X.dtype
        smallest = float(eigenvalues[eigenvalues > 1e-20 * eigenvalues[0]][-1]) * scale * scale
        max_scaling = (WITHIN_VARIANCE_FLOOR * smallest / len(X)) ** -0.5
        return max_scaling < dtype_max / 2 and max_difference < dtype_max
    return True  # gram, scatter and LDA return float64


@parametrize_checks
@pytest.mark.parametrize("dtype", EXTREME_EXPONENTS)
@settings(max_examples=settings().max_examples // 4)  # each example runs every exponent
@given(n=st.integers(4, 30), d=sizes, seed=seeds)
def test_values_near_overflow_and_underflow(check, dtype, n, d, seed):
    """In the supported range a call must be accurate. Outside it, it may raise instead."""
    X = np.random.default_rng(seed).integers(-15, 16, (n, d)).astype(dtype)
    scales = [2.0**exponent for exponent in EXTREME_EXPONENTS[dtype]]
    supported_scales = [scale for scale in scales if is_in_supported_range(check, X, scale)]
    assert min(supported_scales) < 1 < max(supported_scales)
    for scale in scales:
        try:
            check((X.astype(float) * scale).astype(dtype), X, scale)
        except ValueError as error:
            is_range_error = "overflow" in str(error) or "underflow" in str(error)
            if scale in supported_scales or not is_range_error:
                error.add_note(f"scale = 2 ** {np.log2(scale):.0f}")
                raise


def make_fitted_model(kind):
    X = make_random_matrix((9, 4), "f8")
    return {
        "EigenFace": lambda: gramian.EigenFace(2).fit(X),
        "LDA": lambda: make_lda(X),
        "PCA": lambda: gramian.PCA(2).fit(X),
        "Fisher": lambda: gramian.LinearDiscriminantAnalysis().fit(X, make_labels(X)),
    }[kind]()


FITS = {
    "center": gramian.center,
    "gram": gramian.gram,
    "uncentered gram": lambda X: gramian.gram(X, center=False),
    "scatter": lambda X: gramian.scatter(X).mean,
    "EigenFace.fit": lambda X: gramian.EigenFace(2).fit(X),
    "PCA.fit": lambda X: gramian.PCA(1).fit(X),
    "Fisher.fit": lambda X: gramian.LinearDiscriminantAnalysis().fit(X, make_labels(X)),
}
TRANSFORMS = {
    "LDA.transform": lambda X: make_fitted_model("LDA").transform(X),
    "PCA.transform": lambda X: make_fitted_model("PCA").transform(X),
    "PCA.score": lambda X: make_fitted_model("PCA").score(X),
    "Fisher.transform": lambda X: make_fitted_model("Fisher").transform(X),
    "Fisher.predict": lambda X: make_fitted_model("Fisher").predict(X),
}
CALLS = (
    FITS
    | TRANSFORMS
    | {"EigenFace.transform": lambda X: make_fitted_model("EigenFace").transform(X)}
)


def make_matrix_with_entry(value):
    X = make_random_matrix((6, 4), "f8").astype(object)
    X[4, 2] = value
    return X


NOT_REAL_MATRICES = {
    "complex": (np.ones((6, 4), complex), "complex"),
    "complex object": (make_matrix_with_entry(1j), "complex"),
    "text": (np.full((6, 4), "1.5 m"), "text"),
    "text object": (make_matrix_with_entry("1.5 m"), "text"),
    "other object": (make_matrix_with_entry({}), "not a number"),
    "huge integer": (make_matrix_with_entry(10**400), "too large"),
    "dates": (np.zeros((6, 4), "M8[s]"), "datetime64"),
    "date object": (make_matrix_with_entry(np.datetime64("2020")), "datetime64"),
    "records": (np.zeros((6, 4), "f8,f8"), "not real numbers"),
    "masked": (np.ma.array(np.ones((6, 4)), mask=np.eye(6, 4)), "masked"),
    "masked rows": (list(np.ma.array(np.ones((6, 4)), mask=np.eye(6, 4))), "masked"),
    "ragged": ([[1.0] * 4] * 5 + [[1.0]], "rectangular"),
    "no columns": (np.empty((6, 0)), "0 feature"),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_non_real_matrix_error_reports_cause(call):
    for X, message in NOT_REAL_MATRICES.values():
        with pytest.raises((TypeError, ValueError), match=message):
            call(X)


@pytest.mark.parametrize("call", FITS.values(), ids=FITS)
def test_fit_requires_nonempty_2d_input(call):
    with pytest.raises(ValueError, match=r"0 sample|no rows"):
        call(np.empty((0, 4)))
    for shape in [(6,), (6, 2, 2)]:
        with pytest.raises(ValueError, match="2D array"):
            call(np.ones(shape))


@pytest.mark.parametrize("name", [*FITS, *TRANSFORMS])
@given(
    n=st.integers(4, 70),
    dtype=st.sampled_from(["f2", "f4", "f8"]),
    layout=st.sampled_from(list(LAYOUTS)),
    value=st.sampled_from([np.nan, np.inf, -np.inf]),
    flat_index=seeds,
)
def test_first_non_finite_value_is_located(name, n, dtype, layout, value, flat_index):
    X = make_random_matrix((n, 4), dtype)
    row, column = divmod(flat_index % X.size, 4)
    X[-1, -1], X[row, column] = np.nan, value
    value_name = "NaN" if np.isnan(value) else "infinity"
    with pytest.raises(ValueError, match=f"{value_name} in row {row}, column {column}"):
        CALLS[name](LAYOUTS[layout](X))


@given(draw_unusual_array(), seeds)
def test_scatters_of_any_partition_sum_to_full_scatter(arrays, seed):
    _, X = arrays
    rng = np.random.default_rng(seed)
    y, weights = rng.integers(4, size=len(X)), rng.integers(4, size=len(X)) / 2
    weights[0] = 1
    parts = np.split(rng.permutation(len(X)), np.sort(rng.integers(len(X) + 1, size=3)))
    batches = [(X[part], y[part], weights[part]) for part in parts]
    for result in (sum(gramian.scatter(*batch) for batch in batches), gramian.scatter(batches)):
        assert_same_scatter(
            result, compute_class_scatter(X, y, weights), select_tolerance(X, 1e-13, 1e-6)
        )
