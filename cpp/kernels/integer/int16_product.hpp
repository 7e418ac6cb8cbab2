// Symmetric products in 16-bit integers, which multiply twice as fast as float32 and four times as
// fast as float64. Both take the packer of a float32 product, and convert its output.
#pragma once

#include <optional>

#include "kernels/tile.hpp"
#include "runtime/pool.hpp"

namespace gramian {

#if defined(__AVX2__)
constexpr bool kHasInt16Product = true;
#else
constexpr bool kHasInt16Product = false;  // and the functions below do not exist
#endif

// As `pack` in symmetric_product.hpp, except that the panels start at the first packed column.
using FloatPacker = Callback<Range, Range, PanelsFor<FloatDot<float>>, Ref>;

// Adds the exact product of integers. Returns false, leaving `total` undefined, if they exceed 16
// bits, or if a few of their squares sum to 2^31.
bool add_exact_int16_product(const View& source, FloatPacker pack, Matrix& total);

// Adds the product of floats, each quantized to a multiple of a step size. Every column of every
// chunk has its own step size, the smallest at which no sum can overflow: about 1/2000 of its
// typical value. Rounding is stochastic, so the errors are independent and unbiased for any data.
// Returns, for each chunk and column, a bound on the variance of those errors.
Matrix add_quantized_product(const View& source, FloatPacker pack, Matrix& total);

}  // namespace gramian
