// The dense types that every layer shares. Matrices are row-major, as NumPy's are.
#pragma once

#include <Eigen/Core>

#include <algorithm>
#include <utility>

namespace gramian {

using Index = Eigen::Index;

template <class T>
using MatrixOf = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
template <class T>
using RowOf = Eigen::Matrix<T, 1, Eigen::Dynamic>;
template <class T>
using RefOf = Eigen::Ref<MatrixOf<T>>;
template <class T>
using ConstRefOf = Eigen::Ref<const MatrixOf<T>>;

using Matrix = MatrixOf<double>;
using Row = RowOf<double>;
using Ref = RefOf<double>;
using ConstRef = ConstRefOf<double>;
using Indices = Eigen::Matrix<Index, 1, Eigen::Dynamic>;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

// Weights or scales, which are all 1 if null.
inline Row copy_or_ones(const double* values, Index length) {
  return values ? Row(Row::Map(values, length)) : Row::Ones(length);
}

// The indices begin, ..., end - 1.
struct Range {
  Index begin, end;

  Index size() const { return end - begin; }
  Index subrange_count(Index length) const { return ceil_div(size(), length); }
  Range subrange(Index i, Index length) const {
    return {begin + i * length, std::min(end, begin + (i + 1) * length)};
  }
};

template <class Visit>
void for_each_subrange(Range range, Index length, Visit&& visit) {
  for (Index i = 0; range.begin + i * length < range.end; ++i) visit(range.subrange(i, length));
}

}  // namespace gramian
