// Lanczos on a stored symmetric matrix.
#include <cmath>
#include <vector>

#include "kernels/blocking.hpp"
#include "kernels/parallel_sum.hpp"
#include "kernels/product.hpp"
#include "solvers/operators.hpp"
#include "solvers/slab.hpp"

namespace gramian {
namespace {

// The lower triangle in float32, a quarter of the bytes, as square tiles in the order of use.
class Float32Triangle {
 public:
  explicit Float32Triangle(const ConstRef& matrix)
      : range_{0, matrix.rows()},
        tile_row_count_(range_.subrange_count(kOperatorTileOrder)),
        scale_(matrix.diagonal().maxCoeff()),
        memory_(first_tile(tile_row_count_) * tile_size() * Index{sizeof(float)}) {
    parallel_for(tile_row_count_, choose_thread_count(static_cast<double>(matrix.size())),
                 [&](Index task) {
                   const Index tile_row = tile_row_count_ - 1 - task;  // longest first
                   for (Index tile_col = 0; tile_col <= tile_row; ++tile_col)
                     copy_tile(matrix, tile_row, tile_col);
                 });
  }

  void add_product(const Matrix& block, Matrix& out) const {
    const PackedBlock<float> packed(block);
    const MatrixOf<float> coefficients = block.cast<float>();
    const auto add_tiles = [&](Range tiles, Matrix& sum) {
      Index tile_row = 0;
      for (Index t = tiles.begin; t < tiles.end; ++t) {
        checkpoint();
        while (first_tile(tile_row + 1) <= t) ++tile_row;
        const Index tile_col = t - first_tile(tile_row);
        const Range rows = range_.subrange(tile_row, kOperatorTileOrder);
        const Range cols = range_.subrange(tile_col, kOperatorTileOrder);
        const Slab<float> slab = tile(tile_row, tile_col);
        Prefetcher prefetcher(make_view(RowOf<float>::Map(slab.data + tile_size(), tile_size())));
        add_dot_products(packed.slab().columns(cols), slab, sum.middleCols(rows.begin, rows.size()),
                         prefetcher);
        if (tile_col == tile_row) continue;
        add_combinations<float>(coefficients.middleCols(rows.begin, rows.size()), slab,
                                sum.middleCols(cols.begin, cols.size()), prefetcher);
      }
    };
    Matrix sum = Matrix::Zero(block.rows(), block.cols());
    const int num_threads = choose_thread_count(static_cast<double>(block.size()) * range_.size());
    parallel_sum(first_tile(tile_row_count_), 1, num_threads, sum, add_tiles);
    out += scale_ * sum;
  }

 private:
  static Index first_tile(Index tile_row) { return tile_row * (tile_row + 1) / 2; }
  static Index tile_size() {
    return Slab<float>::packed_size(kOperatorTileOrder, kOperatorTileOrder);
  }

  Slab<float> tile(Index tile_row, Index tile_col) const {
    float* data = memory_.as<float>() + (first_tile(tile_row) + tile_col) * tile_size();
    return Slab<float>::packed(data, range_.subrange(tile_row, kOperatorTileOrder).size(),
                               range_.subrange(tile_col, kOperatorTileOrder).size());
  }

  void copy_tile(const ConstRef& matrix, Index tile_row, Index tile_col) const {
    const Slab<float> slab = tile(tile_row, tile_col);
    alignas(64) float row[kOperatorTileOrder] = {};
    for (Index i = 0; i < slab.rows; ++i) {
      const auto values = matrix.row(tile_row * kOperatorTileOrder + i)
                              .segment(tile_col * kOperatorTileOrder, slab.cols);
      RowOf<float>::Map(row, slab.cols) = (values * (1 / scale_)).cast<float>();
      for (Index j = 0; j < slab.cols; j += kPacketSize<float>) store(slab.at(i, j), load(row + j));
    }
  }

  Range range_;
  Index tile_row_count_;
  double scale_;
  Scratch memory_;
};

// Whether a float32 copy is faster, and certain to resolve k eigenvalues: the matrix exceeds the
// cache and its spectrum is flat, so many steps are needed. With F its Frobenius norm, no
// eigenvalue exceeds F and the first k sum to at most sqrt(k) F, so the others sum to the rest of
// the trace.
bool should_use_float32(const ConstRef& matrix, const LanczosOptions& options) {
  const Index order = matrix.rows();
  if (options.tolerance < 1e-7 || order < 2000 || std::isfinite(options.sum_target)) return false;
  Matrix sum_of_squares = Matrix::Zero(1, 1);
  const int num_threads = choose_thread_count(static_cast<double>(matrix.size()));
  parallel_sum(order, 16, num_threads, sum_of_squares, [&](Range rows, Matrix& sum) {
    sum(0, 0) += matrix.middleRows(rows.begin, rows.size()).squaredNorm();
  });
  const double norm = std::sqrt(sum_of_squares(0, 0));
  const double eigenvalue_bound = (matrix.trace() - std::sqrt(options.k) * norm) / order;
  return norm > 1e-100 && eigenvalue_bound > kResolution<float> * norm;
}

}  // namespace

std::optional<Eigenpairs> run_lanczos_on_matrix(const ConstRef& matrix,
                                                const LanczosOptions& options) {
  const double work = static_cast<double>(matrix.size()) * kLanczosBlock;
  if (should_use_float32(matrix, options)) {
    const Float32Triangle triangle(matrix);
    const auto apply = [&](const Matrix& block, Matrix& out) { triangle.add_product(block, out); };
    return run_lanczos({matrix.rows(), work / 2, apply, kResolution<float>}, options);
  }
  const auto apply = [&](const Matrix& block, Matrix& out) {
    out += compute_product(matrix, block.transpose()).transpose();
  };
  return run_lanczos({matrix.rows(), work, apply}, options);
}

}  // namespace gramian
