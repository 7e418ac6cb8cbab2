#include "bindings/module.hpp"

#include "bindings/factorizations.hpp"
#include "bindings/lanczos.hpp"
#include "bindings/projections.hpp"
#include "bindings/second_pass.hpp"
#include "bindings/sparse.hpp"
#include "bindings/statistics.hpp"
#include "bindings/threads.hpp"

void gramian::bindings::bind(pybind11::module_& m) {
  m.attr("eigen_version") = EIGEN_VERSION_STRING;
  m.attr("version") = GRAMIAN_VERSION;
  bind_threads(m);
  bind_statistics(m);
  bind_projections(m);
  bind_second_pass(m);
  bind_factorizations(m);
  bind_lanczos(m);
  bind_sparse(m);
}
