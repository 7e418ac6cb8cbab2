#include "solvers/dense/register_block.hpp"

namespace gramian::dense {
namespace {

// out += a b for one register block, where a(i, t) = a[i * RowStep + t * Step].
template <Index RowStep, Index Step>
[[gnu::noinline, gnu::flatten]] void add_sums(const double* a, const double* b, double* out,
                                              Index stride, Index depth,
                                              const double* prefetch_address) {
  RegisterBlock sums;
  sums.read(out, stride);
  for (Index t = 0; t < depth; ++t) {
    sums.add(a + t * Step, RowStep, b + t * stride);
    __builtin_prefetch(prefetch_address + t * kTileOrder, 0, 2);
  }
  sums.write(out, stride);
}

}  // namespace

void add_projections(const ConstRef& u, const double* x, double* out, Index cols, Index stride) {
  for_each_subrange({0, u.rows()}, kReflectorChunkRows, [&](Range rows) {
    const double* const chunk = u.row(rows.begin).data();
    const double* const next =
        rows.end + kReflectorChunkRows <= u.rows() ? u.row(rows.end).data() : chunk;
    for (Index j = 0; j < cols; j += kStripColumns) {
      for (Index i = 0; i < kBlockSize; i += kTileOrder) {
        add_sums<1, kBlockSize>(chunk + i, x + rows.begin * stride + j, out + i * stride + j,
                                stride, rows.size(), next + i * kReflectorChunkRows);
      }
    }
  });
}

void add_combinations(const ConstRef& u, const double* p, double* out, Index cols, Index stride) {
  for (Index i = 0; i < u.rows(); i += kTileOrder) {
    const double* const next = u.row(std::min(i + kTileOrder, u.rows() - kTileOrder)).data();
    for (Index j = 0; j < cols; j += kStripColumns) {
      add_sums<kBlockSize, 1>(u.row(i).data(), p + j, out + i * stride + j, stride, kBlockSize,
                              next);
    }
  }
}

void transpose(const ConstRef& from, Ref to) {
  const Index rows = from.rows() / kLanes * kLanes, cols = from.cols() / kLanes * kLanes;
  for_each_subrange({0, cols}, kBlockSize, [&](Range subrange) {
    for (Index i = 0; i < rows; i += kLanes) {
      for (Index j = subrange.begin; j < subrange.end; j += kLanes) {
        Square<double> square = load_square(from.row(i).data() + j, from.outerStride());
        ptranspose(square);
        store_square(&to(j, i), to.outerStride(), square);
      }
    }
  });
  for (Index i = cols == from.cols() ? rows : 0; i < from.rows(); ++i) {
    for (Index j = i < rows ? cols : 0; j < from.cols(); ++j) to(j, i) = from(i, j);
  }
}

}  // namespace gramian::dense
