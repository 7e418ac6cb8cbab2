"""Products in 16-bit integers: exact for integers, and unbiased for quantized floats."""

import numpy as np
import pytest

import gramian
from gramian._native import core
from reference.layouts import LAYOUTS
from reference.scatter import (
    assert_close,
    assert_same_scatter,
    compute_class_scatter,
    compute_exact_gram,
    compute_exact_total_scatter,
    compute_integer_gram,
)

pytestmark = pytest.mark.usefixtures("backend")

CHUNK_DEPTH = 480  # rows that share a quantization step size


def check_integer_products(X):
    """X is tall. Nothing is rounded until the mean is subtracted."""
    assert np.array_equal(gramian.gram(X.T, center=False), compute_integer_gram(X.T).astype(float))
    assert_close(gramian.gram(X.T), compute_exact_gram(X.T), 1e-13)
    assert_close(gramian.scatter(X).total, compute_exact_total_scatter(X), 1e-13)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", ">i2", "u4", "i4", "u8", "i8"])
def test_integer_dtypes_support_int16_product_if_kernel_has_one(dtype):
    assert core.supports_int16_product(np.zeros((2, 3), dtype)) is core.has_int16_product()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_float_dtypes_do_not_support_int16_product(dtype):
    assert not core.supports_int16_product(np.zeros((2, 3), dtype))


@pytest.mark.parametrize("dtype", ["u2", "i2"])
@pytest.mark.parametrize("bits", range(9, 17))
def test_integer_products_are_exact_for_9_to_16_bits(bits, dtype):
    levels = np.random.default_rng(bits).integers(2**bits, size=(1001, 35))
    check_integer_products((levels - 2 ** (bits - 1) * (dtype == "i2")).astype(dtype))


@pytest.mark.parametrize("run_length", [480, 240, 120, 60, 30, 10, 2])
def test_integer_products_are_exact_at_each_accumulator_overflow_limit(run_length):
    signs = np.resize([1, -1], (1000, 1)) * np.resize([1, 1, -1], 49)
    for norm in (46_299, 46_341 + run_length):
        check_integer_products((signs * min(int(norm / run_length**0.5), 32_767)).astype("i2"))


@pytest.mark.parametrize("value", [32_766, -32_768, 40_000, 2**24 + 1, -(2**25)])
def test_integer_products_are_exact_with_large_value_in_last_row(value):
    X = np.random.default_rng(0).integers(-300, 300, (1500, 50), "i4")
    X[-1, 17] = value
    check_integer_products(X)


@pytest.mark.parametrize("offset", [2**23 - 500, 2**24 - 100, 2**40])
def test_integer_products_are_accurate_with_large_offset(offset):
    X = np.random.default_rng(0).integers(300, size=(600, 33))
    assert_close(gramian.scatter(X + offset).total, compute_exact_total_scatter(X), 1e-13)
    assert_close(gramian.gram(X.T + offset), compute_exact_gram(X.T), 1e-13)


@pytest.mark.parametrize("layout", ["page_end", "page_end_fortran", "swapped"])
def test_integer_products_are_exact_at_panel_and_chunk_boundaries(layout):
    rng = np.random.default_rng(0)
    for shape in [(1, 32), (17, 47), (479, 48), (480, 127), (481, 129), (962, 65), (33, 290)]:
        X = LAYOUTS[layout](
            rng.integers(np.resize([4096, 300, 20_000], shape[1]), size=shape, dtype="u2")
        )
        assert np.array_equal(
            gramian.gram(X.T, center=False), compute_integer_gram(X.T).astype(float)
        )
        y = rng.integers(3, size=len(X))
        assert_same_scatter(gramian.scatter(X, y), compute_class_scatter(X, y))


def make_normal(rng, shape):
    return rng.standard_normal(shape, np.float32)


def make_with_outliers(rng, shape):
    X = make_normal(rng, shape)
    X[[7, -1], [0, -1]] = 1e5, -300
    return X


FLOAT_GENERATORS = {
    "normal": make_normal,
    "column-major": lambda rng, shape: np.asfortranarray(make_normal(rng, shape)),
    "float16": lambda rng, shape: make_normal(rng, shape).astype("f2"),
    "mixed scales": lambda rng, shape: (
        make_normal(rng, shape) * np.logspace(-9, 9, shape[1], dtype="f4")
    ),
    "outliers": make_with_outliers,
    "heavy tails": lambda rng, shape: rng.standard_t(2, shape).astype("f4"),
    "two values": lambda rng, shape: np.where(make_normal(rng, shape) > 0, 0.7, -0.1).astype("f4"),
    "equal columns": lambda rng, shape: np.tile(make_normal(rng, (shape[0], 1)), shape[1]),
    "periodic": lambda rng, shape: np.resize(make_normal(rng, (CHUNK_DEPTH, shape[1])), shape),
    "sorted": lambda rng, shape: np.sort(make_normal(rng, shape), axis=0),
}


def check_quantization_error(product, expected, z, noise_variances):
    """Each entry's error is a sum of independent terms, whose variance `noise_variances` bounds."""
    sum_of_squares = np.add.reduceat(z * z, np.arange(0, len(z), CHUNK_DEPTH))
    variances = sum_of_squares.T @ noise_variances
    errors = (product - expected) / np.sqrt(variances + variances.T)
    errors[np.diag_indices_from(errors)] /= 2**0.5  # its two terms are the same
    assert np.abs(errors).max() < 5
    assert errors.std() < 1
    assert abs(errors.mean()) < 0.4
    assert (noise_variances <= sum_of_squares / 4 / 32_000**2).all()


@pytest.mark.parametrize("make_matrix", FLOAT_GENERATORS.values(), ids=FLOAT_GENERATORS)
def test_quantization_error_matches_reported_variances(make_matrix, backend):
    X = make_matrix(np.random.default_rng(0), (12_007, 131))
    z, weights = X.astype(float), np.random.default_rng(1).integers(3, size=len(X)) / 2
    if not backend.has_int16_product:
        assert backend.compute_quantized_scatter(X, np.zeros(131), None) is None
        assert backend.compute_quantized_gram(X, np.zeros(131), None) is None
        return
    (_, means, _, scatter, _), noise_variances = backend.compute_quantized_scatter(
        X, np.zeros(131), weights
    )
    expected = compute_class_scatter(X, weights=weights)
    check_quantization_error(
        scatter, expected.total, z * np.sqrt(weights)[:, None], noise_variances
    )
    assert (np.abs(means - expected.means) <= 1e-6 * np.abs(z).mean(axis=0)).all()

    z -= (origin := z.mean(axis=1).astype("f4"))[:, None]
    if z.any():
        gram, noise_variances = backend.compute_quantized_gram(X.T, origin, None)
        # Centering mixes the errors of all rows, so only the largest is bounded.
        z -= z.mean(axis=1, keepdims=True)
        assert np.abs(gram - z.T @ z).max() < 10 * np.sqrt(
            noise_variances.max() * (z * z).sum(axis=0).max()
        )


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_quantized_products_reject_floats_out_of_range(value, backend):
    X = make_normal(np.random.default_rng(0), (1000, 40))
    assert backend.compute_quantized_scatter(X * np.float32(1e-25), np.zeros(40), None) is None
    X[999, 39] = value
    assert backend.compute_quantized_scatter(X, np.zeros(40), None) is None
    assert backend.compute_quantized_gram(X.T, np.zeros(1000), None) is None
