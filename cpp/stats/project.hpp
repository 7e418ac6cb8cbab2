// Products of centered rows with a small matrix. Outputs are contiguous, except that of
// add_row_combinations.
#pragma once

#include <optional>

#include "kernels/deviations.hpp"

namespace gramian {

// origin + offset, which holds more digits than one double.
struct SplitMean {
  Row origin, offset;
};

// The same, as views of two rows.
struct SplitMeanView {
  View origin, offset;
};

// The map x -> (x - mean) weights + bias, where the bias is one row.
struct AffineMap {
  std::optional<SplitMeanView> mean;
  View weights;
  std::optional<View> bias;
};

// out = map(x), computed in T. Returns whether every output is finite.
template <class T>
bool project(const View& x, const AffineMap& map, RefOf<T> out);

// out = the index of the largest entry in each row of map(x).
template <class T>
bool classify(const View& x, const AffineMap& map, Eigen::Ref<Indices> out);

// out += coefficients (x - origin), computed in T. Rows of weight zero count as the origin.
template <class T>
void add_row_combinations(const View& coefficients, const View& x, const Row& origin,
                          const double* weights, RefOf<T> out);

}  // namespace gramian
