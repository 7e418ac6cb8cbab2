// A polynomial filter for clustered eigenvalues. With T the Chebyshev polynomial of degree d,
//
//     p(A) = T(2 A / cutoff - I)
//
// has the eigenvectors of A. It maps [0, cutoff] into [-1, 1], keeps the order of the larger
// eigenvalues, and widens their relative gaps by up to d^2. So Lanczos on p(A) takes about as many
// products with A, but d times fewer orthogonalizations.
#pragma once

#include <algorithm>
#include <cmath>

#include "solvers/lanczos.hpp"
#include "solvers/orthonormalize.hpp"

namespace gramian {

class ChebyshevFilter {
 public:
  // `estimates` are descending lower bounds of the requested eigenvalues. `outliers` are the
  // eigenvectors of all larger ones, which are deflated since p would amplify them.
  ChebyshevFilter(const Row& estimates, Matrix outliers)
      : cutoff_(0.999 * estimates[estimates.size() - 1]), outliers_(std::move(outliers)) {
    const double growth_per_degree = std::acosh(2 * estimates[0] / cutoff_ - 1);
    degree_ = static_cast<Index>(std::clamp(kMaxLogGrowth / growth_per_degree, 1.0, kMaxDegree));
  }

  Index degree() const { return degree_; }

  // out += block p(A), by T[j + 1](x) = 2 x T[j](x) - T[j - 1](x).
  void add_product(const SymmetricOperator& matrix, const Matrix& block, Matrix& out) const {
    Matrix current = block, other = Matrix::Zero(block.rows(), block.cols());
    for (Index j = 0; j < degree_; ++j) {
      checkpoint();
      other = (other + 2 * current) * (-cutoff_ / 4);
      matrix.add_product(current, other);
      if (outliers_.rows() > 0) subtract_projections(outliers_, other);
      other *= (j == 0 ? 2 : 4) / cutoff_;
      current.swap(other);
    }
    out += current;
  }

  // The eigenvalue of A that p maps to `value`, which exceeds 1.
  double invert(double value) const {
    return cutoff_ * (1 + std::cosh(std::acosh(value) / degree_)) / 2;
  }

 private:
  // The rounding error of p(A) grows with its largest eigenvalue, and with the degree.
  static constexpr double kMaxLogGrowth = 7, kMaxDegree = 32;

  double cutoff_;
  Matrix outliers_;
  Index degree_;
};

}  // namespace gramian
