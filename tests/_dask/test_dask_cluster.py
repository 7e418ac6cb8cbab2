"""A real cluster of two worker processes on this machine."""

import os
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import gramian
from reference.one_pass import assert_scatter_matches, make_weighted_data

pytestmark = pytest.mark.slow

X, y, weights = make_weighted_data(1200)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        dask.config.set(temporary_directory=str(tmp_path_factory.mktemp("cluster"))),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # or it binds port 8787
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_cluster_fits_dask_array(client, capsys):
    samples = da.from_array(X, ((0, 500, 1, 0, 699), 2))
    actual = gramian.scatter(samples, da.from_array(y, 170), weights, progress=True)
    assert_scatter_matches(actual, X, y, weights)
    out, err = capsys.readouterr()
    assert not out
    assert "Completed" in err
    pca = gramian.PCA(2).fit(samples.persist())
    assert_allclose(pca.transform(samples).compute(), gramian.PCA(2).fit_transform(X), atol=1e-9)


def test_cluster_fits_dask_dataframe(client):
    text_labels = np.array(["pear", "apple", "fig"])[y]
    table = dd.from_pandas(pd.DataFrame(X).add_prefix("x").assign(label=text_labels), 7).persist()
    samples = table.drop(columns="label")
    lda = gramian.LinearDiscriminantAnalysis().fit(samples, table["label"])
    expected = gramian.LinearDiscriminantAnalysis().fit(X, text_labels)
    assert_allclose(lda.coef_, expected.coef_, rtol=1e-9)
    assert_array_equal(lda.predict(samples).compute(), expected.predict(X))
    assert lda.score(samples, table["label"]) == expected.score(X, text_labels)


@pytest.mark.parametrize("progress", [False, True])
def test_worker_nan_error_reports_block_and_row(client, progress):
    invalid = X.copy()
    invalid[905, 1] = np.nan
    with pytest.raises(ValueError, match=r"block 3, .*NaN in row 5, column 1"):
        gramian.scatter(da.from_array(invalid, 300), progress=progress)


def test_fit_is_bit_identical_after_worker_failure(client, tmp_path):
    worker_pids, exit_marker = set(client.run(os.getpid).values()), tmp_path / "ended"

    def read_block(block):
        with (tmp_path / f"read by {os.getpid()}").open("a") as log:
            log.write(".")
            # By its sixth block the worker holds merged scatters, which its exit discards.
            should_exit = log.tell() == 6 and os.getpid() in worker_pids
        if should_exit:
            try:
                exit_marker.touch(exist_ok=False)
            except FileExistsError:
                return block
            os._exit(1)  # no cleanup, as with SIGKILL
        return block

    samples = da.from_array(X, (50, 5))
    expected = gramian.LinearDiscriminantAnalysis().fit(samples, y)
    actual = gramian.LinearDiscriminantAnalysis().fit(samples.map_blocks(read_block, meta=X[:0]), y)
    assert exit_marker.exists()
    assert len(worker_pids - set(client.run(os.getpid).values())) == 1
    assert_array_equal(actual.coef_, expected.coef_)
    assert_allclose(actual.coef_, gramian.LinearDiscriminantAnalysis().fit(X, y).coef_, rtol=1e-9)


def test_scatters_unpickled_from_unaligned_buffers_merge():
    buffers = []
    header = pickle.dumps(gramian.scatter(X), 5, buffer_callback=buffers.append)
    unaligned = [memoryview(b"." + bytes(buffer.raw()))[1:] for buffer in buffers]
    received = pickle.loads(header, buffers=unaligned)
    assert_scatter_matches(received + received, X, None, np.full(len(X), 2))
