// Converts a small block of any array to contiguous rows of float or double.
#pragma once

#include "kernels/blocking.hpp"
#include "runtime/view.hpp"

namespace gramian {

template <class T>
struct RowBlock {
  const T* data;
  Index stride;
  const T* end;  // memory from any row's start up to here is readable

  static RowBlock in_place(const View& block) {
    const auto* data = reinterpret_cast<const T*>(block.data);
    const Index stride = block.row_stride / Index{sizeof(T)};
    return {data, stride, data + std::max<Index>(0, (block.rows - 1) * stride) + block.cols};
  }
};

// Points into `block` itself where it can, and otherwise into `scratch`, which holds its rows at
// the given stride, a multiple of the vector width.
template <class T>
RowBlock<T> read_rows(const View& block, T* scratch, Index stride);

// Row i of x, converted.
Row read_row(const View& x, Index i);

}  // namespace gramian
