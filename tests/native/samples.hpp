// Random data for every code path of the products, in boundary shapes.
#pragma once

#include <functional>
#include <vector>

#include "check.hpp"
#include "runtime/view.hpp"

namespace gramian::check {

// `order` is the size of a symmetric product, and `depth` its inner dimension.
struct Shape {
  Index order, depth;
};

// On both sides of every edge of a vector, tile, chunk and block, for vectors of 2 to 16 lanes.
std::vector<Shape> make_edge_shapes();

struct DataKind {
  const char* name;
  ScalarType type;
  double spread;            // about the largest distance of a value from the mean
  double (*value)(double);  // made from a number in [-1, 1)
  bool is_byte_encodable;   // can be multiplied exactly, as bytes

  // The relative error allowed in a sum. Integers are exact even when stored as float32.
  double tolerance() const {
    return type == ScalarType::f32 && spread < 128 ? kFloat32Tolerance : kFloat64Tolerance;
  }

  static constexpr double kFloat32Tolerance = 2e-6, kFloat64Tolerance = 1e-13;
};

std::vector<DataKind> make_data_kinds();

// Values that `kind` stores without rounding.
Matrix random_values(const DataKind& kind, Index rows, Index cols);

// Stores `values` in both layouts, and calls visit(view) on each with 1 and with 3 threads.
void for_each_configuration(const DataKind& kind, const Matrix& values,
                            const std::function<void(const View&)>& visit);

// Classes in short runs, and weights of which some are zero.
std::vector<Index> make_labels(Index rows, Index class_count);
std::vector<double> make_weights(Index rows);

}  // namespace gramian::check
