// Lanczos on the rows themselves. With D the deviations from the origin, W the weights and S the
// scales, a step on the smaller side multiplies with S D^T W D S or with sqrt(W) D S^2 D^T sqrt(W).
// Both are sums over slabs of the longer side, so each slab is read once and used twice.
#include "kernels/blocking.hpp"
#include "kernels/parallel_sum.hpp"
#include "kernels/product.hpp"
#include "solvers/operators.hpp"
#include "solvers/slab.hpp"

namespace gramian {
namespace {

enum class Side { features, rows };

template <class T>
class DataOperator {
 public:
  DataOperator(const View& x, const Standardization& standardization)
      : x_(x),
        is_centered_(standardization.origin.has_value()),
        deviations_(x, standardization.origin.value_or(Row::Zero(x.cols)),
                    {.weights = standardization.weights}),
        weights_(copy_or_ones(standardization.weights, x.rows)),
        sqrt_weights_(weights_.cwiseSqrt()),
        scales_(copy_or_ones(standardization.scales, x.cols)),
        total_weight_(weights_.sum()) {}

  // block Z^T Z
  Matrix multiply_scatter(const Matrix& block) {
    const Matrix scaled = block * scales_.asDiagonal();
    if (x_.cols > kMaxSlabColumns) {
      Matrix scores = Matrix::Zero(x_.rows, block.rows());
      add_product<T, double>(deviations_, {0, x_.rows},
                             Deviations<T>(make_view(scaled.transpose())), scores);
      return combine_rows(scores.transpose() * sqrt_weights_.asDiagonal());
    }
    // The origin differs from the mean. The first step also sums the deviations, to correct for
    // that.
    const bool is_first_step = is_centered_ && sums_.size() == 0;
    Matrix product = multiply_by_slabs(Side::features, scaled, weights_, is_first_step);
    if (is_first_step) sums_ = product.row(block.rows());
    product.conservativeResize(block.rows(), Eigen::NoChange);
    if (is_centered_) subtract_rank_one(sums_, sums_ / total_weight_, scaled, product);
    return product * scales_.asDiagonal();
  }

  // block Z Z^T
  Matrix multiply_gram(const Matrix& block) const {
    const Matrix weighted = center_coefficients(block) * sqrt_weights_.asDiagonal();
    return center_coefficients(multiply_by_slabs(Side::rows, weighted, scales_.cwiseAbs2()) *
                               sqrt_weights_.asDiagonal());
  }

  // coefficients Z
  Matrix combine_rows(const Matrix& coefficients) const {
    const Matrix weighted = center_coefficients(coefficients) * sqrt_weights_.asDiagonal();
    Matrix sums = Matrix::Zero(weighted.rows(), x_.cols);
    add_product<T, double>(Deviations<T>(make_view(weighted)), {0, weighted.rows()}, deviations_,
                           sums);
    return sums * scales_.asDiagonal();
  }

 private:
  // out -= (from right_vector^T) direction
  static void subtract_rank_one(const Row& right_vector, const Row& direction, const Matrix& from,
                                Matrix& out) {
    for (Index c = 0; c < out.rows(); ++c) out.row(c) -= from.row(c).dot(right_vector) * direction;
  }

  // Centering the rows projects their coefficients onto the complement of sqrt(weights).
  Matrix center_coefficients(Matrix block) const {
    if (is_centered_) subtract_rank_one(sqrt_weights_, sqrt_weights_ / total_weight_, block, block);
    return block;
  }

  // block M^T diag(factors) M, for M = D or D^T. `with_sums` adds a second block that starts with
  // the row factors M.
  Matrix multiply_by_slabs(Side side, const Matrix& block, const Row& factors,
                           bool with_sums = false) const {
    const View m = side == Side::features ? x_ : x_.transposed();
    const Index b = block.rows(), slab_rows = choose_slab_rows(m);
    const PackedBlock<T> packed(block);
    Matrix total = Matrix::Zero(with_sums ? 2 * b : b, m.cols);
    const auto add_slabs = [&](Range part, Matrix& sum) {
      const Scratch memory(Slab<T>::packed_size(slab_rows, m.cols) * Index{sizeof(T)});
      Matrix scores(b, slab_rows);
      MatrixOf<T> coefficients = MatrixOf<T>::Zero(total.rows(), slab_rows);
      for_each_subrange(part, slab_rows, [&](Range subrange) {
        checkpoint();
        const Slab<T> slab = pack(side, subrange, memory.as<T>());
        const Range next_range{subrange.end, std::min(part.end, subrange.end + slab_rows)};
        Prefetcher prefetcher(m.block(next_range, {0, m.cols}));
        scores.setZero();
        add_dot_products(packed.slab(), slab, scores, prefetcher);
        const auto factor = factors.segment(subrange.begin, subrange.size());
        coefficients.topLeftCorner(b, subrange.size()) =
            (scores.leftCols(subrange.size()) * factor.asDiagonal()).template cast<T>();
        if (with_sums) coefficients.row(b).head(subrange.size()) = factor.template cast<T>();
        add_combinations<T>(coefficients, slab, sum, prefetcher);
      });
    };
    parallel_sum(m.rows, slab_rows, choose_thread_count(2.0 * b * m.rows * m.cols), total,
                 add_slabs);
    return total;
  }

  // Small enough for L2, unless memory would then be read in short runs.
  static Index choose_slab_rows(const View& m) {
    constexpr Index kStep = kSlabRunBytes / sizeof(T);
    const Index max_runs = kSlabBytes / kSlabRunBytes / m.cols;
    const Index run = kStep * std::max<Index>(1, std::abs(m.row_stride));
    const Index min_runs = m.is_column_major() ? ceil_div(kSlabRunBytes, run) : 1;
    return kStep * std::clamp<Index>(std::max(max_runs, min_runs), 1, kMaxSlabRuns);
  }

  Slab<T> pack(Side side, Range subrange, T* memory) const {
    if (side == Side::features) {
      const Slab<T> slab = Slab<T>::packed(memory, subrange.size(), x_.cols);
      deviations_.for_each_square(subrange, {0, x_.cols},
                                  [=](const Square<T>& z, Index i, Index j) {
                                    store_square(slab.at(i - subrange.begin, j), kPacketSize<T>, z);
                                  });
      return slab;
    }
    const Slab<T> slab = Slab<T>::packed(memory, subrange.size(), x_.rows);
    deviations_.for_each_square({0, x_.rows}, subrange, [=](Square<T> z, Index i, Index j) {
      ptranspose(z);
      store_square(slab.at(j - subrange.begin, i), kPacketSize<T>, z);
    });
    return slab;
  }

  View x_;
  bool is_centered_;
  Deviations<T> deviations_;
  Row weights_, sqrt_weights_, scales_;
  double total_weight_;
  Row sums_;  // of the weighted deviations
};

}  // namespace

template <class T>
std::optional<Eigenpairs> run_lanczos_on_data(const View& x, const Standardization& standardization,
                                              const ConstRef& known,
                                              const LanczosOptions& options) {
  DataOperator<T> data(x, standardization);
  const double work = 2.0 * x.rows * x.cols * kLanczosBlock;
  if (x.rows >= x.cols || known.rows() > 0) {
    const auto apply = [&](const Matrix& block, Matrix& out) {
      out += data.multiply_scatter(block);
    };
    return run_lanczos({x.cols, work, apply, kResolution<T>}, known, options);
  }
  const auto apply = [&](const Matrix& block, Matrix& out) { out += data.multiply_gram(block); };
  return run_lanczos_on_gram({x.rows, work, apply, kResolution<T>}, options,
                             [&](Matrix& vectors) { vectors = data.combine_rows(vectors); });
}

template std::optional<Eigenpairs> run_lanczos_on_data<float>(const View&, const Standardization&,
                                                              const ConstRef&,
                                                              const LanczosOptions&);
template std::optional<Eigenpairs> run_lanczos_on_data<double>(const View&, const Standardization&,
                                                               const ConstRef&,
                                                               const LanczosOptions&);

}  // namespace gramian
