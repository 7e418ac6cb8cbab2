// Householder reflectors I - u u^T, where u has squared norm 2, or is zero.
#pragma once

#include <cmath>
#include <vector>

#include "solvers/dense/register_block.hpp"

namespace gramian::dense {

// Overwrites x with the u for which (I - u u^T) x = beta e_1, and returns beta. The matrix has been
// scaled to entries of about 1, so squares cannot overflow, and tiny ones are negligible.
template <class Entries>
double make_reflector(Entries&& x) {
  constexpr double kMinSquaredNorm = 1e-100;
  const double first = x[0], tail_squared_norm = x.tail(x.size() - 1).squaredNorm();
  if (tail_squared_norm < kMinSquaredNorm) {
    x.setZero();
    return first;
  }
  const double beta = -std::copysign(std::sqrt(first * first + tail_squared_norm), first);
  const double scale = 1 / std::sqrt(beta * (beta - first));
  x *= scale;
  x[0] = (first - beta) * scale;
  return beta;
}

// A product Q of reflectors in compact WY form: blocks I + U F U^T, with F triangular.
class Reflectors {
 public:
  // Block b is zero before coordinate first + b kBlockSize. `order` is a multiple of kTileOrder.
  Reflectors(Index order, Index first);

  // Takes the next block's vectors as rows of `order` entries.
  void append(const ConstRef& rows);

  // U, without its rows of zeros, and F.
  ConstRef vectors(Index block) const;
  ConstRef factor(Index block) const { return storage_.middleRows(starts_[block], kBlockSize); }

  // columns = Q columns. Their number is a multiple of kStripColumns.
  void apply(Ref columns) const;

  // columns = Q^T columns, for a few columns of `order` rows.
  void apply_transposed(Ref columns) const;

 private:
  Index order_, block_count_ = 0;
  std::vector<Index> starts_;  // of each block in storage_, which holds F and then U
  Matrix storage_;
};

}  // namespace gramian::dense
