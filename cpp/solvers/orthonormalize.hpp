// Gram-Schmidt on the rows of a matrix.
#pragma once

#include "solvers/eigenpairs.hpp"

namespace gramian {

// a b^T, for a few long rows: threads split the inner dimension.
Matrix compute_dot_products(const ConstRef& a, const ConstRef& b);

// Overwrites the first rows with coefficients * rows, a few columns at a time to avoid a copy.
void transform_rows(const ConstRef& coefficients, Ref rows);

// Subtracts from `rows` their projections onto the orthonormal rows of `basis`. Returns the
// coefficients, basis rows^T.
Matrix subtract_projections(const ConstRef& basis, Matrix& rows);

// Makes each row a unit vector orthogonal to those before it; a dependent row is replaced by a
// random one. Returns the smallest norm before normalization. Rounding error grows by the factor
// that a row shrank, so repeat until that factor is small.
double orthonormalize(Matrix& rows, RandomGenerator& random);

// For well-conditioned rows.
void orthonormalize(Matrix& rows);

}  // namespace gramian
