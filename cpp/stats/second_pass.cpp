#include "stats/second_pass.hpp"

#include "kernels/blocking.hpp"
#include "kernels/product.hpp"
#include "runtime/memory.hpp"
#include "runtime/pool.hpp"
#include "stats/center.hpp"

namespace gramian {
namespace {

Index choose_block_rows(Index n_features) {
  return std::max(kMinCenteredRows, kCenteredBlockSize / n_features);
}

Matrix center_block(const View& x, Range rows, const ConstRef& origins, const ConstRef& offsets,
                    Grouping grouping) {
  if (grouping.labels) grouping.labels += rows.begin;
  if (grouping.weights) grouping.weights += rows.begin;
  Matrix z(rows.size(), x.cols);
  center<double>(x.block(rows, {0, x.cols}), origins, offsets, grouping, z);
  return z;
}

}  // namespace

Matrix compute_projected_products(const View& x, const ConstRef& origins, const ConstRef& offsets,
                                  const Grouping& grouping, const ConstRef& directions) {
  // Each block reads the class means and updates the total, so it has enough rows to amortize both.
  const Index direction_count = directions.rows();
  const Index block_rows =
      std::max({choose_block_rows(x.cols), grouping.class_count, direction_count / 2});
  Matrix total = zeros(direction_count, direction_count + x.cols);
  const int num_threads =
      choose_thread_count((2.0 * direction_count + kCopyCost) * x.rows * x.cols);
  parallel_sum(x.rows, block_rows, num_threads, total, [&](Range subrange, Matrix& partial) {
    for_each_subrange(subrange, block_rows, [&](Range rows) {
      const Matrix z = center_block(x, rows, origins, offsets, grouping);
      const Matrix y = compute_product(z, directions.transpose());
      add_product(y.transpose(), y, partial.leftCols(direction_count));
      add_product(y.transpose(), z, partial.rightCols(x.cols));
    });
  });
  return total;
}

Row compute_squared_residuals(const View& x, const SplitMean& mean, const double* weights,
                              const std::optional<Row>& scales, const ConstRef& components) {
  // A projection leaves a rounding error along the components. Where less than this fraction of the
  // squared norm remains, that error may dominate the residual, and reprojection removes it.
  constexpr double kCancellationThreshold = 1e-6;
  constexpr int kMaxProjections = 5;  // float32 components gain only 7 digits each time
  const Range range{0, x.rows};
  const Index block_rows = choose_block_rows(x.cols);
  Row residual_norms(x.rows);
  const int num_threads =
      choose_thread_count((2.0 * components.rows() + kCopyCost) * x.rows * x.cols);
  parallel_for(range.subrange_count(block_rows), num_threads, [&](Index task) {
    const Range rows = range.subrange(task, block_rows);
    Matrix z = center_block(x, rows, mean.origin, mean.offset, {.weights = weights});
    if (scales) z.array().rowwise() *= scales->array();
    auto current = residual_norms.segment(rows.begin, rows.size());
    current = z.rowwise().squaredNorm();
    for (int projection = 0; projection < kMaxProjections; ++projection) {
      const Row previous = current;
      add_product(Matrix(-compute_product(z, components.transpose())), components, z);
      current = z.rowwise().squaredNorm();
      if (!(current.array() < kCancellationThreshold * previous.array()).any()) break;
    }
  });
  return residual_norms;
}

}  // namespace gramian
