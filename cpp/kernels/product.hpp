// The general product, out += a b, threaded, with either operand centered as it is packed.
#pragma once

#include "kernels/deviations.hpp"
#include "kernels/parallel_sum.hpp"

namespace gramian {

// out += a(rows, :) b. Multiplies in T.
template <class T, class Out>
void add_product(const Deviations<T>& a, Range rows, const Deviations<T>& b, RefOf<Out> out);

// The same for Eigen matrices, blocks and transposes in float64.
template <class A, class B>
void add_product(const A& a, const B& b, Ref out) {
  add_product<double, double>(Deviations<double>(make_view(a)), {0, a.rows()},
                              Deviations<double>(make_view(b)), out);
}

template <class A, class B>
Matrix compute_product(const A& a, const B& b) {
  Matrix out = Matrix::Zero(a.rows(), b.cols());
  add_product(a, b, out);
  return out;
}

}  // namespace gramian
