// Detects which kernels this CPU and operating system support. Compiled without any instruction-set
// flag; each test mirrors that kernel's flags in cmake/core.cmake.
#pragma once

#include <string>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace gramian {

#if defined(__x86_64__)
// The result of the CPUID instruction. __builtin_cpu_supports always returns false under Zig.
struct Cpuid {
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;  // stay zero if the CPU has no such leaf
  Cpuid(unsigned leaf, unsigned subleaf) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }
};

inline bool has_all_bits(unsigned bits, unsigned required_bits) {
  return (bits & required_bits) == required_bits;
}

// XCR0 bits: the register sets that the operating system saves on a context switch.
constexpr unsigned kAvxRegisters = 0x06, kAvx512Registers = 0xe6;

inline unsigned read_xcr0() {
  if (!has_all_bits(Cpuid(1, 0).ecx, bit_OSXSAVE)) return 0;
  unsigned low = 0, high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
#ifdef __APPLE__
  if (has_all_bits(low, kAvxRegisters)) low |= kAvx512Registers;  // macOS enables them on first use
#endif
  return low;
}
#endif

// Fastest first.
inline std::vector<std::string> runnable_kernels() {
  std::vector<std::string> kernels;
#if defined(__x86_64__)
  const Cpuid basic(1, 0), extended(7, 0);
  const bool avx2 = has_all_bits(read_xcr0(), kAvxRegisters) &&
                    has_all_bits(basic.ecx, bit_AVX | bit_FMA | bit_F16C) &&
                    has_all_bits(extended.ebx, bit_AVX2);
  if (avx2 && has_all_bits(read_xcr0(), kAvx512Registers) &&
      has_all_bits(extended.ebx, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL) &&
      has_all_bits(extended.ecx, bit_AVX512VNNI)) {
    kernels.emplace_back("avx512");
  }
  // extended.eax is the last subleaf that the CPU has.
  if (avx2 && extended.eax >= 1 && has_all_bits(Cpuid(7, 1).eax, bit_AVXVNNI)) {
    kernels.emplace_back("avx2vnni");
  }
  if (avx2) kernels.emplace_back("avx2");
#elif defined(__aarch64__) && defined(__linux__)
  const auto required_bits = HWCAP_ASIMDDP | HWCAP_ATOMICS;  // Armv8.2 code may use the atomics
  if ((getauxval(AT_HWCAP) & required_bits) == required_bits) kernels.emplace_back("neon");
#elif defined(__aarch64__) && defined(__APPLE__)
  kernels.emplace_back("neon");  // every Arm Mac has the dot product
#endif
  kernels.emplace_back("portable");
  return kernels;
}

}  // namespace gramian
