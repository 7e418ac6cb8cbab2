// The CPU probe, which Python imports first to select a kernel.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "runtime/cpu.hpp"

PYBIND11_MODULE(_cpu, m, pybind11::mod_gil_not_used()) {
  m.def("runnable_kernels", &gramian::runnable_kernels);
}
