// The eigenpairs of a tridiagonal matrix, by divide and conquer (Cuppen). Split at an off-diagonal
// entry e, it is diag(T1, T2) + |e| v v^T, where v is +-1 on each side of the split. In the basis
// of the halves' eigenvectors that is a rank-one update of a diagonal matrix.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "solvers/dense/leaves.hpp"
#include "solvers/dense/secular.hpp"

namespace gramian::dense {

// Computes all eigenvalues of two merged halves, and forms eigenvectors on request.
class RankOneMerge {
 public:
  RankOneMerge(Eigensystem upper, Eigensystem lower, double off_diagonal);

  // Unsorted.
  const Row& values() const { return values_; }

  // Writes the eigenvectors at the ascending `indices` as columns of `out`, which must be zero.
  void write_vectors(std::span<const Index> indices, Ref out) const;

 private:
  // A Givens rotation that deflates the first of two vectors with nearly equal eigenvalues.
  struct Rotation {
    Index first, second;
    double cosine, sine;
  };

  void solve_rank_one_update(Row values, Row z, double rho);
  Matrix compute_coordinates(std::span<const Index> indices) const;

  // A half's eigenvectors that are negligible at the split are deflated. The others are active, and
  // come first in each half. The active vectors of both halves form the basis of the update.
  std::array<Eigensystem, 2> halves_;
  std::array<Index, 2> active_counts_{};
  std::vector<Rotation> rotations_;
  std::vector<Index> poles_;  // the basis vectors in the secular equation
  SecularEquation secular_;
  Row values_;  // the roots, then one per rotation, then the deflated values of each half
};

// The last merge. T has an order of at least 2 and a norm of at most 1.
RankOneMerge divide_and_conquer(Tridiagonal t);

}  // namespace gramian::dense
