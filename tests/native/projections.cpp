// Centering, projection, classification and combination of rows, against reference loops.
#include "samples.hpp"
#include "stats/center.hpp"
#include "stats/project.hpp"

namespace gramian::check {
namespace {

template <class T>
constexpr double kTolerance =
    std::is_same_v<T, float> ? DataKind::kFloat32Tolerance : DataKind::kFloat64Tolerance;

Matrix subtract_row(const Matrix& x, const Row& row) {
  return tabulate(x.rows(), x.cols(), [&](Index i, Index j) { return x(i, j) - row[j]; });
}

template <class T>
void check_center(const DataKind& kind, const Matrix& x) {
  const Index n = x.rows(), d = x.cols(), class_count = 3;
  const Matrix origins = random_values(kind, class_count, d),
               offsets = random_matrix(class_count, d) / 64;
  const std::vector<Index> labels = make_labels(n, class_count);
  const std::vector<double> weights = make_weights(n);
  const Matrix expected = tabulate(n, d, [&](Index i, Index j) {
    return std::sqrt(weights[i]) * (x(i, j) - origins(labels[i], j) - offsets(labels[i], j));
  });
  const Row scales = random_matrix(1, d);
  const Matrix norms = tabulate(1, n, [&](Index, Index i) {
    double sum = 0;
    for (Index j = 0; j < d; ++j) {
      const double z = scales[j] * (x(i, j) - origins(labels[i], j));
      sum += z * z;
    }
    return sum;
  });
  for_each_configuration(kind, x, [&](const View& view) {
    MatrixOf<T> out(n, d);
    center<T>(view, origins, offsets, {labels.data(), weights.data(), class_count}, out);
    expect_close("center", to_matrix(out), expected, kTolerance<T> * kind.spread);
    expect_close(
        "compute_squared_norms",
        compute_squared_norms(view, origins, {labels.data(), nullptr, class_count}, scales), norms,
        DataKind::kFloat64Tolerance * kind.spread * kind.spread * d);
  });
}

template <class T>
void check_project(const DataKind& kind, const Matrix& x, Index k) {
  const Index n = x.rows(), d = x.cols();
  const SplitMean mean{random_values(kind, 1, d), random_matrix(1, d) / 64};
  const Matrix components = random_matrix(k, d);
  const Matrix bias = random_matrix(1, k);
  const AffineMap map{SplitMeanView{make_view(mean.origin), make_view(mean.offset)},
                      make_view(components).transposed(), make_view(bias)};
  const Matrix z = subtract_row(subtract_row(x, mean.origin), mean.offset);
  const Matrix scores = subtract_row(multiply_rows(z, components), -bias);
  const double error = kTolerance<T> * kind.spread * std::sqrt(d);
  for_each_configuration(kind, x, [&](const View& view) {
    MatrixOf<T> out(n, k);
    expect(project<T>(view, map, out), "finite scores");
    expect_close("project", to_matrix(out), scores, error);

    Indices class_indices(n);
    bool is_correct = classify<T>(view, map, class_indices);
    for (Index i = 0; i < n; ++i) {
      for (Index j = 0; j < k; ++j)
        is_correct &= scores(i, j) <= scores(i, class_indices[i]) + 2 * error;
    }
    expect(is_correct, "classify");
  });
}

template <class T>
void check_row_combinations(const DataKind& kind, const Matrix& x, Index k) {
  const Index n = x.rows(), d = x.cols();
  const Row origin = random_values(kind, 1, d);
  const MatrixOf<T> coefficients = random_matrix(k, n).cast<T>();
  const Matrix expected =
      multiply_rows(to_matrix(coefficients), transposed(subtract_row(x, origin)));
  for_each_configuration(kind, x, [&](const View& view) {
    MatrixOf<T> out = MatrixOf<T>::Zero(k, d);
    add_row_combinations<T>(make_view(coefficients), view, origin, nullptr, out);
    expect_close("combine", to_matrix(out), expected, kTolerance<T> * kind.spread * std::sqrt(n));
  });
}

template <class T>
void check_kind(const DataKind& kind) {
  const std::vector<Shape> shapes = make_edge_shapes();
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const auto [order, depth] = shapes[i];
    const Index k = std::min<Index>(shapes[(i + 5) % shapes.size()].order, 49);
    const Matrix x = random_values(kind, order, depth);
    check_center<T>(kind, x);
    check_project<T>(kind, x, k);
    check_row_combinations<T>(kind, transposed(x), k);
  }
}

}  // namespace

void check_projections() {
  for (const DataKind& kind : make_data_kinds()) {
    if (kind.is_byte_encodable && kind.type >= ScalarType::f32) continue;  // no byte path here
    if (kind.type != ScalarType::f64) check_kind<float>(kind);
    if (kind.type != ScalarType::f32) check_kind<double>(kind);
  }
}

}  // namespace gramian::check
