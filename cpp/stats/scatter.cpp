// Rows are multiplied about an origin o near their class's mean, and corrected afterwards:
//
//     within = sum of w (x - o)(x - o)^T - sum over classes of s s^T / n,   s = sum of w (x - o).
#include "stats/scatter.hpp"

#include "kernels/product.hpp"
#include "stats/arithmetic.hpp"
#include "stats/origins.hpp"
#include "stats/precision.hpp"

namespace gramian {
namespace {

// Makes each origin the double nearest to origin + offset, preserving the sum (Knuth's two-sum).
void normalize_split_means(double* origins, double* offsets, Index count) {
  for (Index i = 0; i < count; ++i) {
    double &origin = origins[i], &offset = offsets[i];
    const double sum = origin + offset, transferred = sum - origin;
    offset = (origin - (sum - transferred)) + (offset - transferred);
    origin = sum;
  }
}

void normalize_split_means(Scatter& s) {
  normalize_split_means(s.origins.data(), s.offsets.data(), s.origins.size());
}

Matrix divide_by_counts(const ConstRef& sums, const Row& counts) {
  const Row divisors = (counts.array() > 0).select(counts, 1);
  return sums.array().colwise() / divisors.transpose().array();
}

// Calls visit(square, i, j) on the squares of sqrt(w) z, and adds w z to the class sums.
template <class T, class Visit>
void visit_and_sum(const Deviations<T>& z, Range rows, Range cols, Ref sums, Visit visit) {
  const T* row_scales = z.sqrt_weights();
  const Index* labels = z.grouping().labels;
  double* const sum_data = sums.data();
  const Index stride = sums.outerStride();
  z.for_each_scaled_square(rows, cols, [=](Square<T> square, Index i, Index j) {
    visit(square, i, j);
    if (row_scales) scale_rows(square, row_scales + i);
    if (!labels) return add_lanes<T>(sum_data + j, sum_rows<T>(square), cols.end - j);
    unroll<kPacketSize<T>>([&](Index b) {
      if (i + b >= rows.end) return;
      add_lanes<T>(sum_data + labels[i + b] * stride + j, square.packet[b], cols.end - j);
    });
  });
}

// The d x d products about the origins, followed by the class sums.
template <class T>
std::optional<CrossProduct> compute_products_and_sums(const Deviations<T>& z,
                                                      Arithmetic arithmetic) {
  const auto pack = [&](Range cols, Range rows, PanelsFor<FloatDot<T>> panels, Ref sums) {
    visit_and_sum(z, rows, cols, sums, [=](const Square<T>& square, Index i, Index j) {
      store_square(panels.at(j - cols.begin, i - rows.begin), kPacketSize<T>, square);
    });
  };
  return compute_cross_product<T>(arithmetic, z.values(), z.grouping().class_count, pack);
}

// One row of sums of squares about the origins, followed by the class sums.
template <class T>
CrossProduct compute_squares_and_sums(const Deviations<T>& z) {
  const Index n = z.values().rows, d = z.values().cols;
  Matrix total = zeros(1 + z.grouping().class_count, d);
  const auto choose_pass_thread_count = [&](Index rows) {
    return choose_thread_count(kReadCost * rows * d);
  };
  parallel_sum(
      n, kSumRowGrain, choose_pass_thread_count(n), total, [&](Range rows, Matrix& partial) {
        const Range range{0, d};
        parallel_for(range.subrange_count(kSumColumnsPerTask),
                     choose_pass_thread_count(rows.size()), [&](Index task) {
                       const Range cols = range.subrange(task, kSumColumnsPerTask);
                       visit_and_sum(
                           z, rows, cols, partial.bottomRows(partial.rows() - 1),
                           [=, sum_of_squares = partial.data()](Square<T> square, Index, Index j) {
                             for (Packet<T>& row : square.packet) row = pmul(row, row);
                             add_lanes<T>(sum_of_squares + j, sum_rows<T>(square), cols.end - j);
                           });
                     });
      });
  return {std::move(total), {}};
}

enum class Extent { square, diagonal };

template <class T>
std::optional<CrossProduct> run_pass(const Deviations<T>& z, Arithmetic arithmetic, Extent extent) {
  if (extent == Extent::diagonal) return compute_squares_and_sums(z);
  return compute_products_and_sums(z, arithmetic);
}

// Whether sums of float32 squares are free of overflow and underflow.
bool is_in_float32_range(const Row& sum_of_squares, const ConstRef& sums, double count) {
  const auto is_tiny = sum_of_squares.array() < kMinSafeSquare * std::max(count, 1.0);
  const auto is_nonzero = sum_of_squares.array() > 0 || (sums.array() != 0).colwise().any();
  return sum_of_squares.allFinite() && !is_tiny.all() && !(is_tiny && is_nonzero).any();
}

// Returns nothing if the data is out of range for the arithmetic.
std::optional<Scatter> accumulate(const View& x, const Grouping& grouping, const Matrix& origins,
                                  Arithmetic arithmetic, Extent extent) {
  const int max_passes = arithmetic == Arithmetic::quantized_int16 ? 1 : 3;
  Scatter s{compute_class_weights(x.rows, grouping), origins, {}, {}};
  s.has_float32_error = has_float32_error(arithmetic) && !x.is_integer();
  Matrix sums;
  Row correction;
  for (int pass = 1;; ++pass) {
    if (x.is_integer()) s.origins = s.origins.array().rint();
    if (arithmetic == Arithmetic::exact_int16 && !origins_fit_float32(s.origins)) return {};
    std::optional<CrossProduct> product;
    if (arithmetic == Arithmetic::float64) {
      product = run_pass(Deviations<double>(x, s.origins, grouping), arithmetic, extent);
    } else {
      s.origins = s.origins.cast<float>().cast<double>();
      product = run_pass(Deviations<float>(x, s.origins, grouping), arithmetic, extent);
    }
    if (!product) return {};
    s.within = std::move(product->total);
    s.noise_variances = std::move(product->noise_variances);
    sums = s.within.bottomRows(grouping.class_count);
    s.within.conservativeResize(s.within.rows() - grouping.class_count, x.cols);
    s.offsets = divide_by_counts(sums, s.counts);

    const Row sum_of_squares = s.within.rows() > 1 ? Row(s.within.diagonal()) : Row(s.within);
    if (s.has_float32_error && !is_in_float32_range(sum_of_squares, sums, s.counts.sum()))
      return {};
    // With the best origin the correction is at most half of the sum of squares. A much larger one
    // would cancel digits, so the pass is repeated about the mean that it computed.
    correction = sums.cwiseProduct(s.offsets).colwise().sum();
    if (pass == max_passes || !(correction.array() > 0.8 * sum_of_squares.array()).any()) break;
    s.origins += s.offsets;
  }

  if (s.within.rows() > 1) {
    sums = -sums;
    add_product(sums.transpose(), s.offsets, s.within);
    mirror_lower(s.within);
  } else {
    s.within -= correction;
  }
  normalize_split_means(s);
  return s;
}

Scatter accumulate(const View& x, const Grouping& grouping, Arithmetic preferred, Extent extent) {
  const Matrix origins = estimate_origins(x, grouping);
  return run_with_float64_fallback(preferred, [&](Arithmetic arithmetic) {
    return accumulate(x, grouping, origins, arithmetic, extent);
  });
}

// With integer origins every step but the last correction is exact: doubles hold integers to 2^53.
std::optional<Scatter> compute_byte_scatter(const View& x, const Grouping& grouping) {
  std::optional<ByteProduct> bytes = compute_byte_product(x, grouping);
  if (!bytes) return {};
  Scatter s{compute_class_weights(x.rows, grouping), {}, {}, {}};
  const Matrix means = divide_by_counts(bytes->sums, s.counts);
  const double centered_sum_of_squares =
      bytes->products.trace() - means.cwiseProduct(bytes->sums).sum();
  if (!is_encoding_error_negligible(*bytes, sum_squared_levels(*bytes, x.rows),
                                    centered_sum_of_squares))
    return {};

  const Matrix origins = means.array().rint();
  const Matrix residual_sums = bytes->sums - s.counts.asDiagonal() * origins;
  s.offsets = divide_by_counts(residual_sums, s.counts);
  s.within = std::move(bytes->products);
  // sum (e - o)(e - o)^T = sum e e^T - sums^T o - o^T residual_sums.
  Matrix left(2 * grouping.class_count, x.cols), right(2 * grouping.class_count, x.cols);
  left << -bytes->sums, -origins;
  right << origins, residual_sums;
  add_product(left.transpose(), right, s.within);

  // One class has one denominator, so a single division is the only rounding.
  const double denominator = grouping.class_count == 1 ? s.counts[0] : 1;
  const Matrix correction = grouping.class_count == 1 ? -residual_sums : -s.offsets;
  for_each_triangle_row(x.cols, kReadCost,
                        [&](Index i) { s.within.row(i).head(i + 1) *= denominator; });
  add_product(residual_sums.transpose(), correction, s.within);
  const double level_scale = bytes->levels_per_unit();
  for_each_triangle_row(x.cols, kCopyCost, [&](Index i) {
    s.within.row(i).head(i + 1) /= denominator * level_scale * level_scale;
  });
  mirror_lower(s.within);

  s.origins = origins.unaryExpr([&](double e) { return bytes->decode_value(e); });
  s.offsets /= level_scale;
  normalize_split_means(s);
  return s;
}

}  // namespace

Scatter compute_scatter(const View& x, const Grouping& grouping, bool use_float32) {
  if (!grouping.weights && (use_float32 || !x.is_float32_or_half())) {
    if (auto s = compute_byte_scatter(x, grouping)) return std::move(*s);
  }
  return accumulate(x, grouping, select_arithmetic(x, x.cols, !grouping.weights, use_float32),
                    Extent::square);
}

std::optional<Scatter> compute_quantized_scatter(const View& x, const Row& origin,
                                                 const double* weights) {
  if (!kHasInt16Product || !x.is_float32_or_half()) return {};
  return accumulate(x, {.weights = weights}, origin, Arithmetic::quantized_int16, Extent::square);
}

Scatter compute_scatter_diagonal(const View& x, const Grouping& grouping, bool use_float32) {
  // The bytes of one square, about an integer origin, are summed exactly in float32.
  const bool is_float32_sufficient =
      x.is_byte() ? !grouping.weights : x.is_float32_or_half() && use_float32;
  return accumulate(x, grouping, is_float32_sufficient ? Arithmetic::float32 : Arithmetic::float64,
                    Extent::diagonal);
}

// Chan's update: the difference g between two means of a class adds g g^T n_a n_b / (n_a + n_b).
MergedMeans merge_class_means(const ClassMeansRef& a, const ClassMeansRef& b, Index class_count) {
  const Index d = a.origins.cols();
  MergedMeans s{Row::Zero(class_count), zeros(class_count, d), zeros(class_count, d),
                Matrix(b.counts.size(), d)};
  for (Index i = 0; i < a.counts.size(); ++i) {
    const Index c = a.class_index(i);
    s.counts[c] = a.counts[i];
    s.origins.row(c) = a.origins.row(i);
    s.offsets.row(c) = a.offsets.row(i);
  }
  Index common_class_count = 0;  // classes with rows in both operands
  for (Index i = 0; i < b.counts.size(); ++i) {
    const Index c = b.class_index(i);
    auto origin = s.origins.row(c), offset = s.offsets.row(c),
         difference = s.differences.row(common_class_count);
    difference = (b.origins.row(i) - origin) + (b.offsets.row(i) - offset);
    const bool is_b_larger = b.counts[i] > s.counts[c];
    if (is_b_larger) {
      origin = b.origins.row(i);
      offset = b.offsets.row(i);
    }
    const double smaller_count = std::min(s.counts[c], b.counts[i]);
    s.counts[c] += b.counts[i];
    if (smaller_count == 0) continue;
    const double fraction = smaller_count / s.counts[c];
    offset += (is_b_larger ? -fraction : fraction) * difference;
    normalize_split_means(origin.data(), offset.data(), d);
    difference *= std::sqrt(smaller_count * (1 - fraction));
    ++common_class_count;
  }
  s.differences.conservativeResize(common_class_count, d);
  return s;
}

}  // namespace gramian
