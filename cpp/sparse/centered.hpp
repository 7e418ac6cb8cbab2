// A sparse matrix minus the mean of each row's class, never materialized:
//
//     x - mean = (x - shift) - remainder.
//
// Passes multiply with the first term, which is sparse, and correct for the second afterwards. That
// cancels digits, but in a column of weighted density f the sum of squares shrinks by at most 1 /
// (1 - f). So a nearly dense column is shifted by its mean entry by entry, its few zeros filled in
// as it is read, and the others are not shifted.
#pragma once

#include <vector>

#include "kernels/deviations.hpp"
#include "sparse/matrix.hpp"

namespace gramian::sparse {

class CenteredMatrix {
 public:
  // Without centering.
  CenteredMatrix(const CompressedMatrix& x, const Grouping& grouping);

  // Centered on the given means, one row per class.
  CenteredMatrix(const CompressedMatrix& x, const Grouping& grouping, const ConstRef& origins,
                 const ConstRef& offsets);

  // Centered on the class means of x.
  static CenteredMatrix from_class_means(const CompressedMatrix& x, const Grouping& grouping);

  const CompressedMatrix& x() const { return x_; }
  const Grouping& grouping() const { return grouping_; }
  const Row& counts() const { return counts_; }  // the weight of each class
  const Matrix& shifts() const { return shifts_; }
  const Matrix& remainders() const { return remainders_; }
  // Weighted, of each column's deviations. Only from_class_means computes it.
  const Row& sum_of_squares() const { return sum_of_squares_; }

  bool has_zero_weights() const { return has_zero_weights_; }  // such rows are skipped
  bool is_column_shifted(Index j) const { return column_is_shifted_[j]; }
  const std::vector<std::int32_t>& shifted_columns(Index label) const { return shifted_[label]; }

 private:
  using Mask = Eigen::Array<bool, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  // Also computes sum_of_squares_, and returns where cancellation exceeds that of a shifted column.
  Mask compute_remainders();
  Mask find_dense_columns() const;
  void set_shifts(const Mask& mask, const ConstRef& origins);

  CompressedMatrix x_;
  Grouping grouping_;
  bool has_zero_weights_;
  Row counts_, sum_of_squares_;
  Matrix shifts_, remainders_;
  std::vector<bool> column_is_shifted_;
  std::vector<std::vector<std::int32_t>> shifted_;
};

template <class T>
struct Line {
  const std::int32_t* indices;
  const T* values;
  Index size;
};

// Reads the lines of x - shift as T, without the rows of weight zero. Not thread-safe.
template <class T>
class LineReader {
 public:
  explicit LineReader(const CenteredMatrix& z) : z_(z), x_(z.x()) {}

  // Points into the caller's buffers where it can. Valid until the next call.
  Line<T> operator()(Index i);

 private:
  const std::int32_t* read_indices(Range entries);
  Line<T> shifted_row(Index i);
  Line<T> shifted_column(Index j);

  const CenteredMatrix& z_;
  const CompressedMatrix& x_;
  std::vector<std::int32_t> indices_, int32_indices_;
  std::vector<T> values_;
  std::vector<double> double_values_;
  std::vector<std::int32_t> last_seen_;  // the last line that held each index
};

}  // namespace gramian::sparse
