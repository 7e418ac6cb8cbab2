#include "solvers/dense/bulge_chase.hpp"

#include "kernels/blocking.hpp"
#include "runtime/pool.hpp"

namespace gramian::dense {
namespace {

constexpr Index kRecordSize = kBlockSize + kTileOrder;

// Applies a group's reflectors, in reverse order, to a strip. Each starts one row further down.
[[gnu::noinline, gnu::flatten]] void apply_group(const double* records, double* x, Index stride,
                                                 const double* prefetch_address) {
  // Calls visit(t, subrange) for each row t, with the reflectors that are nonzero there.
  const auto for_each_row = [](auto visit) {
    unroll<kTileOrder - 1>([&](Index t) { visit(t, Range{0, t + 1}); });
#pragma GCC unroll 1
    for (Index t = kTileOrder - 1; t < kBlockSize; ++t) visit(t, Range{0, kTileOrder});
    unroll<kTileOrder - 1>([&](Index t) { visit(kBlockSize + t, Range{t + 1, kTileOrder}); });
  };
  const auto for_each_entry = [&](Index t, Range subrange, auto visit) {
    unroll<kTileOrder>([&](Index i) {
      if (i < subrange.begin || i >= subrange.end) return;
      const Vector entry = broadcast_scalar(records[i * kRecordSize + t - i]);
      unroll<kStripVectors>([&](Index v) { visit(entry, i, v); });
    });
  };

  RegisterBlock sums{};
  Vector row[kStripVectors];
  for_each_row([&](Index t, Range subrange) {
    unroll<kStripVectors>([&](Index v) { row[v] = load(x + t * stride + v * kLanes); });
    __builtin_prefetch(prefetch_address + t * kTileOrder, 0, 2);
    for_each_entry(t, subrange, [&](Vector entry, Index i, Index v) {
      sums.at[i][v] = pmadd(entry, row[v], sums.at[i][v]);
    });
  });
  // Corrects each projection for the later reflectors, which are applied first.
  unroll<kTileOrder>([&](Index from_end) {
    const Index later = kTileOrder - 1 - from_end;
    unroll<kTileOrder>([&](Index i) {
      if (i >= later) return;
      const Vector inner_product = broadcast_scalar(records[i * kRecordSize + kBlockSize + later]);
      unroll<kStripVectors>(
          [&](Index v) { sums.at[i][v] = pmadd(inner_product, sums.at[later][v], sums.at[i][v]); });
    });
  });
  sums.for_each([](Vector& sum, Index, Index) { sum = psub(broadcast_scalar(0.0), sum); });
  asm volatile("" ::: "memory");  // or the compiler would spill the loaded values to the stack
  for_each_row([&](Index t, Range subrange) {
    unroll<kStripVectors>([&](Index v) { row[v] = load(x + t * stride + v * kLanes); });
    for_each_entry(t, subrange, [&](Vector entry, Index i, Index v) {
      row[v] = pmadd(entry, sums.at[i][v], row[v]);
    });
    unroll<kStripVectors>([&](Index v) { store(x + t * stride + v * kLanes, row[v]); });
  });
}

}  // namespace

BulgeChase::BulgeChase(Band band, Index m) : t_{Row(m), Row(m - 1)}, group_starts_{0} {
  const Range sweeps{0, m - 1};
  for (Index s = 0; s < sweeps.end; s += kTileOrder)
    group_starts_.push_back(group_starts_.back() + count_steps(s) * kTileOrder);
  records_ = zeros(group_starts_.back() + 2 * kTileOrder, kRecordSize);

  // Step j of a sweep depends on step j + 1 of the previous sweep. So in a grid of sweeps s and
  // times s + j, a cell depends only on those above it and to its left, and an antidiagonal is a
  // wavefront. Small cells give more tasks, and large ones fewer wavefronts. The result is the
  // same.
  const int num_threads = choose_thread_count(200.0 * kBlockSize * m);
  const Index cell_size = std::clamp<Index>(count_steps(0) / (2 * num_threads), 4, 8);
  const auto last_time = [&](Index row) {
    const Index s = sweeps.subrange(row, cell_size).end - 1;
    return s + count_steps(s) - 1;
  };
  for (Index wavefront = 0, top = 0; top < sweeps.subrange_count(cell_size); ++wavefront) {
    const Index bottom = std::min(wavefront / 2 + 1, sweeps.subrange_count(cell_size));
    parallel_for(bottom - top, num_threads, [&](Index task) {
      const Range subrange = sweeps.subrange(top + task, cell_size);
      const Index time = (wavefront - top - task) * cell_size;
      for (Index s = subrange.begin; s < subrange.end; ++s) {
        const Index end = std::min(time + cell_size - s, count_steps(s));
        for (Index j = std::max<Index>(time - s, 0); j < end; ++j) run_step(band, s, j);
      }
    });
    while (top < bottom && (wavefront + 1 - top) * cell_size > last_time(top)) ++top;
  }
  for (Index i = 0; i < m; ++i) t_.diagonal[i] = band(i, i);
  parallel_for(sweeps.subrange_count(kTileOrder), num_threads,
               [&](Index group) { compute_inner_products(group); });
}

[[gnu::flatten]] void BulgeChase::run_step(Band& band, Index sweep, Index step) {
  const Index first = sweep + 1 + step * kBlockSize;
  // The previous sweep left both triangles of this block valid, except for its last row.
  auto square = band.block(first, first);
  for (Index i = sweep == 0 ? 1 : kBlockSize - 1; i < kBlockSize; ++i) {
    for (Index j = 0; j < i; ++j) square(j, i) = square(i, j);
  }

  BlockRow u;
  if (step == 0) {
    for (Index i = 0; i < kBlockSize; ++i) u[i] = band(first + i, sweep);
    t_.off_diagonal[sweep] = make_reflector(u);
  } else {
    // The bulge is (I - u u^T) B (I - v v^T), where v is the previous step's reflector.
    auto bulge = band.block(first, first - kBlockSize);
    const BlockRow v = BlockRow::Map(&records_(record_index(sweep, step - 1), 0));
    BlockRow right_product;
    for (Index i = 0; i < kBlockSize; ++i) {
      right_product[i] = bulge.row(i).dot(v);
      u[i] = bulge(i, 0) - right_product[i] * v[0];
    }
    const double beta = make_reflector(u);
    BlockRow left_product = -u.dot(right_product) * v;
    for (Index i = 0; i < kBlockSize; ++i) left_product += u[i] * bulge.row(i);
    for (Index i = 0; i < kBlockSize; ++i) {
      bulge.row(i) -= right_product[i] * v + u[i] * left_product;
      bulge(i, 0) = 0;
    }
    bulge(0, 0) = beta;
  }
  BlockRow::Map(&records_(record_index(sweep, step), 0)) = u;

  BlockRow w = BlockRow::Zero();
  for (Index i = 0; i < kBlockSize; ++i) w += u[i] * square.row(i);
  w -= w.dot(u) / 2 * u;
  for (Index i = 0; i < kBlockSize; ++i) square.row(i) -= u[i] * w + w[i] * u;
}

void BulgeChase::compute_inner_products(Index group) {
  Eigen::Matrix<double, kTileOrder, kRecordSize, Eigen::RowMajor> shifted;
  shifted.setZero();
  for (Index first = group_starts_[group]; first < group_starts_[group + 1]; first += kTileOrder) {
    auto records = records_.middleRows<kTileOrder>(first);
    for (Index i = 0; i < kTileOrder; ++i)
      shifted.row(i).segment<kBlockSize>(i) = records.row(i).head<kBlockSize>();
    for (Index i = 0; i < kTileOrder; ++i) {
      for (Index later = i + 1; later < kTileOrder; ++later) {
        records(i, kBlockSize + later) = -shifted.row(i).dot(shifted.row(later));
      }
    }
  }
}

// A step overlaps only the same and earlier steps of later sweeps. So many sweeps can advance
// together, a step at a time, and the rows pass through the cache once for all of them.
void BulgeChase::apply(Ref columns) const {
  const Range sweeps{0, t_.off_diagonal.size()};
  const Index stride = columns.outerStride();
  for (Index pass_index = sweeps.subrange_count(kSweepsPerPass) - 1; pass_index >= 0;
       --pass_index) {
    checkpoint();
    const Range subrange = sweeps.subrange(pass_index, kSweepsPerPass);
    for (Index step = 0; step < count_steps(subrange.begin); ++step) {
      for (Index s = (subrange.end - 1) / kTileOrder * kTileOrder; s >= subrange.begin;
           s -= kTileOrder) {
        if (step >= count_steps(s)) continue;
        const double* const records = &records_(record_index(s, step), 0);
        for (Index j = 0; j < columns.cols(); j += kStripColumns) {
          apply_group(records, &columns(s + 1 + step * kBlockSize, j), stride,
                      records + kTileOrder * kRecordSize);
        }
      }
    }
  }
}

}  // namespace gramian::dense
