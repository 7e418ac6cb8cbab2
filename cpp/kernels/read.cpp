#include "kernels/read.hpp"

#include "kernels/simd.hpp"

namespace gramian {
namespace {

// Compilers convert float16 one value at a time, and Eigen a vector at a time.
template <class T>
void convert_halves(const View& block, T* out, Index stride) {
  for (Index i = 0; i < block.rows; ++i) {
    const auto* row = reinterpret_cast<const Eigen::half*>(block.at(i, 0));
    RowOf<T>::Map(out + i * stride, block.cols) =
        RowOf<Eigen::half>::Map(row, block.cols).cast<float>().cast<T>();
  }
}

template <class T>
void convert(const View& block, T* out, Index stride) {
  if (block.as<Eigen::half>() && block.col_stride == sizeof(Eigen::half)) {
    return convert_halves(block, out, stride);
  }
  visit_scalar_type(block.type, [&]<class Stored>(Stored) {
    convert_rows<Stored>(block, out, stride, [](Stored value) { return static_cast<T>(value); });
  });
}

template <class T>
RowBlock<T> read_along_rows(const View& block, T* scratch, Index stride) {
  if (block.as<T>() && block.col_stride == sizeof(T)) return RowBlock<T>::in_place(block);
  convert(block, scratch, stride);
  return {scratch, stride, scratch + block.rows * stride};
}

// Reads a vector's width of columns at a time, and transposes them in registers.
template <class T>
[[gnu::flatten]] void read_along_columns(const View& block, T* out, Index stride) {
  constexpr Index kTileOrder = kPacketSize<T>;
  alignas(64) T scratch[kTileOrder * kMaxReadRows];
  for_each_subrange({0, block.cols}, kTileOrder, [&](Range cols) {
    const View strip = block.block({0, block.rows}, cols).transposed();
    const RowBlock<T> columns = read_along_rows(strip, scratch, kMaxReadRows);
    const T* column[kTileOrder];  // lanes past the edge repeat the last column
    unroll<kTileOrder>(
        [&](Index j) { column[j] = columns.data + std::min(j, strip.rows - 1) * columns.stride; });
    Index i = 0;
    for (; i + kTileOrder <= block.rows; i += kTileOrder) {
      Square<T> square;
      unroll<kTileOrder>([&](Index j) { square.packet[j] = load(column[j] + i); });
      ptranspose(square);
      store_square(out + i * stride + cols.begin, stride, square);
    }
    for (; i < block.rows; ++i) {
      unroll<kTileOrder>([&](Index j) { out[i * stride + cols.begin + j] = column[j][i]; });
    }
  });
}

}  // namespace

template <class T>
RowBlock<T> read_rows(const View& block, T* scratch, Index stride) {
  if (!block.is_column_major() || block.rows > kMaxReadRows) {
    return read_along_rows(block, scratch, stride);
  }
  read_along_columns(block, scratch, stride);
  return {scratch, stride, scratch + block.rows * stride};
}

template RowBlock<float> read_rows(const View&, float*, Index);
template RowBlock<double> read_rows(const View&, double*, Index);

Row read_row(const View& x, Index i) {
  Row row(x.cols);
  convert(x.block({i, i + 1}, {0, x.cols}), row.data(), x.cols);
  return row;
}

}  // namespace gramian
