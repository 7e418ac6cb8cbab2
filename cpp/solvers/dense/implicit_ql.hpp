// The eigenvalues of a tridiagonal matrix T = Z diag(values) Z^T by the implicit QL algorithm. Z is
// never formed: its rotations are applied to a few columns, in O(m^2) for each.
#pragma once

#include "solvers/dense/tridiagonal.hpp"

namespace gramian::dense {

// Returns the unsorted eigenvalues, and sets columns = Z^T columns. T has a norm of at most 1.
Row diagonalize_tridiagonal(Tridiagonal t, Ref columns);

}  // namespace gramian::dense
