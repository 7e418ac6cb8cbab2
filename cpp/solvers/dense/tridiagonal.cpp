// A reflector updates the trailing matrix by u w^T + w u^T, where w = (u^T A u / 2) u - A u. The
// product A u is memory-bound, and would be slower if each sweep also wrote the matrix. So a few
// updates are deferred, as pairs u, w, and one sweep applies them together.
#include "solvers/dense/tridiagonal.hpp"

#include "kernels/blocking.hpp"
#include "runtime/pool.hpp"

namespace gramian::dense {
namespace {

// to += a v + b w, over full vectors.
void add_two_vectors(double a, const double* v, double b, const double* w, Range cols, double* to) {
  for (Index j = cols.begin; j < cols.end; j += kLanes) {
    store(to + j, pmadd(broadcast_scalar(a), load(v + j),
                        pmadd(broadcast_scalar(b), load(w + j), load(to + j))));
  }
}

// u . v and u . w, likewise.
std::pair<double, double> compute_dot_pair(const double* u, const double* v, const double* w,
                                           Range cols) {
  Vector u_dot_v = broadcast_scalar(0.0), u_dot_w = u_dot_v;
  for (Index j = cols.begin; j < cols.end; j += kLanes) {
    u_dot_v = padd(u_dot_v, pmul(load(u + j), load(v + j)));
    u_dot_w = padd(u_dot_w, pmul(load(u + j), load(w + j)));
  }
  return {predux(u_dot_v), predux(u_dot_w)};
}

class RowReduction {
 public:
  explicit RowReduction(TiledTriangle& a)
      : a_(a),
        num_threads_(choose_thread_count(estimate_sweep_work(a.order()))),
        updates_(2 * kMaxPendingUpdates, pad_stride(a.order())),
        partial_products_(num_threads_, pad_stride(a.order())) {}

  // Row i after all reflectors so far, from its diagonal tile on.
  void read_row(Index i, double* to) const {
    a_.read_row(i, to);
    for (Index p = 0; p < pending_count_; ++p) {
      add_two_vectors(w(p)[i], v(p), v(p)[i], w(p), trailing_range(i), to);
    }
  }

  // Reflects the rows and columns from `first` on. Before that, u is zero.
  void reflect(Index first, const double* u) {
    const Range trailing = trailing_range(first);
    const bool applies_updates = pending_count_ == kMaxPendingUpdates;
    const int part_count =
        std::min(num_threads_, choose_thread_count(estimate_sweep_work(trailing.size())));
    parallel_for(part_count, part_count, [&](Index part) {
      const Range rows = a_.partition_rows(trailing.begin, part, part_count);
      double* const y = &partial_products_(part, 0);
      std::fill(y + rows.begin, y + trailing.end, 0.0);
      for (Index offset = 0; offset < rows.size(); offset += kTileOrder) {
        // The direction alternates, so that each sweep starts with rows that are still in cache.
        const Index row = first % 2 ? rows.begin + offset : rows.end - kTileOrder - offset;
        if (applies_updates) a_.add_rank2_updates({row, row + kTileOrder}, trailing, updates_);
        a_.multiply(row, u, y);
      }
      if (part == 0 && !applies_updates) add_pending(u, trailing, y);  // its thread starts first
    });
    if (applies_updates) pending_count_ = 0;

    for (Index part = 1; part < part_count; ++part) {
      const Index begin = a_.partition_rows(trailing.begin, part, part_count).begin;
      partial_products_.row(0).segment(begin, trailing.end - begin) +=
          partial_products_.row(part).segment(begin, trailing.end - begin);
    }
    const double* const y = partial_products_.data();
    const Vector half = broadcast_scalar(compute_dot_pair(u, y, y, trailing).first / 2);
    for (Index j = trailing.begin; j < trailing.end; j += kLanes) {
      store(&updates_(2 * pending_count_, j), load(u + j));
      store(&updates_(2 * pending_count_ + 1, j), psub(pmul(half, load(u + j)), load(y + j)));
    }
    ++pending_count_;
  }

 private:
  // Loading an entry takes as long as ten multiply-adds of a product.
  static double estimate_sweep_work(Index order) { return 5.0 * order * order; }

  // y += the contribution of the pending updates to A u.
  void add_pending(const double* u, Range cols, double* y) const {
    for (Index p = 0; p < pending_count_; ++p) {
      const auto [u_dot_v, u_dot_w] = compute_dot_pair(u, v(p), w(p), cols);
      add_two_vectors(u_dot_w, v(p), u_dot_v, w(p), cols, y);
    }
  }

  Range trailing_range(Index i) const { return {i / kTileOrder * kTileOrder, a_.order()}; }
  const double* v(Index p) const { return &updates_(2 * p, 0); }
  const double* w(Index p) const { return &updates_(2 * p + 1, 0); }

  TiledTriangle& a_;
  int num_threads_;
  Matrix updates_;
  Matrix partial_products_;  // each thread's part of A u
  Index pending_count_ = 0;
};

}  // namespace

Tridiagonal reduce_to_tridiagonal(TiledTriangle a, Index m, Reflectors& q) {
  Tridiagonal t{Row(m), Row(m - 1)};
  RowReduction reduction(a);
  Matrix block(kBlockSize, pad_stride(a.order()));
  for_each_subrange({0, m}, kBlockSize, [&](Range rows) {
    block.bottomRows(kBlockSize - rows.size()).setZero();
    for (Index i = rows.begin; i < rows.end; ++i) {
      auto u = block.row(i - rows.begin);
      reduction.read_row(i, u.data());
      t.diagonal[i] = u[i];
      u.segment(rows.begin, i + 1 - rows.begin).setZero();
      if (i + 1 == m) break;
      t.off_diagonal[i] = make_reflector(u.segment(i + 1, a.order() - i - 1));
      reduction.reflect(i + 1, u.data());
    }
    q.append(block);
  });
  return t;
}

}  // namespace gramian::dense
