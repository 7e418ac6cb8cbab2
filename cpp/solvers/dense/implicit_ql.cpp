#include "solvers/dense/implicit_ql.hpp"

#include <stdexcept>

#include "runtime/pool.hpp"
#include "solvers/dense/lanes.hpp"

namespace gramian::dense {
namespace {

// One step with Wilkinson's shift on the unreduced block from `first` to `last`.
void run_ql_step(Row& d, Row& e, Index first, Index last, Ref columns) {
  const double ratio = (d[first + 1] - d[first]) / (2 * e[first]);
  const double root = std::copysign(std::sqrt(ratio * ratio + 1), ratio);
  double pivot = d[last] - d[first] + e[first] / (ratio + root);
  double sine = 1, cosine = 1, correction = 0;
  for (Index i = last - 1; i >= first; --i) {
    const double bulge = sine * e[i], coupling = cosine * e[i];
    const double radius = std::sqrt(bulge * bulge + pivot * pivot);
    e[i + 1] = i + 1 < last ? radius : 0;
    if (radius == 0) {  // the block has split
      d[i + 1] -= correction;
      return;
    }
    sine = bulge / radius;
    cosine = pivot / radius;
    const double diagonal = d[i + 1] - correction;
    const double sum = (d[i] - diagonal) * sine + 2 * cosine * coupling;
    correction = sine * sum;
    d[i + 1] = diagonal + correction;
    pivot = cosine * sum - coupling;

    double *const upper = &columns(i, 0), *const lower = &columns(i + 1, 0);
    for (Index j = 0; j < columns.cols(); ++j) {
      const double a = upper[j], b = lower[j];
      upper[j] = cosine * a - sine * b;
      lower[j] = sine * a + cosine * b;
    }
  }
  d[first] -= correction;
  e[first] = pivot;
}

}  // namespace

Row diagonalize_tridiagonal(Tridiagonal t, Ref columns) {
  constexpr int kMaxIterations = 60;  // per eigenvalue, which usually takes one or two
  const Index m = t.diagonal.size();
  Row off_diagonal = Row::Zero(m);
  off_diagonal.head(m - 1) = t.off_diagonal;
  for (Index first = 0; first < m; ++first) {
    checkpoint();
    for (int iteration = 0; std::abs(off_diagonal[first]) > kEpsilon; ++iteration) {
      if (iteration == kMaxIterations) throw std::runtime_error("the eigenvalues did not converge");
      Index last = first + 1;
      while (std::abs(off_diagonal[last]) > kEpsilon) ++last;
      run_ql_step(t.diagonal, off_diagonal, first, last, columns);
    }
  }
  return std::move(t.diagonal);
}

}  // namespace gramian::dense
