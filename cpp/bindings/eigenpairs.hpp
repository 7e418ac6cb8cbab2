// Validation of eigenproblems and conversion of their results.
#pragma once

#include "bindings/arrays.hpp"
#include "solvers/eigenpairs.hpp"

namespace gramian::bindings {

using OptionalEigenpairs = std::optional<std::tuple<Row, Matrix>>;

inline OptionalEigenpairs to_tuple(std::optional<Eigenpairs>&& pairs) {
  if (!pairs) return {};
  return std::tuple(std::move(pairs->values), std::move(pairs->vectors));
}

inline void require_square(const ConstRef& matrix) {
  require(matrix.rows() == matrix.cols(), "the matrix must be square");
}

inline void require_eigenpair_count(Index k, Index order) {
  require(k > 0 && k <= order, "k must be between 1 and the matrix order");
}

}  // namespace gramian::bindings
