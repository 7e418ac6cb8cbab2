#include "sparse/matrix.hpp"

#include <atomic>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "kernels/blocking.hpp"

namespace gramian::sparse {
namespace {

template <class Stored>
void check_indices(const CompressedMatrix& x, const Stored* indices, Range entries) {
  using Unsigned = std::make_unsigned_t<Stored>;  // a negative index then wraps to a large one
  Unsigned largest = 0;
  for (Index e = entries.begin; e < entries.end; ++e) {
    largest = std::max(largest, static_cast<Unsigned>(indices[e]));
  }
  if (entries.size() == 0 || largest < static_cast<Unsigned>(x.length)) return;
  const std::string axis_name = x.is_csr ? "column" : "row";
  throw std::invalid_argument("the sparse matrix contains the " + axis_name + " index " +
                              std::to_string(static_cast<Stored>(largest)) + ", but has " +
                              std::to_string(x.length) + " " + axis_name + "s");
}

template <class Stored>
bool is_increasing(const Stored* indices, Range entries) {
  int violations = 0;
  for (Index e = entries.begin + 1; e < entries.end; ++e)
    violations |= indices[e] <= indices[e - 1];
  return violations == 0;
}

}  // namespace

Range CompressedMatrix::part(Index i, Index part_count) const {
  const auto cost_before = [&](Index line) { return starts[line] + kLineOverheadEntries * line; };
  const auto boundary = [&](Index part) {
    const Index cost = cost_before(lines) * part / part_count;
    Range search{0, lines};
    while (search.size() > 0) {
      const Index middle = search.begin + search.size() / 2;
      search =
          cost_before(middle) < cost ? Range{middle + 1, search.end} : Range{search.begin, middle};
    }
    return search.begin;
  };
  return {boundary(i), boundary(i + 1)};
}

void validate(const CompressedMatrix& x) {
  if (std::max(x.lines, x.length) > std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument("a sparse matrix may have at most 2,147,483,647 rows or columns");
  }
  if (x.starts[0] != 0 || !std::is_sorted(x.starts, x.starts + x.lines + 1) ||
      x.entries() > x.values.cols) {
    throw std::invalid_argument(
        "the sparse matrix's indptr must be nondecreasing, from 0 to at most the number of "
        "entries");
  }
  for_each_part(x, 2, [&](Range lines) {
    const Range entries{x.starts[lines.begin], x.starts[lines.end]};
    x.visit_indices([&](const auto* indices) { check_indices(x, indices, entries); });
  });
}

bool has_duplicates(const CompressedMatrix& x) {
  std::atomic<bool> found = false;
  for_each_part(x, 4, [&](Range lines) {
    x.visit_indices([&](const auto* indices) {
      std::vector<bool> seen;
      for (Index i = lines.begin; i < lines.end && !found; ++i) {
        const Range entries = x.line(i);
        if (is_increasing(indices, entries)) continue;
        seen.resize(x.length);
        for (Index e = entries.begin; e < entries.end; ++e) {
          if (seen[indices[e]]) found = true;
          seen[indices[e]] = true;
        }
        for (Index e = entries.begin; e < entries.end; ++e) seen[indices[e]] = false;
      }
    });
  });
  return found;
}

void for_each_part(const CompressedMatrix& x, double cost, Callback<Range> visit) {
  const double work = cost * static_cast<double>(x.entries() + kLineOverheadEntries * x.lines);
  const int num_threads = choose_thread_count(work);
  const Index part_count = std::max<Index>(num_threads > 1 ? kTasksPerThread * num_threads : 1,
                                           work / kMaxSparseTaskWork);
  parallel_for(part_count, num_threads, [&](Index i) { visit(x.part(i, part_count)); });
}

}  // namespace gramian::sparse
