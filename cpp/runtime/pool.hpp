// A fork-join thread pool that survives fork(), propagates exceptions and can be interrupted.
#pragma once

#include "runtime/matrix.hpp"

namespace gramian {

// A reference to a callable, which must outlive it.
template <class... Args>
class Callback {
 public:
  template <class Callable>
  Callback(const Callable& callable)
      : callable_(&callable),
        call_([](const void* f, Args... args) { (*static_cast<const Callable*>(f))(args...); }) {}

  void operator()(Args... args) const { call_(callable_, args...); }

 private:
  const void* callable_;
  void (*call_)(const void*, Args...);
};

// The maximum number of threads for a call from this thread: this thread's limit if it has one,
// and otherwise the process-wide count. limit_this_thread returns the previous limit; 0 means none.
int thread_count();
void set_thread_count(int count);
int limit_this_thread(int count);

// The thread count to use for `work` float64 multiply-adds; 1 inside a task.
int choose_thread_count(double work);

// Runs task(0), ..., task(count - 1) in any order on up to `threads` threads, the caller among
// them, and rethrows the first exception. If the pool is busy the caller runs them all.
void parallel_for(Index count, int threads, Callback<Index> task);

// While enabled, parallel_for on this thread runs its tasks serially and times each one.
// seconds_saved() accumulates the serial time minus the time that `threads` threads would take with
// greedy scheduling. Elapsed time minus that total is the critical path on cores that share
// neither caches nor memory bandwidth.
void simulate_threads(bool enabled);
double seconds_saved();

// Throws if this thread's work should stop, because a sibling task failed or the interrupt
// check threw. parallel_for calls it between tasks; other long loops call it themselves.
void checkpoint();

// Sets the function that checkpoint() calls on this thread a few times a second, and returns the
// previous one. It stops the work by throwing.
using InterruptCheck = void (*)();
InterruptCheck set_interrupt_check(InterruptCheck check);

}  // namespace gramian
