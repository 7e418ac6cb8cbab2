// Accuracy checks for float32 and byte products.
#pragma once

#include "kernels/integer/byte_product.hpp"

namespace gramian {

// float32 squares that are finite and above this have lost nothing to underflow.
constexpr double kMinSafeSquare = 1e-30;

// The sum of (e + 128)^2 over a product of this depth.
inline double sum_squared_levels(const ByteProduct& bytes, Index depth) {
  return bytes.products.trace() + 256 * bytes.sums.sum() + 128.0 * 128 * depth * bytes.sums.cols();
}

// Pixels divided by 255 differ from their levels by a rounding error. That is negligible relative
// to their variance unless the contrast is very low. An error in the values, unlike one in their
// products, hides no low-variance direction, so the result counts as a float64 product.
inline bool is_encoding_error_negligible(const ByteProduct& bytes, double sum_of_squares,
                                         double centered_sum_of_squares) {
  if (bytes.encoding == ByteEncoding::integer) return true;
  return sum_of_squares <= (bytes.type == ScalarType::f32 ? 64 : 1e5) * centered_sum_of_squares;
}

}  // namespace gramian
