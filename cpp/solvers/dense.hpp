// Any number of leading eigenpairs of a stored matrix.
#pragma once

#include <limits>

#include "solvers/eigenpairs.hpp"

namespace gramian {

// By reduction to tridiagonal form, in O(m^3). Reads the lower triangle. Returns the fewest pairs,
// at most k, whose eigenvalues sum to more than `sum_target`.
Eigenpairs compute_dense_eigenpairs(const ConstRef& matrix, Index k,
                                    double sum_target = std::numeric_limits<double>::infinity());

struct SpectralCoordinates {
  Row values;          // all eigenvalues, unsorted
  Matrix coordinates;  // row i: the products of eigenvector i with the given vectors
};

// For a few `vectors` (rows) this takes a third of the time, since it forms no eigenvector.
SpectralCoordinates compute_spectral_coordinates(const ConstRef& matrix, const ConstRef& vectors);

}  // namespace gramian
