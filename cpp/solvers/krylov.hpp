// The basis that block Lanczos builds. With j orthonormal columns Q (m x j) it maintains
//
//     A Q = Q T + V B E^T,
//
// where T = Q^T A Q, V (m x b) is the next block and E picks the last b columns. An eigenpair
// (value, y) of T gives the Ritz pair (value, Q y) of A, with residual |B E^T y|.
#pragma once

#include "solvers/lanczos.hpp"

namespace gramian {

class KrylovBasis {
 public:
  // The basis stays orthogonal to `locked`, orthonormal eigenvectors that must outlive it.
  KrylovBasis(const SymmetricOperator& matrix, const Matrix& locked, Index seed);

  Index size() const { return size_; }

  // Multiplies the next block and appends it to the basis. False if the product is not finite.
  bool extend();

  // Keeps only these Ritz pairs (Wu and Simon's thick restart). Call extend() before computing
  // residuals again.
  void restart(const Eigenpairs& ritz);

  // The leading eigenpairs of T.
  Eigenpairs compute_ritz_pairs(Index k) const;
  Row compute_residual_norms(const Eigenpairs& ritz) const;
  Matrix form_ritz_vectors(const ConstRef& coordinates) const;

  // The sum of these diagonal entries of T.
  double trace(Range vectors) const;

  // T is symmetric in exact arithmetic, so this measures the rounding error of the products.
  double asymmetry() const { return asymmetry_ * scale_; }

 private:
  void reserve(Index vectors);
  void orthonormalize_next_block();
  Matrix compute_residual_coordinates(const Eigenpairs& ritz) const;

  const SymmetricOperator& matrix_;
  const Matrix& locked_;
  const Index block_size_;
  Matrix basis_;       // Q^T
  Matrix projected_;   // the lower triangle of T, with B below it, divided by scale_
  Matrix next_block_;  // V^T
  Index size_ = 0;
  Index first_coupled_ = 0;  // A V is orthogonal, up to rounding, to the vectors before this one
  double scale_ = 0;         // the magnitude of the first product, which keeps squares in range
  double asymmetry_ = 0;
  RandomGenerator random_;
};

}  // namespace gramian
