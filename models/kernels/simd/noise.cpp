#include <lvzoo/models/kernels/simd/noise.h>
#include <lvzoo/models/kernels/simd/targets.h>

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE <lvzoo/models/kernels/simd/noise.cpp>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lvzoo::kernels::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr int64_t half_block = noise_block / 2;
constexpr hn::CappedTag<uint32_t, half_block> words;
constexpr hn::RebindToSigned<decltype(words)> integers;
constexpr hn::RebindToFloat<decltype(words)> reals;
constexpr int64_t width = hn::MaxLanes(words);
constexpr int64_t vectors = half_block / width;
using Words = hn::Vec<decltype(words)>;

struct Block {
  Words low[vectors], high[vectors];
};

template <int... Rotations>
HWY_INLINE void mix(Block& block, uint32_t low_key, uint32_t high_key) {
  for (int64_t i = 0; i < vectors; ++i) {
    Words& low = block.low[i];
    Words& high = block.high[i];
    ((low = hn::Add(low, high), high = hn::Xor(hn::RotateRight<32 - Rotations>(high), low)), ...);
    low = hn::Add(low, hn::Set(words, low_key));
    high = hn::Add(high, hn::Set(words, high_key));
  }
}

HWY_INLINE void store_uniform(Words bits, float* out) {
  const auto top = hn::ConvertTo(reals, hn::BitCast(integers, hn::ShiftRight<9>(bits)));
  hn::StoreU(hn::MulAdd(top, hn::Set(reals, 0x1p-23F), hn::Set(reals, 0x1p-24F)), reals, out);
}

HWY_INLINE void fill_block(uint64_t key, uint64_t counter, float* out) {
  const auto first = static_cast<uint32_t>(key);
  const auto second = static_cast<uint32_t>(key >> 32);
  const uint32_t parity = first ^ second ^ 0x1BD11BDAU;
  Block block;
  for (int64_t i = 0; i < vectors; ++i) {
    block.low[i] = hn::Add(hn::Iota(words, 0), hn::Set(words, static_cast<uint32_t>(counter + i * width) + first));
    block.high[i] = hn::Set(words, static_cast<uint32_t>(counter >> 32) + second);
  }
  mix<13, 15, 26, 6>(block, second, parity + 1);
  mix<17, 29, 16, 24>(block, parity, first + 2);
  mix<13, 15, 26, 6>(block, first, second + 3);
  mix<17, 29, 16, 24>(block, second, parity + 4);
  mix<13, 15, 26, 6>(block, parity, first + 5);
  for (int64_t i = 0; i < vectors; ++i) {
    store_uniform(block.low[i], out + i * width);
    store_uniform(block.high[i], out + half_block + i * width);
  }
}

void fill_uniform(uint64_t key, int64_t begin, int64_t end, float* out) {
  float last[noise_block];
  for (int64_t at = begin; at < end; at += noise_block) {
    const bool whole = at + noise_block <= end;
    fill_block(key, at / 2, whole ? out + at : last);
    if (!whole) std::copy_n(last, end - at, out + at);
  }
}

}  // namespace
}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lvzoo::kernels::simd {

HWY_EXPORT(fill_uniform);
void fill_uniform(uint64_t key, int64_t begin, int64_t end, float* out) {
  HWY_DYNAMIC_DISPATCH(fill_uniform)(key, begin, end, out);
}

}  // namespace lvzoo::kernels::simd
#endif
