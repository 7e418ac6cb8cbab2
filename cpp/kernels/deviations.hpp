// The matrix z(i, j) = x(i, j) - origin(class of row i, j), in precision T, never materialized.
// Every float packer and every pass over the data reads it through for_each_square, or as
// sqrt(weight of row i) z(i, j) scale(j) through for_each_scaled_square.
#pragma once

#include <vector>

#include "kernels/read.hpp"
#include "kernels/simd.hpp"

namespace gramian {

// The class and the weight of each row. A row of weight zero is never read.
struct Grouping {
  const Index* labels = nullptr;    // all 0 if null
  const double* weights = nullptr;  // all 1 if null
  Index class_count = 1;

  Index label(Index row) const { return labels ? labels[row] : 0; }
  double weight(Index row) const { return weights ? weights[row] : 1; }
};

template <class T>
class Deviations {
 public:
  static constexpr Index kTileOrder = kPacketSize<T>;

  // Without an origin: z = x.
  explicit Deviations(const View& x) : x_(x) {}

  // One origin for each class, rounded to T. The columns' scales are all 1 if null.
  Deviations(const View& x, const ConstRef& origins, Grouping grouping = {},
             const double* scales = nullptr)
      : x_(x), grouping_(grouping), origins_(origins.rows(), round_up(x.cols, kTileOrder)) {
    origins_.leftCols(x.cols) = origins.cast<T>();
    origins_.rightCols(origins_.cols() - x.cols).setZero();
    if (grouping.weights) {
      sqrt_weights_.resize(x.rows + kTileOrder);
      for (Index i = 0; i < x.rows; ++i)
        sqrt_weights_[i] = static_cast<T>(std::sqrt(grouping.weights[i]));
    }
    if (scales) {
      scales_.resize(x.cols + kTileOrder);
      for (Index j = 0; j < x.cols; ++j) scales_[j] = static_cast<T>(scales[j]);
    }
  }

  const View& values() const { return x_; }
  const Grouping& grouping() const { return grouping_; }
  bool has_origin() const { return origins_.size() > 0; }
  // Padded so that a full square can index them; null if unweighted.
  const T* sqrt_weights() const { return sqrt_weights_.empty() ? nullptr : sqrt_weights_.data(); }

  // Calls visit(square, i, j) for the squares that tile the block, starting at its top left corner.
  // Entries outside the block are zero.
  template <class Visit>
  [[gnu::flatten]] void for_each_square(Range rows, Range cols, Visit visit) const {
    // Blocks follow the layout, so that memory is read in long runs.
    const Index block_cols = x_.is_column_major() ? kBufferSize / kMaxReadRows : kMaxColumns;
    const Index stride = round_up(std::min(block_cols, cols.size()), kTileOrder);
    if (stride == 0) return;
    const Index row_count = std::min(kMaxReadRows, kBufferSize / stride / kTileOrder * kTileOrder);
    alignas(64) T scratch[kBufferSize];
    for_each_subrange(rows, row_count, [&](Range r) {
      for_each_subrange(cols, block_cols, [&](Range c) {
        if constexpr (kHasByteLoad) {
          if (x_.type == ScalarType::u8 && x_.col_stride == 1) {
            return visit_block(RowBlock<std::uint8_t>::in_place(x_.block(r, c)), r, c, visit);
          }
        }
        visit_block(read_rows(x_.block(r, c), scratch, stride), r, c, visit);
      });
    });
  }

  template <class Visit>
  void for_each_scaled_square(Range rows, Range cols, Visit visit) const {
    const T *row_scales = sqrt_weights(), *scales = scales_.empty() ? nullptr : scales_.data();
    for_each_square(rows, cols, [=](Square<T> square, Index i, Index j) {
      if (row_scales) scale_rows(square, row_scales + i);
      if (scales) {
        const Packet<T> scale = load(scales + j);
        unroll<kTileOrder>([&](Index b) { square.packet[b] = pmul(square.packet[b], scale); });
      }
      visit(square, i, j);
    });
  }

 private:
  static constexpr Index kMaxColumns = kRunBytes / sizeof(T);
  static constexpr Index kBufferSize = std::max<Index>(kMaxColumns * kTileOrder, kMaxReadRows * 16);
  alignas(64) static constexpr T kZeros[kMaxColumns] = {};

  // Pointers to the values and the origin of each row of a band. Skipped rows point to zeros.
  template <class Stored>
  struct Band {
    const Stored* value[kTileOrder];
    const T* origin[kTileOrder];
  };

  template <class Stored, class Visit>
  void visit_block(const RowBlock<Stored> source, Range rows, Range cols, Visit& visit) const {
    const Grouping grouping = grouping_;
    const T* const origins = has_origin() ? &origins_(0, cols.begin) : kZeros;
    const Index origin_stride = origins_.cols(), padded = round_up(cols.size(), kTileOrder);
    const bool is_ungrouped = !grouping.labels && !grouping.weights;
    for (Index i = 0; i < rows.size(); i += kTileOrder) {
      const Index row_count = std::min(kTileOrder, rows.size() - i);
      Band<Stored> band;
      unroll<kTileOrder>([&](Index b) {
        band.value[b] = source.data + (i + std::min(b, row_count - 1)) * source.stride;
        band.origin[b] = origins;
      });
      const bool can_overread =
          source.end - std::max(band.value[0], band.value[kTileOrder - 1]) >= padded;
      if (!is_ungrouped || row_count < kTileOrder) {
        unroll<kTileOrder>([&](Index b) {
          if (b < row_count && grouping.weight(rows.begin + i + b) != 0) {
            band.origin[b] += grouping.label(rows.begin + i + b) * origin_stride;
          } else {
            band.value[b] = reinterpret_cast<const Stored*>(band.origin[b] = kZeros);
          }
        });
      }
      visit_band(band, rows.begin + i, cols, can_overread, visit);
    }
  }

  template <class Stored, class Visit>
  static void visit_band(const Band<Stored>& band, Index row, Range cols, bool can_overread,
                         Visit& visit) {
    Square<T> square;
    const auto subtract = [&](Index b, const Stored* values, Index j) {
      square.packet[b] = psub(load_as<T>(values), load(band.origin[b] + j));
    };
    Index j = 0;
    for (; j + kTileOrder <= cols.size(); j += kTileOrder) {
      unroll<kTileOrder>([&](Index b) { subtract(b, band.value[b] + j, j); });
      visit(square, row, cols.begin + j);
    }
    if (j == cols.size()) return;

    if (can_overread) {
      unroll<kTileOrder>([&](Index b) { subtract(b, band.value[b] + j, j); });
    } else {
      Stored copies[kTileOrder][kTileOrder] = {};
      unroll<kTileOrder>(
          [&](Index b) { std::copy_n(band.value[b] + j, cols.size() - j, copies[b]); });
      unroll<kTileOrder>([&](Index b) { subtract(b, copies[b], j); });
    }
    const Packet<T> lane_mask = make_lane_mask<T>(cols.size() - j);
    unroll<kTileOrder>([&](Index b) { square.packet[b] = pand(lane_mask, square.packet[b]); });
    visit(square, row, cols.begin + j);
  }

  View x_;
  Grouping grouping_;
  MatrixOf<T> origins_;
  std::vector<T> sqrt_weights_, scales_;
};

}  // namespace gramian
