// The n x n Gram matrix z z^T, where z(i, j) = sqrt(w_i) (x(i, j) - mean_j) scale_j.
#pragma once

#include <optional>

#include "kernels/deviations.hpp"

namespace gramian {

struct Gram {
  Matrix products;
  bool has_float32_error = false;  // whether it has float32's rounding error
  Matrix noise_variances;          // from add_quantized_product; otherwise empty
};

// `origin` need only be near the weighted mean: the product is centered exactly afterwards.
// Without it nothing is centered. Weights and scales may be null.
Gram compute_gram(const View& x, const std::optional<Row>& origin, const double* weights,
                  const double* scales, bool use_float32);

// The same for float32 data quantized to 16 bits. Returns nothing if the kernel has no int16
// product, or if the squares exceed the range of float32.
std::optional<Gram> compute_quantized_gram(const View& x, const Row& origin, const double* weights);

}  // namespace gramian
