#include "stats/origins.hpp"

#include <vector>

#include "kernels/blocking.hpp"
#include "runtime/pool.hpp"

namespace gramian {
namespace {

Index choose_sample_stride(Index rows) {
  return ceil_div(rows, std::clamp(rows / kSamplingInterval, kMinOriginSamples, kMaxOriginSamples));
}

std::vector<std::vector<Index>> sample_rows(Index rows, const Grouping& grouping) {
  std::vector<std::vector<Index>> samples(grouping.class_count);
  if (!grouping.labels && !grouping.weights) {
    for (Index i = 0; i < rows; i += choose_sample_stride(rows)) samples[0].push_back(i);
    return samples;
  }
  std::vector<Index> class_sizes(grouping.class_count), rows_to_skip(grouping.class_count);
  for (Index i = 0; i < rows; ++i) class_sizes[grouping.label(i)] += grouping.weight(i) > 0;
  for (Index i = 0; i < rows; ++i) {
    const Index label = grouping.label(i);
    if (grouping.weight(i) == 0 || rows_to_skip[label]-- > 0) continue;
    samples[label].push_back(i);
    rows_to_skip[label] = choose_sample_stride(class_sizes[label]) - 1;
  }
  return samples;
}

// Excludes the minimum and maximum, so that one outlier or one entry of a sparse column has no
// effect.
Row compute_trimmed_mean(const View& x, const std::vector<Index>& rows) {
  if (rows.empty()) return Row::Zero(x.cols);
  const Row first = read_row(x, rows[0]);
  Row sum = Row::Zero(x.cols), minimum = sum, maximum = sum;
  for (std::size_t s = 1; s < rows.size(); ++s) {
    Row deviation = read_row(x, rows[s]);
    deviation -= first;
    sum += deviation;
    minimum = minimum.cwiseMin(deviation);
    maximum = maximum.cwiseMax(deviation);
  }
  const auto count = static_cast<double>(rows.size());
  if (count < kMinOriginSamples) return first + sum / count;
  return first + (sum - minimum - maximum) / (count - 2);
}

}  // namespace

Row compute_class_weights(Index rows, const Grouping& grouping) {
  if (!grouping.labels && !grouping.weights) return Row::Constant(1, static_cast<double>(rows));
  Row counts = Row::Zero(grouping.class_count), partial = counts;
  for_each_subrange({0, rows}, std::max<Index>(4096, grouping.class_count), [&](Range subrange) {
    for (Index i = subrange.begin; i < subrange.end; ++i)
      partial[grouping.label(i)] += grouping.weight(i);
    counts += partial;  // in two levels, to bound the rounding of many equal weights
    partial.setZero();
  });
  return counts;
}

Matrix estimate_origins(const View& x, const Grouping& grouping) {
  const auto samples = sample_rows(x.rows, grouping);
  const Range cols{0, x.cols};
  const Index col_blocks = cols.subrange_count(kSumColumnsPerTask);
  Matrix origins(grouping.class_count, x.cols);
  const int num_threads = choose_thread_count(2.0 * kMaxOriginSamples * origins.size());
  parallel_for(grouping.class_count * col_blocks, num_threads, [&](Index task) {
    const Index label = task / col_blocks;
    const Range subrange = cols.subrange(task % col_blocks, kSumColumnsPerTask);
    origins.row(label).segment(subrange.begin, subrange.size()) =
        compute_trimmed_mean(x.block({0, x.rows}, subrange), samples[label]);
  });
  return origins;
}

}  // namespace gramian
