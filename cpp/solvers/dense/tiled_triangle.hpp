// The symmetric matrix that a reduction or a factorization overwrites. Its upper triangle is stored
// as square tiles of order kTileOrder, one row of tiles after another, so that a sweep reads memory
// sequentially.
#pragma once

#include "kernels/blocking.hpp"
#include "solvers/dense/register_block.hpp"

namespace gramian::dense {

// Ranges of rows and columns are in entries, and are aligned to tiles.
class TiledTriangle {
 public:
  // Stores scales[i] matrix(i, j) scales[j], zero-padded to full tiles. Reads the lower triangle.
  TiledTriangle(const ConstRef& matrix, const Row& scales);

  Index order() const { return order_; }

  // For i <= j.
  double& operator()(Index i, Index j) {
    return tile(i, j)[i % kTileOrder * kTileOrder + j % kTileOrder];
  }

  // Writes row i from its diagonal tile on, at the same columns of `to`.
  void read_row(Index i, double* to) const;

  // One of `part_count` ranges of the rows from `first` on, which hold about equally many entries.
  Range partition_rows(Index first, Index part, Index part_count) const;

  // A += v w^T + w v^T for each pair of rows v, w, or A -= r^T r, in a block of tiles. Either
  // accepts up to kMaxUpdateRows rows.
  static constexpr Index kMaxUpdateRows = 2 * kBlockSize;
  void add_rank2_updates(Range rows, Range cols, const ConstRef& updates);
  void subtract_cross_product(Range rows, Range cols, const ConstRef& r);

  // y += B u, where B is the row of tiles that starts at `row`, and its transpose.
  void multiply(Index row, const double* u, double* y) const;

  // The same for a block of tiles and kBlockSize columns. Row 0 of u and y is coordinate `first`.
  void multiply(Range rows, Range cols, Index first, const double* u, double* y) const;

 private:
  // A(i, j) += sum over t of left(t, i) right(t, j), where left gives a vector from i on.
  template <class Left>
  void update(Range rows, Range cols, Left left, const ConstRef& right);

  // The index of the tile that contains this entry.
  Index tile_index(Index row, Index col) const {
    const Index i = row / kTileOrder;
    return i * (order_ / kTileOrder) - i * (i + 1) / 2 + col / kTileOrder;
  }
  double* tile(Index row, Index col) { return &tiles_(tile_index(row, col), 0); }
  const double* tile(Index row, Index col) const { return &tiles_(tile_index(row, col), 0); }

  Index order_;
  Matrix tiles_;  // one per row; diagonal tiles store both triangles
};

}  // namespace gramian::dense
