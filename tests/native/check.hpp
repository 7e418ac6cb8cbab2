// Shared assertions, and the reference loops that compute the expected values.
#pragma once

#include <string>

#include "runtime/matrix.hpp"

namespace gramian::check {

// The groups of checks, one for each file.
void check_products();
void check_projections();
void check_solvers();
void check_pool();

// A failure is reported, with the current case, and the run continues.
void begin_case(const std::string& name);
void expect(bool condition, const char* description);
void expect_close(const char* description, const Matrix& actual, const Matrix& expected,
                  double tolerance);

// Uniform in [-1, 1), and the same on every platform.
double random_number();
Matrix random_matrix(Index rows, Index cols);

template <class Entry>
Matrix tabulate(Index rows, Index cols, const Entry& entry) {
  Matrix result(rows, cols);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) result(i, j) = static_cast<double>(entry(i, j));
  }
  return result;
}

// Any Eigen expression, entry by entry.
template <class Dense>
Matrix to_matrix(const Dense& m) {
  return tabulate(m.rows(), m.cols(), m);
}

Matrix transposed(const Matrix& m);

// a b^T.
Matrix multiply_rows(const Matrix& a, const Matrix& b);

}  // namespace gramian::check
