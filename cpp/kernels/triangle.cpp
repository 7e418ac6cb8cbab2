#include "kernels/triangle.hpp"

#include <cmath>
#include <functional>

#include "kernels/blocking.hpp"

namespace gramian {
namespace {

Index compute_area(const Patch& patch) {
  Index area = 0;
  for_each_subrange(patch.rows, kMaxLanes, [&](Range rows) {
    area += rows.size() * std::clamp<Index>(rows.end - patch.cols.begin, 0, patch.cols.size());
  });
  return area;
}

// The longest rows are scheduled first, to balance the load.
void for_each_band(Index order, double work_per_entry, Callback<Range> visit) {
  const Range range{0, order};
  const Index task_count = range.subrange_count(kTriangleRowsPerTask);
  parallel_for(
      task_count, choose_thread_count(work_per_entry * order * order / 2),
      [&](Index task) { visit(range.subrange(task_count - 1 - task, kTriangleRowsPerTask)); });
}

}  // namespace

std::vector<Patch> partition_triangle(Index order, Index strip, Index max_rows, int num_threads) {
  Index height = max_rows, width = order;
  if (num_threads > 1) {
    // A square patch needs the fewest packed columns for its area.
    const Index area = order * order / (2 * kTasksPerThread * num_threads);
    height = std::clamp(static_cast<Index>(std::sqrt(area)) / strip * strip, strip, max_rows);
    width = std::max(area / height / strip * strip, strip);
  }
  std::vector<Patch> patches;
  for_each_subrange({0, order}, height, [&](Range rows) {
    for_each_subrange({0, rows.end}, width, [&](Range cols) { patches.push_back({rows, cols}); });
  });
  if (num_threads > 1) std::ranges::sort(patches, std::greater(), compute_area);
  return patches;
}

void for_each_triangle_row(Index order, double work_per_entry, Callback<Index> visit) {
  for_each_band(order, work_per_entry, [&](Range band) {
    for (Index i = band.begin; i < band.end; ++i) visit(i);
  });
}

void mirror_lower(Ref square) {
  constexpr Index kTileOrder = kPacketSize<double>;
  const Index stride = square.outerStride();
  for_each_band(square.rows(), kCopyCost, [&](Range band) {
    for_each_subrange({0, band.end}, kTileOrder, [&](Range cols) {
      for_each_subrange({std::max(band.begin, cols.begin), band.end}, kTileOrder, [&](Range rows) {
        if (rows.size() == kTileOrder && rows.begin != cols.begin) {
          Square<double> block = load_square(&square(rows.begin, cols.begin), stride);
          ptranspose(block);
          return store_square(&square(cols.begin, rows.begin), stride, block);
        }
        for (Index i = rows.begin; i < rows.end; ++i) {
          for (Index j = cols.begin; j < std::min(i, cols.end); ++j) square(j, i) = square(i, j);
        }
      });
    });
  });
}

}  // namespace gramian
