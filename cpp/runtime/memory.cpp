#include "runtime/memory.hpp"

#include <array>
#include <new>
#include <utility>

#include "runtime/platform.hpp"
#include "runtime/pool.hpp"

namespace gramian {
namespace {

constexpr Index kMaxCachedBytes = Index{4} << 20;

thread_local std::array<Scratch::Buffer, 3> cache;

}  // namespace

Matrix zeros(Index rows, Index cols) {
  Matrix result(rows, cols);
  platform::prefer_huge_pages(result.data(), result.size() * Index{sizeof(double)});
  // In blocks, since the page faults of a large matrix take long enough to need threads and Ctrl-C.
  constexpr Index kFillBlockSize = 1 << 18;
  constexpr double kPageFaultCost = 32;  // multiply-adds per value, as the system clears its page
  const Range range{0, result.size()};
  parallel_for(range.subrange_count(kFillBlockSize),
               choose_thread_count(kPageFaultCost * range.size()), [&](Index i) {
                 const Range subrange = range.subrange(i, kFillBlockSize);
                 std::fill_n(result.data() + subrange.begin, subrange.size(), 0.0);
               });
  return result;
}

Scratch::Scratch(Index bytes) {
  for (Buffer& cached : cache) {
    if (cached.data && cached.bytes >= bytes) {
      buffer_ = std::exchange(cached, {});
      return;
    }
  }
  buffer_.bytes = round_up(bytes + 1, kCacheLine);
  buffer_.data.reset(::operator new(buffer_.bytes, std::align_val_t{kCacheLine}));
  platform::prefer_huge_pages(buffer_.data.get(), buffer_.bytes);
}

Scratch::~Scratch() {
  Buffer& smallest = *std::ranges::min_element(cache, {}, &Buffer::bytes);
  if (smallest.bytes < buffer_.bytes && buffer_.bytes <= kMaxCachedBytes) {
    smallest = std::move(buffer_);
  }
}

}  // namespace gramian
