// Selects the arithmetic of a product of deviations. The byte product is separate, and needs no
// deviations.
#pragma once

#include <optional>

#include "kernels/integer/int16_product.hpp"
#include "kernels/symmetric_product.hpp"

namespace gramian {

// All but float64 read the data as float32, and fail if its range is unsuitable.
enum class Arithmetic { float64, float32, exact_int16, quantized_int16 };

// Whether the result has the rounding error of float32.
inline bool has_float32_error(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::float32 || arithmetic == Arithmetic::quantized_int16;
}

// Whether the scalar type of x is eligible for the exact int16 product on this kernel.
inline bool supports_int16_product(const View& x) { return kHasInt16Product && x.is_integer(); }

// The cheapest arithmetic that may be as precise as x itself. `is_unweighted` means that there are
// neither weights nor scales, so integers remain integers.
inline Arithmetic select_arithmetic(const View& x, Index matrix_order, bool is_unweighted,
                                    bool use_float32) {
  if (supports_int16_product(x) && is_unweighted && matrix_order >= kMinInt16Order)
    return Arithmetic::exact_int16;
  return x.is_float32_or_half() && use_float32 ? Arithmetic::float32 : Arithmetic::float64;
}

// Returns compute(preferred), or if that is empty compute(float64), which accepts all data.
template <class Compute>
auto run_with_float64_fallback(Arithmetic preferred, const Compute& compute) {
  auto result = compute(preferred);
  if (!result) result = compute(Arithmetic::float64);
  return std::move(result).value();
}

// Whether float32 represents every integer within 16 bits of these origins.
inline bool origins_fit_float32(const ConstRef& origins) {
  return (origins.array().abs() < 1 << 23).all();
}

struct CrossProduct {
  Matrix total;            // the lower triangle, followed by rows of sums
  Matrix noise_variances;  // from add_quantized_product; otherwise empty
};

// The product of what `pack` writes, in T, to panels that start at the first packed column.
template <class T, class Pack>
std::optional<CrossProduct> compute_cross_product([[maybe_unused]] Arithmetic arithmetic,
                                                  const View& source, Index sum_row_count,
                                                  const Pack& pack) {
  CrossProduct product{zeros(source.cols + sum_row_count, source.cols), {}};
  if constexpr (kHasInt16Product && std::is_same_v<T, float>) {
    if (arithmetic == Arithmetic::exact_int16) {
      if (!add_exact_int16_product(source, pack, product.total)) return {};
      return product;
    }
    if (arithmetic == Arithmetic::quantized_int16) {
      product.noise_variances = add_quantized_product(source, pack, product.total);
      return product;
    }
  }
  const auto pack_in_place = [&](Range cols, Range chunk, PanelsFor<FloatDot<T>> panels, Ref sums) {
    pack(cols, chunk, {panels.at(cols.begin, 0), panels.stride}, sums);
  };
  add_symmetric_product<FloatDot<T>>(source, pack_in_place, product.total);
  return product;
}

}  // namespace gramian
