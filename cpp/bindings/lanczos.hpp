// Bindings of the Lanczos solver.
#pragma once

#include "bindings/eigenpairs.hpp"
#include "bindings/release.hpp"
#include "solvers/operators.hpp"

namespace gramian::bindings {

constexpr double kNoSumTarget = std::numeric_limits<double>::infinity();

// No rows for None.
inline ConstRef map_known_rows(const OptionalArray& known, Index n_features) {
  const Index count = known ? make_array_view(*known).rows : 0;
  return Matrix::Map(get_contiguous_data<double>(known, count * n_features), count, n_features);
}

inline OptionalEigenpairs run_lanczos_on_matrix(const ConstRef& matrix, Index k, double tolerance,
                                                Index max_vectors, double sum_target, Index seed) {
  require_square(matrix);
  require_eigenpair_count(k, matrix.rows());
  const LanczosOptions options{.k = k,
                               .tolerance = tolerance,
                               .max_vectors = max_vectors,
                               .sum_target = sum_target,
                               .seed = seed};
  return to_tuple(run_without_gil([&] { return gramian::run_lanczos_on_matrix(matrix, options); }));
}

inline OptionalEigenpairs run_lanczos_on_data(const Array& data, const OptionalArray& origin,
                                              const OptionalArray& weights, bool use_float32,
                                              Index k, double tolerance, Index max_vectors,
                                              double sum_target, const OptionalArray& scales,
                                              const OptionalArray& known) {
  const View x = make_array_view(data);
  require_eigenpair_count(k, x.cols);
  const Standardization standardization{read_vector(origin, x.cols),
                                        get_contiguous_data<double>(weights, x.rows),
                                        get_contiguous_data<double>(scales, x.cols)};
  const ConstRef known_vectors = map_known_rows(known, x.cols);
  const LanczosOptions options{k, tolerance, max_vectors, sum_target};
  const auto solve =
      use_float32 ? gramian::run_lanczos_on_data<float> : gramian::run_lanczos_on_data<double>;
  return to_tuple(
      run_without_gil([&] { return solve(x, standardization, known_vectors, options); }));
}

inline void bind_lanczos(py::module_& m) {
  m.def("run_lanczos_on_matrix", &run_lanczos_on_matrix, "matrix"_a, "k"_a, "tolerance"_a,
        "max_vectors"_a, "sum_target"_a = kNoSumTarget, "seed"_a = 0);
  m.def("run_lanczos_on_data", &run_lanczos_on_data, "x"_a, "origin"_a, "weights"_a,
        "use_float32"_a, "k"_a, "tolerance"_a, "max_vectors"_a, "sum_target"_a = kNoSumTarget,
        "scales"_a = py::none(), "known"_a = py::none());
  m.def(
      "estimate_lanczos_vectors",
      [](Index k, double tolerance) { return estimate_lanczos_vectors(k, tolerance); }, "k"_a,
      "tolerance"_a);
}

}  // namespace gramian::bindings
