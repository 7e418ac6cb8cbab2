// The module's entry point. It is separate so that two modules can share the other object files.
#include "bindings/module.hpp"

PYBIND11_MODULE(GRAMIAN_MODULE, m, pybind11::mod_gil_not_used()) { gramian::bindings::bind(m); }
