// Passes that project the rows before they square them, and so resolve variances far below the
// rounding error of a scatter. z = sqrt(w) (x - mean of its class), in float64.
#pragma once

#include "stats/project.hpp"

namespace gramian {

// [y^T y, y^T z], where y = z directions^T.
Matrix compute_projected_products(const View& x, const ConstRef& origins, const ConstRef& offsets,
                                  const Grouping& grouping, const ConstRef& directions);

// For each row of z with its columns scaled, the squared distance from the span of the orthonormal
// rows `components`.
Row compute_squared_residuals(const View& x, const SplitMean& mean, const double* weights,
                              const std::optional<Row>& scales, const ConstRef& components);

}  // namespace gramian
