// One extension module, built once for each instruction set.
// python/gramian/_native/ holds its only callers.
#pragma once

#include <pybind11/pybind11.h>

namespace gramian::bindings {

void bind(pybind11::module_& m);

}  // namespace gramian::bindings
