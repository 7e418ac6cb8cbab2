"""Threads, forks, signals and shutdown. A test that could hang or crash runs in a subprocess."""

import subprocess
import sys
import sysconfig
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from joblib import Parallel, delayed

import gramian
from gramian import PCA, EigenFace, LinearDiscriminantAnalysis
from reference.pca import compute_reference_pca

PRELUDE = """
import os, platform, signal, sys, threading, time
os.environ["GRAMIAN_NUM_THREADS"] = "3"
import numpy as np
import gramian
X = np.random.default_rng(0).normal(size=(3000, 100))
expected = np.cov(X.T) * (len(X) - 1)
def check_scatter(_=None):
    return np.allclose(gramian.scatter(X).total, expected)
assert check_scatter()
"""


def run_script(script):
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c"]
    result = subprocess.run(
        [*command, PRELUDE + textwrap.dedent(script)], capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


@pytest.mark.posix("fork")
def test_child_forked_during_parallel_call_has_working_pool():
    output = run_script("""
        def use_pool_forever():
            while check_scatter():
                pass
        threading.Thread(target=use_pool_forever, daemon=True).start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                import psutil
                os._exit(0 if check_scatter() and psutil.Process().num_threads() >= 3 else 1)
            print(os.waitpid(child, 0)[1], end="")
    """)
    assert output == "0" * 20


@pytest.mark.posix("fork")
def test_scatter_works_in_multiprocessing_pool():
    output = run_script("""
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(all(pool.map(check_scatter, range(6))))
    """)
    assert output == "True"


@pytest.mark.parametrize("backend_name", ["loky", "threading"])
@pytest.mark.slow
def test_pca_fits_in_joblib_workers(backend_name):
    X = np.random.default_rng(0).normal(size=(3000, 100))
    models = Parallel(2, backend=backend_name)(delayed(PCA(k).fit)(X) for k in (3, 3, 3))
    for model in models:
        np.testing.assert_allclose(model.singular_values_**2, compute_reference_pca(X)[0][:3], 1e-9)


@pytest.mark.parametrize("shared_model", [False, True])
@pytest.mark.parametrize("model_class", [PCA, EigenFace, LinearDiscriminantAnalysis])
def test_concurrent_fits_are_bitwise_identical_to_serial_fit(model_class, shared_model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 90)), rng.integers(5, size=2000)
    arguments = (X,) if model_class is EigenFace else (X, y)
    expected, common_model = model_class(4).fit(*arguments).transform(X), model_class(4)

    def fit_and_transform(_):
        return (common_model if shared_model else model_class(4)).fit(*arguments).transform(X)

    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(fit_and_transform, range(64)):
            np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("n_samples", [300, 3000, 1_000_000])
def test_interpreter_exits_cleanly_during_daemon_thread_call(n_samples):
    output = run_script(f"""
        def fit_forever():
            while True:
                gramian.scatter(np.broadcast_to(X[0], ({n_samples}, 100)))
        for _ in range(3):
            threading.Thread(target=fit_forever, daemon=True).start()
        time.sleep(0.05)
        print("exiting")
    """)
    assert output == "exiting"


@pytest.mark.parametrize("thread_count", [1, 3])
def test_keyboard_interrupt_leaves_model_and_pool_usable(thread_count):
    # Without the interrupt, the second fit would run for hours.
    output = run_script(f"""
        import threadpoolctl
        threadpoolctl.threadpool_limits({thread_count})
        model = gramian.PCA(3).fit(X)
        before = model.transform(X)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
        try:
            model.fit(np.broadcast_to(X[0], (10**11, 100)))
        except KeyboardInterrupt:
            print(np.array_equal(model.transform(X), before), check_scatter())
    """)
    assert output == "True True"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_worker_exception_propagates_to_caller():
    # Each of the three threads allocates a partial sum, and RLIMIT_AS allows none of them.
    output = run_script("""
        import psutil, resource
        wide = np.broadcast_to(np.linspace(0.1, 0.9, 800), (5000, 800))
        limits = resource.getrlimit(resource.RLIMIT_AS)
        address_limit = psutil.Process().memory_info().vms + 6_000_000
        resource.setrlimit(resource.RLIMIT_AS, (address_limit, limits[1]))
        try:
            gramian.scatter(wide)
        except MemoryError:
            resource.setrlimit(resource.RLIMIT_AS, limits)
            print(check_scatter())
    """)
    assert output == "True"


def test_small_stack_thread_gets_same_results_and_errors():
    output = run_script("""
        rng = np.random.default_rng(0)
        tall, y = rng.normal(size=(9000, 100)), np.arange(9000) % 3000
        results = []
        def fit():
            for data in (tall, tall.astype("f4", order="F"), (20 * tall + 128).astype("u1")):
                results.append(gramian.LinearDiscriminantAnalysis().fit(data, y).predict(data[:9]))
                results.append(gramian.PCA().fit(data[:900]).transform(data[:1]))
                results.append(gramian.EigenFace(3).fit(data[:900].T).eigvals)
            try:
                gramian.PCA(1).fit(np.full((9, 9), np.nan))
            except ValueError as error:
                results.append(str(error))
        fit()
        half = len(results)
        kilobytes = 128 if platform.machine() == "aarch64" else 64  # the minimum on Linux on Arm
        threading.stack_size(kilobytes << 10)
        (thread := threading.Thread(target=fit)).start()
        thread.join()
        print(len(results), all(map(np.array_equal, results[:half], results[half:])))
    """)
    assert output == "20 True"


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
def test_import_does_not_enable_gil():
    assert run_script("print(sys._is_gil_enabled())") == "False"


def test_threadpoolctl_lists_and_limits_pool():
    (pool,) = (info for info in threadpoolctl.threadpool_info() if info["user_api"] == "gramian")
    before = gramian.info()["threads"]
    assert pool["num_threads"] == before
    with threadpoolctl.threadpool_limits(1):
        assert gramian.info()["threads"] == 1
    assert gramian.info()["threads"] == before


def test_threadpoolctl_limit_without_context_manager_persists():
    output = run_script("""
        import threadpoolctl
        threadpoolctl.threadpool_limits(2)
        print(gramian.info()["threads"])
    """)
    assert output == "2"


@pytest.mark.posix("fork")
def test_child_forked_from_limited_worker_inherits_limit_and_can_change_it():
    output = run_script("""
        import threadpoolctl
        def fork():
            threadpoolctl.threadpool_limits(2)
            if (child := os.fork()) == 0:
                inherited = gramian.info()["threads"]
                threadpoolctl.threadpool_limits(1)
                print(inherited, gramian.info()["threads"], flush=True)
                os._exit(0)
            os.waitpid(child, 0)
        (thread := threading.Thread(target=fork)).start()
        thread.join()
    """)
    assert output == "2 1"


@pytest.mark.slow
def test_repeated_fits_do_not_leak_memory():
    output = run_script("""
        import gc, psutil
        small, y = X[:200, :60], np.arange(200) % 3
        pixels = (small * 20 + 128).astype(np.uint8).T
        def run_fits(iterations):
            for _ in range(iterations):
                gramian.PCA(3).fit(small).transform(small)
                gramian.EigenFace(3).fit(pixels).transform(pixels)
                gramian.LinearDiscriminantAnalysis().fit(small, y).predict(small)
                try:
                    gramian.PCA(3).fit(np.full((9, 9), np.nan))
                except ValueError:
                    pass
            gc.collect()
            memory = psutil.Process().memory_info().rss
            return memory, sys.getallocatedblocks(), sys.getrefcount(small)
        before, after = run_fits(200), run_fits(2500)
        print(*(b - a for a, b in zip(before, after)))
    """)
    memory, objects, references = map(int, output.split())
    assert memory < 1_000_000  # 100 bytes per fit
    assert objects < 500
    assert references == 0
