// Each step reflects the part of kBlockSize rows outside the band onto a triangle. With that block
// reflector I + U F U^T, the trailing matrix is updated by U W^T + W U^T, where
//
//     Y = A U,   W = Y F + U (F^T U^T Y F) / 2.
//
// The update is deferred to the next step's sweep, so that each step reads the matrix once.
#include "solvers/dense/band.hpp"

#include "runtime/pool.hpp"

namespace gramian::dense {
namespace {

// Copies the band entries of these rows to `band`, and leaves the Householder vectors in `panel`.
void factor_panel(Matrix& panel, Range rows, Index order, Band& band) {
  auto outside_band = panel.middleCols(rows.end, order - rows.end);
  for (Index r = 0; r < rows.size(); ++r) {
    const Index i = rows.begin + r, band_count = std::min(r, outside_band.cols());
    for (Index j = i; j < rows.end + band_count; ++j) band(j, i) = panel(r, j);
    auto u = outside_band.row(r);
    u.head(band_count).setZero();
    if (band_count == u.size()) continue;
    band(rows.end + r, i) = make_reflector(u.tail(u.size() - r));
    for (Index next_row = r + 1; next_row < rows.size(); ++next_row) {
      outside_band.row(next_row) -= outside_band.row(next_row).dot(u) * u;
    }
  }
}

class BandReduction {
 public:
  explicit BandReduction(TiledTriangle& a)
      : a_(a),
        updates_(2 * kBlockSize, pad_stride(a.order())),
        partial_products_(choose_panel_thread_count(a.order())) {}

  // These rows after all reflectors so far.
  void read_rows(Range rows, Matrix& panel) {
    const Range cols{rows.begin, a_.order()};
    if (has_pending_update_) {
      const int num_threads = choose_thread_count(2.0 * kBlockSize * kBlockSize * cols.size());
      parallel_for(cols.subrange_count(kSweepRows), num_threads, [&](Index task) {
        a_.add_rank2_updates(rows, cols.subrange(task, kSweepRows), updates_);
      });
    }
    for (Index i = rows.begin; i < rows.end; ++i) a_.read_row(i, &panel(i - rows.begin, 0));
  }

  // Applies the block reflector to the last u.rows() rows and columns.
  void reflect(const ConstRef& u, const ConstRef& f) {
    const Index length = u.rows(), first = a_.order() - length;
    const int part_count =
        std::min<int>(choose_panel_thread_count(length), partial_products_.size());
    parallel_for(part_count, part_count,
                 [&](Index part) { sweep(a_.partition_rows(first, part, part_count), u, part); });

    const Range range{0, length};
    const Index block_rows = round_up(ceil_div(length, part_count), kTileOrder);
    Matrix& y = partial_products_[0];
    std::vector<Block> inner_products(range.subrange_count(block_rows), Block::Zero());
    parallel_for(range.subrange_count(block_rows), part_count, [&](Index task) {
      const Range subrange = range.subrange(task, block_rows);
      auto sum = y.middleRows(subrange.begin, subrange.size());
      for (Index part = 1; part < part_count; ++part) {
        sum += partial_products_[part].middleRows(subrange.begin, subrange.size());
      }
      add_projections(u.middleRows(subrange.begin, subrange.size()), sum.data(),
                      inner_products[task].data(), kBlockSize, kBlockSize);
    });
    Block total = Block::Zero(), right = total, middle = total;
    for (const Block& inner_product : inner_products) total += inner_product / 2;
    add_combinations(total, f.data(), right.data(), kBlockSize, kBlockSize);
    add_projections(f, right.data(), middle.data(), kBlockSize, kBlockSize);

    parallel_for(range.subrange_count(kSweepRows), part_count, [&](Index task) {
      const Range subrange = range.subrange(task, kSweepRows);
      const auto v = u.middleRows(subrange.begin, subrange.size());
      Matrix w = Matrix::Zero(subrange.size(), kBlockSize);
      add_combinations(y.middleRows(subrange.begin, subrange.size()), f.data(), w.data(),
                       kBlockSize, kBlockSize);
      add_combinations(v, middle.data(), w.data(), kBlockSize, kBlockSize);
      const Eigen::OuterStride<> interleaved_stride(2 * updates_.cols());
      transpose(v, Matrix::Map(&updates_(0, first + subrange.begin), kBlockSize, subrange.size(),
                               interleaved_stride));
      transpose(w, Matrix::Map(&updates_(1, first + subrange.begin), kBlockSize, subrange.size(),
                               interleaved_stride));
    });
    has_pending_update_ = true;
  }

 private:
  static int choose_panel_thread_count(Index length) {
    return choose_thread_count(0.5 * kBlockSize * length * length);
  }

  // Applies the pending update to these rows, and computes their part of Y.
  void sweep(Range rows, const ConstRef& u, Index part) {
    Matrix& y = partial_products_[part];
    if (y.size() == 0) y.resize(u.rows(), kBlockSize);
    y.topRows(u.rows()).setZero();
    for_each_subrange(rows, kSweepRows, [&](Range subrange) {
      checkpoint();
      for_each_subrange({subrange.begin, a_.order()}, kSweepColumns, [&](Range cols) {
        if (has_pending_update_) a_.add_rank2_updates(subrange, cols, updates_);
        a_.multiply(subrange, cols, a_.order() - u.rows(), u.data(), y.data());
      });
    });
  }

  TiledTriangle& a_;
  Matrix updates_;                        // the columns of U and W, interleaved, as rows
  std::vector<Matrix> partial_products_;  // each thread's part of Y
  bool has_pending_update_ = false;
};

}  // namespace

Band reduce_to_band(TiledTriangle a, Reflectors& q) {
  const Index order = a.order();
  Band band(order);
  BandReduction reduction(a);
  Matrix panel(kBlockSize, pad_stride(order));
  for_each_subrange({0, order}, kBlockSize, [&](Range rows) {
    reduction.read_rows(rows, panel);
    factor_panel(panel, rows, order, band);
    if (rows.end == order) return;
    q.append(panel);
    reduction.reflect(q.vectors(rows.begin / kBlockSize), q.factor(rows.begin / kBlockSize));
  });
  return band;
}

}  // namespace gramian::dense
