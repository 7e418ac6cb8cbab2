// A block of a product, accumulated in registers. The eigensolver lays out its matrices so that
// they can be multiplied in place: its products are too thin to amortize packing.
#pragma once

#include "kernels/blocking.hpp"
#include "runtime/memory.hpp"

namespace gramian::dense {

using Vector = Packet<double>;
constexpr Index kLanes = kPacketSize<double>;
constexpr Index kTileOrder = kBandRows;                  // rows of a block
constexpr Index kStripColumns = kStripVectors * kLanes;  // and its columns
constexpr Index kDoublesPerCacheLine = kCacheLine / sizeof(double);

constexpr Index kBlockSize = kReflectorBlockSize;
static_assert(kTileOrder % kLanes == 0 && kBlockSize % kTileOrder == 0 &&
              kBlockSize % kStripColumns == 0);

// A row length of an odd number of cache lines, so that rows do not compete for cache sets.
constexpr Index pad_stride(Index length) {
  return (ceil_div(length, kDoublesPerCacheLine) | 1) * kDoublesPerCacheLine;
}

template <Index Vectors = kStripVectors>
struct RegisterBlock {
  Vector at[kTileOrder][Vectors];

  // Calls use(sum, i, j) for the vector that starts at each row i and column j.
  template <class Visit>
  EIGEN_ALWAYS_INLINE void for_each(Visit visit) {
    unroll<kTileOrder>(
        [&](Index i) { unroll<Vectors>([&](Index v) { visit(at[i][v], i, v * kLanes); }); });
  }

  EIGEN_ALWAYS_INLINE void read(const double* from, Index stride) {
    for_each([&](Vector& sum, Index i, Index j) { sum = load(from + i * stride + j); });
  }

  EIGEN_ALWAYS_INLINE void write(double* to, Index stride) {
    for_each([&](Vector& sum, Index i, Index j) { store(to + i * stride + j, sum); });
  }

  // sum(i, j) += a[i * a_step] b[j].
  EIGEN_ALWAYS_INLINE void add(const double* a, Index a_step, const double* b) {
    Vector right[Vectors];
    unroll<Vectors>([&](Index v) { right[v] = load(b + v * kLanes); });
    unroll<kTileOrder>([&](Index i) {
      const Vector left = broadcast_scalar(a[i * a_step]);
      unroll<Vectors>([&](Index v) { at[i][v] = pmadd(left, right[v], at[i][v]); });
    });
  }
};

using Block = Eigen::Matrix<double, kBlockSize, kBlockSize, Eigen::RowMajor>;
using BlockRow = Eigen::Matrix<double, 1, kBlockSize>;

// to = from^T.
void transpose(const ConstRef& from, Ref to);

// out += u^T x and out += u p. The rows of u have kBlockSize entries and are contiguous, and for u
// p their number is a multiple of kTileOrder. The rows of the other operands are `stride` apart,
// and `cols` is a multiple of kStripColumns.
void add_projections(const ConstRef& u, const double* x, double* out, Index cols, Index stride);
void add_combinations(const ConstRef& u, const double* p, double* out, Index cols, Index stride);

}  // namespace gramian::dense
