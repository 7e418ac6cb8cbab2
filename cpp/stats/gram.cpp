#include "stats/gram.hpp"

#include "stats/arithmetic.hpp"
#include "stats/precision.hpp"

namespace gramian {
namespace {

template <class T>
std::optional<CrossProduct> multiply_rows(const Deviations<T>& z, Arithmetic arithmetic) {
  const auto pack = [&](Range rows, Range cols, PanelsFor<FloatDot<T>> panels, Ref) {
    z.for_each_scaled_square(rows, cols, [=](Square<T> square, Index i, Index j) {
      ptranspose(square);
      store_square(panels.at(i - rows.begin, j - cols.begin), kPacketSize<T>, square);
    });
  };
  return compute_cross_product<T>(arithmetic, z.values().transposed(), 0, pack);
}

// g <- (I - q q^T) g (I - q q^T) on the lower triangle, where q is sqrt(weights), normalized.
void center_gram(Matrix& g, const Grouping& grouping) {
  const Index n = g.rows();
  Row q = Row::Ones(n);
  if (grouping.weights) q = Row::Map(grouping.weights, n).cwiseSqrt();
  q.stableNormalize();
  Row shift = q * g.selfadjointView<Eigen::Lower>();
  shift -= shift.dot(q) / 2 * q;
  for_each_triangle_row(n, kCopyCost, [&](Index i) {
    g.row(i).head(i + 1) -= q[i] * shift.head(i + 1) + shift[i] * q.head(i + 1);
  });
}

// n^2 g(i, j) - n (r_i + r_j) + t is an integer, with r the row sums of g and t their total.
void center_integer_gram(Matrix& g, double level_scale) {
  __extension__ using Int128 = __int128;
  const Index n = g.rows();
  std::vector<std::int64_t> r(n);
  for (Index i = 0; i < n; ++i) {
    std::int64_t sum = 0;
    for (Index j = 0; j < i; ++j) {
      const auto value = static_cast<std::int64_t>(g(i, j));
      sum += value;
      r[j] += value;
    }
    r[i] += sum + static_cast<std::int64_t>(g(i, i));
  }
  Int128 t = 0;
  for (const std::int64_t sum : r) t += sum;

  const double denominator = static_cast<double>(n) * n * level_scale * level_scale;
  for_each_triangle_row(n, 4 * kCopyCost, [&](Index i) {
    for (Index j = 0; j <= i; ++j) {
      const Int128 numerator = Int128{n * static_cast<std::int64_t>(g(i, j)) - r[i] - r[j]} * n + t;
      const auto numerator64 = static_cast<std::int64_t>(numerator);  // converts faster
      g(i, j) = (numerator64 == numerator ? static_cast<double>(numerator64)
                                          : static_cast<double>(numerator)) /
                denominator;
    }
  });
}

std::optional<Gram> compute_byte_gram(const View& x, bool is_centered) {
  std::optional<ByteProduct> bytes = compute_byte_product(x.transposed(), {});
  if (!bytes) return {};
  const double level_scale = bytes->levels_per_unit(),
               sum_of_squares = sum_squared_levels(*bytes, x.cols);
  Matrix& g = bytes->products;
  if (is_centered) {
    center_integer_gram(g, level_scale);
  } else {
    // Each level is e + level_offset.
    const double level_offset = x.type == ScalarType::i8 ? 0 : 128;
    const Row shift = level_offset * (bytes->sums.array() + level_offset * x.cols / 2);
    g = ((g.rowwise() + shift).colwise() + shift.transpose()) / (level_scale * level_scale);
  }
  if (!is_encoding_error_negligible(*bytes, sum_of_squares, g.trace() * level_scale * level_scale))
    return {};
  mirror_lower(g);
  return Gram{std::move(g), false, {}};
}

// Returns nothing if the data is out of range for the arithmetic.
std::optional<Gram> try_compute_gram(Arithmetic arithmetic, const View& x,
                                     const std::optional<Row>& origin, const Grouping& grouping,
                                     const double* scales) {
  Row effective_origin = origin.value_or(Row::Zero(x.cols));
  if (arithmetic == Arithmetic::exact_int16) {
    effective_origin = effective_origin.array().rint();
    if (!origins_fit_float32(effective_origin)) return {};
  }
  std::optional<CrossProduct> product =
      arithmetic == Arithmetic::float64
          ? multiply_rows(Deviations<double>(x, effective_origin, grouping, scales), arithmetic)
          : multiply_rows(Deviations<float>(x, effective_origin, grouping, scales), arithmetic);
  if (!product) return {};
  Gram g{std::move(product->total), has_float32_error(arithmetic),
         std::move(product->noise_variances)};
  const double sum_of_squares = g.products.trace();
  if (g.has_float32_error &&
      !(std::isfinite(sum_of_squares) && sum_of_squares > kMinSafeSquare * x.rows * x.cols))
    return {};
  if (origin) center_gram(g.products, grouping);
  mirror_lower(g.products);
  return g;
}

}  // namespace

Gram compute_gram(const View& x, const std::optional<Row>& origin, const double* weights,
                  const double* scales, bool use_float32) {
  const bool is_unweighted = !weights && !scales;
  if (is_unweighted && (use_float32 || !x.is_float32_or_half())) {
    if (auto g = compute_byte_gram(x, origin.has_value())) return std::move(*g);
  }
  return run_with_float64_fallback(
      select_arithmetic(x, x.rows, is_unweighted, use_float32), [&](Arithmetic arithmetic) {
        return try_compute_gram(arithmetic, x, origin, {.weights = weights}, scales);
      });
}

std::optional<Gram> compute_quantized_gram(const View& x, const Row& origin,
                                           const double* weights) {
  if (!kHasInt16Product || !x.is_float32_or_half()) return {};
  return try_compute_gram(Arithmetic::quantized_int16, x, origin, {.weights = weights}, nullptr);
}

}  // namespace gramian
