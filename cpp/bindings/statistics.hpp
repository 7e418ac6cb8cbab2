// Bindings of the passes that accumulate a cross-product.
#pragma once

#include "bindings/arrays.hpp"
#include "bindings/release.hpp"
#include "kernels/integer/byte_product.hpp"
#include "kernels/integer/int16_product.hpp"
#include "stats/arithmetic.hpp"
#include "stats/gram.hpp"
#include "stats/scatter.hpp"

namespace gramian::bindings {

inline auto to_tuple(Scatter&& s) {
  return std::tuple(std::move(s.counts), std::move(s.origins), std::move(s.offsets),
                    std::move(s.within), s.has_float32_error);
}

template <Scatter (*accumulate)(const View&, const Grouping&, bool)>
auto compute_class_statistics(const Array& data, const OptionalArray& labels, Index class_count,
                              const OptionalArray& weights, bool use_float32) {
  const View x = make_array_view(data);
  const Grouping grouping = make_grouping(x.rows, labels, class_count, weights);
  return to_tuple(run_without_gil([&] { return accumulate(x, grouping, use_float32); }));
}

inline auto compute_quantized_scatter(const Array& data, const Array& origin,
                                      const OptionalArray& weights) {
  const View x = make_array_view(data);
  const Row origin_row = read_vector(origin, x.cols);
  const double* w = get_contiguous_data<double>(weights, x.rows);
  std::optional<Scatter> s =
      run_without_gil([&] { return gramian::compute_quantized_scatter(x, origin_row, w); });
  Matrix noise_variances = s ? std::move(s->noise_variances) : Matrix();
  return s ? std::optional(std::pair(to_tuple(std::move(*s)), std::move(noise_variances)))
           : std::nullopt;
}

using ClassMeansArrays = std::tuple<Array, Array, Array>;

inline auto merge_class_means(const ClassMeansArrays& a, const ClassMeansArrays& b,
                              const OptionalArray& a_class_indices,
                              const OptionalArray& b_class_indices, Index class_count) {
  const Index d = make_array_view(std::get<1>(a)).cols;
  const auto make_ref = [&](const ClassMeansArrays& arrays, const OptionalArray& class_indices) {
    const auto& [counts, origins, offsets] = arrays;
    const Index rows = counts.size();
    require(rows <= class_count, "a and b must each have at most class_count classes");
    const auto matrix = [&](const Array& array) {
      return Matrix::Map(get_contiguous_data<double>(array, rows * d), rows, d);
    };
    return ClassMeansRef{Row::Map(get_contiguous_data<double>(counts, rows), rows), matrix(origins),
                         matrix(offsets),
                         make_grouping(rows, class_indices, class_count, {}).labels};
  };
  const ClassMeansRef first = make_ref(a, a_class_indices), second = make_ref(b, b_class_indices);
  MergedMeans merged =
      run_without_gil([&] { return gramian::merge_class_means(first, second, class_count); });
  return std::tuple(std::move(merged.counts), std::move(merged.origins), std::move(merged.offsets),
                    std::move(merged.differences));
}

inline auto compute_gram(const Array& data, const OptionalArray& origin,
                         const OptionalArray& weights, const OptionalArray& scales,
                         bool use_float32) {
  const View x = make_array_view(data);
  const std::optional<Row> origin_row = read_vector(origin, x.cols);
  const double *w = get_contiguous_data<double>(weights, x.rows),
               *s = get_contiguous_data<double>(scales, x.cols);
  Gram g = run_without_gil([&] { return gramian::compute_gram(x, origin_row, w, s, use_float32); });
  return std::tuple(std::move(g.products), g.has_float32_error);
}

inline auto compute_quantized_gram(const Array& data, const Array& origin,
                                   const OptionalArray& weights) {
  const View x = make_array_view(data);
  const Row origin_row = read_vector(origin, x.cols);
  const double* w = get_contiguous_data<double>(weights, x.rows);
  std::optional<Gram> g =
      run_without_gil([&] { return gramian::compute_quantized_gram(x, origin_row, w); });
  return g ? std::optional(std::pair(std::move(g->products), std::move(g->noise_variances)))
           : std::nullopt;
}

inline void bind_statistics(py::module_& m) {
  m.attr("has_int16_product") = kHasInt16Product;
  m.def("compute_quantized_scatter", &compute_quantized_scatter, "x"_a, "origin"_a, "weights"_a);
  m.def("compute_quantized_gram", &compute_quantized_gram, "x"_a, "origin"_a, "weights"_a);
  m.def("compute_scatter", &compute_class_statistics<gramian::compute_scatter>, "x"_a, "labels"_a,
        "class_count"_a, "weights"_a, "use_float32"_a);
  m.def("compute_scatter_diagonal", &compute_class_statistics<gramian::compute_scatter_diagonal>,
        "x"_a, "labels"_a, "class_count"_a, "weights"_a, "use_float32"_a);
  m.def(
      "supports_byte_product",
      [](const Array& x) { return supports_byte_product(make_array_view(x)); }, "x"_a);
  m.def(
      "supports_int16_product",
      [](const Array& x) { return supports_int16_product(make_array_view(x)); }, "x"_a);
  m.def("merge_class_means", &merge_class_means, "a"_a, "b"_a, "a_class_indices"_a,
        "b_class_indices"_a, "class_count"_a);
  m.def("compute_gram", &compute_gram, "x"_a, "origin"_a, "weights"_a, "scales"_a, "use_float32"_a);
}

}  // namespace gramian::bindings
