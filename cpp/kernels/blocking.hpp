// All block sizes and cost estimates of the kernels, passes and solvers.
//
// A product out(i, j) += sum over t of a(i, t) b(t, j) has rows i, columns j and an inner dimension
// t, whose length is the depth, as in Eigen. A step is one value of t. The order of a symmetric
// product is its number of rows.
//
//   word    a multiply-add's operand: a float, a double, or 32 bits that hold the small integers
//           of several steps
//   lane    one element of a SIMD vector, and so one column of b
//   square  an n x n block held in n vectors; data is read, centered and transposed in squares
//   panel   one vector of columns of b, packed so that successive steps are contiguous
//   strip   the two or three panels that are multiplied at once
//   band    the rows of a that are multiplied at once
//   tile    band x strip: the part of the result that is accumulated in registers
//   chunk   the steps that are packed at a time; each tile runs over a chunk, then adds to out
//   block   the tiles whose packed operand stays in the L2 cache
//   round   the chunks that threads multiply between two barriers
//   patch   the part of a symmetric result that one task multiplies
//   run     the terms of one running sum, or contiguous bytes of memory
//
// Sizes follow from the caches of the processors that each kernel targets, not from those of the
// host, so that results depend only on the kernel and the number of threads.
#pragma once

#include "kernels/simd.hpp"
#include "runtime/memory.hpp"

namespace gramian {

// ---- Hardware

// The L1 data cache of recent processors with AVX-512. Narrower vectors make narrower strips, which
// fit the 32 KB of the others.
constexpr Index kL1CacheBytes = 48 << 10;
// The L2 cache of Zen 2 and 3, the smallest among current processors.
constexpr Index kL2CacheBytes = 512 << 10;
// The packed operand's part of L2. The other operand and the result stream through the rest.
constexpr Index kBlockBytes = kL2CacheBytes / 2;

// ---- Tiles

// Three quarters of the registers hold accumulators; the rest hold a strip and a word of a.
constexpr Index kStripVectors = 3, kBandRows = kVectorRegisters / 4;
// A strip of one vector needs this many independent accumulators: two multiply-adds issue per
// cycle, with a latency of four.
constexpr Index kNarrowBandRows = 8;
// The largest vector of any kernel, in lanes and in bytes.
constexpr Index kMaxLanes = 16, kMaxVectorBytes = 64;
constexpr Index kStripBytes = kStripVectors * kMaxVectorBytes;  // per step

// ---- Threads

// Several tasks per thread balance the load.
constexpr Index kTasksPerThread = 4;
// Each thread may have a partial sum of 2 MB, whose lower triangle is about the size of L2, or a
// larger one while their total is at most 16 MB.
constexpr Index kMaxPartialSumSize = 1 << 18, kMaxTotalPartialSumSize = 1 << 21;
// A partial sum that fits a block costs little to clear and to add.
constexpr Index kSmallPartialSumSize = kBlockBytes / 8;
// Grains per partial sum: enough to balance the parts, and few enough to bound rounding error.
constexpr Index kMinGrains = 4, kMaxGrains = 1024;
// Values of the total that stay in L1 while the partial sums are added to them.
constexpr Index kReductionBlockSize = 1024;

// ---- The symmetric product

// Words of depth in a chunk: a strip then fills 15/16 of L1.
constexpr Index kChunkWords = kL1CacheBytes / 16 * 15 / kStripBytes;
// The order of a block: kBlockBytes, rounded up to a multiple of the strip width.
template <class Word>
constexpr Index kBlockOrder =
    round_up(kBlockBytes / kChunkWords, kStripBytes) / Index{sizeof(Word)};
// Up to this order the lower triangle of the total, 8 MB, stays in the last-level cache.
constexpr Index kMaxCachedOrder = 1448;
// Above that order each tile update reads and writes main memory, which limits tiles of 16 lanes,
// so they accumulate two chunks per update. More is no faster, as the block has to shrink.
template <Index Lanes>
constexpr Index kChunksPerTileUpdate = Lanes == kMaxLanes ? 2 : 1;
// The panels of two rounds fit a core's typical part of the last-level cache. A thread then
// multiplies for hundreds of microseconds between barriers, which take a few.
constexpr Index kRoundBytesPerThread = 512 << 10;
// Parallel packing splits columns at multiples of this: full cache lines of bytes.
constexpr Index kPackColumnMultiple = 64;
// Mirroring this many rows writes runs of eight cache lines.
constexpr Index kTriangleRowsPerTask = 64;
// Below this order, converting integers to int16 costs more than the product saves.
constexpr Index kMinInt16Order = 32;

// ---- The byte product

// The sample that decides whether to try the byte product. Small, since every input is probed.
constexpr Index kProbeRunCount = 8, kProbeRunLength = 32;
// Classes whose sums are cached as integers while packing: at most 48 KB, on the stack.
constexpr Index kCachedClasses = 12;

// ---- The general product

// Bytes in a row of a block of b. Eight strips leave a depth of 170, which amortizes a tile update.
constexpr Index kBlockRowBytes = 8 * kStripBytes;
// With up to kStreamingRows rows of a, reading b dominates, and is fastest in runs longer than a
// page.
constexpr Index kStreamingRows = 32, kStreamingRowBytes = 24 * kStripBytes;
// A band of float32 at this depth fits L1.
constexpr Index kMaxChunkDepth = 1024;
// Each task packs b separately, which at this size is under 1 % of its time.
constexpr Index kMaxRowsPerTask = 1024;
// Values of a that are centered at a time, to be multiplied while in L1.
constexpr Index kSliceSize = 2048;
// Rows that are centered at a time from a column-major a, to read several cache lines in a run.
constexpr Index kColumnSliceRows = 64;
// Threads split the depth if it is this many times the longer side of the result, so that partial
// sums are small relative to the operands. The grain amortizes a tile update.
constexpr Index kDepthSplitRatio = 4, kDepthGrain = 64;

// ---- Reading

// Bytes of a row that are read in one run: a page, which is as far as processors prefetch.
constexpr Index kRunBytes = 4096;
// Rows of a column-major block that are read at once: 16 cache lines of float32.
constexpr Index kMaxReadRows = 256;

// ---- Passes over the rows

// Under this many rows, packing the weights of a projection would cost more than the product.
constexpr Index kMinPackedProjectionRows = 5;
// Under this many multiply-adds, about ten microseconds, releasing the GIL is not worth its cost.
constexpr Index kMaxWorkWithGil = 1 << 17;
// For passes that keep nothing in cache: enough rows to make the task overhead negligible.
constexpr Index kPassRowsPerTask = 1024;
// Columns per task of a sum over rows: a few rows of sums then stay in L1. Threads split the rows
// at multiples of kSumRowGrain, a multiple of every vector size.
constexpr Index kSumColumnsPerTask = 1024, kSumRowGrain = 4 * kMaxLanes;
// Values that are encoded as bytes at a time: eight such rows, to fit L1.
constexpr Index kEncodeBufferSize = 8 * kSumColumnsPerTask;
// Outputs per projection task, which stay in L2, and the minimum number of rows that amortizes
// packing the weights.
constexpr Index kProjectionBlockSize = kL2CacheBytes / 8, kMinProjectionRows = 192;
// With fewer rows per thread, packing the weights on each would be a fifth of the work, so the
// threads share one product instead.
constexpr Index kMinRowsPerThread = 32;
// Classes that a thread scores at a time, which bounds its scratch: a block of float32 weights.
constexpr Index kClassesPerBlock = kBlockRowBytes / 4;
// Scores per softmax task, which makes four passes over them in L1.
constexpr Index kSoftmaxBlockSize = 8192;
// A short row is repeated to this length, at which loop overhead is negligible.
constexpr Index kMinVectorizedLength = 256;
// Rows sampled for a class's origin: one in 16 and at most 32, which is cheap relative to the pass,
// but enough to trim the minimum and maximum.
constexpr Index kSamplingInterval = 16, kMinOriginSamples = 6, kMaxOriginSamples = 32;
// A centered block of the second pass: 1 MB, which stays in cache between its products, but enough
// rows to fill tiles.
constexpr Index kCenteredBlockSize = 1 << 17, kMinCenteredRows = 32;

// ---- The dense eigensolver and triangular factors

// Reflectors per block, and the bandwidth in a two-stage reduction: a multiple of the float64
// tile's rows and columns in every kernel.
constexpr Index kReflectorBlockSize = 24;
// Rows of the reflectors, and of their operand, that stay in L1.
constexpr Index kReflectorChunkRows = 96;
// A block of tiles that stays in L2, along with the one to its right.
constexpr Index kSweepRows = 8 * kReflectorBlockSize, kSweepColumns = 4 * kReflectorBlockSize;
// Rows in a task that copies the matrix into tiles, to read eight tiles' width in a run.
constexpr Index kTilingRowsPerTask = 8 * kBandRows;
// Rank-2 updates that a one-stage reduction defers, so that only one sweep in as many writes.
constexpr Index kMaxPendingUpdates = 8;
// Sweeps of the bulge chase per pass of the rows through the cache: a multiple of kBandRows.
constexpr Index kSweepsPerPass = 32;
// The base case of divide and conquer. With one leaf per lane, the eigenvectors take at most 16 KB,
// in L1.
constexpr Index kMaxLeafOrder = 16;
// A merge of this order is too small to keep many threads busy.
constexpr Index kMaxSerialMergeOrder = 256;
// A multiple of the vector size in every kernel. Both leave several tasks in a parallel merge.
constexpr Index kSecularRootsPerTask = 32, kSwapRowsPerTask = 64;
// Rows per task of a triangular solve: enough to amortize packing the triangle.
constexpr Index kMinSolveRows = 64, kMaxSolveRows = 512;

// ---- Lanczos

// Vectors per pass over the matrix: a multiple of the slab tile's rows in every kernel.
constexpr Index kLanczosBlock = 8;
// A float32 tile of this order takes 144 KB, and stays in L2 for both of its products.
constexpr Index kOperatorTileOrder = 192;
// A slab of the data is likewise multiplied twice from L2. Its rows span one to four runs of three
// cache lines, so that column-major data is not read in shorter runs.
constexpr Index kSlabBytes = 192 << 10, kSlabRunBytes = 3 * kCacheLine, kMaxSlabRuns = 4;
// Wider slabs would not stay in any cache.
constexpr Index kMaxSlabColumns = 1 << 15;
// Columns per task of transform_rows: a multiple of the strip width in every kernel.
constexpr Index kTransformColumnsPerTask = 384;
// The grain of dot products between rows, which amortizes a tile update.
constexpr Index kDotProductGrain = 256;

// ---- Sparse matrices

// The fixed cost of a line, in entries.
constexpr Index kLineOverheadEntries = 8;
// In multiply-adds. Bounds the latency of Ctrl-C.
constexpr double kMaxSparseTaskWork = 1e9;
// Cache lines in a gather table (8 MB, to stay in the last-level cache), and in one row of it.
constexpr Index kTableCacheLines = 1 << 17, kMaxTableRowCacheLines = 8;
// With fewer entries per index, flushing a float32 table costs more than it saves.
constexpr Index kMinFlushEntriesPerIndex = 2;
// Limits of a batch of outer products: lines bound the length of its sums, and entries its memory.
constexpr Index kBatchLines = 2048, kBatchEntries = 1 << 19;
// A full batch is then sorted in 32 tasks.
constexpr Index kSortLinesPerTask = 64;
// Values of the result for each task that adds a batch: 1 MB, to stay in cache.
constexpr Index kOuterProductBandSize = 1 << 17;
// A tile of this order fits L1 along with its transpose.
constexpr Index kMirrorTileOrder = 32;

// ---- Costs for choose_thread_count, in float64 multiply-adds at the rate of a tile. Each is a
// rough time per value, and affects only the number of threads.

constexpr double kReadCost = 4;        // to read it from memory and add it to a sum
constexpr double kCopyCost = 8;        // to read, center and store it, as packing does
constexpr double kExpCost = 32;        // to take its exponential
constexpr double kTransposeCost = 16;  // to copy it across the diagonal
constexpr double kSwapCost = 32;       // to swap it with a distant entry of its row

constexpr double kLeafRowCost = 2e4;      // to solve for one row of a leaf of divide and conquer
constexpr double kRootTermCost = 32;      // per term of the secular equation, over all iterations
constexpr double kNumeratorTermCost = 8;  // per factor of a recomputed numerator

constexpr double kEntrySumCost = 32;  // to add a sparse entry to its column's sums
constexpr double kGatherCost = 48;    // to gather or scatter a cache line for it
constexpr double kPairCost = 32;      // to add its product with another entry

}  // namespace gramian
