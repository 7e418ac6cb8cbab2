#include "solvers/krylov.hpp"

#include <cmath>

#include "kernels/product.hpp"
#include "runtime/memory.hpp"
#include "solvers/dense.hpp"
#include "solvers/orthonormalize.hpp"

namespace gramian {

KrylovBasis::KrylovBasis(const SymmetricOperator& matrix, const Matrix& locked, Index seed)
    : matrix_(matrix),
      locked_(locked),
      block_size_(matrix.block_size),
      next_block_(block_size_, matrix.order),
      random_(seed) {
  for (double& entry : next_block_.reshaped<Eigen::RowMajor>()) entry = random_();
  orthonormalize_next_block();
}

bool KrylovBasis::extend() {
  const Index first = size_;
  if (size_ + 2 * block_size_ > basis_.rows()) reserve(2 * size_ + 10 * block_size_);
  size_ += block_size_;
  basis_.middleRows(first, block_size_) = next_block_;

  Matrix product = Matrix::Zero(block_size_, matrix_.order);
  matrix_.add_product(next_block_, product);
  if (scale_ == 0) scale_ = std::max(product.cwiseAbs().maxCoeff(), 1e-300);
  product *= 1 / scale_;
  if (!std::isfinite(product.sum())) return false;

  const Matrix diagonal =
      subtract_projections(basis_.middleRows(first_coupled_, size_ - first_coupled_), product)
          .bottomRows(block_size_);
  projected_.block(first, first, block_size_, block_size_) = diagonal;
  asymmetry_ = std::max(asymmetry_, (diagonal - diagonal.transpose()).cwiseAbs().maxCoeff());
  first_coupled_ = first;

  next_block_ = product;
  orthonormalize_next_block();
  projected_.block(size_, first, block_size_, block_size_) =
      compute_dot_products(next_block_, product);
  return true;
}

void KrylovBasis::restart(const Eigenpairs& ritz) {
  const Index retained_count = ritz.values.size();
  const Matrix coupling = compute_residual_coordinates(ritz).transpose();
  transform_rows(ritz.vectors, basis_.topRows(size_));
  projected_.setZero();
  projected_.diagonal().head(retained_count) = ritz.values / scale_;
  projected_.block(retained_count, 0, block_size_, retained_count) = coupling;
  size_ = retained_count;
  first_coupled_ = 0;
}

Eigenpairs KrylovBasis::compute_ritz_pairs(Index k) const {
  Eigenpairs ritz = compute_dense_eigenpairs(projected_.topLeftCorner(size_, size_), k);
  ritz.values *= scale_;
  return ritz;
}

Row KrylovBasis::compute_residual_norms(const Eigenpairs& ritz) const {
  return compute_residual_coordinates(ritz).rowwise().norm() * scale_;
}

Matrix KrylovBasis::form_ritz_vectors(const ConstRef& coordinates) const {
  return compute_product(coordinates, basis_.topRows(size_));
}

double KrylovBasis::trace(Range vectors) const {
  return projected_.diagonal().segment(vectors.begin, vectors.size()).sum() * scale_;
}

void KrylovBasis::reserve(Index vectors) {
  basis_.conservativeResize(vectors, matrix_.order);
  Matrix resized = zeros(vectors, vectors);
  resized.topLeftCorner(projected_.rows(), projected_.cols()) = projected_;
  projected_ = std::move(resized);
}

// Repeated until no vector loses most of its norm, since such cancellation can destroy
// orthogonality.
void KrylovBasis::orthonormalize_next_block() {
  orthonormalize(next_block_, random_);
  do {
    checkpoint();
    if (locked_.rows() > 0) subtract_projections(locked_, next_block_);
    if (size_ > 0) subtract_projections(basis_.topRows(size_), next_block_);
  } while (orthonormalize(next_block_, random_) < 0.5);
}

Matrix KrylovBasis::compute_residual_coordinates(const Eigenpairs& ritz) const {
  const auto coupling = projected_.block(size_, size_ - block_size_, block_size_, block_size_);
  return compute_product(ritz.vectors.rightCols(block_size_), coupling.transpose());
}

}  // namespace gramian
