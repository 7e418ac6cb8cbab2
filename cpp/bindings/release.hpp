// Running the core without the GIL, while Ctrl-C still works.
#pragma once

#include <pybind11/pybind11.h>

#include <atomic>
#include <optional>
#include <type_traits>

#include "runtime/pool.hpp"
#include "runtime/stack.hpp"

namespace gramian::bindings {

// The thread that Python runs signal handlers on.
inline std::atomic<unsigned long> main_thread = 0;

inline void run_signal_handlers() {
  const pybind11::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw pybind11::error_already_set();
}

class GilRelease {
 public:
  GilRelease()
      : previous_check_(set_interrupt_check(
            PyThread_get_thread_ident() == main_thread ? run_signal_handlers : nullptr)),
        thread_state_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  GilRelease& operator=(const GilRelease&) = delete;
  ~GilRelease() {
    set_interrupt_check(previous_check_);
    PyEval_RestoreThread(thread_state_);
  }

 private:
  InterruptCheck previous_check_;
  PyThreadState* thread_state_;
};

// Returns work(), run without the GIL on a stack that is large enough.
template <class Work>
auto run_without_gil(const Work& work) {
  const GilRelease scope;
  if constexpr (std::is_void_v<decltype(work())>) {
    run_with_sufficient_stack(work);
  } else {
    std::optional<decltype(work())> result;
    run_with_sufficient_stack([&] { result.emplace(work()); });
    return *std::move(result);
  }
}

}  // namespace gramian::bindings
