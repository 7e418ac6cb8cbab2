// A cheap estimate of each class's mean, so that one pass can both center the data and find the
// mean.
#pragma once

#include "kernels/deviations.hpp"

namespace gramian {

// The total weight of each class.
Row compute_class_weights(Index rows, const Grouping& grouping);

// Trimmed means of a few evenly spaced rows of each class. Exact in a column that is constant
// within the class.
Matrix estimate_origins(const View& x, const Grouping& grouping);

}  // namespace gramian
