// Each SIMD lane solves for one root.
#include "solvers/dense/secular.hpp"

#include <cmath>
#include <cstring>
#include <stdexcept>

#include "kernels/blocking.hpp"
#include "runtime/pool.hpp"
#include "solvers/dense/lanes.hpp"

namespace gramian::dense {
namespace {

// first, first + 1, and so on, but at most `last`.
Lanes make_indices(Index first, Index last) {
  const Lanes indices = static_cast<double>(first) + make_lanes([](Index lane) { return lane; });
  return indices < broadcast_lanes(last) ? indices : broadcast_lanes(last);
}

// The entries at those indices.
Lanes load_entries(const Row& row, Index first) {
  if (first + kLanes <= row.size()) return std::bit_cast<Lanes>(load(&row[first]));
  return make_lanes([&](Index lane) { return row[std::min(first + lane, row.size() - 1)]; });
}

// A partial sum of f at a point, its first derivative and half its second, and the sum of the
// terms' absolute values, which bounds the rounding error.
struct Terms {
  Lanes value{}, first_derivative{}, half_second_derivative{}, abs_sum{};

  void add(Lanes weight, Lanes inverse_distance) {
    const Lanes term = weight * inverse_distance, derivative = term * inverse_distance;
    value += term;
    first_derivative += derivative;
    half_second_derivative = multiply_add(derivative, inverse_distance, half_second_derivative);
    abs_sum += lane_abs(term);
  }
};

// At origin + offset, all terms but the two whose poles enclose the root first + lane.
[[gnu::flatten]] Terms sum_outer_terms(const Row& poles, const Row& weights, Index first,
                                       Lanes origin, Lanes offset) {
  Terms terms{.value = broadcast_lanes(1), .abs_sum = broadcast_lanes(1)};
  const auto distance = [&](Index i) { return (poles[i] - origin) - offset; };
  // The terms on one side of all the roots have one sign, so abs_sum is the absolute value of their
  // sum.
  const auto add_side = [&](Index i, Index end) {
    Terms side;
    for (; i + 1 < end; i += 2) {  // two terms share a division, which is the slowest step
      const Lanes a = distance(i), b = distance(i + 1), inverse = 1 / (a * b);
      side.add(broadcast_lanes(weights[i]), b * inverse);
      side.add(broadcast_lanes(weights[i + 1]), a * inverse);
    }
    if (i < end) side.add(broadcast_lanes(weights[i]), 1 / distance(i));
    terms = {terms.value + side.value, terms.first_derivative + side.first_derivative,
             terms.half_second_derivative + side.half_second_derivative,
             terms.abs_sum + lane_abs(side.value)};
  };
  const Index end = std::min(poles.size(), first + kLanes + 1);
  const Lanes root = make_indices(first, poles.size() - 1);
  add_side(0, first);
  for (Index i = first; i < end; ++i) {
    const Lanes index_offset = static_cast<double>(i) - root;
    terms.add(broadcast_lanes(weights[i]),
              index_offset * (index_offset - 1) == 0 ? Lanes{} : 1 / distance(i));
  }
  add_side(end, poles.size());
  return terms;
}

// The next estimate of a root's distance from its origin, on the side given by `sign`. The origin's
// term -weight / x is kept exact. The others are approximated by one pole and a constant that match
// their value and two derivatives at `offset`, which gives a quadratic and converges cubically.
Lanes estimate_distance(const Terms& other_terms, Lanes weight, Lanes offset, Lanes sign) {
  const Lanes q = other_terms.first_derivative > 0
                      ? other_terms.half_second_derivative / other_terms.first_derivative
                      : Lanes{},
              e = 1 + q * offset;
  const Lanes a = other_terms.first_derivative - other_terms.value * q, c = weight * e;
  const Lanes b =
      sign * (other_terms.value * e + weight * q - other_terms.first_derivative * offset);
  const Lanes sum = lane_abs(b) + lane_sqrt(lane_abs(b * b + 4 * a * c));
  return (b > 0 ? 2 * c : sum) / (b > 0 ? sum : 2 * a);
}

}  // namespace

SecularEquation::SecularEquation(Row poles, const Row& z, double rho)
    : poles_(std::move(poles)), origins_(z.size()), offsets_(z.size()), numerators_(z.size()) {
  const Range roots{0, z.size()};
  const Row weights = rho * z.cwiseAbs2();
  const auto for_each_vector = [&](double work_per_term, const auto& work) {
    const int num_threads = choose_thread_count(work_per_term * roots.size() * roots.size());
    parallel_for(roots.subrange_count(kSecularRootsPerTask), num_threads, [&](Index task) {
      for_each_subrange(roots.subrange(task, kSecularRootsPerTask), kLanes,
                        [&](Range subrange) { work(subrange.begin); });
    });
  };
  for_each_vector(kRootTermCost, [&](Index first) { find_roots(first, weights); });
  for_each_vector(kNumeratorTermCost, [&](Index first) { compute_numerators(first, z); });
}

void SecularEquation::find_roots(Index first, const Row& weights) {
  constexpr double kStepTolerance = 3e-6;  // relative; its cube is under epsilon
  constexpr int kUnguardedIterations = 12, kMaxIterations = 200;
  const Index last = poles_.size() - 1;
  // The last root is within the sum of the weights of its pole, and has no pole after it.
  const Mask is_last = make_indices(first, last) == broadcast_lanes(last);
  const Lanes left = load_entries(poles_, first), right = load_entries(poles_, first + 1);
  const Lanes left_weight = load_entries(weights, first);
  const Lanes right_weight = is_last ? Lanes{} : load_entries(weights, first + 1);
  const Lanes gap =
      is_last ? broadcast_lanes(first + kLanes > last ? 2 * weights.sum() : 0) : right - left;

  // The sign of f in the middle says which pole is nearer.
  Lanes distance = gap / 2, low{}, high = distance;
  Terms other_terms = sum_outer_terms(poles_, weights, first, left, distance);
  const Mask from_left =
      is_last | (other_terms.value + (right_weight - left_weight) / distance >= 0);
  const Lanes origin = from_left ? left : right,
              sign = from_left ? broadcast_lanes(1) : broadcast_lanes(-1);
  const Lanes near_weight = from_left ? left_weight : right_weight;
  const Lanes far_weight = from_left ? right_weight : left_weight;

  Mask is_active = distance > 0;
  for (int iteration = 0;; ++iteration) {
    other_terms.add(far_weight, sign / (gap - distance));
    const Lanes near_term = near_weight / distance, residual = sign * other_terms.value - near_term;
    high = residual > 0 ? distance : high;
    low = residual > 0 ? low : distance;
    const Lanes estimate = estimate_distance(other_terms, near_weight, sign * distance, sign);
    const Mask step_converged = lane_abs(estimate - distance) <= kStepTolerance * distance;
    const Mask residual_converged =
        (lane_abs(residual) <= kEpsilon * (other_terms.abs_sum + near_term)) |
        (high - low <= 2 * kEpsilon * high);
    // Otherwise bisect geometrically, since a root may be very close to its pole.
    const Lanes middle = lane_sqrt(high * lane_max(low, 1e-4 * high));
    const bool allows_interpolation = iteration < kUnguardedIterations || iteration % 2 == 0;
    const Lanes next = allows_interpolation
                           ? (((estimate > low) & (estimate < high)) ? estimate : middle)
                           : middle;
    distance =
        is_active ? (step_converged ? estimate : (residual_converged ? distance : next)) : distance;
    is_active &= ~(step_converged | residual_converged);
    if (!any_lane(is_active)) break;
    if (iteration == kMaxIterations) throw std::runtime_error("the eigenvalues did not converge");
    other_terms = sum_outer_terms(poles_, weights, first, origin, sign * distance);
  }
  for (Index lane = 0; lane < kLanes && first + lane <= last; ++lane) {
    origins_[first + lane] = origin[lane];
    offsets_[first + lane] = sign[lane] * distance[lane];
  }
}

// Vectors formed from z would lose orthogonality where roots are close. They are formed from the z
// for which the computed roots x_j are exact (Gu and Eisenstat):
//
//     rho z_i^2 = product over j of (x_j - d_i) / product over j != i of (d_j - d_i).
void SecularEquation::compute_numerators(Index first, const Row& z) {
  constexpr Index kMaxRunLength = 4;  // factors per division, without underflow
  const Index count = poles_.size();
  const Lanes pole = load_entries(poles_, first);
  Lanes product = broadcast_lanes(1);
  for (Index run = 0; run < count; run += kMaxRunLength) {
    Lanes numerator = broadcast_lanes(1), denominator = broadcast_lanes(1);
    for (Index j = run; j < std::min(count, run + kMaxRunLength); ++j) {
      const Lanes gap = poles_[j] - pole;
      numerator *= (origins_[j] - pole) + offsets_[j];
      denominator *= gap == 0 ? broadcast_lanes(1) : gap;
    }
    product *= numerator / denominator;
  }
  const Lanes abs_z = lane_sqrt(product);
  for (Index lane = 0; lane < kLanes && first + lane < count; ++lane) {
    numerators_[first + lane] = std::copysign(abs_z[lane], z[first + lane]);
  }
}

void SecularEquation::write_vectors(std::span<const Index> roots, std::span<const Index> rows,
                                    Ref out) const {
  const Index count = std::ssize(roots), poles = poles_.size(), stride = out.outerStride();
  for (Index c = 0; c < count; c += kLanes) {
    const auto gather = [&](const Row& from) {
      return make_lanes([&](Index lane) { return from[roots[std::min(c + lane, count - 1)]]; });
    };
    const Lanes origin = gather(origins_), offset = gather(offsets_);
    double* const column = &out(0, c);
    Lanes squared_norm{};
    for (Index i = 0; i < poles; ++i) {
      const Lanes entry = numerators_[i] / ((poles_[i] - origin) - offset);
      squared_norm += entry * entry;
      std::memcpy(column + rows[i] * stride, &entry, sizeof entry);
    }
    const Lanes scale = 1 / lane_sqrt(squared_norm);
    for (const Index row : rows) {
      Lanes entry;
      std::memcpy(&entry, column + row * stride, sizeof entry);
      entry *= scale;
      std::memcpy(column + row * stride, &entry, sizeof entry);
    }
  }
}

}  // namespace gramian::dense
