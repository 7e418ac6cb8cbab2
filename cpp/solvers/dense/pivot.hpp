// A pivot choice that is insensitive to rounding.
#pragma once

#include "runtime/matrix.hpp"

namespace gramian::dense {

// The index of the first value within a relative `tie_tolerance` of the largest.
template <class Values>
Index argmax_with_tolerance(const Values& values, double tie_tolerance = 1e-6) {
  const double threshold = values.maxCoeff() * (1 - tie_tolerance);
  Index i = 0;
  while (i + 1 < values.size() && !(values[i] >= threshold)) ++i;
  return i;
}

}  // namespace gramian::dense
