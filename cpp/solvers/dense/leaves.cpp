// The QR algorithm is a latency-bound chain of square roots and divisions. So a vector of blocks
// takes no longer than one, and each lane solves its own.
#include "solvers/dense/leaves.hpp"

#include <stdexcept>

namespace gramian::dense {
namespace {

// A smaller block is padded with zeros, which no rotation mixes with it.
struct Leaves {
  Index order;
  Lanes diagonal[kMaxLeafOrder], off_diagonal[kMaxLeafOrder];
  Lanes vectors[kMaxLeafOrder][kMaxLeafOrder];  // as rows

  // The eigenvalue of the last 2 x 2 block that is nearer to its last entry.
  Lanes compute_wilkinson_shift(Index last) const {
    const Lanes half = (diagonal[last - 1] - diagonal[last]) / 2;
    const Lanes square = off_diagonal[last - 1] * off_diagonal[last - 1];
    const Lanes root = lane_sqrt(half * half + square + kEpsilon * kEpsilon * kEpsilon);
    return diagonal[last] - square / (half < 0 ? half - root : half + root);
  }

  // T - shift I = Q R becomes R Q + shift I, up to row `last`. The shift is explicit, so the step
  // continues through a zero off-diagonal entry in any lane.
  void run_qr_step(Index last) {
    const Lanes shift = compute_wilkinson_shift(last);
    Lanes pivot = diagonal[0] - shift, cosine = broadcast_lanes(1), sine{};
    for (Index i = 0; i < last; ++i) {
      const Mask is_unreduced = lane_abs(off_diagonal[i]) > kEpsilon;
      const Lanes below = is_unreduced ? off_diagonal[i] : Lanes{}, next = diagonal[i + 1] - shift;
      const Lanes radius =
          is_unreduced ? lane_sqrt(pivot * pivot + below * below) : broadcast_lanes(1);
      if (i > 0) off_diagonal[i - 1] = sine * (is_unreduced ? radius : pivot);
      const Lanes right = cosine * below, scaled_pivot = cosine * pivot;
      cosine = is_unreduced ? pivot / radius : broadcast_lanes(1);
      sine = below / radius;
      diagonal[i] = scaled_pivot + sine * (cosine * right + sine * next) + shift;
      pivot = cosine * next - sine * right;
      for (Index j = 0; j < order; ++j) {
        const Lanes a = vectors[i][j], b = vectors[i + 1][j];
        vectors[i][j] = cosine * a + sine * b;
        vectors[i + 1][j] = cosine * b - sine * a;
      }
    }
    off_diagonal[last - 1] = sine * pivot;
    diagonal[last] = cosine * pivot + shift;
  }
};

}  // namespace

void solve_leaves(const Tridiagonal& t, std::span<const Index> starts, Eigensystem* solved) {
  constexpr int kMaxIterations = 60;  // per eigenvalue, which usually takes two or three
  const Index count = std::ssize(starts) - 1;
  const auto size = [&](Index lane) { return lane < count ? starts[lane + 1] - starts[lane] : 0; };
  const Scratch scratch(sizeof(Leaves));
  Leaves& leaves = *new (scratch.as<void>()) Leaves{};
  for (Index lane = 0; lane < count; ++lane) {
    leaves.order = std::max(leaves.order, size(lane));
    for (Index i = 0; i < size(lane); ++i) {
      leaves.diagonal[i][lane] = t.diagonal[starts[lane] + i];
      if (i > 0) leaves.off_diagonal[i - 1][lane] = t.off_diagonal[starts[lane] + i - 1];
    }
  }
  for (Index i = 0; i < leaves.order; ++i) leaves.vectors[i][i] = broadcast_lanes(1);

  for (Index last = leaves.order - 1; last > 0; --last) {
    for (int iteration = 0; any_lane(lane_abs(leaves.off_diagonal[last - 1]) > kEpsilon);
         ++iteration) {
      if (iteration == kMaxIterations) throw std::runtime_error("the eigenvalues did not converge");
      leaves.run_qr_step(last);
    }
  }

  for (Index lane = 0; lane < count; ++lane) {
    const Index n = size(lane);
    Eigensystem& eigensystem = solved[lane] = {Row(n), Matrix(n, n)};
    for (Index i = 0; i < n; ++i) {
      eigensystem.values[i] = leaves.diagonal[i][lane];
      for (Index j = 0; j < n; ++j) eigensystem.vectors(j, i) = leaves.vectors[i][j][lane];
    }
  }
}

}  // namespace gramian::dense
