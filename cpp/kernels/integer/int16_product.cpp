// A tile's accumulators have 32 bits. By Cauchy-Schwarz no sum of products overflows them if no
// column's sum of squares does, so each panel is checked independently as it is packed. The
// metadata that its tiles need is stored in the panel's padding vector.
#include "kernels/integer/int16_product.hpp"

#if defined(__AVX2__)

#include <exception>

#include "kernels/integer/dot.hpp"
#include "kernels/symmetric_product.hpp"

namespace gramian {
namespace {

using Word = Int16Dot::Word;
using Words = Int16Dot::Vector;
using Bits = std::uint32_t __attribute__((vector_size(sizeof(Words))));
using Floats = Packet<float>;
using FloatPanels = PanelsFor<FloatDot<float>>;
using Lanes = Eigen::Array<float, Int16Dot::kLanes, 1>;

constexpr Index kLanes = Int16Dot::kLanes, kChunkDepth = 2 * kChunkWords;
static_assert(kLanes == kPacketSize<float>);
static_assert(PanelsFor<Int16Dot>::compute_stride(kLanes) >= (kLanes + 1) * kLanes,
              "a panel must have padding for its metadata");

// sqrt(2^31) is 46341. Rounding may add 1 to each value, and so 22 to a chunk's norm.
constexpr float kMaxValue = 32766, kMaxNorm = 46300;
static_assert(kChunkDepth < 40 * 40);

// The metadata of the lane whose first word is given.
template <class W>
W* get_metadata(W* lane, Index panel_stride) {
  return lane + panel_stride - kLanes;
}

// Converts one panel from floats to words. Word t holds steps 2t and 2t + 1.
struct PanelConversion {
  const float* source_values;
  Word *destination, *metadata;
  Index words;

  Floats load_step(Index t) const { return load(source_values + t * kLanes); }

  // Per lane, over a range of words.
  struct Magnitudes {
    Lanes sum_of_squares, max_abs;
  };
  Magnitudes compute_magnitudes(Range subrange) const {
    Floats even{}, odd{}, max_abs{};
    for (Index t = subrange.begin; t < subrange.end; ++t) {
      const Floats low = load_step(2 * t), high = load_step(2 * t + 1);
      even = pmadd(low, low, even);
      odd = pmadd(high, high, odd);
      max_abs = pmax(max_abs, pmax(pabs(low), pabs(high)));
    }
    Magnitudes magnitudes;
    store(magnitudes.sum_of_squares.data(), padd(even, odd));
    store(magnitudes.max_abs.data(), max_abs);
    return magnitudes;
  }

  // Joins the upper halves of two vectors of fixed-point numbers.
  void store_word(Index t, Bits low, Bits high) const {
    *reinterpret_cast<Bits*>(destination + t * kLanes) = low >> 16 | (high & 0xffff0000);
  }
};

// The scale of 16.16 fixed point.
constexpr float kFixedPointScale = 65536;

Bits to_bits(Floats values) { return Bits(__builtin_convertvector(values, Words)); }

// Calls convert(panel, chunk, cols) on each panel that `pack` writes, while it is in cache.
template <class Dot, class Convert>
void add_int16_product(const View& source, FloatPacker pack, Matrix& total, Convert convert) {
  constexpr Index kStagedColumns = kBlockBytes / (kChunkDepth * sizeof(float)) / kLanes * kLanes;
  const auto pack_words = [&](Range cols, Range chunk, PanelsFor<Dot> panels, Ref sums) {
    const Scratch scratch(FloatPanels::compute_byte_count(kStagedColumns, chunk.size()));
    const FloatPanels staged{scratch.as<float>(), FloatPanels::compute_stride(chunk.size())};
    for_each_subrange(cols, kStagedColumns, [&](Range subrange) {
      pack(subrange, chunk, staged, sums);
      for_each_subrange(subrange, kLanes, [&](Range panel) {
        Word* const words = panels.at(panel.begin, 0);
        convert(PanelConversion{staged.at(panel.begin - subrange.begin, 0), words,
                                get_metadata(words, panels.stride), ceil_div(chunk.size(), 2)},
                chunk.begin / kChunkDepth, panel);
      });
    });
  };
  add_symmetric_product<Dot, 2>(source, pack_words, total);
}

// ---- Exact integers. The metadata is the longest run of words whose sums cannot overflow.

struct ExactDot : Int16Dot {};
struct Int16Overflow : std::exception {};

// Each divides those before it, so that a shorter run is safe wherever a longer one is. Below the
// last, accumulating the runs would cost as much as a float64 product.
constexpr Index kRunLengths[] = {kChunkWords,     kChunkWords / 2,  kChunkWords / 4,
                                 kChunkWords / 8, kChunkWords / 16, kChunkWords / 48};
static_assert(kChunkWords % 48 == 0);

bool is_overflow_free(const PanelConversion& panel, Index run_length) {
  const Range range{0, panel.words};
  for (Index i = 0; i < range.subrange_count(run_length); ++i) {
    const auto [sum_of_squares, max_abs] = panel.compute_magnitudes(range.subrange(i, run_length));
    if (!(sum_of_squares <= kMaxNorm * kMaxNorm && max_abs <= kMaxValue).all()) return false;
  }
  return true;
}

void convert_exactly(const PanelConversion panel, Index, Range) {
  const Index* run_length = std::ranges::find_if(
      kRunLengths, [&](Index words) { return is_overflow_free(panel, words); });
  if (run_length == std::end(kRunLengths)) throw Int16Overflow();
  std::fill_n(panel.metadata, kLanes, static_cast<Word>(*run_length));
  for (Index t = 0; t < panel.words; ++t) {
    panel.store_word(t, to_bits(panel.load_step(2 * t)) << 16,
                     to_bits(panel.load_step(2 * t + 1)) << 16);
  }
}

// The driver finds this overload by argument-dependent lookup. It multiplies one run at a time.
void multiply(const Tile<ExactDot, double>& tile) {
  Index run_length = kChunkWords;
  for (const Word* row : tile.a)
    run_length = std::min<Index>(run_length, *get_metadata(row, tile.b_stride));
  for (Index j = 0; j < tile.cols; j += kLanes) {
    run_length = std::min<Index>(run_length,
                                 *get_metadata(tile.b + j / kLanes * tile.b_stride, tile.b_stride));
  }
  Tile<ExactDot, double> partial_tile = tile;
  for (Index offset = 0; offset < tile.depth; offset += run_length) {
    partial_tile.depth = std::min(run_length, tile.depth - offset);
    partial_tile.b = tile.b + offset * kLanes;
    unroll<ExactDot::kRows>([&](Index i) { partial_tile.a[i] = tile.a[i] + offset * tile.a_step; });
    partial_tile.prefetch.start = tile.prefetch.start + offset * tile.prefetch.step;
    gramian::multiply<ExactDot, double>(partial_tile);
  }
}

// ---- Quantized floats. The metadata is each lane's step size.

struct QuantizedDot : Int16Dot {
  template <Index Vectors>
  static void add_sums(const Tile<QuantizedDot, double>& tile, const Words (*sums)[Vectors]) {
    const Index rows = tile.rows, cols = tile.cols, stride = tile.b_stride;
    const auto step_sizes = [&](const Word* lane) {
      return reinterpret_cast<const float*>(get_metadata(lane, stride));
    };
    Floats right[Vectors];
    unroll<Vectors>([&](Index v) { right[v] = gramian::load(step_sizes(tile.b + v * stride)); });
    for (Index i = 0; i < rows; ++i) {
      const Floats left = broadcast_scalar(*step_sizes(tile.a[i]));
      double* const out = tile.out + i * tile.out_stride;
      unroll<Vectors>([&](Index v) {
        const Floats sum = __builtin_convertvector(sums[i][v], Floats);
        add_lanes<float>(out + v * kLanes, pmul(pmul(sum, right[v]), left), cols - v * kLanes);
      });
    }
  }
};

// tile.hpp would silently add the unscaled sums if this call did not compile.
static_assert(requires(Tile<QuantizedDot, double> tile, Words (*sums)[1]) {
  QuantizedDot::add_sums(tile, sums);
});

// Random bits are a hash of a word's index, so that they do not depend on the packing thread. This
// is the finalizer of MurmurHash3.
Bits hash_bits(Bits x) {
  x = (x ^ x >> 16) * 0x85ebca6bU;
  x = (x ^ x >> 13) * 0xc2b2ae35U;
  return x ^ x >> 16;
}

// Returns the step sizes. `first_lane` indexes the panel's first lane among those of all chunks.
Lanes quantize_stochastically(const PanelConversion panel, Index first_lane) {
  const auto [sum_of_squares, max_abs] = panel.compute_magnitudes({0, panel.words});
  constexpr float kMaxUnderflow = kChunkDepth * std::numeric_limits<float>::min();  // lost at most
  // NaN and infinity propagate to the step size, and from there to the product.
  const Lanes norm_bound = (sum_of_squares + kMaxUnderflow).sqrt() / kMaxNorm;
  const Lanes value_bound = max_abs / kMaxValue;
  const Lanes step_sizes = (norm_bound < value_bound).select(value_bound, norm_bound),
              scales = kFixedPointScale / step_sizes;
  std::memcpy(panel.metadata, step_sizes.data(), sizeof step_sizes);

  const Floats scale = load(scales.data());
  Bits counter{};
  for (Index j = 0; j < kLanes; ++j)
    counter[j] = static_cast<std::uint32_t>((first_lane + j) * kChunkWords);
  for (Index t = 0; t < panel.words; ++t, counter += 1) {
    // Stochastic rounding: adding a uniform fraction and truncating is unbiased.
    const Bits random = hash_bits(counter);
    panel.store_word(t, to_bits(pmul(panel.load_step(2 * t), scale)) + (random >> 16),
                     to_bits(pmul(panel.load_step(2 * t + 1), scale)) + (random & 0xffff));
  }
  return step_sizes;
}

}  // namespace

bool add_exact_int16_product(const View& source, FloatPacker pack, Matrix& total) {
  try {
    add_int16_product<ExactDot>(source, pack, total, convert_exactly);
    return true;
  } catch (const Int16Overflow&) {
    return false;
  }
}

Matrix add_quantized_product(const View& source, FloatPacker pack, Matrix& total) {
  Matrix noise_variances(ceil_div(source.rows, kChunkDepth), source.cols);
  add_int16_product<QuantizedDot>(
      source, pack, total, [&](const PanelConversion& panel, Index chunk, Range cols) {
        const Lanes step_sizes = quantize_stochastically(panel, chunk * source.cols + cols.begin);
        // The variance is largest, (step size / 2)^2, halfway between two multiples.
        for (Index j = 0; j < cols.size(); ++j)
          noise_variances(chunk, cols.begin + j) = std::pow(step_sizes[j] / 2.0, 2);
      });
  return noise_variances;
}

}  // namespace gramian

#endif
