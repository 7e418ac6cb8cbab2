#include "sparse/centered.hpp"

#include "kernels/blocking.hpp"
#include "kernels/parallel_sum.hpp"
#include "runtime/memory.hpp"
#include "stats/origins.hpp"

namespace gramian::sparse {
namespace {

constexpr double kDenseColumnThreshold = 7.0 / 8;  // so the correction costs at most three bits
constexpr Index kMaxRunLength = 1024;  // terms in a running sum, which bounds its rounding

using Pair = Eigen::Array2d;

// For each class and column, the weighted sums of the two terms(value, label, column) over the
// entries of x - shift. They are interleaved: the result is class_count x 2 columns.
template <class Terms>
Matrix compute_column_sums(const CenteredMatrix& z, const Terms& terms) {
  const CompressedMatrix& x = z.x();
  const Grouping grouping = z.grouping();
  Matrix sums = zeros(grouping.class_count, 2 * x.cols());
  if (x.is_csr) {
    const auto add_rows = [&](Range rows, Matrix& partial) {
      LineReader<double> reader(z);
      for (Index i = rows.begin; i < rows.end; ++i) {
        const Line<double> line = reader(i);
        const Index label = grouping.label(i);
        const double weight = grouping.weight(i);
        double* const sum = partial.row(label).data();
        for (Index e = 0; e < line.size; ++e) {
          const Index j = line.indices[e];
          Pair::Map(sum + 2 * j) += weight * terms(line.values[e], label, j);
        }
      }
    };
    // Each partial sum covers enough rows to amortize its size.
    const Index grain = 4 + sums.size() * x.lines / (x.entries() + x.lines + 1) / 128;
    parallel_sum(x.lines, grain, choose_thread_count(kEntrySumCost * x.entries()), sums, add_rows);
    return sums;
  }
  for_each_part(x, kEntrySumCost, [&](Range columns) {
    LineReader<double> reader(z);
    Eigen::Array<double, Eigen::Dynamic, 2, Eigen::RowMajor> partial(grouping.class_count, 2);
    for (Index j = columns.begin; j < columns.end; ++j) {
      const Line<double> line = reader(j);
      for_each_subrange({0, line.size}, kMaxRunLength * grouping.class_count, [&](Range subrange) {
        partial.setZero();
        for (Index e = subrange.begin; e < subrange.end; ++e) {
          const Index i = line.indices[e], label = grouping.label(i);
          partial.row(label) += grouping.weight(i) * terms(line.values[e], label, j).transpose();
        }
        sums.middleCols<2>(2 * j).array() += partial;
      });
    }
  });
  return sums;
}

// Reads only the indices, which is several times faster.
Matrix count_column_entries(const CompressedMatrix& x) {
  if (!x.is_csr) {
    const auto starts = Indices::Map(x.starts, x.lines + 1);
    return (starts.tail(x.lines) - starts.head(x.lines)).cast<double>();
  }
  Matrix counts = zeros(1, x.length);
  const int num_threads = choose_thread_count(kEntrySumCost / 4 * x.entries());
  parallel_sum(x.entries(), kMaxRunLength + x.length, num_threads, counts,
               [&](Range entries, Matrix& partial) {
                 x.visit_indices([count = partial.data(), entries](const auto* indices) {
                   for (Index e = entries.begin; e < entries.end; ++e) ++count[indices[e]];
                 });
               });
  return counts;
}

// The sums of the first terms, or of the second.
auto select_term(const Matrix& sums, Index term_index) {
  using Strided = Eigen::Map<const Matrix, 0, Eigen::InnerStride<2>>;
  return Strided(sums.data() + term_index, sums.rows(), sums.cols() / 2).array();
}

// An arbitrary stored value of each class and column, or zero.
Matrix find_reference_values(const CenteredMatrix& z) {
  const CompressedMatrix& x = z.x();
  Matrix reference_values = zeros(z.grouping().class_count, x.cols());
  LineReader<double> reader(z);
  for (Index i = 0; i < x.lines; ++i) {
    if (i % kMaxRunLength == 0) checkpoint();
    const Line<double> line = reader(i);
    for (Index e = 0; e < line.size; ++e) {
      const Index row = x.is_csr ? i : line.indices[e], column = x.is_csr ? line.indices[e] : i;
      reference_values(z.grouping().label(row), column) = line.values[e];
    }
  }
  return reference_values;
}

// The mean of the stored values. Computed about one of them, it is exact where all are equal.
Matrix compute_stored_means(const CenteredMatrix& z) {
  const Matrix reference = find_reference_values(z);
  const Matrix sums = compute_column_sums(
      z, [&](double value, Index label, Index j) { return Pair(1, value - reference(label, j)); });
  return reference.array() + select_term(sums, 1) / select_term(sums, 0);
}

}  // namespace

CenteredMatrix::CenteredMatrix(const CompressedMatrix& x, const Grouping& grouping)
    : x_(x),
      grouping_(grouping),
      has_zero_weights_(grouping.weights &&
                        (Row::Map(grouping.weights, x.rows()).array() == 0).any()),
      counts_(compute_class_weights(x.rows(), grouping)),
      shifts_(zeros(grouping.class_count, x.cols())),
      remainders_(zeros(grouping.class_count, x.cols())),
      column_is_shifted_(x.cols()),
      shifted_(grouping.class_count) {}

CenteredMatrix::CenteredMatrix(const CompressedMatrix& x, const Grouping& grouping,
                               const ConstRef& origins, const ConstRef& offsets)
    : CenteredMatrix(x, grouping) {
  set_shifts(find_dense_columns(), origins);
  remainders_ = (origins - shifts_) + offsets;
}

CenteredMatrix CenteredMatrix::from_class_means(const CompressedMatrix& x,
                                                const Grouping& grouping) {
  CenteredMatrix z(x, grouping);
  // Most matrices need no shift, and then one pass is enough.
  if (const Mask has_cancellation = z.compute_remainders(); has_cancellation.any()) {
    z.set_shifts(has_cancellation && z.find_dense_columns(), compute_stored_means(z));
    z.compute_remainders();
  }
  return z;
}

CenteredMatrix::Mask CenteredMatrix::compute_remainders() {
  const Matrix sums = compute_column_sums(
      *this, [](double value, Index, Index) { return Pair(value, value * value); });
  Mask has_cancellation = Mask::Zero(grouping_.class_count, x_.cols());
  sum_of_squares_ = Row::Zero(x_.cols());
  for (Index label = 0; label < grouping_.class_count; ++label) {
    if (counts_[label] == 0) continue;
    const auto first = select_term(sums, 0), second = select_term(sums, 1);
    remainders_.row(label) = first.row(label) / counts_[label];
    const Row sum_of_squares =
        second.row(label) - first.row(label) * remainders_.row(label).array();
    sum_of_squares_ += sum_of_squares;
    has_cancellation.row(label) =
        !(sum_of_squares.array() >= (1 - kDenseColumnThreshold) * second.row(label));
  }
  return has_cancellation;
}

CenteredMatrix::Mask CenteredMatrix::find_dense_columns() const {
  if (!grouping_.labels && !grouping_.weights) {
    return count_column_entries(x_).array() > kDenseColumnThreshold * counts_[0];
  }
  const Matrix sums = compute_column_sums(*this, [](double, Index, Index) { return Pair(1, 0); });
  return select_term(sums, 0) >
         kDenseColumnThreshold * counts_.transpose().replicate(1, x_.cols()).array();
}

void CenteredMatrix::set_shifts(const Mask& mask, const ConstRef& origins) {
  for (Index label = 0; label < grouping_.class_count; ++label) {
    for (Index j = 0; j < x_.cols(); ++j) {
      if (!mask(label, j) || origins(label, j) == 0) continue;
      shifts_(label, j) = origins(label, j);
      column_is_shifted_[j] = true;
      shifted_[label].push_back(static_cast<std::int32_t>(j));
    }
  }
}

}  // namespace gramian::sparse
