// A = Q B Q^T, with B of bandwidth kBlockSize: the first of two stages. Unlike a direct reduction
// to tridiagonal form, it consists of matrix-matrix products.
#pragma once

#include "solvers/dense/reflectors.hpp"
#include "solvers/dense/tiled_triangle.hpp"

namespace gramian::dense {

// The lower triangle of B. Each row is padded by kBlockSize entries on both sides, and kBlockSize
// rows of zeros follow the last.
class Band {
 public:
  explicit Band(Index order) : rows_(zeros(order + kBlockSize + 1, kStride + 1)) {}

  double& operator()(Index i, Index j) { return rows_.data()[2 * kBlockSize + i * kStride + j]; }

  auto block(Index i, Index j) {
    return Eigen::Map<Block, Eigen::Unaligned, Eigen::OuterStride<kStride>>(&(*this)(i, j));
  }

 private:
  static constexpr Index kStride = 3 * kBlockSize;  // from (i, j) to (i + 1, j)
  Matrix rows_;
};

// Appends Q to `q`, whose first block starts at coordinate kBlockSize.
Band reduce_to_band(TiledTriangle a, Reflectors& q);

}  // namespace gramian::dense
