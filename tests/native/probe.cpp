// Prints the kernel that gramian would choose on this CPU.
#include <cstdio>

#include "runtime/cpu.hpp"

int main() { std::puts(gramian::runnable_kernels().front().c_str()); }
