// Python's view of the thread pool.
#pragma once

#include "bindings/arrays.hpp"
#include "bindings/release.hpp"

namespace gramian::bindings {

inline void bind_threads(py::module_& m) {
  m.def("thread_count", &thread_count);
  m.def("set_thread_count", &set_thread_count, "count"_a);
  m.def("limit_this_thread", &limit_this_thread, "count"_a);
  m.def("simulate_threads", &simulate_threads, "on"_a);
  m.def("seconds_saved", &seconds_saved);
  m.def("set_main_thread", [](unsigned long ident) { main_thread = ident; }, "ident"_a);
}

}  // namespace gramian::bindings
