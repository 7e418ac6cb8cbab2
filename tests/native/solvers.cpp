// The eigensolvers, on matrices with a known spectrum, and the factorizations, by reconstruction.
#include <numbers>

#include "check.hpp"
#include "solvers/dense.hpp"
#include "solvers/dense/bulge_chase.hpp"
#include "solvers/factorizations.hpp"
#include "solvers/operators.hpp"

namespace gramian::check {
namespace {

constexpr double kAbsoluteTolerance = 1e-12;

Matrix identity(Index m) {
  return tabulate(m, m, [](Index i, Index j) { return i == j; });
}

// DCT-II basis vectors 1 to `count`: orthonormal columns, each of which sums to zero.
Matrix make_dct_basis(Index length, Index count) {
  return tabulate(length, count, [&](Index t, Index frequency) {
    return std::sqrt(2.0 / length) *
           std::cos(std::numbers::pi * (t + 0.5) * (frequency + 1) / length);
  });
}

// Decreases from 1, with multiplicity 2.
double eigenvalue(Index i) { return std::pow(0.6, i / 2); }

// f, such that f f^T has the first `rank` of those eigenvalues: a reflection with scaled columns.
Matrix make_spectral_factor(Index m, Index rank) {
  const Matrix u = random_matrix(1, m);
  const double squared_norm = multiply_rows(u, u)(0, 0);
  return tabulate(m, rank, [&](Index i, Index j) {
    return ((i == j) - 2 * u(0, i) * u(0, j) / squared_norm) * std::sqrt(eigenvalue(j));
  });
}

void expect_eigenpairs(const char* description, const std::optional<Eigenpairs>& pairs,
                       const Matrix& matrix, Index k, double tolerance) {
  if (!pairs) return expect(false, description);
  const Matrix values = tabulate(1, k, [](Index, Index i) { return eigenvalue(i); });
  const Matrix& v = pairs->vectors;
  const Matrix scaled =
      tabulate(k, v.cols(), [&](Index i, Index j) { return eigenvalue(i) * v(i, j); });
  expect_close(description, pairs->values, values, tolerance);
  expect_close(description, multiply_rows(v, matrix), scaled, tolerance);
  expect_close(description, multiply_rows(v, v), identity(k), 10 * kAbsoluteTolerance);
}

void check_dense(Index m) {
  const Matrix f = make_spectral_factor(m, m), matrix = multiply_rows(f, f);
  for (const Index k : {ceil_div(m, 8), m}) {
    expect_eigenpairs("compute_dense_eigenpairs", compute_dense_eigenpairs(matrix, k), matrix, k,
                      kAbsoluteTolerance);
  }
}

// Only large orders use the band reduction, so the two stages are called directly.
void check_two_stages(Index m) {
  const Matrix f = random_matrix(m, m) / std::sqrt(m), matrix = multiply_rows(f, f);
  dense::TiledTriangle a(matrix, Row::Ones(m));
  dense::Reflectors reflectors(a.order(), dense::kBlockSize);
  const dense::BulgeChase chase(dense::reduce_to_band(std::move(a), reflectors), m);
  Matrix columns = tabulate(m + dense::BulgeChase::kPaddingRows, round_up(m, dense::kStripColumns),
                            [&](Index i, Index j) { return i == j && i < m; });
  chase.apply(columns);
  reflectors.apply(columns);

  const Matrix q = tabulate(m, m, columns);
  const Matrix t = tabulate(m, m, [&](Index i, Index j) {
    if (i == j) return chase.tridiagonal().diagonal[i];
    return std::abs(i - j) == 1 ? chase.tridiagonal().off_diagonal[std::min(i, j)] : 0.0;
  });
  expect_close("two stages, Q Q^T", multiply_rows(q, q), identity(m), kAbsoluteTolerance);
  expect_close("two stages, Q T Q^T", multiply_rows(multiply_rows(q, t), q), matrix,
               kAbsoluteTolerance);
}

void check_completion(Index m) {
  const Index known = m / 3;
  const Matrix dct_basis = make_dct_basis(m, known);
  Matrix basis =
      tabulate(m, m, [&](Index i, Index j) { return i < known ? dct_basis(j, i) : 0.0; });
  complete_basis(basis, known);
  expect_close("complete_basis", multiply_rows(basis, basis), identity(m), kAbsoluteTolerance);
}

void check_lanczos(Index m) {
  constexpr Index kRank = 60, kRows = 301, k = 6;
  const Matrix f = make_spectral_factor(m, kRank), matrix = multiply_rows(f, f);
  const Matrix x = multiply_rows(make_dct_basis(kRows, kRank), f);  // centered, with scatter f f^T
  const Standardization standardization{Row::Zero(m)};
  const Matrix no_known_vectors(0, m);
  const LanczosOptions float64_options{k, 1e-10, m}, float32_options{k, 1e-5, m};
  expect_eigenpairs("run_lanczos_on_matrix", run_lanczos_on_matrix(matrix, float64_options), matrix,
                    k, 1e-10);
  expect_eigenpairs(
      "run_lanczos_on_data<double>",
      run_lanczos_on_data<double>(make_view(x), standardization, no_known_vectors, float64_options),
      matrix, k, 1e-10);
  expect_eigenpairs(
      "run_lanczos_on_data<float>",
      run_lanczos_on_data<float>(make_view(x), standardization, no_known_vectors, float32_options),
      matrix, k, 1e-5);
}

// Each eigenvalue has more copies than a block has vectors, so several runs are needed.
void check_repeated_eigenvalues(Index m) {
  constexpr Index kMultiplicity = 19, k = 30;
  const Matrix matrix = tabulate(
      m, m, [](Index i, Index j) { return i == j ? std::pow(0.5, i / kMultiplicity) : 0.0; });
  const std::optional<Eigenpairs> pairs = run_lanczos_on_matrix(matrix, {k, 1e-12, 10 * m});
  if (!pairs) return expect(false, "repeated eigenvalues");
  const Matrix& v = pairs->vectors;
  expect_close("repeated eigenvalues", pairs->values,
               tabulate(1, k, [&](Index, Index i) { return matrix(i, i); }), 1e-10);
  expect_close("their eigenvectors", multiply_rows(multiply_rows(v, matrix), v),
               tabulate(k, k, matrix), 1e-10);
}

void check_cholesky(Index m, Index rank) {
  const Matrix f = tabulate(m, rank, [&](Index i, Index j) {
    return (i == j) + random_number() / 4 / std::sqrt(m);  // well conditioned
  });
  const Matrix matrix = multiply_rows(f, f);
  const Cholesky factor = compute_pivoted_cholesky(matrix, 1e-10);
  expect(factor.upper.rows() == rank, "rank");
  expect(is_positive_definite(matrix, 1e-10) == (rank == m), "is_positive_definite");
  const Matrix lower = transposed(factor.upper);
  const Matrix permuted =
      tabulate(m, m, [&](Index i, Index j) { return matrix(factor.order[i], factor.order[j]); });
  expect_close("compute_pivoted_cholesky", multiply_rows(lower, lower), permuted,
               kAbsoluteTolerance);
  if (factor.upper.rows() < m) return;

  const Matrix rows = random_matrix(ceil_div(m, 2), m);
  expect_close("solve_triangular",
               multiply_rows(solve_triangular(factor.upper, rows, false), lower), rows,
               kAbsoluteTolerance);
  expect_close("solve_triangular, transposed",
               multiply_rows(solve_triangular(factor.upper, rows, true), factor.upper), rows,
               kAbsoluteTolerance);
}

}  // namespace

void check_solvers() {
  for (const int num_threads : {1, 3}) {
    set_thread_count(num_threads);
    for (const Index m : {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 25, 26, 33, 48, 49, 97, 201}) {
      begin_case("order " + std::to_string(m));
      check_dense(m);
      if (m > 1) check_two_stages(m);
      check_completion(m);
      check_cholesky(m, m);
      check_cholesky(m, ceil_div(m, 2));
      if (m > 100) check_lanczos(m);
      if (m > 100) check_repeated_eigenvalues(m);
    }
  }
}

}  // namespace gramian::check
