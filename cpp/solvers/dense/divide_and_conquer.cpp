#include "solvers/dense/divide_and_conquer.hpp"

#include <numeric>

#include "kernels/blocking.hpp"
#include "kernels/product.hpp"
#include "runtime/pool.hpp"

namespace gramian::dense {
namespace {

// Moves to the front the eigenpairs with a nonnegligible entry in `row`, and returns their count.
Index deflate(Eigensystem& half, Index row, double rho) {
  const auto is_active = [&](Index j) { return rho * std::abs(half.vectors(row, j)) > kEpsilon; };
  const Range range{0, half.values.size()};
  std::vector<std::pair<Index, Index>> swaps;
  Index front = 0;
  for (Index back = range.end; front < back;) {
    if (is_active(front)) {
      ++front;
    } else if (--back > front && is_active(back)) {
      swaps.emplace_back(front++, back);
    }
  }
  if (swaps.empty()) return front;

  const auto apply_swaps = [&](double* entries) {
    for (const auto& [i, j] : swaps) std::swap(entries[i], entries[j]);
  };
  apply_swaps(half.values.data());
  const int num_threads = choose_thread_count(kSwapCost * range.size() * swaps.size());
  parallel_for(range.subrange_count(kSwapRowsPerTask), num_threads, [&](Index task) {
    const Range rows = range.subrange(task, kSwapRowsPerTask);
    for (Index i = rows.begin; i < rows.end; ++i) apply_swaps(&half.vectors(i, 0));
  });
  return front;
}

Eigensystem form_eigensystem(const RankOneMerge& merge) {
  const Index n = merge.values().size();
  Eigensystem eigensystem{merge.values(), zeros(n, pad_stride(n))};
  std::vector<Index> indices(n);
  std::iota(indices.begin(), indices.end(), 0);
  const Range range{0, n};
  const int num_threads = choose_thread_count(0.5 * n * n * n);
  const Index width =
      std::min(4 * kBlockSize, round_up(ceil_div(n, 2 * num_threads), 2 * kBlockSize));
  parallel_for(range.subrange_count(width), num_threads, [&](Index task) {
    const Range subrange = range.subrange(task, width);
    merge.write_vectors(std::span(indices).subspan(subrange.begin, subrange.size()),
                        eigensystem.vectors.middleCols(subrange.begin, subrange.size()));
  });
  return eigensystem;
}

}  // namespace

RankOneMerge::RankOneMerge(Eigensystem upper, Eigensystem lower, double off_diagonal)
    : halves_{std::move(upper), std::move(lower)},
      values_(halves_[0].values.size() + halves_[1].values.size()) {
  auto& [top, bottom] = halves_;
  const double rho = std::abs(off_diagonal);
  const Index last = top.values.size() - 1;
  const Index upper_active = deflate(top, last, rho), lower_active = deflate(bottom, 0, rho);
  active_counts_ = {upper_active, lower_active};

  Row values(upper_active + lower_active), z(upper_active + lower_active);
  values.head(upper_active) = top.values.head(upper_active);
  values.tail(lower_active) = bottom.values.head(lower_active);
  z.head(upper_active) = top.vectors.row(last).head(upper_active);
  z.tail(lower_active) =
      std::copysign(1.0, off_diagonal) * bottom.vectors.row(0).head(lower_active);
  if (z.size() > 0) solve_rank_one_update(std::move(values), std::move(z), rho);

  const Index upper_deflated = top.values.size() - upper_active,
              lower_deflated = bottom.values.size() - lower_active;
  values_.segment(upper_active + lower_active, upper_deflated) = top.values.tail(upper_deflated);
  values_.tail(lower_deflated) = bottom.values.tail(lower_deflated);
}

void RankOneMerge::solve_rank_one_update(Row values, Row z, double rho) {
  std::vector<Index> ascending(z.size());
  std::iota(ascending.begin(), ascending.end(), 0);
  std::ranges::stable_sort(ascending, {}, [&](Index i) { return values[i]; });

  poles_.reserve(z.size());
  for (const Index j : ascending) {
    if (!poles_.empty()) {
      // The rotation that moves all of z_i to z_j leaves gap * cosine * sine off the diagonal.
      const Index i = poles_.back();
      const double gap = values[j] - values[i], squared_norm = z[i] * z[i] + z[j] * z[j];
      if (gap * std::abs(z[i] * z[j]) <= kEpsilon * squared_norm) {
        const double length = std::sqrt(squared_norm), sine = z[i] / length;
        rotations_.push_back({i, j, z[j] / length, sine});
        values[i] += sine * sine * gap;
        values[j] -= sine * sine * gap;
        z[j] = length;
        poles_.pop_back();
      }
    }
    poles_.push_back(j);
  }

  const Index roots = std::ssize(poles_);
  Row poles(roots), pole_z(roots);
  for (Index i = 0; i < roots; ++i) {
    poles[i] = values[poles_[i]];
    pole_z[i] = z[poles_[i]];
  }
  secular_ = SecularEquation(std::move(poles), pole_z, rho);
  for (Index i = 0; i < z.size(); ++i) {
    values_[i] = i < roots ? secular_.root(i) : values[rotations_[i - roots].first];
  }
}

// Eigenvectors, as columns, in the basis of the active vectors.
Matrix RankOneMerge::compute_coordinates(std::span<const Index> indices) const {
  const Index count = std::ssize(indices), root_count = std::ssize(poles_);
  const Index roots = std::ranges::lower_bound(indices, root_count) - indices.begin();
  Matrix x(active_counts_[0] + active_counts_[1], round_up(count, kLanes));
  secular_.write_vectors(indices.first(roots), poles_, x);
  if (roots < count) x.rightCols(x.cols() - roots).setZero();
  for (const Rotation& rotation : rotations_) x.row(rotation.first).setZero();
  for (Index c = roots; c < count; ++c) x(rotations_[indices[c] - root_count].first, c) = 1;

  for (auto r = rotations_.rbegin(); r != rotations_.rend(); ++r) {
    double *const first = &x(r->first, 0), *const second = &x(r->second, 0);
    const double cosine = r->cosine, sine = r->sine;
    for (Index c = 0; c < count; ++c) {
      const double a = first[c], b = second[c];
      first[c] = cosine * a + sine * b;
      second[c] = cosine * b - sine * a;
    }
  }
  return x;
}

void RankOneMerge::write_vectors(std::span<const Index> indices, Ref out) const {
  const auto count_before = [&](Index first_index) -> Index {
    return std::ranges::lower_bound(indices, first_index) - indices.begin();
  };
  Index row = 0, basis_offset = 0, first_index = active_counts_[0] + active_counts_[1];
  const Index active_selected = count_before(first_index);
  const Matrix x =
      active_selected > 0 ? compute_coordinates(indices.first(active_selected)) : Matrix();
  for (Index h = 0; h < 2; ++h) {
    const Matrix& vectors = halves_[h].vectors;
    const Index n = vectors.rows(), active_count = active_counts_[h];
    if (active_count > 0 && active_selected > 0) {
      add_product(vectors.leftCols(active_count),
                  x.block(basis_offset, 0, active_count, active_selected),
                  out.block(row, 0, n, active_selected));
    }
    const Range copied{count_before(first_index), count_before(first_index + n - active_count)};
    for (Index i = 0; i < n && copied.size() > 0; ++i) {
      for (Index c = copied.begin; c < copied.end; ++c) {
        out(row + i, c) = vectors(i, active_count + indices[c] - first_index);
      }
    }
    row += n;
    basis_offset += active_count;
    first_index += n - active_count;
  }
}

RankOneMerge divide_and_conquer(Tridiagonal t) {
  const Index m = t.diagonal.size();
  Index part_count = 2;
  while (ceil_div(m, part_count) > kMaxLeafOrder) part_count *= 2;
  std::vector<Index> starts(part_count + 1);
  for (Index part = 0; part <= part_count; ++part) starts[part] = part * m / part_count;

  for (Index part = 1; part < part_count; ++part) {
    t.diagonal.segment(starts[part] - 1, 2).array() -= std::abs(t.off_diagonal[starts[part] - 1]);
  }
  const int num_threads = choose_thread_count(kLeafRowCost * m);
  std::vector<Eigensystem> solved(part_count);
  const Range leaves{0, part_count};
  parallel_for(leaves.subrange_count(kLanes), num_threads, [&](Index task) {
    const Range subrange = leaves.subrange(task, kLanes);
    solve_leaves(t, std::span(starts).subspan(subrange.begin, subrange.size() + 1),
                 &solved[subrange.begin]);
  });

  const auto merge = [&](Index part, Index step) {
    return RankOneMerge(std::move(solved[part]), std::move(solved[part + step]),
                        t.off_diagonal[starts[part + step] - 1]);
  };
  for (Index step = 1; 2 * step < part_count; step *= 2) {
    // One merge per task while there are many; after that each merge is parallel internally.
    const Index merge_count = part_count / (2 * step);
    const bool is_task_parallel =
        merge_count >= 2 * num_threads || m / merge_count <= kMaxSerialMergeOrder;
    parallel_for(merge_count, is_task_parallel ? num_threads : 1, [&](Index i) {
      solved[2 * step * i] = form_eigensystem(merge(2 * step * i, step));
    });
  }
  return merge(0, part_count / 2);
}

}  // namespace gramian::dense
