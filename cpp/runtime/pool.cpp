#include "runtime/pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/platform.hpp"

namespace gramian {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kSpinTime = 300us;  // covers the serial steps of a fit
constexpr auto kInterruptInterval = 50ms;
constexpr auto kSimulatedBarrier = 5us;  // assumed, for starting and joining spinning threads
constexpr double kWorkPerThread = 4e5;   // about 15 microseconds

struct Job {
  Callback<Index> task;
  Index count;
  std::atomic<Index> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  template <class Step>
  void capture_error(Step&& step) {
    try {
      step();
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
  void run_tasks();
};

struct Cancelled : std::exception {};

std::atomic<int> process_thread_count = 1;

struct ThreadState {
  int limit = 0;
  const Job* job = nullptr;
  InterruptCheck interrupt_check = nullptr;
  Clock::time_point next_check;
  bool is_simulating = false;
  Clock::duration time_saved{};
};
thread_local ThreadState this_thread;

void Job::run_tasks() {
  this_thread.job = this;
  capture_error([&] {
    for (Index i = next++; i < count; i = next++) {
      checkpoint();
      task(i);
    }
  });
  this_thread.job = nullptr;
}

template <class Done>
bool spin_until(Done done) {
  for (const auto deadline = Clock::now() + kSpinTime; !done(); std::this_thread::yield()) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

// Never destroyed: its workers sleep until the process ends.
class Pool {
 public:
  // Returns false without running a task if another call holds the pool.
  bool run(Job& job, int worker_count) {
    if (busy_.exchange(true)) return false;
    start_workers(worker_count);
    publish_job(&job, worker_count);
    wake_.notify_all();
    job.run_tasks();
    publish_job(nullptr, 0);

    const auto is_finished = [&] { return active_workers_ == 0; };
    for (spin_until(is_finished); !is_finished(); job.capture_error(checkpoint)) {
      std::unique_lock lock(mutex_);
      done_.wait_for(lock, kInterruptInterval, is_finished);
    }
    busy_ = false;
    return true;
  }

 private:
  // The mutex is held for nanoseconds, and sleeping on it would cost microseconds.
  std::unique_lock<std::mutex> acquire_lock() {
    if (!spin_until([&] { return mutex_.try_lock(); })) mutex_.lock();
    return {mutex_, std::adopt_lock};
  }

  void publish_job(Job* job, int slot_count) {
    const auto lock = acquire_lock();
    job_ = job;
    open_slots_ = slot_count;
  }

  void start_workers(int worker_count) {
    try {
      for (; started_workers_ < worker_count; ++started_workers_) {
        platform::start_thread([this] { run_worker(); });
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): run with fewer workers
    }
  }

  [[noreturn]] void run_worker() {
    const auto has_open_slot = [&] { return open_slots_ > 0; };
    while (true) {
      const bool saw_open_slot = spin_until(has_open_slot);
      auto lock = acquire_lock();
      if (saw_open_slot && !has_open_slot()) continue;
      wake_.wait(lock, has_open_slot);
      --open_slots_;
      ++active_workers_;
      Job* job = job_;
      lock.unlock();
      job->run_tasks();
      lock = acquire_lock();
      open_slots_ = 0;  // no task is left for another worker
      if (--active_workers_ == 0) done_.notify_one();
    }
  }

  std::atomic<bool> busy_ = false;
  int started_workers_ = 0;
  std::mutex mutex_;
  std::condition_variable wake_, done_;
  Job* job_ = nullptr;
  std::atomic<int> open_slots_ = 0, active_workers_ = 0;
};

// A forked child has the pool's memory but not its threads, so it creates a new pool.
Pool* pool = [] {
  platform::call_in_forked_child([] { pool = new Pool; });
  return new Pool;
}();

void simulate_parallel_for(Index count, int threads, Callback<Index> task) {
  std::vector<Clock::duration> loads(threads);
  const auto start = Clock::now();
  const auto run_timed_task = [&](Index i) {
    const auto task_start = Clock::now();
    task(i);
    const auto elapsed = Clock::now() - task_start;
    *std::ranges::min_element(loads) += elapsed;
  };
  Job job{run_timed_task, count};
  job.run_tasks();
  this_thread.time_saved += Clock::now() - start - std::ranges::max(loads) - kSimulatedBarrier;
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace

int thread_count() {
  return this_thread.limit > 0 ? this_thread.limit : process_thread_count.load();
}

void set_thread_count(int count) { process_thread_count = std::max(count, 1); }

int limit_this_thread(int count) { return std::exchange(this_thread.limit, count); }

int choose_thread_count(double work) {
  if (this_thread.job) return 1;
  return static_cast<int>(std::clamp<double>(work / kWorkPerThread, 1, thread_count()));
}

void parallel_for(Index count, int threads, Callback<Index> task) {
  const int worker_count = static_cast<int>(std::min<Index>(threads, count)) - 1;
  if (worker_count > 0 && !this_thread.job) {
    if (this_thread.is_simulating) return simulate_parallel_for(count, worker_count + 1, task);
    Job job{task, count};
    if (!pool->run(job, worker_count)) job.run_tasks();
    if (job.error) std::rethrow_exception(job.error);
    return;
  }
  for (Index i = 0; i < count; ++i) {
    checkpoint();
    task(i);
  }
}

void simulate_threads(bool enabled) { this_thread.is_simulating = enabled; }

double seconds_saved() { return std::chrono::duration<double>(this_thread.time_saved).count(); }

void checkpoint() {
  ThreadState& state = this_thread;
  if (state.job && state.job->failed) throw Cancelled();
  if (state.interrupt_check && Clock::now() > state.next_check) {
    state.interrupt_check();
    state.next_check = Clock::now() + kInterruptInterval;
  }
}

InterruptCheck set_interrupt_check(InterruptCheck check) {
  this_thread.next_check = Clock::now() + kInterruptInterval;
  return std::exchange(this_thread.interrupt_check, check);
}

}  // namespace gramian
