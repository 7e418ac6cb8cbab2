// Bindings of the dense eigensolver and the small factorizations.
#pragma once

#include "bindings/eigenpairs.hpp"
#include "bindings/release.hpp"
#include "solvers/dense.hpp"
#include "solvers/factorizations.hpp"

namespace gramian::bindings {

inline OptionalEigenpairs compute_dense_eigenpairs(const ConstRef& matrix, Index k,
                                                   double sum_target) {
  require_square(matrix);
  require_eigenpair_count(k, matrix.rows());
  return to_tuple(
      run_without_gil([&] { return gramian::compute_dense_eigenpairs(matrix, k, sum_target); }));
}

inline auto compute_spectral_coordinates(const ConstRef& matrix, const ConstRef& vectors) {
  require_square(matrix);
  require(vectors.size() > 0 && vectors.cols() == matrix.rows(),
          "vectors must not be empty, and must have as many columns as matrix");
  SpectralCoordinates result =
      run_without_gil([&] { return gramian::compute_spectral_coordinates(matrix, vectors); });
  return std::tuple(std::move(result.values), std::move(result.coordinates));
}

inline auto compute_pivoted_cholesky(const ConstRef& matrix, double tolerance) {
  require_square(matrix);
  Cholesky factor =
      run_without_gil([&] { return gramian::compute_pivoted_cholesky(matrix, tolerance); });
  return std::tuple(std::move(factor.upper), std::move(factor.order));
}

inline bool is_positive_definite(const ConstRef& matrix, double shift) {
  require_square(matrix);
  return run_without_gil([&] { return gramian::is_positive_definite(matrix, shift); });
}

inline Matrix solve_triangular(const ConstRef& upper, const ConstRef& rows, bool transposed) {
  require_square(upper);
  require(rows.cols() == upper.rows(), "rows and upper must have the same number of columns");
  return run_without_gil([&] { return gramian::solve_triangular(upper, rows, transposed); });
}

inline void complete_basis(Ref basis, Index known_count) {
  require(known_count >= 0 && basis.rows() <= basis.cols(),
          "known_count must be nonnegative, and basis must not have more rows than columns");
  run_without_gil([&] { gramian::complete_basis(basis, known_count); });
}

inline void normalize_signs(Array components, double tie_tolerance) {
  const View shape = make_array_view(components);
  with_output(
      components, shape.rows, shape.cols,
      [&](auto output) {
        run_without_gil([&] { gramian::normalize_signs(output, tie_tolerance); });
      },
      Layout::contiguous_rows);
}

inline void bind_factorizations(py::module_& m) {
  m.def("compute_dense_eigenpairs", &compute_dense_eigenpairs, "matrix"_a, "k"_a,
        "sum_target"_a = std::numeric_limits<double>::infinity());
  m.def("compute_spectral_coordinates", &compute_spectral_coordinates, "matrix"_a, "vectors"_a);
  m.def("compute_pivoted_cholesky", &compute_pivoted_cholesky, "matrix"_a, "tolerance"_a);
  m.def("is_positive_definite", &is_positive_definite, "matrix"_a, "shift"_a);
  m.def("solve_triangular", &solve_triangular, "upper"_a, "rows"_a, "transposed"_a);
  m.def("complete_basis", &complete_basis, "basis"_a, "known_count"_a);
  m.def("normalize_signs", &normalize_signs, "components"_a, "tie_tolerance"_a);
}

}  // namespace gramian::bindings
