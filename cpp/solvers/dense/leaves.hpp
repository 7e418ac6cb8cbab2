// The base case of divide and conquer: small tridiagonal matrices, solved by QR iteration.
#pragma once

#include <span>

#include "kernels/blocking.hpp"
#include "solvers/dense/lanes.hpp"
#include "solvers/dense/tridiagonal.hpp"

namespace gramian::dense {

// All eigenpairs, unsorted. The vectors are columns, and padding columns may follow them.
struct Eigensystem {
  Row values;
  Matrix vectors;
};

// Solves up to kLanes blocks of T, whose norm is at most 1. Block i is the rows from starts[i]
// to starts[i + 1], and goes to solved[i].
void solve_leaves(const Tridiagonal& t, std::span<const Index> starts, Eigensystem* solved);

}  // namespace gramian::dense
