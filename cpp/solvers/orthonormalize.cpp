#include "solvers/orthonormalize.hpp"

#include <cmath>
#include <optional>

#include "kernels/blocking.hpp"
#include "kernels/parallel_sum.hpp"
#include "kernels/product.hpp"
#include "runtime/pool.hpp"

namespace gramian {
namespace {

constexpr double kMinNorm = 1e-100;  // its square is still far from underflow

// The lower triangular M for which M rows is orthonormal, from G = rows rows^T: Gram-Schmidt on the
// identity, under the inner product G. Returns nothing if G is too ill conditioned.
std::optional<Matrix> compute_inverse_cholesky(const Matrix& gram) {
  const Index count = gram.rows();
  Matrix coefficients = Matrix::Identity(count, count);
  for (Index i = 0; i < count; ++i) {
    checkpoint();
    double remaining_norm2 = gram(i, i);
    for (Index e = 0; e < i; ++e) {
      const auto previous_row = coefficients.row(e).head(e + 1);
      const double projection = previous_row.dot(gram.row(i).head(e + 1));
      coefficients.row(i).head(e + 1) -= projection * previous_row;
      remaining_norm2 -= projection * projection;
    }
    if (!(remaining_norm2 > 1e-8 * gram(i, i) && remaining_norm2 > kMinNorm * kMinNorm)) return {};
    coefficients.row(i) /= std::sqrt(remaining_norm2);
  }
  return coefficients;
}

double run_gram_schmidt(Matrix& rows, RandomGenerator& random) {
  double min_norm = 1;
  for (Index i = 0; i < rows.rows(); ++i) {
    checkpoint();
    auto row = rows.row(i);
    for (Index e = 0; e < i; ++e) row -= rows.row(e).dot(row) * rows.row(e);
    const double norm = row.norm();
    min_norm = std::min(min_norm, norm);
    if (norm < kMinNorm) {
      for (double& entry : row) entry = random();
    }
    row.normalize();
  }
  return min_norm;
}

}  // namespace

Matrix compute_dot_products(const ConstRef& a, const ConstRef& b) {
  Matrix dots = Matrix::Zero(a.rows(), b.rows());
  const int num_threads = choose_thread_count((a.rows() + 16.0) * (b.rows() + 8) * a.cols());
  parallel_sum(a.cols(), kDotProductGrain, num_threads, dots, [&](Range subrange, Matrix& sum) {
    add_product(a.middleCols(subrange.begin, subrange.size()),
                b.middleCols(subrange.begin, subrange.size()).transpose(), sum);
  });
  return dots;
}

Matrix subtract_projections(const ConstRef& basis, Matrix& rows) {
  Matrix projections = compute_dot_products(basis, rows);
  add_product(Matrix(-projections.transpose()), basis, rows);
  return projections;
}

void transform_rows(const ConstRef& coefficients, Ref rows) {
  const Range range{0, rows.cols()};
  const int num_threads =
      choose_thread_count((coefficients.rows() + 8.0) * (coefficients.cols() + 8) * range.size());
  parallel_for(range.subrange_count(kTransformColumnsPerTask), num_threads, [&](Index i) {
    const Range subrange = range.subrange(i, kTransformColumnsPerTask);
    auto columns = rows.middleCols(subrange.begin, subrange.size());
    columns.topRows(coefficients.rows()) = compute_product(coefficients, columns);
  });
}

double orthonormalize(Matrix& rows, RandomGenerator& random) {
  if (rows.rows() == 0) return 1;
  const std::optional<Matrix> coefficients =
      compute_inverse_cholesky(compute_dot_products(rows, rows));
  if (!coefficients) return run_gram_schmidt(rows, random);
  transform_rows(*coefficients, rows);
  return 1 / coefficients->diagonal().maxCoeff();
}

void orthonormalize(Matrix& rows) {
  RandomGenerator random;
  orthonormalize(rows, random);
}

}  // namespace gramian
