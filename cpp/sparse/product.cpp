// The scatter and the Gram matrix of sparse rows. Each is a sum of outer products of lines, rows
// for one and columns for the other, so its time grows with the squares of the lines' sizes.
#include "kernels/product.hpp"

#include <cmath>
#include <numeric>

#include "kernels/blocking.hpp"
#include "sparse/multiply.hpp"
#include "sparse/passes.hpp"

namespace gramian::sparse {
namespace {

struct Entry {
  std::int32_t index;
  double value;
};

// A copy of x - shift in the opposite storage order: CSC for CSR, and CSR for CSC.
class Transposed {
 public:
  explicit Transposed(const CenteredMatrix& z) : starts_(z.x().length + 2) {
    const auto for_each_entry = [&](const auto& visit) {
      LineReader<double> reader(z);
      for (Index i = 0; i < z.x().lines; ++i) {
        if (i % 64 == 0) checkpoint();
        const Line<double> line = reader(i);
        for (Index e = 0; e < line.size; ++e) visit(i, line.indices[e], line.values[e]);
      }
    };
    // A counting sort. starts_[j + 1] moves from the start of line j to its end as that fills.
    for_each_entry([&](Index, Index j, double) { ++starts_[j + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    indices_.resize(starts_.back());
    values_.resize(starts_.back());
    for_each_entry([&](Index i, Index j, double value) {
      const Index position = starts_[j + 1]++;
      indices_[position] = static_cast<std::int32_t>(i);
      values_[position] = value;
    });
  }

  Line<double> operator()(Index j) const {
    return {indices_.data() + starts_[j], values_.data() + starts_[j], starts_[j + 1] - starts_[j]};
  }

 private:
  std::vector<Index> starts_;
  Eigen::Matrix<std::int32_t, 1, Eigen::Dynamic> indices_;
  Row values_;
};

// Consecutive lines, each sorted by index.
struct Batch {
  std::vector<Index> starts;
  std::vector<std::int32_t> indices;
  std::vector<double> values;

  Index lines() const { return std::ssize(starts) - 1; }

  void clear() {
    starts.assign(1, 0);
    indices.clear();
    values.clear();
  }

  void append(const Line<double>& line, double factor) {
    const Index first = starts.back();
    starts.push_back(first + line.size);
    indices.insert(indices.end(), line.indices, line.indices + line.size);
    values.resize(starts.back());
    Row::Map(values.data() + first, line.size) = factor * Row::Map(line.values, line.size);
  }

  void sort(Range subrange) {
    std::vector<Entry> entries;
    for (Index i = subrange.begin; i < subrange.end; ++i) {
      const Range line{starts[i], starts[i + 1]};
      if (std::is_sorted(indices.begin() + line.begin, indices.begin() + line.end)) continue;
      entries.clear();
      for (Index e = line.begin; e < line.end; ++e) entries.push_back({indices[e], values[e]});
      std::ranges::sort(entries, {}, &Entry::index);
      for (Index e = line.begin; const Entry& entry : entries) {
        indices[e] = entry.index;
        values[e++] = entry.value;
      }
    }
  }

  // Adds the lines' outer products to this band of rows of the lower triangle.
  void add_products(Range band, Matrix& out) const {
    const std::int32_t* const index = indices.data();
    const double* const value = values.data();
    for (Index i = 0; i < lines(); ++i) {
      const Index first = starts[i], end = starts[i + 1];
      Index a = std::lower_bound(index + first, index + end, band.begin) - index;
      for (; a < end && index[a] < band.end; ++a) {
        double* const row = out.row(index[a]).data();
        const double factor = value[a];
#pragma GCC unroll 4
        for (Index b = first; b <= a; ++b) row[index[b]] += factor * value[b];
      }
    }
  }
};

// The lower triangle of the sum over `count` lines of factor(i)^2 line(i)^T line(i).
template <class Reader, class Factor>
Matrix sum_outer_products(Index count, Index order, Reader& reader, const Factor& factor) {
  Matrix partial = zeros(order, order), total;
  Batch batch;
  double partial_pairs = 0;
  for (Index next = 0, partial_lines = 0; next < count;) {
    // Short running sums round less, but flushing them costs a pass over the matrix.
    if (partial_lines >= kBatchLines && partial_pairs > 4.0 * partial.size()) {
      if (total.size() == 0) total = zeros(order, order);
      for_each_index_block(order, 16.0 * order, [&](Range rows) {
        for (Index i = rows.begin; i < rows.end; ++i) {
          total.row(i).head(i + 1) += partial.row(i).head(i + 1);
          partial.row(i).head(i + 1).setZero();
        }
      });
      partial_pairs = partial_lines = 0;
    }
    double pairs = 0;
    for (batch.clear();
         next < count && batch.lines() < kBatchLines && batch.starts.back() < kBatchEntries;
         ++next) {
      const Line<double> line = reader(next);
      batch.append(line, factor(next));
      pairs += 0.5 * line.size * line.size;
    }
    partial_pairs += pairs;
    partial_lines += batch.lines();

    const int num_threads = choose_thread_count(kPairCost * pairs);
    const Range lines{0, batch.lines()};
    parallel_for(lines.subrange_count(kSortLinesPerTask), num_threads,
                 [&](Index i) { batch.sort(lines.subrange(i, kSortLinesPerTask)); });
    // Narrow bands stay in cache, but each searches every line.
    const Index band_count = std::max<Index>(
        num_threads > 1 ? 2 * num_threads : 1,
        std::min(partial.size() / kOuterProductBandSize, batch.starts.back() / lines.size() / 4));
    const auto boundary = [&](Index i) {
      return std::lround(order * std::sqrt(1.0 * i / band_count));
    };
    parallel_for(band_count, num_threads,
                 [&](Index i) { batch.add_products({boundary(i), boundary(i + 1)}, partial); });
  }
  if (total.size() > 0) partial += total;
  return partial;
}

// The same over the rows of x - shift, or over its columns.
template <class Factor>
Matrix sum_outer_products(const CenteredMatrix& z, bool over_rows, const Factor& factor) {
  const CompressedMatrix& x = z.x();
  if (over_rows == x.is_csr) {
    LineReader<double> reader(z);
    return sum_outer_products(x.lines, x.length, reader, factor);
  }
  const Transposed reader(z);
  return sum_outer_products(x.length, x.lines, reader, factor);
}

// Sets both (i, j) and (j, i) to entry(i, j), for j <= i.
template <class Formula>
void make_symmetric(Matrix& matrix, const Formula& entry) {
  const Range range{0, matrix.rows()};
  const int num_threads = choose_thread_count(kTransposeCost * matrix.size());
  parallel_for(range.subrange_count(kMirrorTileOrder), num_threads, [&](Index task) {
    const Range rows = range.subrange(task, kMirrorTileOrder);
    for_each_subrange({0, rows.end}, kMirrorTileOrder, [&](Range cols) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        for (Index j = cols.begin; j < std::min(cols.end, i + 1); ++j) {
          matrix(i, j) = matrix(j, i) = entry(i, j);
        }
      }
    });
  });
}

}  // namespace

Scatter compute_scatter(const CompressedMatrix& x, const Grouping& grouping, bool diagonal) {
  const CenteredMatrix z = CenteredMatrix::from_class_means(x, grouping);
  Scatter s{z.counts(), z.shifts() + z.remainders(), {}, z.sum_of_squares()};
  // A shift is never much smaller than its remainder, so this is the rounding error of their sum.
  s.offsets = (z.shifts() - s.origins) + z.remainders();
  if (diagonal) return s;

  Matrix within =
      sum_outer_products(z, true, [&](Index i) { return std::sqrt(grouping.weight(i)); });
  const Matrix weighted = -(z.counts().asDiagonal() * z.remainders());
  add_product(weighted.transpose(), z.remainders(), within);
  make_symmetric(within,
                 [&](Index i, Index j) { return i == j ? z.sum_of_squares()[i] : within(i, j); });
  s.within = std::move(within);
  return s;
}

// With r the scaled remainder and a, b two scaled rows of x - shift,
// (a - r).(b - r) = a.b - (a - r).r - (b - r).r - r.r.
Matrix compute_gram(const CompressedMatrix& x, bool is_centered, const double* weights,
                    const double* scales) {
  const Grouping grouping{.weights = weights};
  const CenteredMatrix z =
      is_centered ? CenteredMatrix::from_class_means(x, grouping) : CenteredMatrix(x, grouping);
  const Row factors = copy_or_ones(scales, x.cols()),
            sqrt_weights = copy_or_ones(weights, x.rows()).cwiseSqrt();
  Matrix products = sum_outer_products(z, false, [&](Index j) { return factors[j]; });

  const Row remainder = z.remainders().cwiseProduct(factors);
  const Row axis = remainder.cwiseProduct(factors);
  Matrix corrections(x.rows(), 1);
  project<double>(z, make_view(axis.transpose()), corrections);
  corrections.array() += remainder.squaredNorm() / 2;
  make_symmetric(products, [&](Index i, Index j) {
    return sqrt_weights[i] * sqrt_weights[j] *
           (products(i, j) - corrections(i, 0) - corrections(j, 0));
  });
  return products;
}

}  // namespace gramian::sparse
