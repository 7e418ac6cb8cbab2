// Passes that subtract a mean from each row.
#pragma once

#include "kernels/deviations.hpp"

namespace gramian {

// The mean minus its origin rounded to T.
template <class T>
MatrixOf<T> compute_mean_remainder(const ConstRef& origin, const ConstRef& offset) {
  return (origin - origin.cast<T>().template cast<double>() + offset).template cast<T>();
}

// out = sqrt(w) (x - origin - offset), with one origin and offset for each class. It is contiguous.
template <class T>
void center(const View& x, const ConstRef& origins, const ConstRef& offsets,
            const Grouping& grouping, RefOf<T> out);

// For each row, the sum over columns of (scale_j (x_j - origin_j of its class))^2.
Row compute_squared_norms(const View& x, const ConstRef& origins, const Grouping& grouping,
                          const Row& scales);

}  // namespace gramian
