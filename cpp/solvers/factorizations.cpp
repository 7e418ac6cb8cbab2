#include "solvers/factorizations.hpp"

#include <vector>

#include "kernels/blocking.hpp"
#include "kernels/product.hpp"
#include "runtime/pool.hpp"
#include "solvers/dense/pivot.hpp"
#include "solvers/dense/register_block.hpp"

namespace gramian {
namespace {

using dense::argmax_with_tolerance;
using dense::kBlockSize;

// x = -x upper^-1 or -x upper^-T, for up to kBlockSize unknowns. Each lane takes a row of x.
void substitute(const ConstRef& upper, Ref x, bool transposed) {
  const Index n = upper.rows();
  const Range range{0, x.rows()};
  parallel_for(range.subrange_count(kBlockSize), choose_thread_count(2.0 * n * x.size()),
               [&](Index task) {
                 const Range subrange = range.subrange(task, kBlockSize);
                 dense::Block unknowns = dense::Block::Zero();
                 dense::transpose(x.middleRows(subrange.begin, subrange.size()), unknowns);
                 for (Index solved_count = 0; solved_count < n; ++solved_count) {
                   const Index i = transposed ? n - 1 - solved_count : solved_count;
                   dense::BlockRow sum = unknowns.row(i);
                   if (transposed) {
                     for (Index j = n - 1; j > i; --j) sum += upper(i, j) * unknowns.row(j);
                   } else {
                     for (Index j = 0; j < i; ++j) sum += upper(j, i) * unknowns.row(j);
                   }
                   unknowns.row(i) = sum / -upper(i, i);
                 }
                 dense::transpose(unknowns.topLeftCorner(n, subrange.size()),
                                  x.middleRows(subrange.begin, subrange.size()));
               });
}

// The same for any order, recursively. The negation turns subtractions into calls of add_product.
void solve_negated(const ConstRef& upper, Ref x, bool transposed) {
  const Index n = upper.rows();
  if (n <= kBlockSize) return substitute(upper, x, transposed);
  const Index left = round_up(n / 2, kBlockSize), right = n - left;
  if (transposed) {
    solve_negated(upper.bottomRightCorner(right, right), x.rightCols(right), true);
    add_product(x.rightCols(right), upper.topRightCorner(left, right).transpose(),
                x.leftCols(left));
    solve_negated(upper.topLeftCorner(left, left), x.leftCols(left), true);
  } else {
    solve_negated(upper.topLeftCorner(left, left), x.leftCols(left), false);
    add_product(x.leftCols(left), upper.topRightCorner(left, right), x.rightCols(right));
    solve_negated(upper.bottomRightCorner(right, right), x.rightCols(right), false);
  }
}

// Fills the first of `rows` with the coordinate axes furthest from `span`, greedily, and returns
// their indices. `squared_distances` holds each axis's distance from the span. One product projects
// all candidates together, and the first selection that is not a candidate ends the batch.
std::vector<Index> select_axes(const ConstRef& span, Row& squared_distances, Ref rows) {
  std::vector<Index> candidates(std::min(rows.rows() * 3 / 2, span.cols())), selected;
  Row remaining_distances = squared_distances;
  for (Index& axis : candidates)
    remaining_distances[axis = argmax_with_tolerance(remaining_distances)] = -1;
  Matrix projected =
      compute_product(Matrix(-span(Eigen::placeholders::all, candidates)).transpose(), span);

  for (Index i = 0; i < rows.rows(); ++i) {
    const Index axis = argmax_with_tolerance(squared_distances);
    const auto found = std::ranges::find(candidates, axis);
    if (found == candidates.end()) break;
    auto row = projected.row(found - candidates.begin());
    row[axis] += 1;
    for (Index j = 0; j < i; ++j) row -= rows(j, axis) * rows.row(j);
    rows.row(i) = row * (1 / row.norm());
    squared_distances -= rows.row(i).cwiseAbs2();
    selected.push_back(axis);
  }
  return selected;
}

// Reorthogonalizes nearly orthonormal rows against `span` and each other.
void reorthonormalize(const ConstRef& span, Ref rows) {
  add_product(Matrix(-compute_product(span, rows.transpose())).transpose(), span, rows);
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < i; ++j) rows.row(i) -= rows.row(i).dot(rows.row(j)) * rows.row(j);
    rows.row(i) *= 1 / rows.row(i).norm();
  }
}

// Together, S = `span` and R = `rows` span the axes p and as many other directions as S has rows.
// Replaces S by those directions: a reflection gives them as S - S_p (I + R_p)^-1 R, zero at p.
void eliminate_axes(Matrix& span, const ConstRef& rows, const std::vector<Index>& axis_indices) {
  Matrix triangle = rows(Eigen::placeholders::all, axis_indices);
  triangle.diagonal().array() += 1;
  const Matrix axis_columns = -span(Eigen::placeholders::all, axis_indices);
  add_product(solve_triangular(triangle, axis_columns, false), rows, span);
  span(Eigen::placeholders::all, axis_indices).setZero();
}

}  // namespace

Matrix solve_triangular(const ConstRef& upper, const ConstRef& rows, bool transposed) {
  Matrix out = zeros(rows.rows(), rows.cols());
  if (out.size() == 0) return out;
  const Range range{0, rows.rows()};
  const int num_threads = choose_thread_count(0.5 * upper.size() * range.size());
  const Index task_count = std::min(round_up(range.subrange_count(kMaxSolveRows), num_threads),
                                    range.subrange_count(kMinSolveRows));
  const Index block_rows = round_up(range.subrange_count(task_count), dense::kTileOrder);
  parallel_for(range.subrange_count(block_rows), num_threads, [&](Index task) {
    const Range subrange = range.subrange(task, block_rows);
    auto x = out.middleRows(subrange.begin, subrange.size());
    x = -rows.middleRows(subrange.begin, subrange.size());
    solve_negated(upper, x, transposed);
  });
  return out;
}

// Later rows are zero at the axes selected so far. With those eliminated, the span never has more
// than `known_count` rows, so the work per new row is constant.
void complete_basis(Ref basis, Index known_count) {
  if (known_count >= basis.rows()) return;
  Row squared_distances = Row::Ones(basis.cols());
  for (Index i = 0; i < known_count; ++i) squared_distances -= basis.row(i).cwiseAbs2();

  const Index max_batch_size = std::clamp<Index>(known_count / 4, 4, 2 * kBlockSize);
  Matrix reduced;
  for (Index solved_count = known_count, batch_size = max_batch_size;
       solved_count < basis.rows();) {
    checkpoint();
    const ConstRef span =
        solved_count == known_count ? ConstRef(basis.topRows(known_count)) : ConstRef(reduced);
    const std::vector<Index> axis_indices = select_axes(
        span, squared_distances,
        basis.middleRows(solved_count, std::min(batch_size, basis.rows() - solved_count)));
    const Ref rows = basis.middleRows(solved_count, std::ssize(axis_indices));
    reorthonormalize(span, rows);
    if (solved_count + rows.rows() == basis.rows()) break;
    if (solved_count == known_count) reduced = span;
    eliminate_axes(reduced, rows, axis_indices);
    solved_count += rows.rows();
    batch_size = std::min(max_batch_size, 2 * rows.rows());
  }
}

template <class T>
void normalize_signs(RefOf<T> components, double tie_tolerance) {
  if (components.size() == 0) return;
  parallel_for(components.rows(), choose_thread_count(8.0 * components.size()), [&](Index i) {
    auto axis = components.row(i);
    const double pivot = axis[argmax_with_tolerance(axis.cwiseAbs(), tie_tolerance)];
    if (pivot == 0) return;
    axis *= static_cast<T>(1 / (pivot * (axis.template cast<double>() * (1 / pivot)).norm()));
  });
}

template void normalize_signs(RefOf<float>, double);
template void normalize_signs(RefOf<double>, double);

}  // namespace gramian
