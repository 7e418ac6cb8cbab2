#include "runtime/stack.hpp"

#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <memory>

#include "runtime/platform.hpp"

namespace gramian {
namespace {

// About three times what the deepest call uses, and under the 512 KB of a thread on macOS.
constexpr std::size_t kRequiredStackBytes = 384 << 10;

// Set by the waiting caller when it is interrupted.
thread_local const std::atomic<bool>* cancellation_flag = nullptr;

void throw_if_canceled() {
  if (*cancellation_flag) throw std::exception();
}

void run_on_new_thread(Callback<> work) {
  std::atomic<bool> is_canceled = false;
  const auto task = std::make_shared<std::packaged_task<void()>>([&, num_threads = thread_count()] {
    cancellation_flag = &is_canceled;
    set_interrupt_check(throw_if_canceled);
    limit_this_thread(num_threads);
    work();
  });
  std::future<void> completion = task->get_future();
  platform::start_thread([task] { (*task)(); });
  try {
    while (completion.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
      checkpoint();
  } catch (...) {
    is_canceled = true;
    completion.wait();  // the work refers to the caller's variables
    throw;
  }
  completion.get();
}

}  // namespace

void run_with_sufficient_stack(Callback<> work) {
  if (platform::get_free_stack_bytes() >= kRequiredStackBytes) return work();
  run_on_new_thread(work);
}

}  // namespace gramian
