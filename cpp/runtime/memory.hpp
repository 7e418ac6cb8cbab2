// Scratch memory. Page faults cost as much as a small product, so buffers are reused.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "runtime/matrix.hpp"

namespace gramian {

constexpr Index kCacheLine = 64;

// A zero matrix, on huge pages where the system has them.
Matrix zeros(Index rows, Index cols);

// Uninitialized, cache-aligned bytes from a small thread-local cache.
class Scratch {
 public:
  explicit Scratch(Index bytes);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  template <class T>
  T* as() const {
    return static_cast<T*>(buffer_.data.get());
  }

  struct Buffer {
    struct Free {
      void operator()(void* data) const { ::operator delete(data, std::align_val_t{kCacheLine}); }
    };
    std::unique_ptr<void, Free> data;
    Index bytes = 0;
  };

 private:
  Buffer buffer_;
};

}  // namespace gramian
