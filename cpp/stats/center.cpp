#include "stats/center.hpp"

#include "kernels/row_blocks.hpp"

namespace gramian {

template <class T>
void center(const View& x, const ConstRef& origins, const ConstRef& offsets,
            const Grouping& grouping, RefOf<T> out) {
  const Deviations<T> z(x, origins, grouping);
  const T* const row_scales = z.sqrt_weights();
  MatrixOf<T> remainders = MatrixOf<T>::Zero(origins.rows(), round_up(x.cols, kPacketSize<T>));
  remainders.leftCols(x.cols) = compute_mean_remainder<T>(origins, offsets);
  for_each_row_block(x.rows, kPassRowsPerTask, kCopyCost * x.cols, [&](Range rows) {
    z.for_each_square(rows, {0, x.cols}, [&](const Square<T>& square, Index i, Index j) {
      unroll<kPacketSize<T>>([&](Index b) {
        if (i + b >= rows.end) return;
        Packet<T> row = psub(square.packet[b], load(&remainders(grouping.label(i + b), j)));
        if (grouping.weights) row = pmul(row, broadcast_scalar(row_scales[i + b]));
        store_lanes(&out(i + b, j), row, x.cols - j);
      });
    });
  });
}

Row compute_squared_norms(const View& x, const ConstRef& origins, const Grouping& grouping,
                          const Row& scales) {
  constexpr Index kTileOrder = kPacketSize<double>;
  const Deviations<double> z(x, origins, grouping);
  Row factors = Row::Zero(round_up(x.cols, kTileOrder)),
      norms = Row::Zero(round_up(x.rows, kTileOrder));
  factors.head(x.cols) = scales;
  for_each_row_block(x.rows, kPassRowsPerTask, kReadCost * x.cols, [&](Range rows) {
    z.for_each_square(
        rows, {0, x.cols},
        [factor = factors.data(), norm = norms.data()](Square<double> square, Index i, Index j) {
          for (Packet<double>& row : square.packet) {
            row = pmul(row, load(factor + j));
            row = pmul(row, row);
          }
          ptranspose(square);
          store(norm + i, padd(load(norm + i), sum_rows<double>(square)));
        });
  });
  return norms.head(x.rows);
}

template void center(const View&, const ConstRef&, const ConstRef&, const Grouping&, RefOf<float>);
template void center(const View&, const ConstRef&, const ConstRef&, const Grouping&, Ref);

}  // namespace gramian
