// The eigenpairs of diag(d) + rho z z^T. Its eigenvalues are the roots of the secular equation
//
//     f(x) = 1 + sum over i of rho z_i^2 / (d_i - x) = 0,
//
// one after each pole d_i, and the vector of a root x has the entries z_i / (d_i - x).
#pragma once

#include <span>

#include "runtime/matrix.hpp"

namespace gramian::dense {

class SecularEquation {
 public:
  SecularEquation() = default;

  // The poles ascend and are at most about 1 in magnitude. Their gaps and each rho |z_i| exceed
  // epsilon.
  SecularEquation(Row poles, const Row& z, double rho);

  double root(Index j) const { return origins_[j] + offsets_[j]; }

  // Writes entry i of the unit eigenvector of roots[c] to out(rows[i], c). May write further
  // columns, up to a multiple of the vector size.
  void write_vectors(std::span<const Index> roots, std::span<const Index> rows, Ref out) const;

 private:
  void find_roots(Index first, const Row& weights);
  void compute_numerators(Index first, const Row& z);

  Row poles_;
  // A root is kept as its nearer pole and an offset, so that its distance to every pole is
  // accurate.
  Row origins_, offsets_;
  Row numerators_;
};

}  // namespace gramian::dense
