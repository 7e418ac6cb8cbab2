// Included before every AVX-512 source. GCC 12 warns about the vectors that its own intrinsics
// leave undefined on purpose; this silences those lines and no others.
#pragma once

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
