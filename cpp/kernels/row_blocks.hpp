// Distributes the rows of a pass among threads.
#pragma once

#include "kernels/blocking.hpp"
#include "runtime/pool.hpp"

namespace gramian {

// Runs visit(rows) in parallel over blocks of about `block_rows` rows.
template <class Visit>
void for_each_row_block(Index row_count, Index block_rows, double work_per_row,
                        const Visit& visit) {
  const Range range{0, row_count};
  if (row_count == 0) return;
  const int num_threads = choose_thread_count(work_per_row * row_count);
  block_rows = round_up(
      ceil_div(row_count, round_up(range.subrange_count(block_rows), num_threads)), kMaxLanes);
  parallel_for(range.subrange_count(block_rows), num_threads,
               [&](Index i) { visit(range.subrange(i, block_rows)); });
}

}  // namespace gramian
