// Conversion and validation of NumPy arrays. Every shape that the core relies on is checked here.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "kernels/deviations.hpp"

namespace gramian::bindings {

namespace py = pybind11;
using namespace py::literals;

using Array = py::array;
using OptionalArray = std::optional<Array>;

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline ScalarType get_scalar_type(const py::dtype& dtype) {
  const char kind = dtype.kind();
  const int log_size = std::countr_zero(static_cast<unsigned>(dtype.itemsize()));
  if (kind == 'b') return ScalarType::boolean;
  if ((kind == 'u' || kind == 'i') && log_size <= 3) {
    return static_cast<ScalarType>(static_cast<int>(ScalarType::u8) + 2 * log_size + (kind == 'i'));
  }
  // NumPy has no bfloat16 of its own. The scalar type's name is far cheaper to read than the
  // dtype's.
  if (kind == 'V' && dtype.itemsize() == 2 &&
      dtype.attr("type").attr("__name__").cast<std::string>() == "bfloat16") {
    return ScalarType::bf16;
  }
  require(kind == 'f' && dtype.itemsize() <= 8,
          "the array's dtype must be boolean, integer or floating point of at most 64 bits");
  return static_cast<ScalarType>(static_cast<int>(ScalarType::f16) + log_size - 1);
}

// A one-dimensional array is one row.
inline View make_array_view(const Array& array) {
  require(array.ndim() == 1 || array.ndim() == 2, "the array must have 1 or 2 dimensions");
  const py::dtype dtype = array.dtype();
  const char foreign_byte_order = std::endian::native == std::endian::little ? '>' : '<';
  const py::ssize_t last = array.ndim() - 1;
  return {static_cast<const std::byte*>(array.data()),
          get_scalar_type(dtype),
          last ? array.shape(0) : 1,
          array.shape(last),
          last ? array.strides(0) : 0,
          array.strides(last),
          dtype.byteorder() == foreign_byte_order};
}

inline View make_row_view(const Array& array, Index length) {
  const View values = make_array_view(array);
  require(values.rows == 1 && values.cols == length,
          "a vector's length does not match the other arguments");
  return values;
}

inline Row read_vector(const Array& array, Index length) {
  return read_row(make_row_view(array, length), 0);
}

inline std::optional<Row> read_vector(const OptionalArray& array, Index length) {
  return array ? std::optional(read_vector(*array, length)) : std::nullopt;
}

template <class T>
bool is_contiguous_array(const Array& array) {
  return py::isinstance<py::array_t<T, py::array::c_style>>(array) &&
         reinterpret_cast<std::uintptr_t>(array.data()) % alignof(T) == 0;
}

// Null for None.
template <class T>
const T* get_contiguous_data(const OptionalArray& array, Index length) {
  if (!array) return nullptr;
  require(is_contiguous_array<T>(*array) && array->size() == length,
          "an array is not contiguous, or has an unexpected dtype or size");
  return static_cast<const T*>(array->data());
}

inline Grouping make_grouping(Index rows, const OptionalArray& labels, Index class_count,
                              const OptionalArray& weights) {
  const Grouping result{get_contiguous_data<Index>(labels, rows),
                        get_contiguous_data<double>(weights, rows), class_count};
  require(class_count > 0, "class_count must be positive");
  if (result.labels && rows > 0) {
    const auto [min_label, max_label] = std::ranges::minmax(std::span(result.labels, rows));
    require(min_label >= 0 && max_label < class_count, "labels must be in [0, class_count)");
  }
  return result;
}

enum class Layout { contiguous, contiguous_rows };

// Calls write(out) with a writable map of a float32 or float64 matrix.
template <class Write>
auto with_output(Array& array, Index rows, Index cols, const Write& write,
                 Layout layout = Layout::contiguous) {
  const View out = make_array_view(array);
  require(array.ndim() == 2 && out.rows == rows && out.cols == cols,
          "the shape of out does not match the result");
  const auto as = [&]<class T>(T) {
    constexpr Index size = sizeof(T);
    const bool is_strided =
        layout == Layout::contiguous_rows && out.as<T>() && out.col_stride == size;
    require(is_strided || is_contiguous_array<T>(array),
            "the output array must be contiguous float32 or float64");
    const Eigen::OuterStride<> stride(is_contiguous_array<T>(array) ? cols : out.row_stride / size);
    return write(
        RefOf<T>(MatrixOf<T>::Map(static_cast<T*>(array.mutable_data()), rows, cols, stride)));
  };
  return array.itemsize() == sizeof(float) ? as(float{}) : as(double{});
}

}  // namespace gramian::bindings
