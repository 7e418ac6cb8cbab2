#include "kernels/integer/byte_product.hpp"

#include <exception>

#include "kernels/blocking.hpp"
#include "kernels/integer/dot.hpp"
#include "kernels/symmetric_product.hpp"

namespace gramian {
namespace {

using Element = ByteDot::Element;
using Word = ByteDot::Word;
constexpr Index kLanes = ByteDot::kLanes;
// NOLINTNEXTLINE(bugprone-sizeof-expression): in the portable kernel both are float
constexpr Index kValuesPerWord = sizeof(Word) / sizeof(Element);
constexpr Index kChunkDepth = kChunkWords * kValuesPerWord;
static_assert(kChunkDepth <= 1024, "a tile's sums must be exact in float32 and fit int32");
static_assert(kLanes == kPacketSize<float>, "words are transposed as floats");

constexpr ByteEncoding kEncodings[] = {ByteEncoding::integer, ByteEncoding::divided_by_255,
                                       ByteEncoding::times_inverse_255};

struct EncodingError : std::exception {};

template <ByteEncoding encoding, class Float>
Float decode(Float level) {
  if constexpr (encoding == ByteEncoding::divided_by_255) return level / 255;
  if constexpr (encoding == ByteEncoding::times_inverse_255)
    return level * static_cast<Float>(1.0 / 255);
  return level;
}

// Rounds each value to a level, and checks that the level decodes to exactly that value.
template <ByteEncoding encoding, class Float>
bool encode_floats(const View& block, Element* out, Index stride) {
  using Bits = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;
  // Adding this leaves the nearest integer in the low bits.
  constexpr Float kRoundingConstant = 1 / std::numeric_limits<Float>::epsilon();
  Bits mismatch_bits = 0;
  convert_rows<Float>(block, out, stride, [&](Float value) {
    const Float rounded = value * (encoding == ByteEncoding::integer ? 1 : 255) + kRoundingConstant;
    const Bits level = std::bit_cast<Bits>(rounded) - std::bit_cast<Bits>(kRoundingConstant);
    mismatch_bits |=
        (level >> 8) | std::bit_cast<Bits>(decode<encoding>(rounded - kRoundingConstant) - value);
    return static_cast<Element>(static_cast<std::int8_t>(level ^ 128));
  });
  return mismatch_bits == 0;
}

// out[i * stride + j] = level of block(i, j) - 128. False if a value is not a level.
bool encode(const View& block, ByteEncoding encoding, Element* out, Index stride) {
  return visit_scalar_type(block.type, [&]<class Stored>(Stored) {
    if constexpr (std::is_floating_point_v<Stored>) {
      using enum ByteEncoding;
      if (encoding == integer) return encode_floats<integer, Stored>(block, out, stride);
      if (encoding == divided_by_255)
        return encode_floats<divided_by_255, Stored>(block, out, stride);
      return encode_floats<times_inverse_255, Stored>(block, out, stride);
    } else if constexpr (std::is_integral_v<Stored>) {
      Stored bits = 0;
      convert_rows<Stored>(block, out, stride, [&](Stored value) {
        if constexpr (sizeof(Stored) > 1) bits |= value;
        constexpr int kSignMask = std::is_same_v<Stored, std::int8_t> ? 0 : 128;
        return static_cast<Element>(static_cast<std::int8_t>(value ^ kSignMask));
      });
      return encoding == ByteEncoding::integer && bits >> 8 == 0;
    } else {
      return false;
    }
  });
}

// Tests a few evenly spaced runs of values, so that other data is rejected cheaply.
bool probe_encoding(const View& x, ByteEncoding encoding) {
  if (x.rows == 0 || x.cols == 0) return false;
  const View lines = x.is_column_major() ? x.transposed() : x;
  const Index length = std::min(kProbeRunLength, lines.cols);
  Element scratch[kProbeRunLength];
  for (Index run = 0; run < kProbeRunCount; ++run) {
    const Index i = run * lines.rows / kProbeRunCount;
    const Index j = (lines.cols - length) * (run ^ 4) / kProbeRunCount;
    if (!encode(lines.block({i, i + 1}, {j, j + length}), encoding, scratch, 0)) return false;
  }
  return true;
}

constexpr Index kMaxColumns = kSumColumnsPerTask;  // packed at a time from row-major data

// Adds rows to their class sums through a direct-mapped cache of integer sums, which is far
// cheaper.
class ClassSums {
 public:
  explicit ClassSums(Ref sums) : sums_(sums) { std::ranges::fill(labels_, kNoLabel); }

  void add(Index label, const Element* __restrict row) {
    const Index slot = label % kCachedClasses, width = sums_.cols();
    int* __restrict cached = cache_[slot];
    if (labels_[slot] != label) {
      flush(slot);
      labels_[slot] = label;
      std::fill_n(cached, width, 0);
    }
    for (Index j = 0; j < width; ++j) cached[j] += static_cast<int>(row[j]);
  }

  void flush() {
    for (Index slot = 0; slot < kCachedClasses; ++slot) flush(slot);
  }

 private:
  static constexpr Index kNoLabel = -1;

  void flush(Index slot) {
    if (labels_[slot] == kNoLabel) return;
    sums_.row(labels_[slot]) += RowOf<int>::Map(cache_[slot], sums_.cols()).cast<double>();
  }

  Ref sums_;
  Index labels_[kCachedClasses];
  alignas(64) int cache_[kCachedClasses][kMaxColumns];
};

class Packer {
 public:
  Packer(const View& x, ByteEncoding encoding, const Grouping& grouping)
      : x_(x), encoding_(encoding), grouping_(grouping) {}

  void operator()(Range cols, Range chunk, PanelsFor<ByteDot> panels, Ref sums) const {
    if (x_.is_column_major()) {
      for_each_subrange(cols, kLanes,
                        [&](Range subrange) { pack_columns(subrange, chunk, panels, sums); });
    } else {
      for_each_subrange(cols, kMaxColumns,
                        [&](Range subrange) { pack_rows(subrange, chunk, panels, sums); });
    }
  }

 private:
  void read(const View& block, Element* out, Index stride) const {
    if (!encode(block, encoding_, out, stride)) throw EncodingError();
  }

  // Consecutive values of a column already form words, so only the words are transposed.
  void pack_columns(Range cols, Range chunk, PanelsFor<ByteDot> panels, Ref sums) const {
    alignas(64) Element columns[kLanes][kChunkDepth];
    read(x_.block(chunk, cols).transposed(), columns[0], kChunkDepth);
    const Index length = chunk.size(), padded = round_up(length, kLanes * kValuesPerWord);
    for (Index j = 0; j < kLanes; ++j) {
      std::fill(columns[j] + (j < cols.size() ? length : 0), columns[j] + padded, Element{0});
    }
    for (Index word = 0; word * kValuesPerWord < length; word += kLanes) {
      Square<float> square = load_square(reinterpret_cast<float*>(columns) + word, kChunkWords);
      ptranspose(square);
      store_square(reinterpret_cast<float*>(panels.at(cols.begin, word)), kLanes, square);
    }

    if (grouping_.labels) {
      for (Index t = 0; t < length; ++t) {
        double* sum = &sums(grouping_.labels[chunk.begin + t], cols.begin);
        for (Index j = 0; j < cols.size(); ++j) sum[j] += columns[j][t];
      }
      return;
    }
    for (Index j = 0; j < cols.size(); ++j) {
      int sum = 0;
      for (Index t = 0; t < padded; ++t) sum += static_cast<int>(columns[j][t]);
      sums(0, cols.begin + j) += sum;
    }
  }

  // Each word interleaves kValuesPerWord rows.
  void pack_rows(Range cols, Range chunk, PanelsFor<ByteDot> panels, Ref sums) const {
    const Index width = round_up(cols.size(), kLanes);
    alignas(64) Element rows[kEncodeBufferSize] = {};
    alignas(64) Element words[kMaxColumns][kValuesPerWord];
    ClassSums class_sums(sums.middleCols(cols.begin, cols.size()));

    for_each_subrange(
        chunk, kEncodeBufferSize / width / kValuesPerWord * kValuesPerWord, [&](Range subrange) {
          read(x_.block(subrange, cols), rows, width);
          const Index padded_rows = round_up(subrange.size(), kValuesPerWord);
          std::fill(rows + subrange.size() * width, rows + padded_rows * width, Element{0});
          for (Index t = 0; t < padded_rows; t += kValuesPerWord) {
            const Element* row = rows + t * width;
            for (Index j = 0; j < width; ++j) {
              unroll<kValuesPerWord>([&](Index s) { words[j][s] = row[s * width + j]; });
            }
            const Index word = (subrange.begin - chunk.begin + t) / kValuesPerWord;
            for (Index j = 0; j < width; j += kLanes) {
              std::memcpy(panels.at(cols.begin + j, word), words[j], kLanes * sizeof(Word));
            }
          }

          for (Index t = subrange.begin; t < subrange.end; ++t) {
            class_sums.add(grouping_.label(t), rows + (t - subrange.begin) * width);
          }
        });
    class_sums.flush();
  }

  View x_;
  ByteEncoding encoding_;
  Grouping grouping_;
};

ByteProduct multiply_encoded(const View& x, ByteEncoding encoding, const Grouping& grouping) {
  const Index cols = x.cols;
  Matrix total = zeros(cols + grouping.class_count, cols);
  add_symmetric_product<ByteDot, kValuesPerWord>(x, Packer(x, encoding, grouping), total);
  Matrix sums = total.bottomRows(grouping.class_count);
  total.conservativeResize(cols, cols);
  if constexpr (ByteDot::kBias != 0) {
    // The kernel computed the sum of e(t, i) (e(t, j) + bias).
    const Eigen::VectorXd bias_terms = ByteDot::kBias * sums.colwise().sum().transpose();
    for_each_triangle_row(cols, kReadCost,
                          [&](Index i) { total.row(i).head(i + 1).array() -= bias_terms[i]; });
  }
  return {std::move(total), std::move(sums), x.type, encoding};
}

}  // namespace

double ByteProduct::decode_value(double e) const {
  if (type == ScalarType::i8) return e;
  const auto decode_level = [&](auto level) -> double {
    using enum ByteEncoding;
    if (encoding == integer) return level;
    return encoding == divided_by_255 ? decode<divided_by_255>(level)
                                      : decode<times_inverse_255>(level);
  };
  return type == ScalarType::f32 ? decode_level(static_cast<float>(e + 128))
                                 : decode_level(e + 128);
}

bool supports_byte_product(const View& x) {
  return std::ranges::any_of(kEncodings,
                             [&](ByteEncoding encoding) { return probe_encoding(x, encoding); });
}

std::optional<ByteProduct> compute_byte_product(const View& x, const Grouping& grouping) {
  for (const ByteEncoding encoding : kEncodings) {
    try {
      if (probe_encoding(x, encoding)) return multiply_encoded(x, encoding, grouping);
    } catch (const EncodingError&) {  // NOLINT(bugprone-empty-catch): try the next encoding
    }
  }
  return {};
}

}  // namespace gramian
