// Scalar algorithms that run on several problems at once, one in each lane of a vector.
#pragma once

#include <bit>
#include <limits>

#include "solvers/dense/register_block.hpp"

namespace gramian::dense {

// The rounding error of a matrix of norm 1. An entry that is no larger is negligible.
constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

// A GCC vector type, on which arithmetic, comparisons and ?: act lane by lane.
using Lanes = double __attribute__((vector_size(kLanes * sizeof(double))));
using Mask = decltype(Lanes{} < Lanes{});

template <class Entry>
Lanes make_lanes(Entry entry) {
  Lanes x{};
  unroll<kLanes>([&](Index lane) { x[lane] = entry(lane); });
  return x;
}

inline Lanes broadcast_lanes(double x) { return x - Lanes{}; }
inline Lanes lane_max(Lanes a, Lanes b) { return a > b ? a : b; }
inline Lanes lane_abs(Lanes x) { return lane_max(x, -x); }
inline Vector to_packet(Lanes x) { return std::bit_cast<Vector>(x); }
inline Lanes lane_sqrt(Lanes x) { return std::bit_cast<Lanes>(psqrt(to_packet(x))); }
inline Lanes multiply_add(Lanes a, Lanes b, Lanes c) {
  return std::bit_cast<Lanes>(pmadd(to_packet(a), to_packet(b), to_packet(c)));
}

inline bool any_lane(Mask mask) {
  auto bits = mask[0];
  unroll<kLanes>([&](Index lane) { bits |= mask[lane]; });
  return bits != 0;
}

}  // namespace gramian::dense
