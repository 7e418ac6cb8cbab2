#include "solvers/dense/tiled_triangle.hpp"

#include <cmath>

#include "kernels/blocking.hpp"
#include "runtime/pool.hpp"

namespace gramian::dense {
namespace {

constexpr Index kTileSize = kTileOrder * kTileOrder;
constexpr Index kPaddingTiles = kSweepColumns / kTileOrder;  // for prefetches

// Where column j starts in a row of tiles.
constexpr Index column_offset(std::size_t j) { return j / kTileOrder * kTileSize + j % kTileOrder; }

// Adds left^T right to some columns of a row of tiles, from column j on.
template <Index Vectors>
[[gnu::noinline, gnu::flatten]] void update_columns(double* tiles, Index j, const double* left,
                                                    const double* right, Index stride,
                                                    Index depth) {
  double* columns[Vectors];
  unroll<Vectors>([&](Index v) { columns[v] = tiles + column_offset(j + v * kLanes); });
  RegisterBlock<Vectors> sums;
  sums.for_each([&](Vector& sum, Index i, Index c) {
    sum = load(columns[c / kLanes] + i * kTileOrder);
    __builtin_prefetch(columns[c / kLanes] + i * kTileOrder + kBlockSize * kTileOrder);
  });
  for (Index t = 0; t < depth; ++t) sums.add(left + t * kTileOrder, 1, right + t * stride + j);
  sums.for_each(
      [&](Vector& sum, Index i, Index c) { store(columns[c / kLanes] + i * kTileOrder, sum); });
}

}  // namespace

TiledTriangle::TiledTriangle(const ConstRef& matrix, const Row& scales)
    : order_(round_up(matrix.rows(), kTileOrder)),
      tiles_(zeros(tile_index(order_, order_) + kPaddingTiles, kTileSize)) {
  const Index m = matrix.rows(), stride = matrix.outerStride();
  const auto copy_tile = [&](Index row, Index col) {
    double* const to = tile(row, col);
    if (row == col || col + kTileOrder > m) {
      for (Index i = row; i < std::min(m, row + kTileOrder); ++i) {
        for (Index j = col; j < std::min(m, col + kTileOrder); ++j) {
          to[(i - row) * kTileOrder + j - col] = matrix(std::max(i, j), std::min(i, j)) *
                                                 scales[std::min(i, j)] * scales[std::max(i, j)];
        }
      }
      return;
    }
    for (Index i = 0; i < kTileOrder; i += kLanes) {
      for (Index j = 0; j < kTileOrder; j += kLanes) {
        Square<double> square = load_square(matrix.row(col + j).data() + row + i, stride);
        unroll<kLanes>([&](Index b) {
          square.packet[b] = pmul(pmul(square.packet[b], load(&scales[row + i])),
                                  broadcast_scalar(scales[col + j + b]));
        });
        ptranspose(square);
        store_square(to + i * kTileOrder + j, kTileOrder, square);
      }
    }
  };
  const Range range{0, order_};
  parallel_for(range.subrange_count(kTilingRowsPerTask),
               choose_thread_count(kTransposeCost * m * m), [&](Index task) {
                 const Range band = range.subrange(task, kTilingRowsPerTask);
                 for (Index col = band.begin; col < order_; col += kTileOrder) {
                   for (Index row = band.begin; row < band.end && row <= col; row += kTileOrder)
                     copy_tile(row, col);
                 }
               });
}

void TiledTriangle::read_row(Index i, double* to) const {
  const Index row = i / kTileOrder * kTileOrder;
  const double* from = tile(row, row) + (i - row) * kTileOrder;
  for (Index j = row; j < order_; j += kTileOrder, from += kTileSize) {
    unroll<kTileOrder / kLanes>(
        [&](Index v) { store(to + j + v * kLanes, load(from + v * kLanes)); });
  }
}

Range TiledTriangle::partition_rows(Index first, Index part, Index part_count) const {
  if (part_count == 1) return {first, order_};
  const auto boundary = [&](Index p) -> Index {
    const double remaining_fraction = std::sqrt(static_cast<double>(part_count - p) / part_count);
    return order_ - kTileOrder * std::lround(remaining_fraction * (order_ - first) / kTileOrder);
  };
  return {boundary(part), boundary(part + 1)};
}

template <class Left>
void TiledTriangle::update(Range rows, Range cols, Left left, const ConstRef& right) {
  const Index depth = right.rows(), stride = right.outerStride();
  alignas(kCacheLine) double packed[kMaxUpdateRows * kTileOrder];
  for (Index row = rows.begin; row < std::min(rows.end, cols.end); row += kTileOrder) {
    for (Index t = 0; t < depth; ++t) {
      for (Index i = 0; i < kTileOrder; i += kLanes)
        store(packed + t * kTileOrder + i, left(t, row + i));
    }
    double* const tiles = tile(row, 0);
    Index j = std::max(row, cols.begin);
    for (; j + kStripColumns <= cols.end; j += kStripColumns) {
      update_columns<kStripVectors>(tiles, j, packed, right.data(), stride, depth);
    }
    for (; j < cols.end; j += kLanes) {
      update_columns<1>(tiles, j, packed, right.data(), stride, depth);
    }
  }
}

void TiledTriangle::add_rank2_updates(Range rows, Range cols, const ConstRef& updates) {
  const auto load_partner = [data = updates.data(), stride = updates.outerStride()](
                                Index t, Index i) { return load(data + (t ^ 1) * stride + i); };
  update(rows, cols, load_partner, updates);
}

void TiledTriangle::subtract_cross_product(Range rows, Range cols, const ConstRef& r) {
  const auto load_negated = [data = r.data(), stride = r.outerStride()](Index t, Index i) {
    return psub(broadcast_scalar(0.0), load(data + t * stride + i));
  };
  update(rows, cols, load_negated, r);
}

[[gnu::flatten]] void TiledTriangle::multiply(Index row, const double* u, double* y) const {
  Vector u_rows[kTileOrder], dots[kTileOrder];
  unroll<kTileOrder>([&](Index i) {
    u_rows[i] = broadcast_scalar(u[row + i]);
    dots[i] = broadcast_scalar(0.0);
  });
  const double* entries = tile(row, row);
  const auto add_tile = [&](Index col, bool mirrored) {
    unroll<kTileOrder / kLanes>([&](Index v) {
      const Index j = col + v * kLanes;
      const Vector u_cols = load(u + j);
      Vector y_cols = load(y + j);
      unroll<kTileOrder>([&](Index i) {
        Vector a = load(entries + i * kTileOrder + v * kLanes);
#if defined(__AVX2__)
        asm("" : "+v"(a));  // or the compiler would load it for each of its two uses
#endif
        y_cols = pmadd(a, u_rows[i], y_cols);
        if (mirrored) dots[i] = pmadd(a, u_cols, dots[i]);
      });
      store(y + j, y_cols);
    });
    entries += kTileSize;
  };
  add_tile(row, false);
  for (Index col = row + kTileOrder, end = order_; col < end; col += kTileOrder)
    add_tile(col, true);
  unroll<kTileOrder / kLanes>([&](Index v) {
    Square<double> square;
    unroll<kLanes>([&](Index i) { square.packet[i] = dots[v * kLanes + i]; });
    ptranspose(square);
    double* const to = y + row + v * kLanes;
    store(to, padd(load(to), sum_rows<double>(square)));
  });
}

[[gnu::flatten]] void TiledTriangle::multiply(Range rows, Range cols, Index first, const double* u,
                                              double* y) const {
  // y's rows from `to` on += the tiles that pair them with `from`, times u's rows there.
  const auto add = [&](Index to, Range from, auto mirrored) {
    for (Index j = 0; j < kBlockSize && from.size() > 0; j += kStripColumns) {
      double* const out = y + (to - first) * kBlockSize + j;
      RegisterBlock sums;
      sums.read(out, kBlockSize);
      for (Index t = from.begin; t < from.end; t += kTileOrder) {
        const double* const a = mirrored ? tile(t, to) : tile(to, t);
        const double* const b = u + (t - first) * kBlockSize + j;
#pragma GCC unroll 1
        for (Index i = 0; i < kTileOrder; ++i) {
          sums.add(a + (mirrored ? i * kTileOrder : i), mirrored ? 1 : kTileOrder,
                   b + i * kBlockSize);
          if (!mirrored) __builtin_prefetch(a + (kSweepColumns + i) * kTileOrder, 0, 2);
        }
      }
      sums.write(out, kBlockSize);
    }
  };
  for (Index row = rows.begin; row < rows.end; row += kTileOrder) {
    add(row, {std::max(row, cols.begin), cols.end}, std::false_type());
  }
  for (Index col = cols.begin; col < cols.end; col += kTileOrder) {
    add(col, {rows.begin, std::min(col, rows.end)}, std::true_type());
  }
}

}  // namespace gramian::dense
