#include "kernels/parallel_sum.hpp"

#include <vector>

#include "kernels/blocking.hpp"
#include "runtime/memory.hpp"

namespace gramian {
namespace {

Index choose_part_count(Index grain_count, Index size, int num_threads) {
  if (num_threads == 1 || !partial_sums_fit(size, num_threads)) return 1;
  // Half of the threads on private data are as fast as all of them on shared data.
  if (grain_count < num_threads)
    return grain_count > 0 && 2 * grain_count >= num_threads ? grain_count : 1;
  // Extra parts balance the load, where their partial sums are small.
  const Index oversubscribed_count = kTasksPerThread * num_threads;
  const bool is_small =
      size <= kSmallPartialSumSize && oversubscribed_count * size <= kMaxTotalPartialSumSize;
  return is_small && grain_count >= kMinGrains * oversubscribed_count ? oversubscribed_count
                                                                      : num_threads;
}

}  // namespace

bool partial_sums_fit(Index size, int num_threads) {
  return size <= kMaxPartialSumSize || num_threads * size <= kMaxTotalPartialSumSize;
}

void add_partial_sums(std::span<const Matrix> partial_sums, double* total) {
  if (partial_sums.empty()) return;
  const Range range{0, partial_sums[0].size()};
  const int num_threads = choose_thread_count(kReadCost * range.size() * partial_sums.size());
  parallel_for(range.subrange_count(kReductionBlockSize), num_threads, [&](Index task) {
    const Range subrange = range.subrange(task, kReductionBlockSize);
    for (const Matrix& partial : partial_sums) {
      Row::Map(total + subrange.begin, subrange.size()) +=
          Row::Map(partial.data() + subrange.begin, subrange.size());
    }
  });
}

void parallel_sum(Index length, Index grain, int num_threads, Matrix& total,
                  Callback<Range, Matrix&> add) {
  const Index grain_count = ceil_div(length, grain);
  const Index part_count = choose_part_count(grain_count, total.size(), num_threads);
  const Index round_count = ceil_div(grain_count, part_count * kMaxGrains);
  std::vector<Matrix> partial_sums(part_count);
  for (Index round = 0; round < round_count; ++round) {
    const auto boundary = [&](Index part) {
      return std::min(
          length, (round * part_count + part) * grain_count / (round_count * part_count) * grain);
    };
    // The first part accumulates directly into the total.
    parallel_for(part_count, num_threads, [&](Index part) {
      Matrix& partial =
          round + part == 0 ? total : (partial_sums[part] = zeros(total.rows(), total.cols()));
      add({boundary(part), boundary(part + 1)}, partial);
    });
    add_partial_sums(std::span(partial_sums).subspan(round == 0 ? 1 : 0), total.data());
  }
}

}  // namespace gramian
