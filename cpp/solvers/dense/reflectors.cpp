#include "solvers/dense/reflectors.hpp"

#include "runtime/pool.hpp"

namespace gramian::dense {

Reflectors::Reflectors(Index order, Index first) : order_(order), starts_{0} {
  for (; first < order; first += kBlockSize)
    starts_.push_back(starts_.back() + kBlockSize + order - first);
  storage_ = zeros(starts_.back(), kBlockSize);
}

ConstRef Reflectors::vectors(Index block) const {
  const Index begin = starts_[block] + kBlockSize;
  return storage_.middleRows(begin, starts_[block + 1] - begin);
}

// F = -(I + the strict upper triangle of U^T U)^-1.
void Reflectors::append(const ConstRef& rows) {
  const Index start = starts_[block_count_], length = vectors(block_count_).rows();
  auto u = storage_.middleRows(start + kBlockSize, length);
  transpose(rows.middleCols(order_ - length, length), u);

  Block inner_products = Block::Zero();
  add_projections(u, u.data(), inner_products.data(), kBlockSize, kBlockSize);
  Eigen::Map<Block> f(&storage_(start, 0));
  for (Index i = kBlockSize - 1; i >= 0; --i) {
    BlockRow row = f.row(i);
    for (Index j = kBlockSize - 1; j > i; --j) row -= inner_products(i, j) * f.row(j);
    f.row(i) = row;
    f(i, i) = -1;
  }
  ++block_count_;
}

void Reflectors::apply(Ref columns) const {
  const Index cols = columns.cols(), stride = columns.outerStride();
  Matrix work(2 * kBlockSize, stride);
  double *const projections = &work(0, 0), *const weights = &work(kBlockSize, 0);
  for (Index block = block_count_ - 1; block >= 0; --block) {
    checkpoint();
    const ConstRef u = vectors(block);
    double* const x = &columns(order_ - u.rows(), 0);
    work.setZero();
    add_projections(u, x, projections, cols, stride);
    add_combinations(factor(block), projections, weights, cols, stride);
    add_combinations(u, weights, x, cols, stride);
  }
}

void Reflectors::apply_transposed(Ref columns) const {
  for (Index block = 0; block < block_count_; ++block) {
    const ConstRef u = vectors(block);
    auto x = columns.bottomRows(u.rows());
    const Matrix projections = u.transpose() * x;
    const Matrix weights = factor(block).transpose() * projections;
    x.noalias() += u * weights;
  }
}

}  // namespace gramian::dense
