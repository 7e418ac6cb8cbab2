// A block of a matrix that stays in cache while a block of Lanczos vectors is multiplied with it
// from both sides. Packets run along its rows, so eight vectors suit any packet size.
#pragma once

#include <cstdint>

#include "kernels/simd.hpp"
#include "runtime/memory.hpp"
#include "runtime/view.hpp"
#include "solvers/lanczos.hpp"

namespace gramian {

// Prefetches the next slab, one cache line per step, while the current one is multiplied.
class Prefetcher {
 public:
  Prefetcher() = default;

  explicit Prefetcher(const View& block_view) {
    const View runs = block_view.is_column_major() ? block_view.transposed() : block_view;
    if (runs.col_stride <= 0 || runs.col_stride > 8 || runs.cols == 0) return;
    start_ = reinterpret_cast<std::uintptr_t>(runs.data);
    length_ = runs.cols * runs.col_stride;
    stride_ = runs.row_stride;
    remaining_runs_ = runs.rows;
    if (stride_ == length_) length_ *= std::exchange(remaining_runs_, 1);
  }

  EIGEN_ALWAYS_INLINE void step() {
    if (remaining_runs_ == 0) return;
    __builtin_prefetch(reinterpret_cast<const void*>(start_ + offset_), 0, 2);
    if ((offset_ += kCacheLine) < length_ + static_cast<Index>(start_ % kCacheLine)) return;
    start_ += stride_;
    offset_ = 0;
    --remaining_runs_;
  }

 private:
  std::uintptr_t start_ = 0;
  Index length_ = 0, stride_ = 0, remaining_runs_ = 0, offset_ = 0;
};

// A matrix stored as full packets, its rows padded with zeros.
template <class T>
struct Slab {
  static constexpr Index kLanes = kPacketSize<T>;

  T* data;
  Index rows, cols;
  Index row_step, packet_step;  // to the next row, and to the next packet of the same row

  // The packets of each column are contiguous, and columns are an odd number of cache lines apart.
  static Index packed_step(Index rows) {
    constexpr Index line = kCacheLine / sizeof(T);
    return (ceil_div(round_up(rows, kLanes) * kLanes, line) | 1) * line;
  }
  static Index packed_size(Index rows, Index cols) {
    return ceil_div(cols, kLanes) * packed_step(rows);
  }
  static Slab packed(T* data, Index rows, Index cols) {
    return {data, rows, cols, kLanes, packed_step(rows)};
  }

  Index packets() const { return ceil_div(cols, kLanes); }
  // j is a multiple of kLanes.
  T* at(Index i, Index j) const { return data + i * row_step + j / kLanes * packet_step; }
  Slab columns(Range subrange) const {
    return {at(0, subrange.begin), rows, subrange.size(), row_step, packet_step};
  }
};

// A block of Lanczos vectors as a slab.
template <class T>
class PackedBlock {
 public:
  explicit PackedBlock(const ConstRef& block)
      : memory_(block.rows() * round_up(block.cols(), kPacketSize<T>) * Index{sizeof(T)}),
        slab_{memory_.as<T>(), block.rows(), block.cols(), kPacketSize<T>,
              block.rows() * kPacketSize<T>} {
    using Lanes = Eigen::Matrix<T, 1, kPacketSize<T>>;
    for_each_subrange({0, block.cols()}, kPacketSize<T>, [&](Range subrange) {
      for (Index c = 0; c < block.rows(); ++c) {
        auto lanes = Lanes::Map(slab_.at(c, subrange.begin));
        if (subrange.size() == kPacketSize<T>) {
          lanes = block.row(c).segment<kPacketSize<T>>(subrange.begin).template cast<T>();
        } else {
          lanes.setZero();
          std::copy_n(block.row(c).data() + subrange.begin, subrange.size(), lanes.data());
        }
      }
    });
  }

  const Slab<T>& slab() const { return slab_; }

 private:
  Scratch memory_;
  Slab<T> slab_;
};

// out(c, i) += the dot product of row c of `block` with row i of `slab`.
template <class T>
void add_dot_products(const Slab<T>& block, const Slab<T>& slab, Ref out, Prefetcher& prefetcher);

// out(c, :) += the sum over i of coefficients(c, i) times row i of `slab`.
template <class T>
void add_combinations(const ConstRefOf<T>& coefficients, const Slab<T>& slab, Ref out,
                      Prefetcher& prefetcher);

}  // namespace gramian
