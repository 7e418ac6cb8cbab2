// Bindings of the passes that center and project rows.
#pragma once

#include "bindings/arrays.hpp"
#include "bindings/release.hpp"
#include "kernels/blocking.hpp"
#include "stats/center.hpp"
#include "stats/project.hpp"
#include "stats/softmax.hpp"

namespace gramian::bindings {

using MeanArrays = std::pair<Array, Array>;

inline AffineMap make_affine_map(const View& x, const std::optional<MeanArrays>& mean,
                                 const Array& weights, const OptionalArray& bias) {
  AffineMap map{{}, make_array_view(weights), {}};
  require(map.weights.rows == x.cols, "components must have one row per column of x");
  if (mean) map.mean = {make_row_view(mean->first, x.cols), make_row_view(mean->second, x.cols)};
  if (bias) map.bias = make_row_view(*bias, map.weights.cols);
  return map;
}

// Returns work(), which applies the map to x. It keeps the GIL if that takes only microseconds.
template <class Work>
bool run_projection(const View& x, const AffineMap& map, const Work& work) {
  const double multiply_adds = (x.cols + 1.0) * (map.weights.cols + 1.0) * x.rows;
  if (x.rows >= kMinPackedProjectionRows || multiply_adds > kMaxWorkWithGil)
    return run_without_gil(work);
  bool is_finite = false;
  run_with_sufficient_stack([&] { is_finite = work(); });
  return is_finite;
}

inline void center(const Array& data, const ConstRef& origins, const ConstRef& offsets,
                   const OptionalArray& labels, const OptionalArray& weights, Array out) {
  const View x = make_array_view(data);
  require(origins.cols() == x.cols && offsets.cols() == x.cols && offsets.rows() == origins.rows(),
          "origins and offsets must have shape (class_count, n_features)");
  const Grouping grouping = make_grouping(x.rows, labels, origins.rows(), weights);
  with_output(out, x.rows, x.cols, [&](auto output) {
    run_without_gil([&] { gramian::center(x, origins, offsets, grouping, output); });
  });
}

inline bool project(const Array& data, const std::optional<MeanArrays>& mean, const Array& weights,
                    const OptionalArray& bias, Array out) {
  const View x = make_array_view(data);
  const AffineMap map = make_affine_map(x, mean, weights, bias);
  return with_output(out, x.rows, map.weights.cols, [&](auto output) {
    return run_projection(x, map, [&] { return gramian::project(x, map, output); });
  });
}

inline bool classify(const Array& data, const std::optional<MeanArrays>& mean, const Array& weights,
                     const OptionalArray& bias, bool use_float32, Array out) {
  const View x = make_array_view(data);
  const AffineMap map = make_affine_map(x, mean, weights, bias);
  require(map.weights.cols > 0 && is_contiguous_array<Index>(out) && out.size() == x.rows,
          "components must have at least one column, and out must be contiguous intp of size "
          "n_samples");
  const auto class_indices = Indices::Map(static_cast<Index*>(out.mutable_data()), x.rows);
  return run_projection(x, map, [&] {
    return (use_float32 ? gramian::classify<float> : gramian::classify<double>)(x, map,
                                                                                class_indices);
  });
}

inline void add_row_combinations(const Array& coefficients, const Array& data, const Array& origin,
                                 const OptionalArray& weights, Array out) {
  const View c = make_array_view(coefficients), x = make_array_view(data);
  require(c.cols == x.rows, "coefficients must have one column per row of x");
  const Row origin_row = read_vector(origin, x.cols);
  const double* w = get_contiguous_data<double>(weights, x.rows);
  with_output(
      out, c.rows, x.cols,
      [&](auto output) {
        run_without_gil([&] { gramian::add_row_combinations(c, x, origin_row, w, output); });
      },
      Layout::contiguous_rows);
}

inline Row compute_squared_norms(const Array& data, const ConstRef& origins,
                                 const OptionalArray& labels, const OptionalArray& weights,
                                 const Array& scales) {
  const View x = make_array_view(data);
  require(origins.cols() == x.cols, "origins must have as many columns as x");
  const Grouping grouping = make_grouping(x.rows, labels, origins.rows(), weights);
  const Row factors = read_vector(scales, x.cols);
  return run_without_gil(
      [&] { return gramian::compute_squared_norms(x, origins, grouping, factors); });
}

inline void apply_softmax(Array scores, bool logarithm) {
  const View shape = make_array_view(scores);
  require(shape.cols > 0, "scores must have at least one column");
  with_output(scores, shape.rows, shape.cols, [&](auto output) {
    run_without_gil([&] { gramian::apply_softmax(output, logarithm); });
  });
}

inline void bind_projections(py::module_& m) {
  m.def("center", &center, "x"_a, "origins"_a, "offsets"_a, "labels"_a, "weights"_a, "out"_a);
  m.def("project", &project, "x"_a, "mean"_a, "components"_a, "bias"_a, "out"_a);
  m.def("classify", &classify, "x"_a, "mean"_a, "components"_a, "bias"_a, "use_float32"_a, "out"_a);
  m.def("add_row_combinations", &add_row_combinations, "coefficients"_a, "x"_a, "origin"_a,
        "weights"_a, "out"_a);
  m.def("compute_squared_norms", &compute_squared_norms, "x"_a, "origins"_a, "labels"_a,
        "weights"_a, "scales"_a);
  m.def("apply_softmax", &apply_softmax, "scores"_a, "logarithm"_a);
}

}  // namespace gramian::bindings
