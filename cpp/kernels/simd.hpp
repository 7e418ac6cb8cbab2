// Eigen's portable vector layer, under short names. The only file that names Eigen::internal.
#pragma once

#include <cstdint>
#include <cstring>

#include "runtime/matrix.hpp"

namespace gramian {

template <class T>
using Packet = typename Eigen::internal::packet_traits<T>::type;

template <class T>
constexpr Index kPacketSize = Eigen::internal::packet_traits<T>::size;

// kPacketSize rows of kPacketSize values, in registers.
template <class T>
using Square = Eigen::internal::PacketBlock<Packet<T>, kPacketSize<T>>;

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kVectorRegisters = 32;
#else
constexpr int kVectorRegisters = 16;
#endif

using Eigen::internal::pabs;
using Eigen::internal::padd;
using Eigen::internal::pand;
using Eigen::internal::pcmp_lt;
using Eigen::internal::pmadd;
using Eigen::internal::pmax;
using Eigen::internal::pmul;
using Eigen::internal::predux;
using Eigen::internal::psqrt;
using Eigen::internal::psub;
using Eigen::internal::ptranspose;

template <class T>
EIGEN_ALWAYS_INLINE Packet<T> load(const T* from) {
  return Eigen::internal::ploadu<Packet<T>>(from);
}

template <class T>
EIGEN_ALWAYS_INLINE Packet<T> load_as(const T* from) {
  return load(from);
}

#if defined(__AVX2__)
// Bytes widen in two instructions, which neither compilers nor Eigen generate.
constexpr bool kHasByteLoad = true;

template <class T>
EIGEN_ALWAYS_INLINE Packet<T> load_as(const std::uint8_t* from) {
  std::conditional_t<kPacketSize<T> == 4, std::int32_t, std::int64_t> low;
  std::memcpy(&low, from, sizeof low);
  [[maybe_unused]] const __m128i bytes =
      kPacketSize<T> == 4 ? _mm_cvtsi32_si128(low) : _mm_cvtsi64_si128(low);
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<T, double>)
    return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(bytes));
  else
    return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_epi8(from)));
#else
  if constexpr (std::is_same_v<T, double>)
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(bytes));
  else
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes));
#endif
}
#else
constexpr bool kHasByteLoad = false;
#endif

template <class T>
EIGEN_ALWAYS_INLINE void store(T* to, Packet<T> values) {
  Eigen::internal::pstoreu(to, values);
}

template <class T>
EIGEN_ALWAYS_INLINE Packet<T> broadcast_scalar(T value) {
  return Eigen::internal::pset1<Packet<T>>(value);
}

// All bits set in the first `count` lanes.
template <class T>
EIGEN_ALWAYS_INLINE Packet<T> make_lane_mask(Index count) {
  return pcmp_lt(Eigen::internal::plset<Packet<T>>(0), broadcast_scalar(static_cast<T>(count)));
}

// Calls step(0), ..., step(Count - 1), unrolled, so that arrays it indexes stay in registers.
template <Index Count, class Step>
EIGEN_ALWAYS_INLINE void unroll(Step&& step) {
#pragma GCC unroll 16
  for (Index i = 0; i < Count; ++i) step(i);
}

template <class T>
EIGEN_ALWAYS_INLINE Square<T> load_square(const T* from, Index stride) {
  Square<T> square;
  unroll<kPacketSize<T>>([&](Index i) { square.packet[i] = load(from + i * stride); });
  return square;
}

template <class T>
EIGEN_ALWAYS_INLINE void store_square(T* to, Index stride, const Square<T>& square) {
  unroll<kPacketSize<T>>([&](Index i) { store(to + i * stride, square.packet[i]); });
}

template <class T>
EIGEN_ALWAYS_INLINE Packet<T> sum_rows(const Square<T>& square) {
  Packet<T> sum = square.packet[0];
  unroll<kPacketSize<T> - 1>([&](Index i) { sum = padd(sum, square.packet[i + 1]); });
  return sum;
}

template <class T>
EIGEN_ALWAYS_INLINE void scale_rows(Square<T>& square, const T* factors) {
  unroll<kPacketSize<T>>(
      [&](Index i) { square.packet[i] = pmul(square.packet[i], broadcast_scalar(factors[i])); });
}

// to[j] = values[j] for j < count.
template <class T>
EIGEN_ALWAYS_INLINE void store_lanes(T* to, Packet<T> values, Index count) {
  if (count >= kPacketSize<T>) return store(to, values);
  T lanes[kPacketSize<T>];
  store(lanes, values);
  unroll<kPacketSize<T> - 1>([&](Index j) {
    if (j < count) to[j] = lanes[j];
  });
}

// to[j] += values[j] for j < count, widening as needed.
template <class T>
EIGEN_ALWAYS_INLINE void add_lanes(double* to, Packet<T> values, Index count) {
  Eigen::Array<T, kPacketSize<T>, 1> lanes;
  store(lanes.data(), values);
  if (count >= kPacketSize<T>) {
    Eigen::Array<double, kPacketSize<T>, 1>::Map(to) += lanes.template cast<double>();
  } else {
    for (Index j = 0; j < count; ++j) to[j] += lanes[j];
  }
}

}  // namespace gramian
