// A non-owning view of a compressed sparse matrix. A line is a row of a CSR matrix or a column of a
// CSC matrix: a list of entries, each a value with its index along the line.
#pragma once

#include <cstdint>

#include "runtime/pool.hpp"
#include "runtime/view.hpp"

namespace gramian::sparse {

struct CompressedMatrix {
  bool is_csr;
  Index lines, length;
  const Index* starts;  // line i holds the entries from starts[i] to starts[i + 1]
  const void* indices;  // int32, or int64 if `has_int64_indices`; in any order
  bool has_int64_indices;
  View values;  // one row

  Index rows() const { return is_csr ? lines : length; }
  Index cols() const { return is_csr ? length : lines; }
  Index entries() const { return starts[lines]; }
  Range line(Index i) const { return {starts[i], starts[i + 1]}; }

  // Calls visit(indices) with a pointer of the stored type.
  template <class Visit>
  auto visit_indices(Visit&& visit) const {
    return has_int64_indices ? visit(static_cast<const std::int64_t*>(indices))
                             : visit(static_cast<const std::int32_t*>(indices));
  }

  // The lines of part i, of `part_count` parts of about equal cost.
  Range part(Index i, Index part_count) const;
};

// Throws std::invalid_argument unless every line and index is in range. The passes rely on that.
void validate(const CompressedMatrix& x);

// Whether a line holds an index twice. The passes rely on there being none.
bool has_duplicates(const CompressedMatrix& x);

// Runs visit(lines) in parallel. `cost` is in multiply-adds per entry.
void for_each_part(const CompressedMatrix& x, double cost, Callback<Range> visit);

}  // namespace gramian::sparse
