"""`PCA(0)` has scores without columns, and their inverse is the mean."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gramian import PCA

X = np.random.default_rng(0).normal(5, [1, 2, 3], (20, 3))
EXPECTED = np.tile(X.mean(axis=0), (20, 1))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("output", ["default", "pandas"])
def test_inverse_of_empty_scores_is_mean(dtype, whiten, scale, output):
    pytest.importorskip("pandas")
    model = PCA(0, whiten=whiten, scale=scale).set_output(transform=output)
    restored = model.inverse_transform(model.fit_transform(X.astype(dtype)))
    assert restored.dtype == dtype
    assert_allclose(restored, EXPECTED, 10 * np.finfo(dtype).eps)


def test_inverse_of_empty_dask_scores_is_mean():
    da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
    array = da.from_array(X, (7, -1))
    for collection in array, dd.from_dask_array(array):
        model = PCA(0).fit(collection)
        assert_allclose(model.inverse_transform(model.transform(collection)).compute(), EXPECTED)


def test_inverse_checks_column_count():
    assert_allclose(PCA(0).fit(X).inverse_transform([[]]), EXPECTED[:1])
    with pytest.raises(ValueError, match="0 components"):
        PCA(0).fit(X).inverse_transform(X)
    with pytest.raises(ValueError, match="0 feature"):
        PCA(1).fit(X).inverse_transform(X[:, :0])
