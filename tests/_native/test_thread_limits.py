"""threadpoolctl's limits, including the recipes for thread pools in its README."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest
from threadpoolctl import ThreadpoolController

import gramian
from gramian._native.threads import single_threaded

DEFAULT_COUNT = 5


def get_thread_count(_=None):
    return gramian.info()["threads"]


@pytest.fixture
def controller():
    """A controller of gramian's pool alone, with the process-wide count set to DEFAULT_COUNT."""
    controller = ThreadpoolController().select(user_api="gramian")
    with controller.limit(limits=DEFAULT_COUNT):
        yield controller


def test_nested_main_thread_limits_apply_to_other_threads(controller):
    with ThreadPoolExecutor(1) as worker, controller.limit(limits=2):
        with controller.limit(limits=1):
            assert worker.submit(controller.info).result()[0]["num_threads"] == 1
        assert worker.submit(get_thread_count).result() == 2
    assert get_thread_count() == DEFAULT_COUNT


@pytest.mark.parametrize("restore_order", list(permutations(range(3))))
def test_worker_limits_are_independent_and_end_in_any_order(controller, restore_order):
    expected = [1, 2, 7]
    with ThreadPoolExecutor(1) as a, ThreadPoolExecutor(1) as b, ThreadPoolExecutor(1) as c:
        workers = [a, b, c]
        limiters = [
            worker.submit(controller.limit, limits=count).result()
            for worker, count in zip(workers, expected, strict=True)
        ]
        for index in restore_order:
            workers[index].submit(limiters[index].restore_original_limits).result()
            expected[index] = DEFAULT_COUNT
            assert [worker.submit(get_thread_count).result() for worker in workers] == expected
            assert get_thread_count() == DEFAULT_COUNT


def test_nested_worker_limits_are_restored(controller):
    def record_counts():
        with controller.limit(limits=3):
            with controller.limit(limits=1):
                yield get_thread_count()
            yield get_thread_count()
        yield get_thread_count()

    with ThreadPoolExecutor(1) as worker:
        assert worker.submit(list, record_counts()).result() == [1, 3, DEFAULT_COUNT]


def test_limit_is_restored_after_executor_with_limiting_initializer(controller):
    with (
        controller.limit(limits=1),
        ThreadPoolExecutor(4, initializer=lambda: controller.limit(limits=1)) as pool,
    ):
        assert set(pool.map(get_thread_count, range(8))) == {1}
    assert get_thread_count() == DEFAULT_COUNT


def test_limits_switch_between_main_thread_and_persistent_pool(controller):
    def limit_and_count(count):
        controller.limit(limits=count)
        return get_thread_count()

    with ThreadPoolExecutor(4) as pool:
        with controller.limit(limits=1):
            assert set(pool.map(limit_and_count, [1] * 8)) == {1}
        # Executor.map does not wait, so a task can also start after the block has ended.
        assert pool.submit(limit_and_count, 1).result() == 1
        assert get_thread_count() == DEFAULT_COUNT
        with controller.limit(limits=4):
            assert get_thread_count() == 4
        with controller.limit(limits=2):
            assert set(pool.map(limit_and_count, [2] * 8)) == {2}
        assert get_thread_count() == DEFAULT_COUNT


def test_blas_limit_in_worker_does_not_prolong_process_limit(controller):
    with ThreadPoolExecutor(1) as worker:
        with controller.limit(limits=1):
            limiter = worker.submit(
                ThreadpoolController().limit, limits=1, user_api="blas"
            ).result()
        worker.submit(limiter.restore_original_limits).result()
        assert worker.submit(get_thread_count).result() == DEFAULT_COUNT
    assert get_thread_count() == DEFAULT_COUNT


def test_limit_inside_single_threaded_task_does_not_outlast_it(controller):
    with single_threaded(), controller.limit(limits=2):
        assert get_thread_count() == 1
    assert get_thread_count() == DEFAULT_COUNT


@pytest.mark.parametrize("count", [1, 4])
def test_debugging_info_does_not_change_thread_count(controller, count):
    with controller.limit(limits=count):
        (info,) = controller.info(debugging_info=True)
        assert info["thread_limit_scope"] == "current_thread"
        assert get_thread_count() == count


def test_thread_count_pickles_as_int(controller):
    with ThreadPoolExecutor(1) as worker:
        for info in controller.info(), worker.submit(controller.info).result():
            count = pickle.loads(pickle.dumps(info))[0]["num_threads"]
            assert (type(count), count) == (int, DEFAULT_COUNT)
