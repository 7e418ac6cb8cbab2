// The two products of a sparse line with a dense table that has a row for each index: `gather` sums
// the rows at the line's indices, and `scatter_add` adds to them. Rows are processed a cache line
// at a time, since fetching that line is most of the cost of an entry.
#pragma once

#include <deque>

#include "kernels/blocking.hpp"
#include "kernels/parallel_sum.hpp"
#include "runtime/memory.hpp"
#include "sparse/centered.hpp"

namespace gramian::sparse {

template <class T>
constexpr Index kLanes = kCacheLine / sizeof(T);

// One cache line of T, and the same numbers in float64.
template <class T>
using Lanes = Eigen::Array<T, 1, kLanes<T>>;
template <class T>
using DoubleLanes = Eigen::Array<double, 1, kLanes<T>>;

// The sum over the entries of value * table[index * stride, ...].
template <class T>
EIGEN_ALWAYS_INLINE Lanes<T> gather(const Line<T>& line, const T* table, Index stride = kLanes<T>) {
  constexpr Index kPackets = kLanes<T> / kPacketSize<T>;
  constexpr Index kChains = std::max<Index>(1, 4 / kPackets);  // hide a multiply-add's latency
  constexpr Index kMaxRunLength = 64 * kChains;                // short running sums round less
  Lanes<T> total = Lanes<T>::Zero(), part;
  for_each_subrange({0, line.size}, kMaxRunLength, [&](Range subrange) {
    Packet<T> sums[kChains][kPackets] = {};
    const auto add = [&](Index chain, Index e) {
      const T* row = table + line.indices[e] * stride;
      const Packet<T> value = broadcast_scalar(line.values[e]);
      unroll<kPackets>([&](Index p) {
        sums[chain][p] = pmadd(value, load(row + p * kPacketSize<T>), sums[chain][p]);
      });
    };
    Index e = subrange.begin;
    for (; e + kChains <= subrange.end; e += kChains)
      unroll<kChains>([&](Index c) { add(c, e + c); });
    for (; e < subrange.end; ++e) add(0, e);
    unroll<kPackets>([&](Index p) {
      unroll<kChains - 1>([&](Index c) { sums[0][p] = padd(sums[0][p], sums[c + 1][p]); });
      store(part.data() + p * kPacketSize<T>, sums[0][p]);
    });
    total += part;
  });
  return total;
}

// table[index, :] += value * lanes, for each entry.
template <class T>
EIGEN_ALWAYS_INLINE void scatter_add(const Line<T> line, const Lanes<T>& lanes, T* table) {
  constexpr Index kPackets = kLanes<T> / kPacketSize<T>;
  Packet<T> factors[kPackets];
  unroll<kPackets>([&](Index p) { factors[p] = load(lanes.data() + p * kPacketSize<T>); });
#pragma GCC unroll 4
  for (Index e = 0; e < line.size; ++e) {
    T* row = table + line.indices[e] * kLanes<T>;
    const Packet<T> value = broadcast_scalar(line.values[e]);
    unroll<kPackets>([&](Index p) {
      store(row + p * kPacketSize<T>, pmadd(value, factors[p], load(row + p * kPacketSize<T>)));
    });
  }
}

// Runs visit(indices) in parallel over blocks of [0, count). `cost` is per index.
template <class Visit>
void for_each_index_block(Index count, double cost, const Visit& visit) {
  const Range range{0, count};
  parallel_for(range.subrange_count(kPassRowsPerTask), choose_thread_count(cost * count),
               [&](Index i) { visit(range.subrange(i, kPassRowsPerTask)); });
}

// The sum over lines of line^T times that line's lanes. Each thread accumulates in a private table.
template <class T>
class TransposedProduct {
 public:
  // After this many lines a float32 table is flushed to a float64 one, to keep its sums short,
  // unless they held too few entries to amortize the flush.
  static constexpr Index kMaxRunLength = 1024;

  explicit TransposedProduct(const CenteredMatrix& z) : z_(z) {
    // Each additional table must be amortized by its entries.
    const CompressedMatrix& x = z.x();
    const Index part_count = std::clamp<Index>(x.entries() / (4 * x.length + 1), 1,
                                               choose_thread_count(kGatherCost * x.entries()));
    for (Index i = 0; i < part_count; ++i) parts_.emplace_back(x.length);
  }

  // compute_lanes(i, line) returns the lanes of line i. Returns their sum weighted by
  // `line_weights`.
  template <class ComputeLanes>
  DoubleLanes<T> run(const double* line_weights, const ComputeLanes& compute_lanes) {
    const Index part_count = std::ssize(parts_);
    parallel_for(part_count, static_cast<int>(part_count), [&](Index i) {
      run_part(z_.x().part(i, part_count), parts_[i], line_weights, compute_lanes);
    });
    DoubleLanes<T> total = DoubleLanes<T>::Zero();
    for (const Part& part : parts_) total += part.weighted_sum;
    return total;
  }

  // A row of the result.
  DoubleLanes<T> operator[](Index index) const {
    DoubleLanes<T> sum = DoubleLanes<T>::Zero();
    for (const Part& part : parts_) sum += DoubleLanes<T>::Map(part.total() + index * kLanes<T>);
    return sum;
  }

  double row_cost() const { return kGatherCost * 2 * static_cast<double>(parts_.size()); }

 private:
  static constexpr bool kIsFloat32 = std::is_same_v<T, float>;

  struct Part {
    explicit Part(Index length)
        : table(length * kCacheLine), double_table(kIsFloat32 ? 2 * length * kCacheLine : 0) {}
    double* total() const { return (kIsFloat32 ? double_table : table).template as<double>(); }

    Scratch table, double_table;
    DoubleLanes<T> weighted_sum;
  };

  template <class ComputeLanes>
  [[gnu::flatten]] void run_part(Range lines, Part& part, const double* line_weights,
                                 const ComputeLanes& compute_lanes) const {
    const Index size = z_.x().length * kLanes<T>;
    T* const table = part.table.template as<T>();
    double* const total = part.total();
    std::fill_n(table, size, T{0});
    if (kIsFloat32) std::fill_n(total, size, 0.0);
    DoubleLanes<T> sum = DoubleLanes<T>::Zero();
    LineReader<T> reader(z_);
    Index entries = 0;
    for_each_subrange(lines, kMaxRunLength, [&](Range subrange) {
      checkpoint();
      for (Index i = subrange.begin; i < subrange.end; ++i) {
        const Line<T> line = reader(i);
        const Lanes<T> lanes = compute_lanes(i, line);
        scatter_add(line, lanes, table);
        entries += line.size;
        if (line_weights) sum += line_weights[i] * lanes.template cast<double>();
      }
      if (kIsFloat32 &&
          (entries >= kMinFlushEntriesPerIndex * z_.x().length || subrange.end == lines.end)) {
        entries = 0;
        for (Index j = 0; j < size; ++j) total[j] += std::exchange(table[j], 0);
      }
    });
    part.weighted_sum = sum;
  }

  const CenteredMatrix& z_;
  std::deque<Part> parts_;
};

}  // namespace gramian::sparse
