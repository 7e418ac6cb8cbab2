// Small factorizations, and the conventions that make their results unique.
#pragma once

#include "runtime/matrix.hpp"

namespace gramian {

// matrix(order, order) = upper^T upper, up to a residual whose diagonal is within tolerance.
struct Cholesky {
  Matrix upper;  // rank x m, upper trapezoidal
  Indices order;
};

// Factors a positive semidefinite matrix, pivoting on the largest remaining diagonal entry. Reads
// the lower triangle.
Cholesky compute_pivoted_cholesky(const ConstRef& matrix, double tolerance);

// Whether C - shift I is positive definite, where C is the correlation matrix of the variables with
// a positive diagonal entry. Reads the lower triangle.
bool is_positive_definite(const ConstRef& matrix, double shift);

// rows upper^-1, or rows upper^-T.
Matrix solve_triangular(const ConstRef& upper, const ConstRef& rows, bool transposed);

// Fills the rows of `basis` after the first `known_count`, which are orthonormal, with the
// coordinate axes furthest from their span, orthonormalized. Depends only on that span.
void complete_basis(Ref basis, Index known_count);

// Scales each row to unit norm, so that its first entry within `tie_tolerance` of the largest
// magnitude is positive.
template <class T>
void normalize_signs(RefOf<T> components, double tie_tolerance);

}  // namespace gramian
