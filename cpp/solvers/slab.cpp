#include "solvers/slab.hpp"

namespace gramian {
namespace {

// A tile keeps kVectors x kSpan accumulators in registers: for that many vectors of the block, and
// that many rows or packets of the slab.
constexpr Index kVectors = kVectorRegisters / 4, kSpan = 3;
static_assert(kLanczosBlock % kVectors == 0);

// Terms per running sum, which bounds its rounding error; the sums are added in float64.
constexpr Index kMaxRunLength = 64;

// sums[c][s] = the sum over t < depth of left(c, t) * right(s, t).
template <class T, class Left, class Right>
EIGEN_ALWAYS_INLINE void sum_tile(Packet<T> (&sums)[kVectors][kSpan], Index depth, Left left,
                                  Right right, Prefetcher& prefetcher) {
  Prefetcher local_prefetcher = prefetcher;  // a copy can stay in registers
  unroll<kVectors>(
      [&](Index c) { unroll<kSpan>([&](Index s) { sums[c][s] = broadcast_scalar<T>(0); }); });
  for (Index t = 0; t < depth; ++t) {
    Packet<T> values[kSpan];
    unroll<kSpan>([&](Index s) { values[s] = right(s, t); });
    unroll<kVectors>([&](Index c) {
      Packet<T> factor = left(c, t);
      EIGEN_OPTIMIZATION_BARRIER(factor);  // or GCC would load it again for each use
      unroll<kSpan>([&](Index s) { sums[c][s] = pmadd(factor, values[s], sums[c][s]); });
    });
    local_prefetcher.step();  // twice per product, so that the next slab arrives in time
    local_prefetcher.step();
  }
  prefetcher = local_prefetcher;
}

template <class T>
[[gnu::noinline, gnu::flatten]] void add_dot_tile(const T* block, Index block_step,
                                                  const Slab<T>& slab, Range rows, double* out,
                                                  Index out_stride, Prefetcher& prefetcher) {
  const T* row[kSpan];  // those past the edge repeat the last one
  unroll<kSpan>([&](Index s) { row[s] = slab.at(std::min(rows.begin + s, rows.end - 1), 0); });
  const Index step = slab.packet_step;
  Packet<T> sums[kVectors][kSpan];
  sum_tile<T>(
      sums, slab.packets(),
      [&](Index c, Index t) { return load(block + t * block_step + c * kPacketSize<T>); },
      [&](Index s, Index t) { return load(row[s] + t * step); }, prefetcher);
  unroll<kSpan>([&](Index s) {
    if (s >= rows.size()) return;
    unroll<kVectors>([&](Index c) { out[c * out_stride + s] += predux(sums[c][s]); });
  });
}

template <class T>
[[gnu::noinline, gnu::flatten]] void add_combination_tile(const T* coefficients,
                                                          const Slab<T>& slab, double* out,
                                                          Index out_stride,
                                                          Prefetcher& prefetcher) {
  const T* column[kSpan];  // those past the edge repeat the last one
  const Index packets = slab.packets(), step = slab.row_step;
  unroll<kSpan>(
      [&](Index s) { column[s] = slab.data + std::min(s, packets - 1) * slab.packet_step; });
  Packet<T> sums[kVectors][kSpan];
  sum_tile<T>(
      sums, slab.rows,
      [&](Index c, Index t) { return broadcast_scalar(coefficients[c * kMaxRunLength + t]); },
      [&](Index s, Index t) { return load(column[s] + t * step); }, prefetcher);
  using Strip = Eigen::Array<double, 1, kSpan * kPacketSize<T>>;
  Eigen::Array<T, kVectors, kSpan * kPacketSize<T>, Eigen::RowMajor> tile;
  unroll<kVectors>([&](Index c) {
    unroll<kSpan>([&](Index s) { store(&tile(c, s * kPacketSize<T>), sums[c][s]); });
  });
  for (Index c = 0; c < kVectors; ++c, out += out_stride) {
    if (slab.cols == tile.cols()) {
      Strip::Map(out) += tile.row(c).template cast<double>();
    } else {
      for (Index j = 0; j < slab.cols; ++j) out[j] += tile(c, j);
    }
  }
}

}  // namespace

template <class T>
void add_dot_products(const Slab<T>& block, const Slab<T>& slab, Ref out, Prefetcher& prefetcher) {
  for_each_subrange({0, slab.cols}, kMaxRunLength * kPacketSize<T>, [&](Range cols) {
    const Slab<T> block_view = slab.columns(cols);
    for (Index c = 0; c < block.rows; c += kVectors) {
      for_each_subrange({0, slab.rows}, kSpan, [&](Range rows) {
        add_dot_tile(block.at(c, cols.begin), block.packet_step, block_view, rows,
                     &out(c, rows.begin), out.outerStride(), prefetcher);
      });
    }
  });
}

template <class T>
void add_combinations(const ConstRefOf<T>& coefficients, const Slab<T>& slab, Ref out,
                      Prefetcher& prefetcher) {
  Eigen::Matrix<T, kVectors, kMaxRunLength, Eigen::RowMajor> factors;
  const Index run_length = ceil_div(slab.rows, ceil_div(slab.rows, kMaxRunLength));
  for_each_subrange({0, slab.rows}, run_length, [&](Range rows) {
    const Slab<T> block_view{slab.at(rows.begin, 0), rows.size(), slab.cols, slab.row_step,
                             slab.packet_step};
    for (Index c = 0; c < coefficients.rows(); c += kVectors) {
      factors.leftCols(rows.size()) = coefficients.block(c, rows.begin, kVectors, rows.size());
      for_each_subrange({0, slab.cols}, kSpan * kPacketSize<T>, [&](Range cols) {
        add_combination_tile(factors.data(), block_view.columns(cols), &out(c, cols.begin),
                             out.outerStride(), prefetcher);
      });
    }
  });
}

template void add_dot_products(const Slab<float>&, const Slab<float>&, Ref, Prefetcher&);
template void add_dot_products(const Slab<double>&, const Slab<double>&, Ref, Prefetcher&);
template void add_combinations(const ConstRefOf<float>&, const Slab<float>&, Ref, Prefetcher&);
template void add_combinations(const ConstRefOf<double>&, const Slab<double>&, Ref, Prefetcher&);

}  // namespace gramian
