// The lower triangle of a symmetric matrix: partitioning it among threads, and mirroring it.
#pragma once

#include <vector>

#include "runtime/pool.hpp"

namespace gramian {

// The entries of a rectangle that are not above the diagonal.
struct Patch {
  Range rows, cols;
};

// Covers the triangle with patches of at most `max_rows` rows, a few per thread. Their corners lie
// on multiples of `strip`. The largest come first, to balance the load.
std::vector<Patch> partition_triangle(Index order, Index strip, Index max_rows, int num_threads);

// Calls visit(i) for each row of the triangle, in parallel.
void for_each_triangle_row(Index order, double work_per_entry, Callback<Index> visit);

// Copies the lower triangle of a square matrix onto the upper.
void mirror_lower(Ref square);

}  // namespace gramian
