#include "sparse/centered.hpp"

namespace gramian::sparse {
namespace {

template <class T>
T* ensure_size(std::vector<T>& buffer, Index size) {
  if (std::ssize(buffer) < size) buffer.resize(size);
  return buffer.data();
}

template <class T>
const T* read_values(const CompressedMatrix& x, Range entries, std::vector<T>& buffer) {
  const View stored = x.values.block({0, 1}, entries);
  return read_rows(stored, ensure_size(buffer, entries.size()), entries.size()).data;
}

}  // namespace

template <class T>
Line<T> LineReader<T>::operator()(Index i) {
  const Grouping& grouping = z_.grouping();
  if (x_.is_csr) {
    if (grouping.weight(i) == 0) return {nullptr, nullptr, 0};
    if (!z_.shifted_columns(grouping.label(i)).empty()) return shifted_row(i);
  } else if (z_.is_column_shifted(i) || z_.has_zero_weights()) {
    return shifted_column(i);
  }
  const Range entries = x_.line(i);
  return {read_indices(entries), read_values(x_, entries, values_), entries.size()};
}

template <class T>
const std::int32_t* LineReader<T>::read_indices(Range entries) {
  if (!x_.has_int64_indices) return static_cast<const std::int32_t*>(x_.indices) + entries.begin;
  const auto* wide = static_cast<const std::int64_t*>(x_.indices) + entries.begin;
  std::copy_n(wide, entries.size(), ensure_size(int32_indices_, entries.size()));
  return int32_indices_.data();
}

template <class T>
Line<T> LineReader<T>::shifted_row(Index i) {
  const Index label = z_.grouping().label(i);
  const std::vector<std::int32_t>& columns = z_.shifted_columns(label);
  const double* shift = z_.shifts().row(label).data();
  const Range entries = x_.line(i);
  const std::int32_t* stored_indices = read_indices(entries);
  const double* stored = read_values(x_, entries, double_values_);

  Index size = entries.size();
  std::int32_t* indices = ensure_size(indices_, size + std::ssize(columns));
  T* values = ensure_size(values_, size + std::ssize(columns));
  last_seen_.resize(x_.length, -1);
  for (Index e = 0; e < size; ++e) {
    const std::int32_t j = indices[e] = stored_indices[e];
    values[e] = static_cast<T>(stored[e] - shift[j]);
    last_seen_[j] = static_cast<std::int32_t>(i);
  }
  for (const std::int32_t j : columns) {
    if (last_seen_[j] == i) continue;
    indices[size] = j;
    values[size++] = static_cast<T>(-shift[j]);
  }
  return {indices, values, size};
}

template <class T>
Line<T> LineReader<T>::shifted_column(Index j) {
  const Grouping& grouping = z_.grouping();
  const Range entries = x_.line(j);
  const std::int32_t* stored_indices = read_indices(entries);
  const double* stored = read_values(x_, entries, double_values_);

  const Index max_size = z_.is_column_shifted(j) ? x_.length : entries.size();
  std::int32_t* indices = ensure_size(indices_, max_size);
  T* values = ensure_size(values_, max_size);
  Index size = 0;
  const auto shift = [&](Index i) { return z_.shifts()(grouping.label(i), j); };
  const auto append = [&](Index i, double value) {
    if (grouping.weight(i) == 0) return;
    indices[size] = static_cast<std::int32_t>(i);
    values[size++] = static_cast<T>(value - shift(i));
  };
  for (Index e = 0; e < entries.size(); ++e) append(stored_indices[e], stored[e]);
  if (z_.is_column_shifted(j)) {
    last_seen_.resize(x_.length, -1);
    for (Index e = 0; e < size; ++e) last_seen_[indices[e]] = static_cast<std::int32_t>(j);
    for (Index i = 0; i < x_.length && size < max_size; ++i) {
      if (last_seen_[i] != j && shift(i) != 0) append(i, 0);
    }
  }
  return {indices, values, size};
}

template class LineReader<float>;
template class LineReader<double>;

}  // namespace gramian::sparse
