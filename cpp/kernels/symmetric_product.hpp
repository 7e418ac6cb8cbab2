// The driver of Gram and scatter products, for floats and integers:
//
//     total(i, j) += sum over t < depth of z(i, t) z(j, t),   j <= i < order.
//
// It packs z one chunk of depth at a time, and the same panels serve as both operands.
//
// For a small total, threads split the depth and accumulate private partial sums. For a large one
// they work in rounds of several chunks: some tasks multiply a patch of the triangle, while others
// pack the next round. Each entry receives its chunks in order, whichever thread adds them.
#pragma once

#include "kernels/parallel_sum.hpp"
#include "kernels/tile.hpp"
#include "kernels/triangle.hpp"

namespace gramian {

// Adds the product over a range of the inner dimension to one total.
template <class Dot, Index ValuesPerWord>
class SymmetricProductDriver {
 public:
  using Word = typename Dot::Word;
  using Pack = Callback<Range, Range, PanelsFor<Dot>, Ref>;
  static constexpr Index kChunkDepth = kChunkWords * ValuesPerWord;

  static double estimate_work(Index order, Index depth) {
    constexpr double kCost = sizeof(Word) / 8.0 / ValuesPerWord;  // relative to float64
    return (kCost * order / 2 + kCopyCost) * order * depth;
  }

  SymmetricProductDriver(const View& source, Range inner_range, Pack pack, Matrix& total)
      : source_(source),
        inner_range_(inner_range),
        pack_(pack),
        total_(total),
        cols_{0, source.cols},
        num_threads_(choose_thread_count(estimate_work(source.cols, inner_range.size()))),
        chunk_words_(ceil_div(std::min(inner_range.size(), kChunkDepth), ValuesPerWord)),
        chunk_bytes_(PanelsFor<Dot>::compute_byte_count(source.cols, chunk_words_)),
        chunks_per_update_(source.cols > kMaxCachedOrder ? kChunksPerTileUpdate<Dot::kLanes> : 1),
        chunks_{0, inner_range.subrange_count(kChunkDepth)},
        round_length_(choose_round_length()),
        slot_count_(std::min(chunks_.size(), round_length_ * (num_threads_ == 1 ? 1 : 2))),
        scratch_(slot_count_ * chunk_bytes_) {}

  void run() {
    const std::vector<Patch> patches = partition_triangle(
        cols_.size(), kStrip, kBlockOrder<Word> / chunks_per_update_, num_threads_);
    num_threads_ == 1 ? run_serial(patches) : run_parallel(patches);
  }

 private:
  static constexpr Index kStrip = Dot::kVectors * Dot::kLanes;
  static_assert(kBlockOrder<Word> / kChunksPerTileUpdate<Dot::kLanes> % kStrip == 0 &&
                kChunkWords % Dot::kLanes == 0);

  void run_serial(const std::vector<Patch>& patches) {
    for_each_subrange(chunks_, round_length_, [&](Range round) {
      for (Index chunk = round.begin; chunk < round.end; ++chunk) pack(cols_, chunk, 0);
      Lookahead lookahead = make_lookahead(round);
      for (const Patch& patch : patches) {
        checkpoint();
        multiply_patch(patch, round, lookahead);
      }
    });
  }

  // Packing is memory-bound, so its tasks are interleaved evenly with those that multiply.
  void run_parallel(const std::vector<Patch>& patches) {
    allocate_extra_sums();
    const Index copy_count = 1 + std::ssize(extra_sums_),
                round_count = chunks_.subrange_count(round_length_);
    // Columns are split no finer than the threads need, since memory is read faster in long runs.
    const Index col_blocks = ceil_div(num_threads_, copy_count);
    const Index width = round_up(ceil_div(cols_.size(), col_blocks), kPackColumnMultiple);
    for (Index r = 0; r <= round_count; ++r) {
      const Index pack_task_count = r < round_count ? copy_count * cols_.subrange_count(width) : 0;
      const Index task_count = pack_task_count + (r > 0 ? std::ssize(patches) : 0);
      parallel_for(task_count, num_threads_, [&](Index task) {
        const Index pack_index = ceil_div(task * pack_task_count, task_count);
        if (ceil_div((task + 1) * pack_task_count, task_count) == pack_index) {
          Lookahead no_lookahead;
          for_each_subrange(chunks_.subrange(r - 1, round_length_), chunks_per_update_,
                            [&](Range chunk_group) {
                              multiply_patch(patches[task - pack_index], chunk_group, no_lookahead);
                            });
          return;
        }
        const Range round = chunks_.subrange(r, round_length_);
        const Index copy = pack_index % copy_count;
        for (Index chunk = round.begin + copy; chunk < round.end; chunk += copy_count) {
          pack(cols_.subrange(pack_index / copy_count, width), chunk, copy);
        }
      });
    }
    add_partial_sums(extra_sums_, sums(0).data());
  }

  // In chunks. Rounds are equal, and as long as the memory budget for their panels allows.
  Index choose_round_length() const {
    const Index budget_bytes = num_threads_ == 1 ? 0 : num_threads_ * kRoundBytesPerThread;
    const Index round_count =
        chunks_.subrange_count(std::max<Index>(budget_bytes / chunk_bytes_, 1));
    return std::min(chunks_.size(),
                    round_up(ceil_div(chunks_.size(), round_count), chunks_per_update_));
  }

  PanelsFor<Dot> panels(Index chunk) const {
    return {scratch_.as<Word>() + chunk % slot_count_ * chunk_bytes_ / Index{sizeof(Word)},
            PanelsFor<Dot>::compute_stride(chunk_words_)};
  }

  // Tasks that pack the same columns concurrently need separate sums. With many classes few copies
  // fit, and the packing is split by columns instead.
  void allocate_extra_sums() {
    const Index rows = sums(0).rows();
    const Index max_sum_rows =
        std::min(kMaxTotalPartialSumSize / cols_.size(), inner_range_.size() / 8);
    extra_sums_.resize(std::min(round_length_ - 1, max_sum_rows / std::max<Index>(rows, 1)));
    parallel_for(std::ssize(extra_sums_),
                 choose_thread_count(kCopyCost * sums(0).size() * extra_sums_.size()),
                 [&](Index i) { extra_sums_[i] = zeros(rows, cols_.size()); });
  }

  Ref sums(Index copy) {
    if (copy > 0) return extra_sums_[copy - 1];
    return total_.bottomRows(total_.rows() - cols_.size());
  }

  void pack(Range cols, Index chunk, Index copy) {
    pack_(cols, inner_range_.subrange(chunk, kChunkDepth), panels(chunk), sums(copy));
  }

  // Panels that another core packed, or too many for the cache, are prefetched one strip ahead.
  bool prefetches_strips() const { return num_threads_ > 1 || cols_.size() > kMaxCachedOrder; }

  // A single thread also prefetches the next round's data while it multiplies.
  Lookahead make_lookahead(Range round) const {
    if (round.end == chunks_.end) return {};
    const Range next_range =
        inner_range_.subrange(round.end / round_length_, round_length_ * kChunkDepth);
    const Index tile_count =
        1 + round.size() * cols_.subrange_count(Dot::kRows) * cols_.subrange_count(kStrip) / 2;
    return {source_.block(next_range, cols_), prefetches_strips() ? tile_count / 2 : tile_count,
            chunk_words_};
  }

  // The patch's rows stay in L2 while its strips stream through L1.
  void multiply_patch(Patch patch, Range chunk_group, Lookahead& lookahead) const {
    PanelsFor<Dot> group_panels[kChunksPerTileUpdate<Dot::kLanes>] = {};
    for (Index c = 0; c < chunk_group.size(); ++c) group_panels[c] = panels(chunk_group.begin + c);
    Tile<Dot, double> tile;
    tile.a_step = Dot::kLanes;
    tile.b_stride = group_panels[0].stride;
    tile.out_stride = total_.cols();
    for_each_strip<Dot>(patch.cols, [&](Range strip) {
      // The first tiles of this strip each prefetch one panel of the next strip.
      Range prefetch_cols{strip.end,
                          prefetches_strips() ? std::min(patch.cols.end, strip.end + kStrip) : 0};
      const Range rows{std::max(patch.rows.begin, strip.begin), patch.rows.end};
      for_each_subrange(rows, Dot::kRows, [&](Range band) {
        tile.rows = band.size();
        tile.cols = std::min(strip.size(), round_up(band.end - strip.begin, Dot::kLanes));
        tile.out = &total_(band.begin, strip.begin);
        for (Index chunk = chunk_group.begin; chunk < chunk_group.end; ++chunk) {
          const PanelsFor<Dot> packed = group_panels[chunk - chunk_group.begin];
          unroll<Dot::kRows>(
              [&](Index i) { tile.a[i] = packed.at(std::min(band.begin + i, band.end - 1), 0); });
          tile.b = packed.at(strip.begin, 0);
          tile.depth = ceil_div(inner_range_.subrange(chunk, kChunkDepth).size(), ValuesPerWord);
          tile.prefetch = prefetch_cols.size() > 0 ? packed.prefetch(prefetch_cols.begin)
                                                   : lookahead.next_prefetch();
          multiply(tile);
        }
        prefetch_cols.begin += Dot::kLanes;
      });
    });
  }

  const View& source_;
  Range inner_range_;
  Pack pack_;
  Matrix& total_;
  Range cols_;
  int num_threads_;
  Index chunk_words_, chunk_bytes_;  // of the longest chunk
  Index chunks_per_update_;          // of a tile, while its part of the total is in cache
  Range chunks_;
  Index round_length_, slot_count_;  // chunks in a round, and in the scratch
  Scratch scratch_;
  std::vector<Matrix> extra_sums_;
};

// `source`, of shape depth x order, is the data behind z. pack(cols, chunk, panels, sums) writes
// z(cols, chunk) with `ValuesPerWord` values in each word, and may add to those columns of `sums`,
// which are returned in the rows of `total` below the square. Chunks start at multiples of
// kChunkWords words, and may be packed concurrently. Entries above the diagonal are left undefined.
template <class Dot, Index ValuesPerWord = 1, class Pack>
void add_symmetric_product(const View& source, const Pack& pack, Matrix& total) {
  using Driver = SymmetricProductDriver<Dot, ValuesPerWord>;
  const Index order = source.cols, depth = source.rows;
  if (order == 0) return;
  parallel_sum(depth, Driver::kChunkDepth, choose_thread_count(Driver::estimate_work(order, depth)),
               total, [&](Range inner_range, Matrix& partial) {
                 Driver(source, inner_range, pack, partial).run();
               });
}

}  // namespace gramian
