// Block Lanczos: convergence checks, acceptance of Ritz pairs, restarts and early termination.
//
// The Krylov space of a block of b vectors holds only b copies of a repeated eigenvalue. So a run
// ends at an eigenvalue that it finds b times. Its pairs are locked, and the next run searches
// their complement from a new random block.
#include "solvers/lanczos.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "solvers/chebyshev.hpp"
#include "solvers/krylov.hpp"
#include "solvers/orthonormalize.hpp"

namespace gramian {
namespace {

// Once the pairs have appeared, each block gains about 1.5 digits.
double estimate_vectors_for_digits(double digits, Index block_size) {
  return digits / 1.5 * block_size;
}

// Schedules convergence checks and detects stagnation. Counts are of vectors multiplied.
class ConvergenceSchedule {
 public:
  // The first check is when `expected_count` pairs should have converged.
  ConvergenceSchedule(const SymmetricOperator& matrix, const LanczosOptions& options,
                      Index expected_count)
      : block_size_(matrix.block_size),
        max_vectors_(options.max_vectors),
        has_no_fallback_(options.has_no_fallback),
        step_work_(matrix.work / std::max(1, thread_count() / 2)),  // a check scales poorly
        next_check_(
            estimate_lanczos_vectors(expected_count, options.tolerance, matrix.block_size)) {}

  // After every step while a check is relatively cheap, and then when convergence is expected.
  bool is_check_due(Index vector_count, Index basis_size) const {
    const bool is_cheap = vector_count > block_size_ && 20 * std::pow(basis_size, 3) < step_work_;
    return is_cheap || vector_count >= next_check_ || vector_count >= max_vectors_;
  }

  void schedule_next_check(Index vector_count, double digits) {
    next_check_ = vector_count +
                  std::max(vector_count / 12.0, estimate_vectors_for_digits(digits, block_size_));
  }

  // Records that k pairs are `digits` from convergence. False if, at the observed rate, they cannot
  // converge within max_vectors.
  bool can_converge(double digits, Index k, Index vector_count) {
    // The rate is measured anew when k increases.
    if (k > first_k_)
      std::tie(first_k_, first_count_, first_digits_) = std::tuple(k, vector_count, digits);
    if (vector_count < std::max(2 * k + 4 * block_size_, first_count_ + 3 * block_size_))
      return true;
    // Residuals are not monotonic, so a short interval can underestimate the rate.
    if (has_no_fallback_ && vector_count < 3 * std::max(first_count_, 2 * k + 8 * block_size_))
      return true;
    const double convergence_rate = (first_digits_ - digits) / (vector_count - first_count_);
    // The factor 1.5 allows for superlinear convergence.
    return 1.5 * convergence_rate * (max_vectors_ - vector_count) > digits;
  }

 private:
  Index block_size_, max_vectors_;
  bool has_no_fallback_;
  double step_work_, next_check_;
  Index first_k_ = 0, first_count_ = 0;
  double first_digits_ = 0;
};

// How many of the descending `values` above `floor` the options request.
Index count_requested(const Row& values, const LanczosOptions& options, double floor) {
  const Index max_count = std::min(options.k, values.size());
  Index k = 0;
  for (double sum = 0; k < max_count && values[k] > floor && sum <= options.sum_target;)
    sum += values[k++];
  return k;
}

enum class RunStatus {
  complete,   // found the requested pairs
  exhausted,  // found all that are above the noise floor
  tied,       // the last eigenvalue may have further copies
  stagnated,  // the next pairs would not converge within max_vectors
};

struct RunResult {
  RunStatus status;
  Eigenpairs pairs;      // the leading ones
  Row estimates;         // Ritz values of the requested pairs after those
  double tie_tolerance;  // at the last pair
  Index vector_count;
};

// What the tolerances of a run are relative to.
struct ToleranceScale {
  double largest_eigenvalue = 0;  // of earlier runs
  double max_ratio = 100;         // the scale is at most this multiple of a pair's own eigenvalue
};

// One Krylov space, in the complement of the `locked` eigenvectors.
class LanczosRun {
 public:
  LanczosRun(const SymmetricOperator& matrix, const LanczosOptions& options, const Matrix& locked,
             ToleranceScale scale)
      : matrix_(matrix),
        options_(options),
        scale_(scale),
        block_size_(matrix.block_size),
        max_basis_size_(matrix.order - locked.rows() - 2 * block_size_),
        krylov_(matrix, locked, options.seed + locked.rows()),
        schedule_(matrix, options,
                  std::isfinite(options.sum_target) || locked.rows() > 0 ? 1 : options.k) {}

  std::optional<RunResult> run() {
    for (Index vector_count = block_size_;; vector_count += block_size_) {
      if (!krylov_.extend() || is_sum_target_unreachable()) return {};
      const Index size = krylov_.size();
      const bool needs_restart = is_basis_full();
      if (!needs_restart && !schedule_.is_check_due(vector_count, size)) continue;

      const Index retained_count = needs_restart ? count_retained() : options_.k + block_size_;
      const Eigenpairs ritz = krylov_.compute_ritz_pairs(std::min(size, retained_count));
      const Row& values = ritz.values;
      const double floor = compute_noise_floor(values);
      const Index k = count_requested(values, options_, floor);
      const Row residual_ratios = krylov_.compute_residual_norms(ritz).head(k).cwiseQuotient(
          compute_residual_tolerances(values, k));
      Index converged_count = 0;
      while (converged_count < k && residual_ratios[converged_count] <= 1) ++converged_count;
      const auto make_result = [&](RunStatus status, Index count) {
        return RunResult{
            status,
            {values.head(count), krylov_.form_ritz_vectors(ritz.vectors.topRows(count))},
            values.segment(count, k - count),
            count > 0 ? compute_tie_tolerance(values, count - 1) : 0,
            vector_count};
      };

      if (const std::optional<Index> tie_end = find_tie_end(values, converged_count))
        return make_result(RunStatus::tied, *tie_end);
      const bool has_vectors_left = vector_count < options_.max_vectors;
      if (k == values.size()) {  // more pairs may be needed
        requested_count_.reset();
        if (is_basis_full() || !has_vectors_left) return {};
        schedule_.schedule_next_check(vector_count, 0);
        continue;
      }
      requested_count_ = k;
      if (converged_count == k)
        return make_result(values[k] <= floor ? RunStatus::exhausted : RunStatus::complete, k);

      const double digits = std::log10(residual_ratios.maxCoeff());
      if (!has_vectors_left || !schedule_.can_converge(digits, k, vector_count))
        return make_result(RunStatus::stagnated, converged_count);
      schedule_.schedule_next_check(vector_count, digits);
      if (!needs_restart) continue;
      if (retained_count + block_size_ > size) return {};  // a restart would free no space
      krylov_.restart(ritz);
    }
  }

 private:
  // The basis restarts rather than grow past this size. A larger one converges in fewer steps, but
  // each step is orthogonalized against all of it.
  bool is_basis_full() const {
    const Index capacity = 3 * requested_count_.value_or(options_.k) + 32 * block_size_;
    return krylov_.size() + block_size_ > std::min(capacity, max_basis_size_);
  }

  // The requested pairs and a third of the others, which would otherwise slow convergence.
  Index count_retained() const {
    const Index k = requested_count_.value_or(options_.k);
    return k + 1 + std::max<Index>(0, krylov_.size() - k - block_size_) / 3;
  }

  // The trace of T must exceed sum_target before its eigenvalues can. Extrapolates the trace,
  // assuming that each vector's increment decays as a power of the basis size.
  bool is_sum_target_unreachable() const {
    const Index size = krylov_.size();
    // The trace omits further copies of a repeated eigenvalue, and a tie takes longer to show.
    const Index min_size = (options_.has_no_fallback ? 32 : 3) * block_size_;
    if (!std::isfinite(options_.sum_target) || size < min_size) return false;
    const double deficit = options_.sum_target - krylov_.trace({0, size});
    if (deficit <= 0) return false;
    const Index half = round_up(size / 2, block_size_);
    const double increment = krylov_.trace({size - block_size_, size}) / block_size_;
    const double earlier_increment = krylov_.trace({half - block_size_, half}) / block_size_;
    if (!(increment > 0 && earlier_increment > 0)) return true;
    const double decay_exponent =
        std::log(earlier_increment / increment) / std::log(1.0 * size / half);
    const double growth_exponent = 1 - std::clamp(decay_exponent, 0.25, 0.95);  // of the trace
    const double required_size =
        size * std::pow(1 + growth_exponent * deficit / (increment * size), 1 / growth_exponent);
    const auto k = static_cast<Index>(std::min<double>(options_.max_vectors, required_size / 2));
    return estimate_lanczos_vectors(k, options_.tolerance, block_size_) > options_.max_vectors;
  }

  double get_largest_eigenvalue(const Row& values) const {
    return std::max(values[0], scale_.largest_eigenvalue);
  }

  // Eigenvalues at or below this are dominated by the rounding error of the products.
  double compute_noise_floor(const Row& values) const {
    return std::max(matrix_.resolution * get_largest_eigenvalue(values), 1e4 * krylov_.asymmetry());
  }

  // Small eigenvalues need a smaller residual, since that bounds their error where they cluster.
  double compute_tolerance(const Row& values, Index i) const {
    return options_.tolerance *
           std::min(scale_.max_ratio * values[i], get_largest_eigenvalue(values));
  }

  // Copies of an eigenvalue also differ by the rounding error of the products, which the residual
  // norms do not include.
  double compute_tie_tolerance(const Row& values, Index i) const {
    return compute_tolerance(values, i) + 10 * krylov_.asymmetry();
  }

  // For the first k values. Any b consecutive ones may stand for a larger cluster.
  Row compute_residual_tolerances(const Row& values, Index k) const {
    Row tolerances(k);
    for (Index i = 0; i < k; ++i) tolerances[i] = compute_tolerance(values, i);
    for (Index i = 0; i < k && i + block_size_ <= values.size(); ++i) {
      const double spread = values[i] - values[i + block_size_ - 1];
      auto cluster = tolerances.segment(i, std::min(block_size_, k - i));
      if (spread <= compute_tie_tolerance(values, i)) {
        // An eigenvalue at a distance g above m copies adds only g sqrt(b / m) to a residual.
        const double max_distance = scale_.max_ratio * options_.tolerance * values[i];
        cluster = cluster.cwiseMin(max_distance * std::sqrt(1.0 * block_size_ / matrix_.order));
      } else if (cluster.size() == block_size_) {
        // Only residuals much smaller than the spread show that the values are distinct.
        cluster = cluster.cwiseMin(spread / 100);
      }
    }
    return tolerances;
  }

  // The end of the first group of b or more tied values among the first `count`.
  std::optional<Index> find_tie_end(const Row& values, Index count) const {
    for (Index i = 0; i + block_size_ <= count; ++i) {
      Index end = i;
      while (end < count && values[i] - values[end] <= compute_tie_tolerance(values, i)) ++end;
      if (end >= i + block_size_) return end;
    }
    return {};
  }

  const SymmetricOperator& matrix_;
  const LanczosOptions& options_;
  const ToleranceScale scale_;
  const Index block_size_, max_basis_size_;
  KrylovBasis krylov_;
  ConvergenceSchedule schedule_;
  std::optional<Index> requested_count_;  // known once the Ritz values determine it
};

// Repeats runs until the requested pairs are certainly the leading ones.
class LanczosSolver {
 public:
  LanczosSolver(const SymmetricOperator& matrix, const LanczosOptions& options)
      : matrix_(matrix), options_(options), locked_{Row(0), Matrix(0, matrix.order)} {}

  std::optional<Eigenpairs> solve() {
    for (;;) {
      std::optional<RunResult> run = filter_ ? run_filtered() : run_unfiltered();
      if (!run) return {};
      if (run->status == RunStatus::stagnated && !can_filter()) return {};
      lock(std::move(run->pairs), run->tie_tolerance);
      const LanczosOptions remaining = get_remaining_options();
      const bool is_exhausted = run->status == RunStatus::exhausted;
      if (remaining.k <= 0 || remaining.sum_target < 0 || is_exhausted)
        return make_result(is_exhausted);

      if (!options_.has_no_fallback) options_.max_vectors -= run->vector_count;
      if (run->status == RunStatus::stagnated) {
        options_.k = verified_count_ + run->estimates.size();  // enough for any sum_target
        filter_.emplace(run->estimates, locked_.vectors);
      } else if (run->status == RunStatus::tied && !filter_ &&
                 std::isfinite(remaining.sum_target)) {
        // No further eigenvalue exceeds the last.
        if (remaining.k * locked_.values[verified_count_ - 1] < remaining.sum_target) return {};
      }
    }
  }

 private:
  LanczosOptions get_remaining_options() const {
    LanczosOptions remaining = options_;
    remaining.k -= verified_count_;
    remaining.sum_target -= locked_.values.head(verified_count_).sum();
    return remaining;
  }

  std::optional<RunResult> run_unfiltered() const {
    const LanczosOptions options = get_remaining_options();
    const Index max_basis_size = matrix_.order - locked_.values.size() - 2 * matrix_.block_size;
    const Index min_vectors =
        (std::isfinite(options.sum_target) ? 1 : options.k) + 3 * matrix_.block_size;
    if (std::min(options.max_vectors, max_basis_size) < min_vectors) return {};
    const ToleranceScale scale{verified_count_ > 0 ? locked_.values[0] : 0};
    return LanczosRun(matrix_, options, locked_.vectors, scale).run();
  }

  // The filter amplifies the rounding error of the products, which float32 cannot afford.
  bool can_filter() const {
    return options_.has_no_fallback && !filter_ && matrix_.resolution <= kResolution<double>;
  }

  std::optional<RunResult> run_filtered() const {
    // The limit on products: a number per eigenpair or, for a small matrix, a total of work.
    constexpr double kMaxVectorsPerPair = 2000, kMaxWork = 5e11, kVectorWorkPerRow = 100;
    LanczosOptions options = get_remaining_options();
    const double vector_work =
        matrix_.work / matrix_.block_size + kVectorWorkPerRow * matrix_.order;
    const double max_products =
        std::max(kMaxVectorsPerPair * (options.k + 16), kMaxWork / vector_work);
    options.max_vectors = static_cast<Index>(max_products) / filter_->degree();
    options.sum_target = std::numeric_limits<double>::infinity();

    const auto apply = [&](const Matrix& block, Matrix& out) {
      filter_->add_product(matrix_, block, out);
    };
    const SymmetricOperator filtered{matrix_.order, matrix_.work * filter_->degree(), apply,
                                     matrix_.resolution, matrix_.block_size};
    // A residual relative to its own eigenvalue of p(A) bounds the relative residual for A.
    std::optional<RunResult> run =
        LanczosRun(filtered, options, locked_.vectors, {.max_ratio = 1}).run();
    if (!run || run->pairs.values.size() == 0) return {};
    Row& values = run->pairs.values;
    const double last = values[values.size() - 1];
    if (!(last > 1)) return {};
    run->tie_tolerance = filter_->invert(last + run->tie_tolerance) - filter_->invert(last);
    for (double& value : values) value = filter_->invert(value);
    return run;
  }

  // Merges the pairs of a run into the locked ones, by eigenvalue. No eigenvalue outside them
  // exceeds the run's last, so those down to it are verified. A smaller one shows that an earlier
  // run missed a pair, and it does not count until a later run reaches it.
  void lock(Eigenpairs pairs, double tie_tolerance) {
    const Index old_count = locked_.values.size(), new_count = pairs.values.size();
    if (new_count == 0) return;
    if (old_count == 0) {  // avoids a copy
      locked_ = std::move(pairs), verified_count_ = new_count;
      return;
    }
    locked_.values.conservativeResize(old_count + new_count);
    locked_.vectors.conservativeResize(old_count + new_count, Eigen::NoChange);
    locked_.values.tail(new_count) = pairs.values;
    locked_.vectors.bottomRows(new_count) = pairs.vectors;
    for (Index end = old_count; end < old_count + new_count; ++end) {
      for (Index i = end; i > 0 && locked_.values[i] > locked_.values[i - 1]; --i) {
        std::swap(locked_.values[i], locked_.values[i - 1]);
        locked_.vectors.row(i).swap(locked_.vectors.row(i - 1));
      }
    }
    const double bound = pairs.values[new_count - 1] - tie_tolerance;
    verified_count_ = (locked_.values.array() >= bound).count();
  }

  Eigenpairs make_result(bool is_exhausted) {
    const Index count = count_requested(locked_.values.head(verified_count_), options_, 0);
    locked_.values.conservativeResize(count);
    locked_.vectors.conservativeResize(count, Eigen::NoChange);
    if (options_.refine_vectors && is_exhausted) apply_power_iteration(locked_);
    return std::move(locked_);
  }

  void apply_power_iteration(Eigenpairs& pairs) const {
    for_each_subrange({0, pairs.values.size()}, matrix_.block_size, [&](Range subrange) {
      Matrix block = Matrix::Zero(matrix_.block_size, matrix_.order), product = block;
      block.topRows(subrange.size()) = pairs.vectors.middleRows(subrange.begin, subrange.size());
      matrix_.add_product(block, product);
      for (Index i = subrange.begin; i < subrange.end; ++i) {
        pairs.vectors.row(i) = product.row(i - subrange.begin) / pairs.values[i];
      }
    });
    orthonormalize(pairs.vectors);
  }

  const SymmetricOperator& matrix_;
  LanczosOptions options_;
  Eigenpairs locked_;
  Index verified_count_ = 0;  // of the locked pairs that are certainly the leading ones
  std::optional<ChebyshevFilter> filter_;
};

// Twice, since one projection leaves a rounding error along `known`.
void project_onto_complement(const ConstRef& known, Matrix& rows) {
  subtract_projections(known, rows);
  subtract_projections(known, rows);
}

}  // namespace

double estimate_lanczos_vectors(Index k, double tolerance, Index block_size) {
  return 2 * k + 2 * block_size + estimate_vectors_for_digits(-std::log10(tolerance), block_size);
}

std::optional<Eigenpairs> run_lanczos(const SymmetricOperator& matrix,
                                      const LanczosOptions& options) {
  return LanczosSolver(matrix, options).solve();
}

std::optional<Eigenpairs> run_lanczos(const SymmetricOperator& matrix, const ConstRef& known,
                                      const LanczosOptions& options) {
  if (known.rows() == 0) return run_lanczos(matrix, options);
  const auto apply = [&](const Matrix& block, Matrix& out) {
    Matrix projected = block, product = Matrix::Zero(block.rows(), block.cols());
    project_onto_complement(known, projected);
    matrix.add_product(projected, product);
    project_onto_complement(known, product);
    out += product;
  };
  LanczosOptions reseeded = options;
  reseeded.seed += known.rows();
  std::optional<Eigenpairs> pairs = run_lanczos(
      {matrix.order, matrix.work, apply, matrix.resolution, matrix.block_size}, reseeded);
  if (pairs && pairs->values.size() > 0) {
    project_onto_complement(known, pairs->vectors);
    orthonormalize(pairs->vectors);
  }
  return pairs;
}

std::optional<Eigenpairs> run_lanczos_on_gram(const SymmetricOperator& gram, LanczosOptions options,
                                              Callback<Matrix&> multiply_by_data) {
  options.refine_vectors = false;  // the product with Z has the same effect
  std::optional<Eigenpairs> pairs = run_lanczos(gram, options);
  if (!pairs) return {};
  pairs->vectors.array().colwise() /= pairs->values.transpose().array().sqrt();
  multiply_by_data(pairs->vectors);
  orthonormalize(pairs->vectors);
  return pairs;
}

}  // namespace gramian
