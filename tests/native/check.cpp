// Runs the groups of checks named on the command line, or all of them.
#include "check.hpp"

#include <cstdio>
#include <map>
#include <vector>

#include "runtime/pool.hpp"
#include "solvers/eigenpairs.hpp"

namespace gramian::check {
namespace {

std::string current_case;
int expectation_count = 0, failure_count = 0;
RandomGenerator generator;

}  // namespace

void begin_case(const std::string& name) { current_case = name; }

void expect(bool condition, const char* description) {
  ++expectation_count;
  if (condition) return;
  ++failure_count;
  std::printf("FAILED %s: %s, %d threads\n", description, current_case.c_str(), thread_count());
}

void expect_close(const char* description, const Matrix& actual, const Matrix& expected,
                  double tolerance) {
  if (actual.rows() != expected.rows() || actual.cols() != expected.cols()) {
    return expect(false, description);
  }
  Index i = 0;
  while (i < actual.size() && std::abs(actual(i) - expected(i)) <= tolerance) ++i;
  expect(i == actual.size(), description);
  if (i == actual.size()) return;
  std::printf("  (%td, %td) is %.17g, not within %g of %.17g\n", i / actual.cols(),
              i % actual.cols(), actual(i), tolerance, expected(i));
}

double random_number() { return generator(); }

Matrix random_matrix(Index rows, Index cols) {
  return tabulate(rows, cols, [](Index, Index) { return random_number(); });
}

Matrix transposed(const Matrix& m) { return to_matrix(m.transpose()); }

Matrix multiply_rows(const Matrix& a, const Matrix& b) {
  return tabulate(a.rows(), b.rows(), [&](Index i, Index j) {
    double sum = 0;
    for (Index t = 0; t < a.cols(); ++t) sum += a(i, t) * b(j, t);
    return sum;
  });
}

}  // namespace gramian::check

int main(int count, char** arguments) {
  namespace check = gramian::check;
  const std::map<std::string, void (*)()> groups = {{"products", check::check_products},
                                                    {"projections", check::check_projections},
                                                    {"solvers", check::check_solvers},
                                                    {"pool", check::check_pool}};
  std::vector<std::string> names(arguments + 1, arguments + count);
  if (names.empty()) {
    for (const auto& group : groups) names.push_back(group.first);
  }
  for (const std::string& name : names) {
    if (!groups.contains(name)) {
      std::fprintf(stderr, "Unknown check group: %s\n", name.c_str());
      return 2;
    }
    const int initial_count = check::expectation_count;
    groups.at(name)();
    std::printf("%s: %d checks\n", name.c_str(), check::expectation_count - initial_count);
    std::fflush(stdout);
  }
  std::printf("%d failed, with %s\n", check::failure_count, Eigen::SimdInstructionSetsInUse());
  return check::failure_count > 0;
}
