"""Centering, Gram, scatter and projection against NumPy, on every kernel and thread count."""

import numpy as np
import pytest

import gramian
from reference.layouts import DTYPES, LAYOUTS, is_single_precision, make_random_matrix
from reference.pca import center_columns
from reference.scatter import (
    assert_close,
    assert_same_scatter,
    compute_class_scatter,
    compute_exact_gram,
    compute_exact_total_scatter,
    compute_integer_gram,
)

pytestmark = pytest.mark.usefixtures("backend")

MAIN_TYPES = ["u1", "f4", "f8"]
# Vectors hold 2 to 16 lanes, tiles up to 3 vectors, and blocks 144 or 288 lanes.
TILE_EDGES = [*range(1, 10), *(e + s for e in (12, 16, 24, 32, 48, 64) for s in (-1, 0, 1))]
BLOCK_EDGES = [e + s for e in (144, 192, 288) for s in (-1, 0, 1)]
# Sums are packed 240 words at a time, of 1 to 4 values; other passes take 256 to 1024 values.
DEPTH_EDGES = [e + s for e in (96, 240, 256, 384, 480, 512, 960, 1024, 2048) for s in (-1, 0, 1)]


def get_tolerance(X):
    return 1e-6 if is_single_precision(X) else 1e-13


def check_center(X):
    result, mean = gramian.center(X)
    assert result.dtype == mean.dtype == (np.float32 if is_single_precision(X) else np.float64)
    assert_close(result, center_columns(X), get_tolerance(X))
    assert_close(mean, X[0] - center_columns(X)[0], get_tolerance(X), np.abs(X.astype(float)).max())


def check_gram(X):
    for center, rows in [(True, center_columns(X)), (False, X.astype(float))]:
        result, expected = gramian.gram(X, center=center), rows @ rows.T
        assert result.dtype == np.float64
        assert_close(result, expected, get_tolerance(X), np.linalg.norm(expected))
        assert np.array_equal(result, result.T)


def check_scatter(X):
    rng = np.random.default_rng(1)
    y, weights = rng.integers(3, size=len(X)), rng.integers(3, size=len(X)) / 2
    weights[0] = 1
    for arguments in [(), (y,), (y, weights)]:
        result = gramian.scatter(X, *arguments)
        assert_same_scatter(result, compute_class_scatter(X, *arguments), get_tolerance(X))
        assert np.array_equal(result.within, result.within.T)


def check_projection(X, k=3):
    dtype = np.float32 if is_single_precision(X) else np.float64
    model = gramian.EigenFace(k)
    model.centroid = X.mean(axis=0, dtype=float).astype(dtype)
    model.eigvecs = make_random_matrix((X.shape[1], k), dtype, seed=2)
    rows, components = X.astype(float) - model.centroid, model.eigvecs.astype(float)
    size = (np.abs(rows) @ np.abs(components)).max()
    assert_close(model.transform(X), rows @ components, get_tolerance(X), size)


def check_all(X):
    """Products are taken along the long side, so that their results are small."""
    tall, wide = (X, X.T) if len(X) >= X.shape[1] else (X.T, X)
    check_center(X)
    check_gram(wide)
    check_scatter(tall)
    check_projection(X)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_passes_match_numpy_for_every_dtype_and_layout(dtype):
    for layout in LAYOUTS.values():
        X = layout(make_random_matrix((37, 21), dtype))
        for check in (check_center, check_gram, check_scatter, check_projection):
            check(X)


@pytest.mark.parametrize("layout", ["page_end", "page_end_fortran"])
@pytest.mark.parametrize("dtype", MAIN_TYPES)
class TestBoundarySizes:
    def test_passes_match_numpy_at_tile_boundaries(self, dtype, layout):
        for matrix_order, depth in zip(TILE_EDGES, [*TILE_EDGES[5:], *TILE_EDGES[:5]], strict=True):
            check_all(LAYOUTS[layout](make_random_matrix((depth, matrix_order), dtype)))

    def test_products_match_numpy_at_block_boundaries(self, dtype, layout):
        for matrix_order in BLOCK_EDGES:
            X = LAYOUTS[layout](make_random_matrix((19, matrix_order), dtype))
            check_gram(X.T)
            assert_close(
                gramian.scatter(X).total, center_columns(X).T @ center_columns(X), get_tolerance(X)
            )

    def test_passes_match_numpy_at_chunk_boundaries(self, dtype, layout):
        for depth in DEPTH_EDGES:
            X = LAYOUTS[layout](make_random_matrix((depth, 9), dtype))
            check_all(X)
            check_projection(X.T)

    def test_projection_matches_numpy_at_boundary_component_counts(self, dtype, layout):
        for k in TILE_EDGES + BLOCK_EDGES:
            for rows in (4, 5, 13):
                check_projection(LAYOUTS[layout](make_random_matrix((rows, 19), dtype)), k)


@pytest.mark.parametrize("shape", [(20_000, 13), (1100, 170), (50, 4200)], ids=str)
@pytest.mark.parametrize("dtype", MAIN_TYPES)
def test_parallel_passes_match_numpy_and_are_deterministic(shape, dtype):
    X = make_random_matrix(shape, dtype)
    check_all(X)
    wide = X if len(X) < X.shape[1] else X.T
    assert np.array_equal(gramian.gram(wide), gramian.gram(wide))


@pytest.mark.parametrize("dtype", MAIN_TYPES)
def test_scatter_matches_numpy_beyond_packing_width(dtype):
    X = make_random_matrix((11, 1025), dtype)
    assert_close(
        gramian.scatter(X).total, center_columns(X).T @ center_columns(X), get_tolerance(X)
    )


def check_exact(X):
    """X is wide. The last rounding may be a division, of a numerator that was rounded itself."""
    assert np.array_equal(gramian.gram(X, center=False), compute_integer_gram(X).astype(float))
    np.testing.assert_allclose(gramian.gram(X), compute_exact_gram(X), rtol=3e-16, atol=0)
    np.testing.assert_allclose(
        gramian.scatter(X.T).total, compute_exact_total_scatter(X.T), rtol=3e-16, atol=0
    )


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["?", "u1", "i1"])
def test_bytes_are_multiplied_exactly(dtype, order):
    check_exact(make_random_matrix((51, 2003), dtype).copy(order))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["u1", "i1"])
def test_extreme_bytes_are_exact_beyond_int32_limit(dtype, order):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    X = np.full((5, 420_001), high, dtype, order)  # a third of this overflows 128 x 128 sums
    X[1], X[2, ::2], X[3, 1::2], X[4, -1] = low, low, low, low
    check_exact(X)


PIXELS = {
    "int16": lambda levels: levels.astype("i2"),
    "uint32": lambda levels: levels.astype("u4"),
    "int64": lambda levels: levels.astype("i8"),
    "float32": lambda levels: levels.astype("f4"),
    "float64": lambda levels: levels.astype("f8"),
    "float32/255": lambda levels: levels.astype("f4") / 255,
    "float64/255": lambda levels: levels / 255,
    "float32*(1/255)": lambda levels: levels.astype("f4") * (1 / 255),
    "float64*(1/255)": lambda levels: levels * (1 / 255),
}


@pytest.mark.parametrize("encode", PIXELS.values(), ids=PIXELS)
class TestPixelsInWiderTypes:
    def test_pixels_match_numpy_at_full_and_low_contrast(self, encode):
        levels = make_random_matrix((1100, 18), "u1")
        check_all(encode(levels))
        check_all(encode(254 + levels % 2).T.copy())

    def test_products_match_numpy_with_non_pixel_in_last_row(self, encode):
        X = encode(make_random_matrix((1100, 18), "u1"))
        non_pixel_values = {
            "f": [256, -1, 0.5, 2.0**23, 2.0**52],
            "i": [256, -1],
            "u": [256, 2**31],
        }
        for value in non_pixel_values[X.dtype.kind]:
            X[-1, -1] = value
            check_gram(X.T)
            check_scatter(X)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_nonfinite_value_in_last_row_of_pixels_is_reported(dtype, value, name):
    X = make_random_matrix((1100, 18), "u1").astype(dtype)
    X[1099, 17] = value
    for function in (gramian.center, gramian.scatter, lambda X: gramian.gram(X, center=False)):
        with pytest.raises(ValueError, match=f"{name} in row 1099, column 17"):
            function(X)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("fraction", [0.5, 0.01])
def test_two_valued_float32_columns_match_numpy(fraction, order):
    """Equal terms round the same way, so their errors add up where random ones would cancel."""
    mask = np.random.default_rng(0).random((200_000, 3)) < fraction
    X = np.where(mask, [0.1, 1.7, -3.3], [0.7, 0.3, 1e-3]).astype(np.float32, order)
    check_all(X)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e4), ("f8", 1.7e9)])
def test_passes_match_numpy_with_large_offsets_and_scales(dtype, offset, scale):
    X = ((make_random_matrix((700, 19), "f8") + offset) * scale).astype(dtype)
    check_all(X)
    check_all(X.T)


@pytest.mark.parametrize("dtype", MAIN_TYPES)
def test_constant_columns_give_exact_zeros(dtype):
    X = make_random_matrix((1001, 5), dtype)
    X[:, 2] = 77.7
    result = gramian.scatter(X, np.arange(1001) % 3)
    assert not gramian.center(X)[0][:, 2].any()
    assert not result.within[2].any()
    assert not result.between[2].any()
    assert result.mean[2] == X[0, 2]
