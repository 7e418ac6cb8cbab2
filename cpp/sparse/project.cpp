// Products of centered sparse rows with a dense matrix, from either side.
#include <atomic>

#include "kernels/blocking.hpp"
#include "kernels/product.hpp"
#include "sparse/multiply.hpp"
#include "sparse/passes.hpp"

namespace gramian::sparse {
namespace {

// Copies dense(rows, cols) into full cache lines, padded with zeros.
template <class T>
void copy_rows(const View& dense, Range rows, Range cols, T* table) {
  const Index stride = round_up(cols.size(), kLanes<T>);
  for_each_subrange(rows, kMaxReadRows, [&](Range subrange) {
    T* const first = table + subrange.begin * stride;
    const RowBlock<T> source = read_rows(dense.block(subrange, cols), first, stride);
    for (Index i = 0; i < subrange.size(); ++i) {
      T* const row = first + i * stride;
      if (source.data != first) std::copy_n(source.data + i * source.stride, cols.size(), row);
      std::fill(row + cols.size(), row + stride, T{0});
    }
  });
}

// Calls consume(i, cols, lanes) with each segment of each row of (x - shift) dense, or of (x -
// shift)^T dense if `transposed`.
template <class T, class Consume>
void multiply(const CenteredMatrix& z, bool transposed, const View& dense, const Consume& consume) {
  constexpr Index kLaneCount = kLanes<T>;
  const CompressedMatrix& x = z.x();
  const bool gathers = x.is_csr != transposed;
  // A gather reads each line once for many columns, as long as their table stays in cache.
  const Index width = kLaneCount * (gathers ? std::clamp<Index>(kTableCacheLines / (dense.rows + 1),
                                                                1, kMaxTableRowCacheLines)
                                            : 1);
  const Scratch memory(dense.rows * ceil_div(std::min(width, dense.cols), kLaneCount) * kCacheLine);
  T* const table = memory.as<T>();
  std::optional<TransposedProduct<T>> transposed_product;
  if (!gathers) transposed_product.emplace(z);

  for_each_subrange({0, dense.cols}, width, [&](Range cols) {
    const Index stride = round_up(cols.size(), kLaneCount);
    for_each_index_block(dense.rows, 16.0 * stride,
                         [&](Range rows) { copy_rows(dense, rows, cols, table); });
    if (gathers) {
      for_each_part(x, kGatherCost * stride / kLaneCount, [&](Range lines) {
        LineReader<T> reader(z);
        for (Index i = lines.begin; i < lines.end; ++i) {
          const Line<T> line = reader(i);
          for_each_subrange(cols, kLaneCount, [&](Range subrange) {
            const Lanes<T> sums = gather(line, table + (subrange.begin - cols.begin), stride);
            consume(i, subrange, DoubleLanes<T>(sums.template cast<double>()));
          });
        }
      });
      return;
    }
    transposed_product->run(nullptr, [&](Index i, const Line<T>&) {
      return Lanes<T>(Lanes<T>::Map(table + i * kLaneCount));
    });
    for_each_index_block(x.length, transposed_product->row_cost(), [&](Range indices) {
      for (Index i = indices.begin; i < indices.end; ++i)
        consume(i, cols, (*transposed_product)[i]);
    });
  });
}

}  // namespace

template <class T>
bool project(const CenteredMatrix& z, const View& components, RefOf<T> out) {
  const Grouping& grouping = z.grouping();
  Matrix corrections = Matrix::Zero(grouping.class_count, components.cols);
  if (!z.remainders().isZero(0)) {
    add_product<double, double>(Deviations<double>(make_view(z.remainders())),
                                {0, grouping.class_count}, Deviations<double>(components),
                                corrections);
  }
  std::atomic<bool> is_finite = true;
  multiply<T>(z, false, components, [&](Index i, Range cols, const DoubleLanes<T>& lanes) {
    const double* correction = &corrections(grouping.label(i), cols.begin);
    T* const row = &out(i, cols.begin);
    int has_nonfinite = 0;
    for (Index c = 0; c < cols.size(); ++c) {
      row[c] = static_cast<T>(lanes[c] - correction[c]);
      has_nonfinite |= row[c] - row[c] != 0;
    }
    if (has_nonfinite) is_finite = false;
  });
  return is_finite;
}

template bool project(const CenteredMatrix&, const View&, RefOf<float>);
template bool project(const CenteredMatrix&, const View&, RefOf<double>);

Matrix combine_rows(const ConstRef& coefficients, const CenteredMatrix& z) {
  const Grouping& grouping = z.grouping();
  Matrix out = zeros(coefficients.rows(), z.x().cols());
  multiply<double>(z, true, make_view(coefficients.transpose()),
                   [&](Index j, Range rows, const Lanes<double>& lanes) {
                     for (Index c = 0; c < rows.size(); ++c) out(rows.begin + c, j) = lanes[c];
                   });
  if (z.remainders().isZero(0)) return out;

  Matrix class_sums = Matrix::Zero(coefficients.rows(), grouping.class_count);
  for (Index c = 0; c < coefficients.rows(); ++c) {
    for (Index i = 0; i < coefficients.cols(); ++i) {
      if (grouping.weight(i) != 0) class_sums(c, grouping.label(i)) -= coefficients(c, i);
    }
  }
  add_product(class_sums, z.remainders(), out);
  return out;
}

// A row's norm is that of its class's remainder, corrected in the columns where it has an entry.
Row compute_squared_norms(const CenteredMatrix& z, const Row& scales) {
  const CompressedMatrix& x = z.x();
  const Grouping& grouping = z.grouping();
  const Row empty_row_norms = (z.remainders() * scales.asDiagonal()).rowwise().squaredNorm();
  Matrix norms = Matrix::Zero(1, x.rows());
  const auto add = [&](Range lines, Matrix& sums) {
    LineReader<double> reader(z);
    for (Index l = lines.begin; l < lines.end; ++l) {
      const Line<double> line = reader(l);
      for (Index e = 0; e < line.size; ++e) {
        const Index i = x.is_csr ? l : line.indices[e], j = x.is_csr ? line.indices[e] : l;
        const double value = line.values[e] * scales[j];
        sums(0, i) += value * (value - 2 * z.remainders()(grouping.label(i), j) * scales[j]);
      }
    }
  };
  if (x.is_csr) {
    for_each_part(x, kGatherCost, [&](Range rows) { add(rows, norms); });
  } else {
    const Index grain = 1 + x.length * x.lines / (x.entries() + 1) / 128;
    parallel_sum(x.lines, grain, choose_thread_count(kGatherCost * x.entries()), norms, add);
  }
  for (Index i = 0; i < x.rows(); ++i) {
    const double norm = norms(0, i) + empty_row_norms[grouping.label(i)];
    norms(0, i) = grouping.weight(i) == 0 || norm < 0 ? 0 : norm;
  }
  return norms;
}

}  // namespace gramian::sparse
