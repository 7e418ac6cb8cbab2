// Arm's SDOT multiplies four pairs of signed bytes into each lane.
#pragma once

#include <arm_neon.h>

#include <cstdint>

#include "kernels/tile.hpp"

namespace gramian {

struct ByteDot {
  using Element = std::int8_t;
  using Word = std::int32_t;
  using Sum = std::int32_t;
  using Vector = int32x4_t;
  static constexpr Index kLanes = 4, kRows = 4, kVectors = 4, kMaxRunLength = kUnlimitedRunLength;
  static constexpr int kBias = 0;

  static Vector load(const Word* words) { return vld1q_s32(words); }
  static Vector broadcast(Word word) { return vdupq_n_s32(word); }
  static Vector add_product(Vector sum, Vector a, Vector b) {
    return vdotq_s32(sum, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
  }
};

}  // namespace gramian
