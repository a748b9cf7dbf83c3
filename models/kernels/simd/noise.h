// Uniform noise from Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw 2011). Counter 16 b + j gives
// elements 32 b + j and 32 b + 16 + j, whatever the vector width, each as (top 23 bits + 1/2) / 2^23.
#pragma once

#include <cstdint>

namespace lvzoo::kernels::simd {

inline constexpr int64_t noise_block = 32;

// Writes out[begin, end). `begin` is a multiple of noise_block.
void fill_uniform(uint64_t key, int64_t begin, int64_t end, float* out);

}  // namespace lvzoo::kernels::simd
