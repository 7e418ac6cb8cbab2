// The result is partitioned into blocks, one per task; or, if it is small and the depth is large,
// the threads split the depth. The loop nest of a task:
//
//     for each chunk of the depth:     pack b, which then stays in L2
//       for each slice of its rows:    center and convert a, unless it can be read in place
//         for each band and strip:     multiply a tile
//
// blocking.hpp has the glossary and the sizes.
#include "kernels/product.hpp"

#include "kernels/tile.hpp"

namespace gramian {
namespace {

// A matrix whose entry (i, t) is data[i * row_step + t * col_step].
template <class T>
struct Strided {
  const T* data;
  Index row_step, col_step;
};

// a(rows, inner_range), read in place if it needs neither conversion nor centering.
template <class T>
Strided<T> read_left_operand(const Deviations<T>& a, Range rows, Range inner_range, T* buffer,
                             Index stride) {
  constexpr Index size = sizeof(T);
  const View block = a.values().block(rows, inner_range);
  if (const T* data = block.as<T>(); data && !a.has_origin()) {
    return {data, block.row_stride / size, block.col_stride / size};
  }
  a.for_each_square(rows, inner_range, [=](const Square<T>& z, Index i, Index j) {
    store_square(buffer + (i - rows.begin) * stride + (j - inner_range.begin), stride, z);
  });
  return {buffer, stride, 1};
}

// Whether tiles should load b in place: few rows of a do not amortize packing it.
template <class T>
bool can_read_in_place(const Deviations<T>& b, Range rows) {
  const View& values = b.values();
  return rows.size() <= kStreamingRows && !b.has_origin() && values.as<T>() &&
         values.col_stride == sizeof(T) && values.row_stride > 0;
}

// For a result one vector wide: enough rows to hide the latency of a multiply-add.
template <class T>
struct NarrowDot : FloatDot<T> {
  static constexpr Index kRows = kNarrowBandRows, kVectors = 1;
};

// One task: out(rows, cols) += a(rows, depth) b(depth, cols).
struct Subproblem {
  Range rows, cols, depth;
};

// `out` points to the subproblem's first entry.
template <class Dot, class T, class Out>
void add_subproblem(const Deviations<T>& a, const Deviations<T>& b, Subproblem subproblem, Out* out,
                    Index out_stride) {
  using Right = PanelsFor<Dot>;
  constexpr Index size = sizeof(T);
  const Range rows = subproblem.rows, cols = subproblem.cols, depth = subproblem.depth;
  // Chunks are equal, and as deep as the cache allows.
  const Index max_depth =
      std::min(kMaxChunkDepth, kBlockBytes / size / round_up(cols.size(), kMaxLanes));
  const Index chunk_depth =
      round_up(ceil_div(depth.size(), depth.subrange_count(max_depth)), Dot::kLanes);
  const Index slice_rows =
      a.values().is_column_major()
          ? kColumnSliceRows
          : std::max(kMaxLanes, kSliceSize / chunk_depth / kMaxLanes * kMaxLanes);
  // The extra cache line keeps the rows of a band out of each other's cache sets.
  const Index left_stride = round_up(chunk_depth, 2 * kMaxLanes) + kCacheLine / size;

  const Scratch right_scratch(Right::compute_byte_count(cols.size(), chunk_depth));
  const Scratch left_scratch(slice_rows * left_stride * size);
  const Right packed{right_scratch.as<T>(), Right::compute_stride(chunk_depth)};
  const bool in_place = can_read_in_place(b, rows) && cols.size() % Dot::kLanes == 0;
  // The tiles prefetch the operand that comes from memory: the centered one, or else the larger.
  const bool b_is_data = b.has_origin() || (!a.has_origin() && cols.size() > rows.size());
  const Index strip_count = cols.subrange_count(Dot::kVectors * Dot::kLanes);

  Lookahead lookahead;
  Tile<Dot, Out> tile;
  tile.b_stride = in_place ? Dot::kLanes : packed.stride;
  tile.b_step = in_place ? b.values().row_stride / size : Dot::kLanes;
  tile.out_stride = out_stride;
  for_each_subrange(depth, chunk_depth, [&](Range inner_range) {
    checkpoint();
    const T* const right =
        in_place ? b.values().block(inner_range, cols).template as<T>() : packed.data;
    if (!in_place) {
      b.for_each_square(inner_range, cols, [=](const Square<T>& z, Index t, Index j) {
        store_square(packed.at(j - cols.begin, t - inner_range.begin), Dot::kLanes, z);
      });
    }
    tile.depth = inner_range.size();
    for_each_subrange(rows, slice_rows, [&](Range subrange) {
      if (!b_is_data && subrange.end < rows.end) {
        const Range next_range{subrange.end, std::min(rows.end, subrange.end + slice_rows)};
        lookahead = {a.values().block(next_range, inner_range),
                     subrange.subrange_count(Dot::kRows) * strip_count, inner_range.size()};
      } else if (subrange.begin == rows.begin && inner_range.end < depth.end) {
        const Range next_range{inner_range.end, std::min(depth.end, inner_range.end + chunk_depth)};
        lookahead = {b.values().block(next_range, cols),
                     rows.subrange_count(Dot::kRows) * strip_count, inner_range.size()};
      }
      const Strided<T> left =
          read_left_operand(a, subrange, inner_range, left_scratch.as<T>(), left_stride);
      tile.a_step = left.col_step;
      for_each_subrange({0, subrange.size()}, Dot::kRows, [&](Range band) {
        unroll<Dot::kRows>([&](Index i) {
          tile.a[i] = left.data + std::min(band.begin + i, band.end - 1) * left.row_step;
        });
        tile.rows = band.size();
        for_each_strip<Dot>({0, cols.size()}, [&](Range strip) {
          tile.b = right + strip.begin / Dot::kLanes * tile.b_stride;
          tile.cols = strip.size();
          tile.out = out + (subrange.begin - rows.begin + band.begin) * out_stride + strip.begin;
          tile.prefetch = lookahead.next_prefetch();
          multiply(tile);
        });
      });
    });
  });
}

struct BlockShape {
  Index height, width;
};

// Of the partitions that give each thread about as many blocks, the one with the lowest estimated
// time. A task reads its own rows of a and packs its own columns of b, so thin blocks cost more.
BlockShape choose_block_shape(Range rows, Range cols, Index max_cols, Index strip,
                              int num_threads) {
  BlockShape best{};
  double best_time = std::numeric_limits<double>::infinity();
  const Index min_row_blocks = rows.subrange_count(kMaxRowsPerTask),
              min_col_blocks = cols.subrange_count(max_cols);
  for (Index split_count = min_col_blocks; split_count < min_col_blocks + num_threads;
       ++split_count) {
    const Index width = round_up(ceil_div(cols.size(), split_count), strip),
                col_blocks = cols.subrange_count(width);
    const Index row_blocks = round_up(min_row_blocks * col_blocks, num_threads) / col_blocks;
    const Index height = round_up(ceil_div(rows.size(), row_blocks), kNarrowBandRows);
    const double time = ceil_div(rows.subrange_count(height) * col_blocks, num_threads) *
                        (height + kCopyCost) * (std::min(width, cols.size()) + kCopyCost);
    if (time >= best_time) continue;
    best_time = time;
    best = {height, width};
  }
  return best;
}

// The bytes in a row of a block of b. At a small depth the block is wider, so that the passes over
// the result, which then dominate, access memory in long runs.
Index choose_block_row_bytes(const View& b, Subproblem problem) {
  if (problem.rows.size() <= kStreamingRows && !b.is_column_major()) return kStreamingRowBytes;
  const Index available_bytes = kBlockBytes / round_up(problem.depth.size(), kMaxLanes);
  return std::clamp(available_bytes / kStripBytes * kStripBytes, kBlockRowBytes,
                    kStreamingRowBytes);
}

template <class T, class Out>
void add_blocks(const Deviations<T>& a, const Deviations<T>& b, Subproblem problem, RefOf<Out> out,
                int num_threads) {
  const Index max_cols = choose_block_row_bytes(b.values(), problem) / Index{sizeof(T)};
  const BlockShape shape = choose_block_shape(problem.rows, problem.cols, max_cols,
                                              kStripVectors * kPacketSize<T>, num_threads);
  const Index col_blocks = problem.cols.subrange_count(shape.width);
  parallel_for(
      problem.rows.subrange_count(shape.height) * col_blocks, num_threads, [&](Index task) {
        const Range rows = problem.rows.subrange(task / col_blocks, shape.height);
        const Range cols = problem.cols.subrange(task % col_blocks, shape.width);
        // Only full vectors can be loaded in place, so the remaining columns are packed separately.
        const Index aligned_end =
            cols.end - (can_read_in_place(b, rows) ? cols.size() % kPacketSize<T> : 0);
        for (const Range subrange :
             {Range{cols.begin, aligned_end}, Range{aligned_end, cols.end}}) {
          if (subrange.size() == 0) continue;
          const auto add = subrange.size() <= kPacketSize<T> ? add_subproblem<NarrowDot<T>, T, Out>
                                                             : add_subproblem<FloatDot<T>, T, Out>;
          add(a, b, {rows, subrange, problem.depth},
              &out(rows.begin - problem.rows.begin, subrange.begin), out.outerStride());
        }
      });
}

}  // namespace

template <class T, class Out>
void add_product(const Deviations<T>& a, Range rows, const Deviations<T>& b, RefOf<Out> out) {
  const Range cols{0, out.cols()}, depth{0, b.values().rows};
  if (out.size() == 0 || depth.size() == 0) return;
  const int num_threads =
      choose_thread_count(depth.size() * (rows.size() + kCopyCost) * (cols.size() + kCopyCost));
  const bool splits_depth = depth.size() >= kDepthSplitRatio * std::max(rows.size(), cols.size()) &&
                            depth.size() >= kDepthGrain * num_threads;
  if (num_threads == 1 || !splits_depth || !partial_sums_fit(out.size(), num_threads)) {
    return add_blocks<T, Out>(a, b, {rows, cols, depth}, out, num_threads);
  }
  Matrix total = Matrix::Zero(rows.size(), cols.size());
  parallel_sum(depth.size(), kDepthGrain, num_threads, total,
               [&](Range inner_range, Matrix& partial) {
                 add_blocks<T, double>(a, b, {rows, cols, inner_range}, partial, 1);
               });
  out += total.cast<Out>();
}

template void add_product(const Deviations<float>&, Range, const Deviations<float>&, RefOf<float>);
template void add_product(const Deviations<float>&, Range, const Deviations<float>&, Ref);
template void add_product(const Deviations<double>&, Range, const Deviations<double>&, Ref);

}  // namespace gramian
