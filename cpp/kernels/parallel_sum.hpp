// Parallel reduction with a private partial sum for each thread.
#pragma once

#include <span>

#include "runtime/pool.hpp"

namespace gramian {

// Calls add(subrange, partial) on subranges of [0, length), which are multiples of `grain` long,
// and adds the partial sums to `total`. The order of addition depends only on the arguments. A
// large total is not duplicated per thread: add() then gets long subranges, and may use the pool
// itself.
void parallel_sum(Index length, Index grain, int num_threads, Matrix& total,
                  Callback<Range, Matrix&> add);

// Whether one partial sum of `size` values per thread fits the memory budget.
bool partial_sums_fit(Index size, int num_threads);

// Adds the partial sums, in order, to the values that start at `total`.
void add_partial_sums(std::span<const Matrix> partial_sums, double* total);

}  // namespace gramian
