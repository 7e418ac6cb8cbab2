// A non-owning view of a two-dimensional array with any scalar type, strides and byte order.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "runtime/matrix.hpp"

namespace gramian {

enum class ScalarType { boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64, bf16 };

// T is Eigen::half, float or double.
template <class T>
constexpr ScalarType kScalarTypeOf = sizeof(T) == 2   ? ScalarType::f16
                                     : sizeof(T) == 4 ? ScalarType::f32
                                                      : ScalarType::f64;

struct View {
  const std::byte* data;
  ScalarType type;
  Index rows, cols;
  Index row_stride, col_stride;  // in bytes; may be negative, zero or unaligned
  bool is_byte_swapped = false;  // stored in non-native byte order

  const std::byte* at(Index i, Index j) const { return data + i * row_stride + j * col_stride; }
  View block(Range r, Range c) const {
    return {at(r.begin, c.begin), type,       r.size(),       c.size(),
            row_stride,           col_stride, is_byte_swapped};
  }
  View transposed() const {
    return {data, type, cols, rows, col_stride, row_stride, is_byte_swapped};
  }

  bool is_column_major() const {
    return rows > 1 && (cols == 1 || std::abs(row_stride) < std::abs(col_stride));
  }
  bool is_byte() const { return type <= ScalarType::i8; }
  bool is_integer() const { return type < ScalarType::f16; }
  bool is_float32_or_half() const {
    return type == ScalarType::f16 || type == ScalarType::bf16 || type == ScalarType::f32;
  }

  // The first element, if all of them can be read through a T*.
  template <class T>
  const T* as() const {
    const auto bits = reinterpret_cast<std::intptr_t>(data) | row_stride | col_stride;
    const bool is_readable =
        type == kScalarTypeOf<T> && !is_byte_swapped && bits % Index{sizeof(T)} == 0;
    return is_readable ? reinterpret_cast<const T*>(data) : nullptr;
  }
};

// A view of an Eigen matrix, block or transpose.
template <class Dense>
View make_view(const Dense& m) {
  using T = typename Dense::Scalar;
  constexpr Index size = sizeof(T);
  return {reinterpret_cast<const std::byte*>(m.data()),
          kScalarTypeOf<T>,
          m.rows(),
          m.cols(),
          m.rowStride() * size,
          m.colStride() * size};
}

// Calls visit(Stored{}) with the C++ type that `type` names.
template <class Visit>
auto visit_scalar_type(ScalarType type, Visit&& visit) {
  // clang-format off
  switch (type) {
    case ScalarType::boolean: return visit(bool{});
    case ScalarType::u8:      return visit(std::uint8_t{});
    case ScalarType::i8:      return visit(std::int8_t{});
    case ScalarType::u16:     return visit(std::uint16_t{});
    case ScalarType::i16:     return visit(std::int16_t{});
    case ScalarType::u32:     return visit(std::uint32_t{});
    case ScalarType::i32:     return visit(std::int32_t{});
    case ScalarType::u64:     return visit(std::uint64_t{});
    case ScalarType::i64:     return visit(std::int64_t{});
    case ScalarType::f16:     return visit(Eigen::half{});
    case ScalarType::bf16:    return visit(Eigen::bfloat16{});
    case ScalarType::f32:     return visit(float{});
    default:            return visit(double{});
  }
  // clang-format on
}

template <class Stored>
Stored load_stored(const std::byte* address) {
  if constexpr (std::is_same_v<Stored, bool>) {
    return *address != std::byte{0};  // NumPy takes any other byte as true
  } else {
    Stored value;
    std::memcpy(static_cast<void*>(&value), address, sizeof value);
    return value;
  }
}

// out[i * stride + j] = convert(x(i, j)), in a loop that vectorizes where rows are contiguous.
template <class Stored, class Out, class Convert>
void convert_rows(const View x, Out* __restrict out, Index stride, Convert&& convert) {
  constexpr Index size = sizeof(Stored);
  for (Index i = 0; i < x.rows; ++i, out += stride) {
    const std::byte* __restrict row = x.at(i, 0);
    if (x.col_stride == size && !x.is_byte_swapped) {
      for (Index j = 0; j < x.cols; ++j) out[j] = convert(load_stored<Stored>(row + j * size));
      continue;
    }
    for (Index j = 0; j < x.cols; ++j) {
      std::array<std::byte, size> bytes;
      std::memcpy(bytes.data(), row + j * x.col_stride, size);
      if (x.is_byte_swapped) std::reverse(bytes.begin(), bytes.end());
      out[j] = convert(load_stored<Stored>(bytes.data()));
    }
  }
}

}  // namespace gramian
