// The microkernel: out(i, j) += sum over t of a(i, t) b(t, j), for one register tile.
//
// A `Dot` defines how one instruction set multiplies a broadcast word of `a` with a vector of words
// of `b`. blocking.hpp has the glossary.
#pragma once

#include <limits>

#include "kernels/blocking.hpp"
#include "kernels/lookahead.hpp"
#include "kernels/simd.hpp"
#include "runtime/memory.hpp"

namespace gramian {

constexpr Index kUnlimitedRunLength = std::numeric_limits<Index>::max() / 2;

template <class T>
struct FloatDot {
  using Word = T;
  using Sum = T;
  using Vector = Packet<T>;
  static constexpr Index kLanes = kPacketSize<T>;
  static constexpr Index kRows = kBandRows, kVectors = kStripVectors;
  // Terms per running sum. Equal terms all round the same way, so m of them lose up to m / 4 ulp:
  // 48 keeps float32 under 1e-6 on columns that hold few distinct values.
  static constexpr Index kMaxRunLength = std::is_same_v<T, float> ? 48 : kUnlimitedRunLength;

  static Vector load(const Word* words) { return gramian::load(words); }
  static Vector broadcast(Word word) { return broadcast_scalar(word); }
  static Vector add_product(Vector sum, Vector a, Vector b) { return pmadd(a, b, sum); }
};

// An operand packed as panels of `Lanes` lanes. A panel holds one vector for each step t.
template <class Word, Index Lanes>
struct Panels {
  Word* data;
  Index stride;  // between panels

  // An odd number of cache lines, so that panels do not compete for the same cache sets.
  static constexpr Index compute_stride(Index depth) {
    constexpr Index line = kCacheLine / sizeof(Word);
    return (ceil_div(round_up(depth, Lanes) * Lanes, line) | 1) * line;
  }
  static constexpr Index compute_byte_count(Index lanes, Index depth) {
    return ceil_div(lanes, Lanes) * compute_stride(depth) * Index{sizeof(Word)};
  }
  Word* at(Index lane, Index t) const {
    const auto position = static_cast<std::size_t>(lane);
    return data + position / Lanes * stride + t * Lanes + position % Lanes;
  }
  // Makes a tile of the same depth prefetch the panel that starts at this lane.
  Prefetch prefetch(Index lane) const {
    return {reinterpret_cast<std::uintptr_t>(at(lane, 0)), Lanes * Index{sizeof(Word)}};
  }
};

template <class Dot>
using PanelsFor = Panels<typename Dot::Word, Dot::kLanes>;

// a(i, t) = a[i][t * a_step]; vector v of step t of b is at b + v * b_stride + t * b_step.
template <class Dot, class Out>
struct Tile {
  const typename Dot::Word* a[Dot::kRows];  // rows past the edge repeat the last one
  Index a_step;
  const typename Dot::Word* b;
  Index b_stride, b_step = Dot::kLanes;
  Index rows, cols, depth;
  Out* out;
  Index out_stride;
  Prefetch prefetch;
};

// Not inlined, so that the accumulators stay in registers. No register is left for b_step either,
// so `Packed` makes its usual value a constant.
template <class Dot, Index Vectors, bool Packed, class Out>
[[gnu::noinline, gnu::flatten]] void sum_products(const Tile<Dot, Out>& tile,
                                                  typename Dot::Vector (*totals)[Vectors]) {
  using Vector = typename Dot::Vector;
  constexpr Index kRows = Dot::kRows;
  const auto for_each_sum = [](auto visit) {
    unroll<kRows>([&](Index i) { unroll<Vectors>([&](Index v) { visit(i, v); }); });
  };
  const typename Dot::Word* a[kRows];
  unroll<kRows>([&](Index i) { a[i] = tile.a[i]; });
  const Index a_step = tile.a_step, b_step = Packed ? Dot::kLanes : tile.b_step;
  const Index b_stride = tile.b_stride, depth = tile.depth;
  const auto* b = tile.b;
  auto [prefetch_address, prefetch_step] = tile.prefetch;
  Index offset = 0;
  for (Index run_start = 0; run_start < depth; run_start += Dot::kMaxRunLength) {
    Vector sums[kRows][Vectors];
    for_each_sum([&](Index i, Index v) { sums[i][v] = Vector{}; });
    const auto* const end = b + std::min(depth - run_start, Dot::kMaxRunLength) * b_step;
    do {
      Vector right[Vectors];
      unroll<Vectors>([&](Index v) { right[v] = Dot::load(b + v * b_stride); });
      unroll<kRows>([&](Index i) {
        const Vector left = Dot::broadcast(a[i][offset]);
        unroll<Vectors>(
            [&](Index v) { sums[i][v] = Dot::add_product(sums[i][v], left, right[v]); });
      });
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch_address), 0, 2);
      prefetch_address += prefetch_step;
      b += b_step;
      offset += a_step;
    } while (b != end);
    if (run_start > 0) for_each_sum([&](Index i, Index v) { sums[i][v] += totals[i][v]; });
    for_each_sum([&](Index i, Index v) { totals[i][v] = sums[i][v]; });
    asm volatile("" ::: "memory");  // or the compiler would keep the totals in registers too
  }
}

template <class Dot, Index Vectors, class Out>
[[gnu::flatten]] void multiply_tile(const Tile<Dot, Out>& tile) {
  constexpr Index kCols = Vectors * Dot::kLanes;
  const Index rows = tile.rows, cols = tile.cols, stride = tile.out_stride;
  Out* __restrict out = tile.out;
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < kCols; j += kCacheLine / sizeof(Out))
      __builtin_prefetch(out + i * stride + j);
    __builtin_prefetch(out + i * stride + kCols - 1);
  }

  typename Dot::Vector totals[Dot::kRows][Vectors];
  if (std::is_integral_v<typename Dot::Word> || tile.b_step == Dot::kLanes) {
    sum_products<Dot, Vectors, true>(tile, totals);
  } else {
    sum_products<Dot, Vectors, false>(tile, totals);
  }
  // A Dot whose sums are scaled adds them itself.
  if constexpr (requires { Dot::add_sums(tile, totals); }) return Dot::add_sums(tile, totals);
  for (Index i = 0; i < rows; ++i, out += stride) {
    const auto* row = reinterpret_cast<const typename Dot::Sum*>(totals[i]);
    if (cols == kCols) {
      for (Index j = 0; j < kCols; ++j) out[j] += static_cast<Out>(row[j]);
    } else {
      for (Index j = 0; j < cols; ++j) out[j] += static_cast<Out>(row[j]);
    }
  }
}

// Partitions columns into strips. Four vectors are split as two and two, because a tile of one has
// too few accumulators to hide the latency of a multiply-add.
template <class Dot, class Visit>
void for_each_strip(Range cols, Visit&& visit) {
  while (cols.size() > 0) {
    const bool splits_evenly = Dot::kVectors == 3 && ceil_div(cols.size(), Dot::kLanes) == 4;
    const Range strip = cols.subrange(0, (splits_evenly ? 2 : Dot::kVectors) * Dot::kLanes);
    visit(strip);
    cols.begin = strip.end;
  }
}

// Multiplies with as few vectors as cover the tile's columns.
template <class Dot, class Out, Index Vectors = Dot::kVectors>
void multiply(const Tile<Dot, Out>& tile) {
  if constexpr (Vectors > 1) {
    if (tile.cols <= (Vectors - 1) * Dot::kLanes) return multiply<Dot, Out, Vectors - 1>(tile);
  }
  multiply_tile<Dot, Vectors>(tile);
}

}  // namespace gramian
