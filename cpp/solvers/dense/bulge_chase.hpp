// B = Q T Q^T, from band to tridiagonal form by bulge chasing: the second of two stages.
//
// Sweep s eliminates column s with a reflector on the next kBlockSize coordinates. That creates a
// bulge below the band, whose first column the sweep's next step eliminates, and so on down the
// matrix. Step j reflects the kBlockSize coordinates from s + 1 + j kBlockSize on.
#pragma once

#include "solvers/dense/band.hpp"
#include "solvers/dense/tridiagonal.hpp"

namespace gramian::dense {

class BulgeChase {
 public:
  // The last reflectors extend this far past the end, with zeros.
  static constexpr Index kPaddingRows = kBlockSize + kTileOrder;

  // Reduces the first m rows and columns.
  BulgeChase(Band band, Index m);

  const Tridiagonal& tridiagonal() const { return t_; }

  // columns = Q columns. Their number is a multiple of kStripColumns, and they include the padding
  // rows.
  void apply(Ref columns) const;

 private:
  Index count_steps(Index sweep) const {
    return ceil_div(t_.off_diagonal.size() - sweep, kBlockSize);
  }
  // The same step of kTileOrder sweeps is applied at once, so their records are adjacent.
  Index record_index(Index sweep, Index step) const {
    return group_starts_[sweep / kTileOrder] + step * kTileOrder + sweep % kTileOrder;
  }

  void run_step(Band& band, Index sweep, Index step);
  void compute_inner_products(Index group);

  Tridiagonal t_;
  std::vector<Index> group_starts_;  // of each group of kTileOrder sweeps among the records
  Matrix records_;                   // u, then -u . v for each later reflector v of its group
};

}  // namespace gramian::dense
