// The thread pool's guarantees: each task runs once, exceptions propagate, and callers may be
// concurrent.
#include "runtime/pool.hpp"

#include <array>
#include <atomic>
#include <stdexcept>
#include <thread>
#include <vector>

#include "check.hpp"
#include "stats/gram.hpp"

namespace gramian::check {
namespace {

constexpr int kThreads = 3;

// The counters are not atomic, so that ThreadSanitizer sees whether the pool orders them.
bool runs_each_task_once(Index count) {
  std::vector<int> runs(count);
  parallel_for(count, kThreads, [&](Index i) { ++runs[i]; });
  return std::ranges::count(runs, 1) == count;
}

template <class Work>
std::string capture_error(const Work& work) {
  try {
    work();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

[[noreturn]] void work_until_stopped() {
  for (;; std::this_thread::yield()) checkpoint();
}

void check_error_in_worker() {
  const auto caller = std::this_thread::get_id();
  const auto task = [&](Index) {
    if (std::this_thread::get_id() == caller) work_until_stopped();
    throw std::runtime_error("in a worker");
  };
  expect(capture_error([&] { parallel_for(100, kThreads, task); }) == "in a worker",
         "a worker's exception reaches the caller");
}

void check_interrupt() {
  set_interrupt_check([] { throw std::runtime_error("interrupted"); });
  const auto run_until_interrupted = [] {
    parallel_for(100, kThreads, [](Index) { work_until_stopped(); });
  };
  expect(capture_error(run_until_interrupted) == "interrupted", "an interrupt stops every thread");
  set_interrupt_check(nullptr);
}

void check_nesting() {
  std::array<bool, 20> is_correct = {};
  parallel_for(is_correct.size(), kThreads,
               [&](Index i) { is_correct[i] = runs_each_task_once(10 + i); });
  expect(std::ranges::all_of(is_correct, std::identity()), "tasks may use the pool");
}

void check_concurrent_callers() {
  const Matrix x = random_matrix(40, 1500);
  const auto multiply = [&] {
    return compute_gram(make_view(x), {}, nullptr, nullptr, true).products;
  };
  const Matrix expected = multiply();
  expect_close("gram", expected, multiply_rows(x, x), 1e-10);

  std::array<Matrix, 8> results;
  std::atomic<int> failure_count = 0;
  std::vector<std::thread> callers;
  for (Matrix& result : results) {
    callers.emplace_back([&] {
      for (Index count = 0; count < 200; ++count) failure_count += !runs_each_task_once(count);
      result = multiply();
    });
  }
  for (std::thread& caller : callers) caller.join();
  expect(failure_count == 0, "concurrent callers each have their tasks run once");
  for (const Matrix& result : results)
    expect_close("bitwise identical results under concurrent load", result, expected, 0);
}

}  // namespace

void check_pool() {
  begin_case("pool");
  set_thread_count(kThreads);
  for (Index count = 0; count < 50; ++count) {
    check_error_in_worker();
    expect(runs_each_task_once(count), "each task runs once, even after an exception");
  }
  check_interrupt();
  check_nesting();
  check_concurrent_callers();
}

}  // namespace gramian::check
