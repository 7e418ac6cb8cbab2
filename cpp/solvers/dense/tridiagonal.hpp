// A = Q T Q^T, with T tridiagonal, in one stage: one reflector per row.
#pragma once

#include "solvers/dense/reflectors.hpp"
#include "solvers/dense/tiled_triangle.hpp"

namespace gramian::dense {

struct Tridiagonal {
  Row diagonal, off_diagonal;
};

// Reduces the first m rows and columns. Appends Q to `q`, whose first block starts at coordinate 0.
Tridiagonal reduce_to_tridiagonal(TiledTriangle a, Index m, Reflectors& q);

}  // namespace gramian::dense
