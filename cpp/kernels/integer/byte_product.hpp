// Exact symmetric products of bytes, and of wider types whose values encode 8-bit levels.
#pragma once

#include <optional>

#include "kernels/deviations.hpp"

namespace gramian {

// How stored values represent the levels 0 to 255.
enum class ByteEncoding { integer, divided_by_255, times_inverse_255 };

// With e(t, i) = level of x(t, i) - 128, every entry is an integer:
struct ByteProduct {
  Matrix products;  // sum over t of e(t, i) e(t, j), for j <= i
  Matrix sums;      // sum of e(t, j) over the rows t of each class
  ScalarType type;
  ByteEncoding encoding;

  double levels_per_unit() const { return encoding == ByteEncoding::integer ? 1 : 255; }
  double decode_value(double e) const;
};

// Whether a sample of x contains only levels, so that compute_byte_product will attempt it.
bool supports_byte_product(const View& x);

// Multiplies the columns of x, or returns nothing if one value is not a level. Ignores weights.
std::optional<ByteProduct> compute_byte_product(const View& x, const Grouping& grouping);

}  // namespace gramian
