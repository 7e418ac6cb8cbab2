#include "runtime/platform.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <system_error>
#include <utility>

#ifdef _WIN32
#define NOMINMAX 1
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>
#else
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#endif
#ifdef __linux__
#include <sys/syscall.h>
#endif

namespace gramian::platform {
namespace {

constexpr std::size_t kThreadStackSize = 4 << 20;  // address space: only touched pages cost memory

using Body = std::function<void()>;

// A thread's entry point, which takes ownership of its body.
template <class Result>
Result run_body(void* body) {
  (*std::unique_ptr<Body>(static_cast<Body*>(body)))();
  return {};
}

// create_thread() returns 0 or an error number. get_stack_limit() returns the lowest address of
// this thread's stack.
#ifdef _WIN32

int create_thread(Body* body) {
  const std::uintptr_t thread = _beginthreadex(nullptr, kThreadStackSize, run_body<unsigned>, body,
                                               STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
  if (thread == 0) return errno;
  CloseHandle(reinterpret_cast<HANDLE>(thread));
  return 0;
}

std::uintptr_t get_stack_limit() {
  ULONG_PTR low = 0, high = 0;
  GetCurrentThreadStackLimits(&low, &high);
  return low;
}

#else

int create_thread(Body* body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackSize);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, run_body<void*>, body);
  pthread_attr_destroy(&attributes);
  return error;
}

std::uintptr_t get_stack_limit() {
#if defined(__APPLE__)
  const auto top = reinterpret_cast<std::uintptr_t>(pthread_get_stackaddr_np(pthread_self()));
  return top - pthread_get_stacksize_np(pthread_self());
#elif defined(__linux__)
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return UINTPTR_MAX;
  void* low = nullptr;
  std::size_t size = 0, guard = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_getguardsize(&attributes, &guard);
  pthread_attr_destroy(&attributes);
  const std::uintptr_t top = reinterpret_cast<std::uintptr_t>(low) + size;
  // The main thread's stack grows up to RLIMIT_STACK, and musl reports only its current size.
  rlimit limit;
  if (guard == 0 && syscall(SYS_gettid) == getpid() && getrlimit(RLIMIT_STACK, &limit) == 0) {
    size = std::max<rlim_t>(size, std::min<rlim_t>(limit.rlim_cur, kThreadStackSize));
  }
  return top - size;
#else
  return UINTPTR_MAX;
#endif
}

#endif

}  // namespace

void start_thread(std::function<void()> body) {
  auto* const owned = new Body(std::move(body));
  if (const int error = create_thread(owned)) {
    delete owned;
    throw std::system_error(error, std::generic_category(), "cannot start a thread");
  }
}

std::size_t get_free_stack_bytes() {
  thread_local const std::uintptr_t limit = get_stack_limit();
  const auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  return frame > limit ? frame - limit : 0;
}

void call_in_forked_child([[maybe_unused]] void (*handler)()) {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, handler);
#endif
}

void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t kHugePageSize = 2 << 20;
  if (std::align(kHugePageSize, kHugePageSize, data, bytes)) {
    madvise(data, bytes / kHugePageSize * kHugePageSize, MADV_HUGEPAGE);
  }
#endif
}

}  // namespace gramian::platform
