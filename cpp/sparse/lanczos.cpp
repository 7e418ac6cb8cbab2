// Lanczos on sparse rows. Written with a row for each line, the centered, weighted and scaled data
// (or its transpose, for CSC) is
//
//     M = F (X - a b^T) G,
//
// where X holds the shifted entries, a b^T is the remainder in every row of the data, and the
// diagonal F and G are sqrt(weights) and the scales. A step applies M^T M, in one pass that gathers
// and scatters each line while it is in cache, or M M^T, in two.
#include <cmath>

#include "kernels/blocking.hpp"
#include "sparse/multiply.hpp"
#include "sparse/passes.hpp"

namespace gramian::sparse {
namespace {

template <class T>
class SparseOperator {
 public:
  SparseOperator(const CenteredMatrix& z, const Row& sqrt_weights, const Row& scales)
      : z_(z), x_(z.x()), transposed_product_(z), table_(x_.length * kCacheLine) {
    a_ = Row::Ones(x_.rows()), b_ = z.remainders();
    f_ = sqrt_weights, g_ = scales;
    if (!x_.is_csr) a_.swap(b_), f_.swap(g_);
  }

  // out += block M^T M
  void multiply_mt_m(const Matrix& block, Matrix& out) {
    const Wide gather_correction =
        fill_table(kGatherCost, [&](Index j) { return column(block, j) * g_[j]; });
    const Wide scatter_correction =
        transposed_product_.run(a_.data(), [&](Index i, const Line<T>& line) {
          return to_scalar_type(gather_centered(i, line, gather_correction) * (f_[i] * f_[i]));
        });
    for_each_index_block(x_.length, transposed_product_.row_cost(), [&](Range subrange) {
      for (Index j = subrange.begin; j < subrange.end; ++j)
        add_column(out, j, read_centered_sum(j, scatter_correction) * g_[j]);
    });
  }

  // out += block M M^T
  void multiply_m_mt(const Matrix& block, Matrix& out) {
    const Wide scatter_correction = transposed_product_.run(
        a_.data(),
        [&](Index i, const Line<T>&) { return to_scalar_type(column(block, i) * f_[i]); });
    const Wide gather_correction = fill_table(transposed_product_.row_cost(), [&](Index j) {
      return Wide(read_centered_sum(j, scatter_correction) * (g_[j] * g_[j]));
    });
    for_each_part(x_, kGatherCost, [&](Range lines) {
      LineReader<T> reader(z_);
      for (Index i = lines.begin; i < lines.end; ++i) {
        add_column(out, i, gather_centered(i, reader(i), gather_correction) * f_[i]);
      }
    });
  }

 private:
  using Wide = DoubleLanes<T>;

  static Lanes<T> to_scalar_type(const Wide& lanes) { return lanes.template cast<T>(); }
  static auto column(const Matrix& block, Index j) {
    return block.col(j).template head<kLanes<T>>().transpose().array();
  }
  static void add_column(Matrix& block, Index j, const Wide& lanes) {
    for (Index c = 0; c < kLanes<T>; ++c) block(c, j) += lanes[c];
  }

  // Row j of the table becomes compute_row(j). Returns b^T table.
  template <class ComputeRow>
  Wide fill_table(double cost, const ComputeRow& compute_row) {
    Matrix total = Matrix::Zero(1, kLanes<T>);
    const int num_threads = choose_thread_count(cost * x_.length);
    parallel_sum(x_.length, kSumRowGrain, num_threads, total, [&](Range subrange, Matrix& sum) {
      Wide part = Wide::Zero();
      for (Index j = subrange.begin; j < subrange.end; ++j) {
        const Lanes<T> row = to_scalar_type(compute_row(j));
        Lanes<T>::Map(table_.as<T>() + j * kLanes<T>) = row;
        part += b_[j] * row.template cast<double>();
      }
      sum.array() += part;
    });
    return total.array();
  }

  Wide gather_centered(Index i, const Line<T>& line, const Wide& gather_correction) const {
    return gather(line, table_.as<T>()).template cast<double>() - a_[i] * gather_correction;
  }
  Wide read_centered_sum(Index j, const Wide& scatter_correction) const {
    return transposed_product_[j] - b_[j] * scatter_correction;
  }

  const CenteredMatrix& z_;
  const CompressedMatrix& x_;
  Row a_, b_, f_, g_;
  TransposedProduct<T> transposed_product_;
  Scratch table_;
};

template <class T>
std::optional<Eigenpairs> run_lanczos_in(const CenteredMatrix& z, const Row& sqrt_weights,
                                         const Row& scales, const ConstRef& known,
                                         const LanczosOptions& options) {
  const CompressedMatrix& x = z.x();
  const bool uses_scatter = x.rows() >= x.cols() || known.rows() > 0;
  SparseOperator<T> sparse_operator(z, sqrt_weights, scales);
  const auto apply = [&](const Matrix& block, Matrix& out) {
    uses_scatter == x.is_csr ? sparse_operator.multiply_mt_m(block, out)
                             : sparse_operator.multiply_m_mt(block, out);
  };
  const SymmetricOperator matrix{uses_scatter ? x.cols() : x.rows(), 2 * kGatherCost * x.entries(),
                                 apply, kResolution<T>, kLanes<T>};
  if (uses_scatter) return run_lanczos(matrix, known, options);
  return run_lanczos_on_gram(matrix, options, [&](Matrix& vectors) {
    vectors.array().rowwise() *= sqrt_weights.array();
    vectors = combine_rows(vectors, z);
    vectors.array().rowwise() *= scales.array();
  });
}

}  // namespace

std::optional<Eigenpairs> run_lanczos_on_sparse(const CompressedMatrix& x, bool is_centered,
                                                const double* weights, const double* scales,
                                                const ConstRef& known, bool use_float32,
                                                const LanczosOptions& options) {
  const Grouping grouping{.weights = weights};
  const CenteredMatrix z =
      is_centered ? CenteredMatrix::from_class_means(x, grouping) : CenteredMatrix(x, grouping);
  const Row sqrt_weights = copy_or_ones(weights, x.rows()).cwiseSqrt(),
            factors = copy_or_ones(scales, x.cols());
  // Very short lines would leave long sums in a float32 table, and a small order has no room for
  // the larger float32 blocks.
  const Index run_count = ceil_div(x.lines, TransposedProduct<float>::kMaxRunLength);
  const bool is_table_flushed = x.entries() >= run_count * kMinFlushEntriesPerIndex * x.length;
  if (use_float32 && is_table_flushed &&
      std::min(x.lines, x.length) > options.k + 8 * kLanes<float>) {
    auto pairs = run_lanczos_in<float>(z, sqrt_weights, factors, known, options);
    // A clustered spectrum needs the polynomial filter, which needs float64.
    if (pairs || !options.has_no_fallback || std::isfinite(options.sum_target)) return pairs;
  }
  return run_lanczos_in<double>(z, sqrt_weights, factors, known, options);
}

}  // namespace gramian::sparse
