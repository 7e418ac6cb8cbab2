// AVX-512 VNNI multiplies and adds in one instruction.
#pragma once

#include <immintrin.h>

#include <cstdint>

#include "kernels/tile.hpp"

namespace gramian {

struct Int16Dot {
  using Word = std::int32_t;
  using Sum = std::int32_t;
  using Vector = Sum __attribute__((vector_size(64)));
  static constexpr Index kLanes = 16, kRows = 8, kVectors = 3, kMaxRunLength = kUnlimitedRunLength;

  static Vector load(const Word* words) { return Vector(_mm512_load_si512(words)); }
  static Vector broadcast(Word word) { return Vector(_mm512_set1_epi32(word)); }
  static Vector add_product(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_dpwssd_epi32(__m512i(sum), __m512i(b), __m512i(a)));
  }
};

// The instruction multiplies unsigned by signed bytes, so the right operand is biased by 128.
struct ByteDot : Int16Dot {
  using Element = std::int8_t;
  static constexpr int kBias = 128;

  static Vector load(const Word* words) {
    return Int16Dot::load(words) ^ Vector(_mm512_set1_epi8(-128));
  }
  static Vector add_product(Vector sum, Vector a, Vector b) {
    return Vector(_mm512_dpbusd_epi32(__m512i(sum), __m512i(b), __m512i(a)));
  }
};

}  // namespace gramian
