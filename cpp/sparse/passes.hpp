// The passes over sparse rows. Each returns what its dense counterpart in stats/ or solvers/
// returns. They multiply in float64 unless stated otherwise.
#pragma once

#include "solvers/lanczos.hpp"
#include "sparse/centered.hpp"
#include "stats/scatter.hpp"

namespace gramian::sparse {

// With `diagonal`, only the diagonal of the within scatter.
Scatter compute_scatter(const CompressedMatrix& x, const Grouping& grouping, bool diagonal);

// Weights and scales may be null.
Matrix compute_gram(const CompressedMatrix& x, bool is_centered, const double* weights,
                    const double* scales);

// The squared norm of each row of z, with the columns scaled.
Row compute_squared_norms(const CenteredMatrix& z, const Row& scales);

// out = z components, computed in T. Returns whether every output is finite.
template <class T>
bool project(const CenteredMatrix& z, const View& components, RefOf<T> out);

// coefficients z. Rows of weight zero count as their mean.
Matrix combine_rows(const ConstRef& coefficients, const CenteredMatrix& z);

// Eigenpairs of the scatter of sqrt(weights) (x - mean) scales, in the complement of the
// orthonormal rows `known`. With `use_float32`, multiplies in float32 where that is faster.
std::optional<Eigenpairs> run_lanczos_on_sparse(const CompressedMatrix& x, bool is_centered,
                                                const double* weights, const double* scales,
                                                const ConstRef& known, bool use_float32,
                                                const LanczosOptions& options);

}  // namespace gramian::sparse
