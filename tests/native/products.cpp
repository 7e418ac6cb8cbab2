// Gram matrices, scatter matrices and their diagonals, against a two-pass reference.
#include "kernels/integer/byte_product.hpp"
#include "samples.hpp"
#include "stats/gram.hpp"
#include "stats/scatter.hpp"

namespace gramian::check {
namespace {

Matrix compute_class_means(const Matrix& x, const Grouping& grouping) {
  return tabulate(grouping.class_count, x.cols(), [&](Index c, Index j) {
    double sum = 0, count = 0;
    for (Index i = 0; i < x.rows(); ++i) {
      if (grouping.label(i) != c) continue;
      sum += grouping.weight(i) * x(i, j);
      count += grouping.weight(i);
    }
    return sum / count;
  });
}

Matrix compute_weighted_deviations(const Matrix& x, const Matrix& means, const Grouping& grouping) {
  return tabulate(x.rows(), x.cols(), [&](Index i, Index j) {
    return std::sqrt(grouping.weight(i)) * (x(i, j) - means(grouping.label(i), j));
  });
}

// Weights make the product of integers inexact.
double tolerance(const DataKind& kind, bool is_exact) {
  return kind.type == ScalarType::f32 && !is_exact ? DataKind::kFloat32Tolerance : kind.tolerance();
}

void check_scatter(const DataKind& kind, const Matrix& x, const Grouping& grouping) {
  const Matrix means = compute_class_means(x, grouping);
  const Matrix z = transposed(compute_weighted_deviations(x, means, grouping));
  const Matrix within = multiply_rows(z, z),
               sum_of_squares = to_matrix(within.diagonal().transpose());
  const double size = kind.spread * kind.spread * x.rows();
  for_each_configuration(kind, x, [&](const View& view) {
    const Scatter s = compute_scatter(view, grouping, true),
                  m = compute_scatter_diagonal(view, grouping, true);
    const double error = tolerance(kind, !grouping.weights), moment_error = tolerance(kind, false);
    expect_close("scatter", s.within, within, error * size);
    expect_close("means of scatter", s.origins + s.offsets, means, error * kind.spread);
    expect_close("moments", m.within, sum_of_squares, moment_error * size);
    expect_close("means of moments", m.origins + m.offsets, means, moment_error * kind.spread);
  });
}

void check_gram(const DataKind& kind, const Matrix& x, const double* weights,
                const double* scales) {
  const Grouping grouping{.weights = weights};
  const Matrix mean = compute_class_means(x, grouping);
  Matrix z = compute_weighted_deviations(x, mean, grouping);
  if (scales)
    z = tabulate(z.rows(), z.cols(), [&](Index i, Index j) { return z(i, j) * scales[j]; });
  const Matrix expected = multiply_rows(z, z);
  const double error = tolerance(kind, !weights) * kind.spread * kind.spread * x.cols();
  for_each_configuration(kind, x, [&](const View& view) {
    expect_close("gram", compute_gram(view, Row(mean), weights, scales, true).products, expected,
                 error);
  });
}

void check_shape(const DataKind& kind, Shape shape, bool weighted) {
  const auto [order, depth] = shape;
  const Matrix x = random_values(kind, depth, order);
  const Index class_count = depth > 8 && order % 2 == 1 ? 3 : 1;
  const std::vector<Index> labels = make_labels(depth, class_count);
  const std::vector<double> inner_weights = make_weights(depth),
                            outer_weights = make_weights(order);
  check_scatter(kind, x,
                {class_count > 1 ? labels.data() : nullptr,
                 weighted ? inner_weights.data() : nullptr, class_count});
  check_gram(kind, transposed(x), weighted ? outer_weights.data() : nullptr,
             weighted && class_count > 1 ? inner_weights.data() : nullptr);
}

// Otherwise the checks above could pass without the byte kernel ever running.
void check_kernel_selection(const DataKind& kind) {
  for_each_configuration(kind, random_values(kind, 70, 50), [&](const View& view) {
    expect(compute_byte_product(view, {}).has_value() == kind.is_byte_encodable,
           "byte kernel selection");
  });
}

// Rows that hold only the extreme levels, so long that their products overflow 32 bits.
void check_extreme_bytes(const DataKind& kind) {
  const double min_value = kind.value(-1), max_value = kind.value(0.999);
  const Matrix x = tabulate(3, (1 << 17) + 1001, [&](Index i, Index t) {
    return i == 0 || (i == 1 && t % 2 == 0) ? min_value : max_value;
  });
  const Matrix expected = multiply_rows(x, x);
  for_each_configuration(kind, x, [&](const View& view) {
    expect_close("exact gram", compute_gram(view, {}, nullptr, nullptr, true).products, expected,
                 0);
  });
  check_scatter(kind, transposed(x), {});
}

}  // namespace

void check_products() {
  for (const DataKind& kind : make_data_kinds()) {
    check_kernel_selection(kind);
    for (const Shape shape : make_edge_shapes()) {
      check_shape(kind, shape, false);
      if (shape.order < 100) check_shape(kind, shape, true);
    }
    if (kind.type == ScalarType::u8 || kind.type == ScalarType::i8) check_extreme_bytes(kind);
    // Wider than the runs in which rows are packed.
    if (kind.type == ScalarType::u8 || !kind.is_byte_encodable) check_shape(kind, {1025, 5}, false);
  }
}

}  // namespace gramian::check
