// Bindings of the passes over sparse rows.
#pragma once

#include "bindings/lanczos.hpp"
#include "bindings/release.hpp"
#include "sparse/passes.hpp"

namespace gramian::bindings {

// is_csr, the length of a line, and SciPy's indptr, indices and data.
using SparseArrays = std::tuple<bool, Index, Array, Array, Array>;

inline sparse::CompressedMatrix make_compressed_matrix(const SparseArrays& arrays) {
  const auto& [is_csr, length, starts, indices, data] = arrays;
  const View values = make_array_view(data);
  require(length >= 0 && starts.size() > 0 && data.ndim() == 1 && indices.size() == values.cols,
          "the sparse matrix must have as many indices as values");
  const bool is_int64 = is_contiguous_array<std::int64_t>(indices);
  require(is_int64 || is_contiguous_array<std::int32_t>(indices),
          "the indices must be contiguous int32 or int64");
  const sparse::CompressedMatrix x{
      is_csr,         starts.size() - 1, length, get_contiguous_data<Index>(starts, starts.size()),
      indices.data(), is_int64,          values};
  run_without_gil([&] { sparse::validate(x); });
  return x;
}

// The rows minus these means, if any are given.
inline sparse::CenteredMatrix make_centered_matrix(const SparseArrays& arrays,
                                                   const OptionalArray& labels,
                                                   const OptionalArray& weights,
                                                   const OptionalArray& origins,
                                                   const OptionalArray& offsets) {
  const sparse::CompressedMatrix x = make_compressed_matrix(arrays);
  const Index class_count = origins ? make_array_view(*origins).rows : 1;
  const Grouping grouping = make_grouping(x.rows(), labels, class_count, weights);
  if (!origins) return run_without_gil([&] { return sparse::CenteredMatrix(x, grouping); });
  require(offsets.has_value(), "offsets is required when origins is given");
  const auto means = [&](const OptionalArray& part) {
    return Matrix::Map(get_contiguous_data<double>(part, class_count * x.cols()), class_count,
                       x.cols());
  };
  const ConstRef origin = means(origins), offset = means(offsets);
  return run_without_gil([&] { return sparse::CenteredMatrix(x, grouping, origin, offset); });
}

inline bool has_sparse_duplicates(const SparseArrays& arrays) {
  const sparse::CompressedMatrix x = make_compressed_matrix(arrays);
  return run_without_gil([&] { return sparse::has_duplicates(x); });
}

inline auto compute_sparse_scatter(const SparseArrays& arrays, const OptionalArray& labels,
                                   Index class_count, const OptionalArray& weights, bool diagonal) {
  const sparse::CompressedMatrix x = make_compressed_matrix(arrays);
  const Grouping grouping = make_grouping(x.rows(), labels, class_count, weights);
  Scatter s = run_without_gil([&] { return sparse::compute_scatter(x, grouping, diagonal); });
  return std::tuple(std::move(s.counts), std::move(s.origins), std::move(s.offsets),
                    std::move(s.within));
}

inline Matrix compute_sparse_gram(const SparseArrays& arrays, bool is_centered,
                                  const OptionalArray& weights, const OptionalArray& scales) {
  const sparse::CompressedMatrix x = make_compressed_matrix(arrays);
  const double *w = get_contiguous_data<double>(weights, x.rows()),
               *s = get_contiguous_data<double>(scales, x.cols());
  return run_without_gil([&] { return sparse::compute_gram(x, is_centered, w, s); });
}

inline Row compute_sparse_squared_norms(const SparseArrays& arrays, const OptionalArray& labels,
                                        const OptionalArray& weights, const OptionalArray& origins,
                                        const OptionalArray& offsets, const Array& scales) {
  const sparse::CenteredMatrix z = make_centered_matrix(arrays, labels, weights, origins, offsets);
  const Row factors = read_vector(scales, z.x().cols());
  return run_without_gil([&] { return sparse::compute_squared_norms(z, factors); });
}

inline bool project_sparse(const SparseArrays& arrays, const OptionalArray& labels,
                           const OptionalArray& weights, const OptionalArray& origins,
                           const OptionalArray& offsets, const Array& components, Array out) {
  const sparse::CenteredMatrix z = make_centered_matrix(arrays, labels, weights, origins, offsets);
  const View a = make_array_view(components);
  require(a.rows == z.x().cols(), "components must have one row per column of x");
  return with_output(out, z.x().rows(), a.cols, [&](auto output) {
    return run_without_gil([&] { return sparse::project(z, a, output); });
  });
}

inline Matrix combine_sparse_rows(const SparseArrays& arrays, const OptionalArray& labels,
                                  const OptionalArray& weights, const OptionalArray& origins,
                                  const OptionalArray& offsets, const ConstRef& coefficients) {
  const sparse::CenteredMatrix z = make_centered_matrix(arrays, labels, weights, origins, offsets);
  require(coefficients.cols() == z.x().rows(), "coefficients must have one column per row of x");
  return run_without_gil([&] { return sparse::combine_rows(coefficients, z); });
}

inline OptionalEigenpairs run_lanczos_on_sparse(const SparseArrays& arrays, bool is_centered,
                                                const OptionalArray& weights,
                                                const OptionalArray& scales,
                                                const OptionalArray& known, bool use_float32,
                                                Index k, double tolerance, Index max_vectors,
                                                double sum_target, bool has_no_fallback) {
  const sparse::CompressedMatrix x = make_compressed_matrix(arrays);
  require_eigenpair_count(k, x.cols());
  const double *w = get_contiguous_data<double>(weights, x.rows()),
               *s = get_contiguous_data<double>(scales, x.cols());
  const ConstRef known_vectors = map_known_rows(known, x.cols());
  const LanczosOptions options{k, tolerance, max_vectors, sum_target, true, has_no_fallback};
  return to_tuple(run_without_gil([&] {
    return sparse::run_lanczos_on_sparse(x, is_centered, w, s, known_vectors, use_float32, options);
  }));
}

inline void bind_sparse(py::module_& m) {
  m.def("has_sparse_duplicates", &has_sparse_duplicates, "x"_a);
  m.def("compute_sparse_scatter", &compute_sparse_scatter, "x"_a, "labels"_a, "class_count"_a,
        "weights"_a, "diagonal"_a);
  m.def("compute_sparse_gram", &compute_sparse_gram, "x"_a, "center"_a, "weights"_a, "scales"_a);
  m.def("compute_sparse_squared_norms", &compute_sparse_squared_norms, "x"_a, "labels"_a,
        "weights"_a, "origins"_a, "offsets"_a, "scales"_a);
  m.def("project_sparse", &project_sparse, "x"_a, "labels"_a, "weights"_a, "origins"_a, "offsets"_a,
        "components"_a, "out"_a);
  m.def("combine_sparse_rows", &combine_sparse_rows, "x"_a, "labels"_a, "weights"_a, "origins"_a,
        "offsets"_a, "coefficients"_a);
  m.def("run_lanczos_on_sparse", &run_lanczos_on_sparse, "x"_a, "center"_a, "weights"_a, "scales"_a,
        "known"_a, "use_float32"_a, "k"_a, "tolerance"_a, "max_vectors"_a, "sum_target"_a,
        "has_no_fallback"_a);
}

}  // namespace gramian::bindings
