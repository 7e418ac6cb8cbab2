#include "samples.hpp"

#include "runtime/pool.hpp"

namespace gramian::check {
namespace {

double level(double r) { return std::floor(128 * (r + 1)); }

template <class Stored>
void visit_stored(const DataKind& kind, const Matrix& values, bool is_column_major,
                  const std::function<void(const View&)>& visit) {
  const Index rows = values.rows(), cols = values.cols(), size = sizeof(Stored);
  const Index row_step = is_column_major ? 1 : cols, col_step = is_column_major ? rows : 1;
  std::vector<Stored> stored(values.size());
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) {
      stored[i * row_step + j * col_step] = static_cast<Stored>(values(i, j));
    }
  }
  const auto* data = reinterpret_cast<const std::byte*>(stored.data());
  for (const int num_threads : {1, 3}) {
    set_thread_count(num_threads);
    visit({data, kind.type, rows, cols, row_step * size, col_step * size});
  }
}

}  // namespace

std::vector<Shape> make_edge_shapes() {
  std::vector<Index> sides = {1, 2};
  for (const Index edge : {4, 6, 8, 12, 16, 24, 32, 48, 64}) {
    for (Index side = std::max(edge - 1, sides.back() + 1); side <= edge + 1; ++side) {
      sides.push_back(side);
    }
  }
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    shapes.push_back({sides[i], sides[(i + 11) % sides.size()]});
  }
  for (const Index step : {-1, 0, 1}) {
    for (const Index chunk : {240, 256, 480, 960, 1024}) shapes.push_back({8 + step, chunk + step});
    for (const Index block : {144, 288}) shapes.push_back({block + step, 4 + step});
  }
  // Enough work for three threads, which split the depth of one and the order of the other.
  shapes.insert(shapes.end(), {{33, 4001}, {291, 170}});
  return shapes;
}

std::vector<DataKind> make_data_kinds() {
  return {
      {"float64", ScalarType::f64, 1, [](double r) { return 5 + r; }, false},
      {"float32", ScalarType::f32, 1, [](double r) -> double { return static_cast<float>(5 + r); },
       false},
      {"uint8", ScalarType::u8, 128, level, true},
      {"int8", ScalarType::i8, 128, [](double r) { return level(r) - 128; }, true},
      {"integer-valued float32", ScalarType::f32, 128, level, true},
      {"float32 / 255", ScalarType::f32, 0.5,
       [](double r) -> double { return static_cast<float>(level(r)) / 255; }, true},
      {"float64 * (1 / 255)", ScalarType::f64, 0.5, [](double r) { return level(r) * (1.0 / 255); },
       true},
  };
}

Matrix random_values(const DataKind& kind, Index rows, Index cols) {
  return tabulate(rows, cols, [&](Index, Index) { return kind.value(random_number()); });
}

void for_each_configuration(const DataKind& kind, const Matrix& values,
                            const std::function<void(const View&)>& visit) {
  const auto store = kind.type == ScalarType::u8    ? visit_stored<std::uint8_t>
                     : kind.type == ScalarType::i8  ? visit_stored<std::int8_t>
                     : kind.type == ScalarType::f32 ? visit_stored<float>
                                                    : visit_stored<double>;
  for (const bool is_column_major : {false, true}) {
    begin_case(std::to_string(values.rows()) + " x " + std::to_string(values.cols()) + " " +
               kind.name + (is_column_major ? " column-major" : " row-major"));
    store(kind, values, is_column_major, visit);
  }
}

std::vector<Index> make_labels(Index rows, Index class_count) {
  std::vector<Index> labels(rows);
  for (Index i = 0; i < rows; ++i) labels[i] = i * 2 / 5 % class_count;
  return labels;
}

std::vector<double> make_weights(Index rows) {
  std::vector<double> weights(rows);
  for (Index i = 0; i < rows; ++i) weights[i] = i % 7 == 6 ? 0 : 1 + random_number() / 2;
  return weights;
}

}  // namespace gramian::check
