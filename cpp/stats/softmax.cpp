#include "stats/softmax.hpp"

#include "kernels/row_blocks.hpp"

namespace gramian {

template <class T>
void apply_softmax(RefOf<T> scores, bool logarithm) {
  const Index k = scores.cols();
  for_each_row_block(scores.rows(), std::max(kMaxLanes, kSoftmaxBlockSize / k), kExpCost * k,
                     [&](Range rows) {
                       auto block = scores.middleRows(rows.begin, rows.size());
                       Indices max_index(rows.size());
                       for (Index i = 0; i < rows.size(); ++i) {
                         max_index[i] = argmax(&block(i, 0), k);
                         block.row(i).array() -= T{block(i, max_index[i])};
                       }
                       MatrixOf<T> exponentials(rows.size(), k);
                       RowOf<T>::Map(exponentials.data(), exponentials.size()) =
                           RowOf<T>::Map(block.data(), block.size()).array().exp();
                       for (Index i = 0; i < rows.size(); ++i) {
                         exponentials(i, max_index[i]) = 0;  // log1p needs the sum without this 1
                         const T tail_sum = exponentials.row(i).sum();
                         exponentials(i, max_index[i]) = 1;
                         if (logarithm) {
                           block.row(i).array() -= std::log1p(tail_sum);
                         } else {
                           block.row(i) = exponentials.row(i) / (1 + tail_sum);
                         }
                       }
                     });
}

template void apply_softmax(RefOf<float>, bool);
template void apply_softmax(Ref, bool);

}  // namespace gramian
