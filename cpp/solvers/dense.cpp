// A = Q T Q^T by Householder reflections, then the eigenvalues of T by divide and conquer. Only the
// requested eigenvectors of T are formed, a panel at a time, and Q is applied to each while it is
// in cache.
#include "solvers/dense.hpp"

#include <numeric>

#include "kernels/blocking.hpp"
#include "runtime/pool.hpp"
#include "solvers/dense/bulge_chase.hpp"
#include "solvers/dense/divide_and_conquer.hpp"
#include "solvers/dense/implicit_ql.hpp"

namespace gramian {
namespace dense {
namespace {

// One stage reads the matrix for every row, which is slow once it exceeds the caches. Two stages
// read it far less, but must apply a second set of reflectors to every vector. The times are equal
// at about this k, which exceeds m near order 4000.
bool should_use_two_stages(Index m, Index k) {
  const auto excess = static_cast<double>(m - 1400);
  return excess > 0 && k < excess * excess / 1500;
}

// The power of two whose square brings the largest entry near 1.
double compute_scale(const ConstRef& matrix) {
  constexpr int kMaxExponent = 1022;
  const Range range{0, matrix.rows()};
  Row row_maxima(range.size());
  parallel_for(range.subrange_count(kTriangleRowsPerTask),
               choose_thread_count(kReadCost * matrix.size()), [&](Index task) {
                 const Range rows = range.subrange(task, kTriangleRowsPerTask);
                 for (Index i = rows.begin; i < rows.end; ++i) {
                   row_maxima[i] = matrix.row(i).head(i + 1).cwiseAbs().maxCoeff();
                 }
               });
  return std::ldexp(
      1.0, -std::clamp(std::ilogb(row_maxima.maxCoeff()), -kMaxExponent, kMaxExponent) / 2);
}

// Scales T by a power of two to a norm of at most 1, and returns that factor.
double normalize_tridiagonal(Tridiagonal& t) {
  Row sums = t.diagonal.cwiseAbs();
  sums.head(t.off_diagonal.size()) += t.off_diagonal.cwiseAbs();
  sums.tail(t.off_diagonal.size()) += t.off_diagonal.cwiseAbs();
  int exponent = 0;
  std::frexp(sums.maxCoeff(), &exponent);
  const double scale = std::ldexp(1.0, -exponent);
  t.diagonal *= scale;
  t.off_diagonal *= scale;
  return scale;
}

// The indices of the fewest largest values, at most k, whose sum exceeds `sum_target`.
std::vector<Index> select_leading_indices(const Row& values, Index k, double sum_target) {
  std::vector<Index> indices(values.size());
  std::iota(indices.begin(), indices.end(), 0);
  std::ranges::stable_sort(indices, {}, [&](Index i) { return -values[i]; });
  Index count = 1;
  for (double sum = values[indices[0]]; count < k && !(sum > sum_target); ++count) {
    sum += values[indices[count]];
  }
  indices.resize(count);
  return indices;
}

// Row i is the eigenvector of T at selected[i], mapped to that of A by back_transform(columns).
Matrix form_vectors(const RankOneMerge& merge, const std::vector<Index>& selected,
                    Callback<Ref> back_transform) {
  const Index m = merge.values().size(), k = std::ssize(selected);
  std::vector<Index> indices = selected, row_of(m);
  std::ranges::sort(indices);
  for (Index i = 0; i < k; ++i) row_of[selected[i]] = i;

  Matrix vectors = zeros(k, m);
  const Range range{0, k};
  const int num_threads = choose_thread_count(1.5 * m * m * k);
  const Index width = k >= 8 * kBlockSize * num_threads ? 2 * kBlockSize : kBlockSize;
  parallel_for(range.subrange_count(width), num_threads, [&](Index task) {
    const Range subrange = range.subrange(task, width);
    Matrix panel =
        Matrix::Zero(m + BulgeChase::kPaddingRows, round_up(subrange.size(), kStripColumns));
    merge.write_vectors(std::span(indices).subspan(subrange.begin, subrange.size()), panel);
    back_transform(panel);
    Matrix rows(kDoublesPerCacheLine, m);
    for_each_subrange({0, subrange.size()}, kDoublesPerCacheLine, [&](Range cols) {
      const Index padded_cols = round_up(cols.size(), kLanes);
      transpose(panel.block(0, cols.begin, m, padded_cols), rows);
      for (Index c = 0; c < cols.size(); ++c) {
        vectors.row(row_of[indices[subrange.begin + cols.begin + c]]) = rows.row(c);
      }
    });
  });
  return vectors;
}

// The eigenpairs of A, where A * scale^2 = Q T Q^T and back_transform multiplies by Q.
Eigenpairs solve_reduced(Tridiagonal t, double scale, Index k, double sum_target,
                         Callback<Ref> back_transform) {
  if (!t.diagonal.allFinite() || !t.off_diagonal.allFinite()) {
    return {Row::Constant(k, std::numeric_limits<double>::quiet_NaN()),
            Matrix::Identity(k, t.diagonal.size())};
  }
  const double tridiagonal_scale = normalize_tridiagonal(t);
  const RankOneMerge merge = divide_and_conquer(std::move(t));
  const Row values = merge.values() / tridiagonal_scale / scale / scale;
  const std::vector<Index> selected = select_leading_indices(values, k, sum_target);
  return {values(selected), form_vectors(merge, selected, back_transform)};
}

}  // namespace
}  // namespace dense

Eigenpairs compute_dense_eigenpairs(const ConstRef& matrix, Index k, double sum_target) {
  using namespace dense;
  const Index m = matrix.rows();
  if (m == 1) return {matrix.row(0), Matrix::Ones(1, 1)};

  const double scale = compute_scale(matrix);
  TiledTriangle a(matrix, Row::Constant(m, scale));
  if (should_use_two_stages(m, k)) {
    Reflectors q(round_up(m, kTileOrder), kBlockSize);
    const BulgeChase chase(reduce_to_band(std::move(a), q), m);
    return solve_reduced(chase.tridiagonal(), scale, k, sum_target, [&](Ref columns) {
      chase.apply(columns);
      q.apply(columns);
    });
  }
  Reflectors q(round_up(m, kTileOrder), 0);
  Tridiagonal t = reduce_to_tridiagonal(std::move(a), m, q);
  return solve_reduced(std::move(t), scale, k, sum_target, [&](Ref columns) { q.apply(columns); });
}

SpectralCoordinates compute_spectral_coordinates(const ConstRef& matrix, const ConstRef& vectors) {
  using namespace dense;
  const Index m = matrix.rows(), order = round_up(m, kTileOrder);
  if (m == 1) return {matrix.row(0), vectors.transpose()};

  const double scale = compute_scale(matrix);
  Reflectors q(order, 0);
  Tridiagonal t = reduce_to_tridiagonal(TiledTriangle(matrix, Row::Constant(m, scale)), m, q);
  Matrix columns = Matrix::Zero(order, vectors.rows());
  columns.topRows(m) = vectors.transpose();
  q.apply_transposed(columns);
  const double tridiagonal_scale = normalize_tridiagonal(t);
  const Row values = diagonalize_tridiagonal(std::move(t), columns);
  return {values / tridiagonal_scale / scale / scale, columns.topRows(m)};
}

}  // namespace gramian
