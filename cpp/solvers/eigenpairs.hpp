// The k largest eigenvalues of a symmetric matrix, and their eigenvectors.
#pragma once

#include <cstdint>

#include "runtime/matrix.hpp"

namespace gramian {

struct Eigenpairs {
  Row values;      // descending
  Matrix vectors;  // orthonormal rows
};

// A deterministic pseudorandom sequence in [-1, 1), the same on every platform.
class RandomGenerator {
 public:
  // The hash keeps the sequences of equally spaced seeds from being linearly related.
  explicit RandomGenerator(std::uint64_t seed = 0) {
    const std::uint64_t hash = seed * 0x9e3779b97f4a7c15u;
    state_ = 1 + hash * (hash >> 32 | 1);
  }

  double operator()() {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;  // Knuth's MMIX generator
    return static_cast<double>(static_cast<std::int64_t>(state_)) * 0x1p-63;
  }

 private:
  std::uint64_t state_;
};

}  // namespace gramian
