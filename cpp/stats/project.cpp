#include "stats/project.hpp"

#include <atomic>

#include "kernels/product.hpp"
#include "kernels/row_blocks.hpp"
#include "runtime/memory.hpp"
#include "stats/center.hpp"
#include "stats/softmax.hpp"

namespace gramian {
namespace {

// out = row weights. Eigen's product reads weights of type T once, in place.
template <class T>
void multiply_row(const T* row, const View& weights, T* out) {
  using Stored = Eigen::Map<const MatrixOf<T>, 0, Eigen::OuterStride<>>;
  constexpr Index size = sizeof(T);
  const auto z = RowOf<T>::Map(row, weights.rows);
  const Range range{0, weights.cols};
  if (range.size() == 0) return;
  const int num_threads = choose_thread_count(kReadCost * weights.rows * weights.cols);
  const Index block_cols = round_up(ceil_div(range.size(), num_threads), kMaxLanes);
  parallel_for(range.subrange_count(block_cols), num_threads, [&](Index task) {
    const Range cols = range.subrange(task, block_cols);
    const View w = weights.block({0, weights.rows}, cols);
    const T* data = w.as<T>();
    auto result = RowOf<T>::Map(out + cols.begin, w.cols);
    result.setZero();
    if (data && w.col_stride == size && w.row_stride > 0) {
      result.noalias() += z * Stored(data, w.rows, w.cols, w.row_stride / size);
    } else if (data && w.row_stride == size && w.col_stride > 0) {
      result.noalias() += z * Stored(data, w.cols, w.rows, w.col_stride / size).transpose();
    } else {
      add_product<T, T>(Deviations<T>(make_view(z)), {0, 1}, Deviations<T>(w),
                        MatrixOf<T>::Map(result.data(), 1, w.cols));
    }
  });
}

// The values of a one-row view: in place if they are of type T, and otherwise in `buffer`.
template <class T>
auto read_values(const View& row, T* buffer) {
  return RowOf<T>::Map(read_rows(row, buffer, round_up(row.cols, kPacketSize<T>)).data, row.cols);
}

// out = row - mean, subtracted in type Wide. `buffer` holds three rows of that type.
template <class Wide, class T>
void center_row(const View& row, const SplitMeanView& mean, Wide* buffer, T* out) {
  const auto x = read_values(row, buffer), origin = read_values(mean.origin, buffer + row.cols),
             offset = read_values(mean.offset, buffer + 2 * row.cols);
  RowOf<T>::Map(out, row.cols) = (x - origin - offset).template cast<T>();
}

template <class T>
bool all_finite(const T* values, Index count) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  Bits bits = 0;
  for (Index i = 0; i < count; ++i) bits |= std::bit_cast<Bits>(values[i] - values[i]);
  return bits == 0;
}

// out = map(row), with low latency: nothing is packed or allocated.
template <class T>
bool project_row(const View& row, const AffineMap& map, T* out) {
  const Index d = row.cols, k = map.weights.cols, padded = round_up(d, kMaxLanes);
  const Scratch scratch((padded + std::max(3 * d, k)) * Index{sizeof(double)});
  T* const centered_row = scratch.as<T>();
  double* const buffer = scratch.as<double>() + padded;
  if (!map.mean) {
    multiply_row(read_values(row, centered_row).data(), map.weights, out);
  } else {
    const bool is_float32_sufficient =
        (row.is_float32_or_half() || row.is_byte()) && map.mean->origin.is_float32_or_half();
    if (is_float32_sufficient) {
      center_row(row, *map.mean, reinterpret_cast<T*>(buffer), centered_row);
    } else {
      center_row(row, *map.mean, buffer, centered_row);
    }
    multiply_row(centered_row, map.weights, out);
  }
  const bool is_finite = all_finite(out, k);
  if (map.bias) RowOf<T>::Map(out, k) += read_values(*map.bias, reinterpret_cast<T*>(buffer));
  return is_finite;
}

// A short row repeated a few times, so that loops over many rows are long enough to vectorize.
template <class T>
class BroadcastRow {
 public:
  BroadcastRow(const RowOf<T>& row, Index rows)
      : row_length_(row.size()),
        values_(row.replicate(
            1, std::clamp<Index>(kMinVectorizedLength / (row_length_ + 1), 1, rows))) {}

  // Calls update(entry, the row's value for its column) on every entry of these columns.
  template <class Update>
  void apply(RefOf<T> rows, Range cols, Update update) const {
    const Index length = cols.size() == row_length_ ? values_.size() : cols.size();
    for_each_subrange({0, rows.size()}, length, [&](Range subrange) {
      T* __restrict entries = rows.data() + subrange.begin;
      const T* __restrict values = values_.data() + cols.begin;
      for (Index i = 0; i < subrange.size(); ++i) update(entries[i], values[i]);
    });
  }

 private:
  Index row_length_;
  RowOf<T> values_;
};

// Applies the map to many rows. They are centered on the origin, rounded to T, as they are packed;
// the remainder of the mean is projected once, and initializes every output row.
template <class T>
class Projector {
 public:
  Projector(const View& x, const AffineMap& map)
      : weights_(map.weights),
        rows_(map.mean ? Deviations<T>(x, read_row(map.mean->origin, 0)) : Deviations<T>(x)),
        mean_term_(project_mean_remainder(map), x.rows) {
    if (map.bias) bias_.emplace(read_row(*map.bias, 0).cast<T>(), x.rows);
  }

  // Runs visit(rows) in parallel, on blocks whose results stay in cache.
  template <class Visit>
  bool for_each_block(const Visit& visit) {
    const Index n = rows_.values().rows, k = weights_.cols;
    const double work = (weights_.rows + kCopyCost) * (k + kCopyCost);
    if (n < kMinRowsPerThread * choose_thread_count(work * n)) {
      visit(Range{0, n});
    } else {
      const Index block_rows =
          std::clamp(kProjectionBlockSize / (k + 1), kMinProjectionRows, kPassRowsPerTask);
      for_each_row_block(n, block_rows, work, visit);
    }
    return is_finite_;
  }

  // out = map(x)(rows, cols). It is contiguous.
  void write(Range rows, Range cols, RefOf<T> out) {
    mean_term_.apply(out, cols, [](T& entry, T mean_term) { entry = mean_term; });
    add_product<T, T>(rows_, rows, Deviations<T>(weights_.block({0, weights_.rows}, cols)), out);
    if (!all_finite(out.data(), out.size())) is_finite_ = false;
    if (bias_) bias_->apply(out, cols, [](T& entry, T bias) { entry += bias; });
  }

 private:
  static RowOf<T> project_mean_remainder(const AffineMap& map) {
    RowOf<T> mean_term = RowOf<T>::Zero(map.weights.cols);
    if (!map.mean) return mean_term;
    const RowOf<T> negated_remainder =
        -compute_mean_remainder<T>(read_row(map.mean->origin, 0), read_row(map.mean->offset, 0));
    multiply_row(negated_remainder.data(), map.weights, mean_term.data());
    return mean_term;
  }

  View weights_;
  Deviations<T> rows_;
  BroadcastRow<T> mean_term_;
  std::optional<BroadcastRow<T>> bias_;
  std::atomic<bool> is_finite_ = true;
};

}  // namespace

template <class T>
bool project(const View& x, const AffineMap& map, RefOf<T> out) {
  if (x.rows < kMinPackedProjectionRows) {
    bool is_finite = true;
    for (Index i = 0; i < x.rows; ++i) {
      is_finite &= project_row(x.block({i, i + 1}, {0, x.cols}), map, out.row(i).data());
    }
    return is_finite;
  }
  Projector<T> projector(x, map);
  return projector.for_each_block([&](Range rows) {
    projector.write(rows, {0, out.cols()}, out.middleRows(rows.begin, rows.size()));
  });
}

template <class T>
bool classify(const View& x, const AffineMap& map, Eigen::Ref<Indices> out) {
  const Index k = map.weights.cols;
  if (x.rows < kMinPackedProjectionRows) {
    const Scratch scratch(x.rows * k * Index{sizeof(T)});
    auto scores = MatrixOf<T>::Map(scratch.as<T>(), x.rows, k);
    const bool is_finite = project<T>(x, map, scores);
    for (Index i = 0; i < x.rows; ++i) out[i] = argmax(&scores(i, 0), k);
    return is_finite;
  }
  Projector<T> projector(x, map);
  return projector.for_each_block([&](Range rows) {
    // Only the best score so far is kept from one group of classes to the next.
    const Index n = rows.size();
    const Index block_cols =
        std::min(k, kClassesPerBlock * choose_thread_count(1.0 * n * x.cols * k));
    const Scratch scratch(n * (block_cols + 1) * Index{sizeof(T)});
    T* const best_scores = scratch.as<T>() + n * block_cols;
    for_each_subrange({0, k}, block_cols, [&](Range class_range) {
      auto scores = MatrixOf<T>::Map(scratch.as<T>(), n, class_range.size());
      projector.write(rows, class_range, scores);
      for (Index i = 0; i < n; ++i) {
        if (class_range.begin > 0 && !(scores.row(i).maxCoeff() > best_scores[i])) continue;
        const Index j = argmax(&scores(i, 0), class_range.size());
        best_scores[i] = scores(i, j);
        out[rows.begin + i] = class_range.begin + j;
      }
    });
  });
}

template <class T>
void add_row_combinations(const View& coefficients, const View& x, const Row& origin,
                          const double* weights, RefOf<T> out) {
  add_product<T, T>(Deviations<T>(coefficients), {0, coefficients.rows},
                    Deviations<T>(x, origin, {.weights = weights}), out);
}

#define GRAMIAN_INSTANTIATE(T)                                                   \
  template bool project(const View&, const AffineMap&, RefOf<T>);                \
  template bool classify<T>(const View&, const AffineMap&, Eigen::Ref<Indices>); \
  template void add_row_combinations(const View&, const View&, const Row&, const double*, RefOf<T>);
GRAMIAN_INSTANTIATE(float)
GRAMIAN_INSTANTIATE(double)

}  // namespace gramian
