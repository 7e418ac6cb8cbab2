// Blocked Cholesky, A = R^T R. Each row of a panel of R is A's row minus the contribution of the
// panel's earlier rows. The finished panel then updates the trailing matrix in one product.
#include <cmath>
#include <vector>

#include "runtime/pool.hpp"
#include "solvers/dense/pivot.hpp"
#include "solvers/dense/tiled_triangle.hpp"
#include "solvers/factorizations.hpp"

namespace gramian {
namespace dense {
namespace {

constexpr Index kPanelRows = TiledTriangle::kMaxUpdateRows;

template <Index Vectors>
void factor_vectors(Matrix& panel, Index r, Index i, Index j, double scale) {
  Vector sums[Vectors];
  unroll<Vectors>([&](Index v) { sums[v] = load(&panel(r, j + v * kLanes)); });
  for (Index t = 0; t < r; ++t) {
    const Vector weight = broadcast_scalar(-panel(t, i));
    unroll<Vectors>(
        [&](Index v) { sums[v] = pmadd(weight, load(&panel(t, j + v * kLanes)), sums[v]); });
  }
  unroll<Vectors>(
      [&](Index v) { store(&panel(r, j + v * kLanes), pmul(sums[v], broadcast_scalar(scale))); });
}

// Converts `cols` of the panel's row r, which holds row i of A, to those of R.
void factor_row(Matrix& panel, Index r, Index i, double diagonal, Range cols) {
  constexpr Index kVectors = 6;  // enough accumulators to hide the latency of a multiply-add
  Index j = cols.begin;
  for (; j + kVectors * kLanes <= cols.end; j += kVectors * kLanes) {
    factor_vectors<kVectors>(panel, r, i, j, 1 / diagonal);
  }
  for (; j < cols.end; j += kLanes) factor_vectors<1>(panel, r, i, j, 1 / diagonal);
}

// Subtracts panel^T panel from the rows and columns from `first` on.
void update_trailing_matrix(TiledTriangle& a, Index first, const Matrix& panel) {
  const Range trailing{first, a.order()};
  const int num_threads = choose_thread_count(0.5 * kPanelRows * trailing.size() * trailing.size());
  const Index block_rows =
      std::min(kSweepRows, round_up(trailing.subrange_count(4 * num_threads), kBlockSize));
  parallel_for(trailing.subrange_count(block_rows), num_threads, [&](Index task) {
    const Range rows = trailing.subrange(task, block_rows);
    for_each_subrange({rows.begin, trailing.end}, kSweepRows,
                      [&](Range cols) { a.subtract_cross_product(rows, cols, panel); });
  });
}

// Swaps variables i < j in `row`, which holds row i, and in the later rows of A. Does not change
// the diagonal.
void swap_variables(TiledTriangle& a, Index i, Index j, double* row) {
  for (Index t = i + 1; t < j; ++t) std::swap(row[t], a(t, j));
  for (Index t = j + 1; t < a.order(); ++t) std::swap(row[t], a(j, t));
}

// Applies to each panel of R the column swaps of the pivots that were chosen after it.
void reorder_panels(Cholesky& factor, const std::vector<Index>& pivots) {
  const Range range{0, factor.upper.rows()};
  parallel_for(range.subrange_count(kPanelRows),
               choose_thread_count(8.0 * range.size() * range.size()), [&](Index task) {
                 const Range rows = range.subrange(task, kPanelRows);
                 for (Index i = rows.begin; i < rows.end; ++i) {
                   double* const row = &factor.upper(i, 0);
                   for (Index step = rows.end; step < range.end; ++step) {
                     std::swap(row[step], row[pivots[step]]);
                   }
                 }
               });
}

}  // namespace
}  // namespace dense

Cholesky compute_pivoted_cholesky(const ConstRef& matrix, double tolerance) {
  using namespace dense;
  const Index m = matrix.rows();
  TiledTriangle a(matrix, Row::Ones(m));
  Cholesky factor{zeros(m, m), Indices::LinSpaced(m, 0, m - 1)};
  Matrix panel(kPanelRows, pad_stride(a.order()));
  Row schur_diagonal = matrix.diagonal();
  std::vector<Index> pivots;
  Index i = 0;
  for (Index first = 0; first < m && i == first; first += kPanelRows) {
    if (first > 0) update_trailing_matrix(a, first, panel);
    for (; i < std::min(m, first + kPanelRows); ++i) {
      const Index r = i - first, pivot = i + argmax_with_tolerance(schur_diagonal.tail(m - i));
      if (!(schur_diagonal[pivot] > tolerance)) break;
      pivots.push_back(pivot);
      a.read_row(i, &panel(r, 0));
      if (pivot != i) {
        swap_variables(a, i, pivot, &panel(r, 0));
        panel.col(i).head(r).swap(panel.col(pivot).head(r));
        std::swap(schur_diagonal[i], schur_diagonal[pivot]);
        std::swap(factor.order[i], factor.order[pivot]);
      }
      const double diagonal = std::sqrt(schur_diagonal[i]);
      factor_row(panel, r, i, diagonal, {i / kTileOrder * kTileOrder, a.order()});
      panel(r, i) = diagonal;
      schur_diagonal.tail(m - i) -= panel.row(r).segment(i, m - i).cwiseAbs2();
    }
    for (Index row = first; row < i; ++row) {
      factor.upper.row(row).tail(m - row) = panel.row(row - first).segment(row, m - row);
    }
  }
  factor.upper.conservativeResize(i, m);
  reorder_panels(factor, pivots);
  return factor;
}

bool is_positive_definite(const ConstRef& matrix, double shift) {
  using namespace dense;
  const Index m = matrix.rows();
  Row scales(m);
  for (Index i = 0; i < m; ++i) scales[i] = matrix(i, i) > 0 ? 1 / std::sqrt(matrix(i, i)) : 0;
  TiledTriangle a(matrix, scales);
  const Range range{0, a.order()};
  for (Index i = 0; i < range.end; ++i) a(i, i) = i < m && matrix(i, i) > 0 ? 1 - shift : 1;

  Matrix panel(kPanelRows, pad_stride(range.end));
  Row diagonal(kPanelRows);
  for (Index panel_index = 0; panel_index < range.subrange_count(kPanelRows); ++panel_index) {
    const Range rows = range.subrange(panel_index, kPanelRows), trailing{rows.end, range.end};
    for (Index r = 0, i = rows.begin; i < rows.end; ++r, ++i) {
      a.read_row(i, &panel(r, 0));
      const double schur_diagonal = panel(r, i) - panel.col(i).head(r).squaredNorm();
      if (!(schur_diagonal > 0)) return false;
      diagonal[r] = std::sqrt(schur_diagonal);
      factor_row(panel, r, i, diagonal[r], {i / kTileOrder * kTileOrder, rows.end});
    }
    if (trailing.size() == 0) break;
    const int num_threads = choose_thread_count(2.0 * kPanelRows * kPanelRows * trailing.size());
    parallel_for(trailing.subrange_count(kSweepColumns), num_threads, [&](Index task) {
      for (Index r = 0; r < kPanelRows; ++r) {
        factor_row(panel, r, rows.begin + r, diagonal[r], trailing.subrange(task, kSweepColumns));
      }
    });
    update_trailing_matrix(a, trailing.begin, panel);
  }
  return true;
}

}  // namespace gramian
