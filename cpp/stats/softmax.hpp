// Converts class scores to predictions or probabilities.
#pragma once

#include "runtime/matrix.hpp"

namespace gramian {

// The first index, if several values are equal.
template <class T>
Index argmax(const T* values, Index count) {
  Index max_index = 0;
  T max_value = values[0];
  for (Index j = 1; j < count; ++j) {
    max_index = values[j] > max_value ? j : max_index;
    max_value = std::max(max_value, values[j]);
  }
  return max_index;
}

// Turns each row of contiguous scores into probabilities, or their logarithms.
template <class T>
void apply_softmax(RefOf<T> scores, bool logarithm);

}  // namespace gramian
