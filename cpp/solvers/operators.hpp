// Lanczos on the two kinds of operator: a stored product, and the data itself.
#pragma once

#include "runtime/view.hpp"
#include "solvers/lanczos.hpp"

namespace gramian {

std::optional<Eigenpairs> run_lanczos_on_matrix(const ConstRef& matrix,
                                                const LanczosOptions& options);

// Defines Z = sqrt(weights) (x - mean) scales.
struct Standardization {
  std::optional<Row> origin;        // near the mean; without one the rows are not centered
  const double* weights = nullptr;  // all 1 if null
  const double* scales = nullptr;   // all 1 if null
};

// Eigenpairs of the scatter Z^T Z, which is never formed, in the complement of the orthonormal rows
// `known`. Multiplies in T.
template <class T>
std::optional<Eigenpairs> run_lanczos_on_data(const View& x, const Standardization& standardization,
                                              const ConstRef& known, const LanczosOptions& options);

}  // namespace gramian
