// Exact products of small integers on the instruction set being compiled.
//
// ByteDot multiplies signed bytes. Beyond what tile.hpp needs, it defines the `Element` that holds
// one byte inside a word, and a `kBias` that is added to the right operand, whose contribution the
// caller subtracts.
//
// Int16Dot multiplies pairs of 16-bit integers. Only x86-64 has one: Arm's widening multiply-add
// processes no more values than its float32 one.
#pragma once

#if defined(__AVX512VNNI__)
#include "kernels/integer/dot_avx512.hpp"
#elif defined(__AVX2__)
#include "kernels/integer/dot_avx2.hpp"
#elif defined(__ARM_FEATURE_DOTPROD)
#include "kernels/integer/dot_neon.hpp"
#else
#include "kernels/tile.hpp"

namespace gramian {

// Products are at most 2^14, so a float32 sum of up to 1024 of them is exact.
struct ByteDot : FloatDot<float> {
  using Element = float;
  static constexpr int kBias = 0;
  static constexpr Index kMaxRunLength = kUnlimitedRunLength;
};

}  // namespace gramian
#endif
