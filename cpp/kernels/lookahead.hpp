// Packing is memory-bound and multiplying is compute-bound. To overlap the two, each tile that
// multiplies one block of the data prefetches a part of the next block.
//
// A tile's inner loop has time for one prefetch and one addition per step, so a part must be a
// start and a constant stride. The data is treated as runs of contiguous bytes: its rows, or its
// columns if it is column-major. A prefetch never faults, so a part may extend past its run.
#pragma once

#include "runtime/memory.hpp"
#include "runtime/view.hpp"

namespace gramian {

// A tile prefetches from `start`, advancing by `step` bytes with each step of its depth.
struct Prefetch {
  std::uintptr_t start = 0;
  Index step = 0;
};

class Lookahead {
 public:
  // Prefetches nothing.
  Lookahead() = default;

  // Distributes `data` over about `tile_count` tiles of this depth.
  Lookahead(const View& data, Index tile_count, Index depth) : depth_(depth) {
    const View runs = data.is_column_major() ? data.transposed() : data;
    const bool has_runs = runs.col_stride > 0 && runs.col_stride <= Index{sizeof(double)};
    if (!has_runs) return;
    run_start_ = reinterpret_cast<std::uintptr_t>(runs.data);
    run_bytes_ = runs.cols * runs.col_stride;
    run_stride_ = runs.row_stride;
    remaining_runs_ = runs.rows;
    const bool is_contiguous = run_stride_ >= run_bytes_ && run_stride_ < run_bytes_ + kCacheLine;
    if (is_contiguous) run_bytes_ = std::exchange(remaining_runs_, 1) * run_stride_;
    is_across_runs_ = remaining_runs_ > tile_count && remaining_runs_ == depth;
    // The lowest rate that finishes in time, but at most one cache line per step.
    bytes_per_step_ =
        std::min(kCacheLine, ceil_div(remaining_runs_ * run_bytes_, tile_count * depth));
  }

  // The next tile's part. When nothing remains, an address that is already in the cache.
  Prefetch next_prefetch() {
    if (remaining_runs_ == 0) return {reinterpret_cast<std::uintptr_t>(this), 0};
    return is_across_runs_ ? prefetch_across_runs() : prefetch_along_run();
  }

 private:
  // With more runs than tiles, and a step per run, a tile prefetches one cache line of every run.
  Prefetch prefetch_across_runs() {
    const Prefetch prefetch{run_start_ + fetched_bytes_, run_stride_};
    fetched_bytes_ += kCacheLine;
    if (fetched_bytes_ > run_bytes_) remaining_runs_ = 0;
    return prefetch;
  }

  // Otherwise it prefetches the next segment of one run, or the remainder if twice the rate covers
  // it.
  Prefetch prefetch_along_run() {
    const std::uintptr_t start = run_start_ + fetched_bytes_;
    const Index remaining_bytes = run_bytes_ - fetched_bytes_;
    if (remaining_bytes > std::min(kCacheLine, 2 * bytes_per_step_) * depth_) {
      fetched_bytes_ += bytes_per_step_ * depth_;
      return {start, bytes_per_step_};
    }
    run_start_ += run_stride_;
    fetched_bytes_ = 0;
    --remaining_runs_;
    return {start, ceil_div(remaining_bytes, depth_)};
  }

  std::uintptr_t run_start_ = 0;  // of the current run
  Index fetched_bytes_ = 0;       // by earlier tiles, in the current run
  Index run_bytes_ = 0, run_stride_ = 0, remaining_runs_ = 0;
  Index depth_ = 0;
  Index bytes_per_step_ = 0;  // of a tile
  bool is_across_runs_ = false;
};

}  // namespace gramian
