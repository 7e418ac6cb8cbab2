// AVX2, with and without AVX-VNNI, which multiplies and adds in one instruction.
#pragma once

#include <immintrin.h>

#include <cstdint>

#include "kernels/tile.hpp"

namespace gramian {

struct Int16Dot {
  using Word = std::int32_t;
  using Sum = std::int32_t;
  using Vector = Sum __attribute__((vector_size(32)));
  static constexpr Index kLanes = 8, kRows = 4, kVectors = 3, kMaxRunLength = kUnlimitedRunLength;

  static Vector load(const Word* words) {
    return Vector(_mm256_load_si256(reinterpret_cast<const __m256i*>(words)));
  }
  static Vector broadcast(Word word) { return Vector(_mm256_set1_epi32(word)); }
  static Vector add_product(Vector sum, Vector a, Vector b) {
#if defined(__AVXVNNI__)
    return Vector(_mm256_dpwssd_avx_epi32(__m256i(sum), __m256i(b), __m256i(a)));
#else
    return Vector(_mm256_add_epi32(__m256i(sum), _mm256_madd_epi16(__m256i(a), __m256i(b))));
#endif
  }
};

#if defined(__AVXVNNI__)
// The instruction multiplies unsigned by signed bytes, so the right operand is biased by 128.
struct ByteDot : Int16Dot {
  using Element = std::int8_t;
  static constexpr int kBias = 128;

  static Vector load(const Word* words) {
    // Reloaded on each use: held in a register, it would spill an accumulator.
    constexpr Sum kSigns = static_cast<Sum>(0x80808080);
    static const volatile Vector signs = {kSigns, kSigns, kSigns, kSigns,
                                          kSigns, kSigns, kSigns, kSigns};
    return Int16Dot::load(words) ^ signs;
  }
  static Vector add_product(Vector sum, Vector a, Vector b) {
    return Vector(_mm256_dpbusd_avx_epi32(__m256i(sum), __m256i(b), __m256i(a)));
  }
};
#else
// Bytes are widened to 16 bits while packing, because vpmaddubsw would saturate.
struct ByteDot : Int16Dot {
  using Element = std::int16_t;
  static constexpr int kBias = 0;
};
#endif

}  // namespace gramian
