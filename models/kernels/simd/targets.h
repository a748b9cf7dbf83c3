// Included before Highway. Every loop is compiled once for each remaining target: the baseline, AVX2, AVX-512 and NEON.
#pragma once

#define HWY_DISABLED_TARGETS                                                                                   \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON_BF16 | HWY_SVE | \
   HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
