// Class means and the pooled within-class scatter, in one pass over the rows:
//
//     within = sum over rows of w (x - mean of its class)(x - mean of its class)^T.
#pragma once

#include <optional>

#include "kernels/deviations.hpp"

namespace gramian {

struct Scatter {
  Row counts;                      // total weight of each class
  Matrix origins, offsets;         // each class's mean, as the nearest double plus the remainder
  Matrix within;                   // d x d, or only its diagonal as 1 x d
  bool has_float32_error = false;  // whether it has float32's rounding error
  Matrix noise_variances = {};     // from add_quantized_product; otherwise empty
};

// NaN, infinity and overflow appear as a nonfinite diagonal. With `use_float32`, float32 data is
// multiplied in float32 where its range allows.
Scatter compute_scatter(const View& x, const Grouping& grouping, bool use_float32);

// The scatter of one class of float32 data, quantized to 16 bits about an origin near its mean.
// Returns nothing if the kernel has no int16 product, or if the squares exceed the range of
// float32.
std::optional<Scatter> compute_quantized_scatter(const View& x, const Row& origin,
                                                 const double* weights);

// As compute_scatter, with only the diagonal of `within`.
Scatter compute_scatter_diagonal(const View& x, const Grouping& grouping, bool use_float32);

// One operand of merge_class_means. A count may be zero.
struct ClassMeansRef {
  Eigen::Ref<const Row> counts;
  ConstRef origins, offsets;
  const Index* class_indices = nullptr;  // in the merged result; 0, 1, ... if null

  Index class_index(Index i) const { return class_indices ? class_indices[i] : i; }
};

struct MergedMeans {
  Row counts;
  Matrix origins, offsets;
  // D, with a row for each class that both operands have: within = within_a + within_b + D^T D.
  Matrix differences;
};

// The class means of both sets of rows.
MergedMeans merge_class_means(const ClassMeansRef& a, const ClassMeansRef& b, Index class_count);

}  // namespace gramian
