// Bindings of the passes that recompute small variances.
#pragma once

#include "bindings/arrays.hpp"
#include "bindings/release.hpp"
#include "stats/second_pass.hpp"

namespace gramian::bindings {

inline Matrix compute_projected_products(const Array& data, const ConstRef& origins,
                                         const ConstRef& offsets, const OptionalArray& labels,
                                         const OptionalArray& weights, const ConstRef& directions) {
  const View x = make_array_view(data);
  require(x.cols > 0 && origins.cols() == x.cols && offsets.cols() == x.cols &&
              offsets.rows() == origins.rows() && directions.cols() == x.cols,
          "origins, offsets and directions must have as many columns as x");
  const Grouping grouping = make_grouping(x.rows, labels, origins.rows(), weights);
  return run_without_gil([&] {
    return gramian::compute_projected_products(x, origins, offsets, grouping, directions);
  });
}

inline Row compute_squared_residuals(const Array& data, const OptionalArray& weights,
                                     const std::pair<Array, Array>& mean,
                                     const OptionalArray& scales, const ConstRef& components) {
  const View x = make_array_view(data);
  require(x.cols > 0 && components.cols() == x.cols, "components must have as many columns as x");
  const SplitMean split_mean{read_vector(mean.first, x.cols), read_vector(mean.second, x.cols)};
  const std::optional<Row> factors = read_vector(scales, x.cols);
  const double* w = get_contiguous_data<double>(weights, x.rows);
  return run_without_gil(
      [&] { return gramian::compute_squared_residuals(x, split_mean, w, factors, components); });
}

inline void bind_second_pass(py::module_& m) {
  m.def("compute_projected_products", &compute_projected_products, "x"_a, "origins"_a, "offsets"_a,
        "labels"_a, "weights"_a, "directions"_a);
  m.def("compute_squared_residuals", &compute_squared_residuals, "x"_a, "weights"_a, "mean"_a,
        "scales"_a, "components"_a);
}

}  // namespace gramian::bindings
