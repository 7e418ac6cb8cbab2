// A few leading eigenpairs, from products with the matrix alone.
#pragma once

#include <limits>
#include <optional>
#include <type_traits>

#include "kernels/blocking.hpp"
#include "runtime/pool.hpp"
#include "solvers/eigenpairs.hpp"

namespace gramian {

// Products in T resolve the eigenvalues above this fraction of the largest.
template <class T>
constexpr double kResolution = std::is_same_v<T, float> ? 1e-3 : 1e-5;

// A positive semidefinite matrix, defined by its product with a block of vectors.
struct SymmetricOperator {
  Index order;
  double work;                                   // of one application, in multiply-adds
  Callback<const Matrix&, Matrix&> add_product;  // out += block * matrix; vectors are rows
  double resolution = kResolution<double>;
  Index block_size = kLanczosBlock;  // vectors per block
};

// The requested eigenpairs and the stopping criteria.
struct LanczosOptions {
  Index k;
  double tolerance;   // residual relative to the largest eigenvalue; tighter for small ones
  Index max_vectors;  // limit on matrix-vector products
  double sum_target = std::numeric_limits<double>::infinity();  // stop once the sum exceeds it
  // If the spectrum is negligible after the last pair, apply one power iteration. That makes even
  // tiny entries of the vectors accurate, so that deflation removes their eigenvalues completely.
  bool refine_vectors = true;
  // No other solver is affordable. Then max_vectors limits each run and not their total, and a run
  // that stagnates is repeated on a polynomial of the matrix.
  bool has_no_fallback = false;
  // Selects the start block. Use the number of eigenvectors that were deflated or shifted: the
  // other copies of an eigenvalue are orthogonal to the block that found the first ones.
  Index seed = 0;
};

// About how many Lanczos vectors k eigenpairs take on a decaying spectrum.
double estimate_lanczos_vectors(Index k, double tolerance, Index block_size = kLanczosBlock);

// Block Lanczos, until each pair has converged relative to its own eigenvalue. Eigenvalues that the
// products cannot resolve are omitted, so there may be fewer than k pairs, or none. Returns nothing
// if convergence needs more than `max_vectors`. Eigenvalues may have any multiplicity.
std::optional<Eigenpairs> run_lanczos(const SymmetricOperator& matrix,
                                      const LanczosOptions& options);

// The same for P A P, where P projects onto the complement of the orthonormal rows `known`.
std::optional<Eigenpairs> run_lanczos(const SymmetricOperator& matrix, const ConstRef& known,
                                      const LanczosOptions& options);

// The pairs of Z^T Z, from those of `gram`, Z Z^T. multiply_by_data(rows) multiplies rows by Z.
std::optional<Eigenpairs> run_lanczos_on_gram(const SymmetricOperator& gram, LanczosOptions options,
                                              Callback<Matrix&> multiply_by_data);

}  // namespace gramian
