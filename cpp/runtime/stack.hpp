// The kernels and Eigen keep buffers on the stack, and a caller's stack may be of any size.
#pragma once

#include "runtime/pool.hpp"

namespace gramian {

// Runs `work` on this thread if enough stack remains, and otherwise on a new thread. Exceptions,
// interrupts and the caller's thread limit behave the same in both cases.
void run_with_sufficient_stack(Callback<> work);

}  // namespace gramian
