// Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw 2011). Counter 16 b + j gives elements 32 b + j and
// 32 b + 16 + j, whatever the vector width, each as (top 23 bits + 1/2) / 2^23.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

constexpr int64_t half_block = noise_block / 2;
constexpr hn::CappedTag<uint32_t, half_block> words;
constexpr hn::RebindToFloat<decltype(words)> reals;
constexpr int64_t word_lanes = hn::MaxLanes(words);
constexpr int64_t word_vectors = half_block / word_lanes;
using Words = hn::Vec<decltype(words)>;

struct Counters {
  Words low[word_vectors], high[word_vectors];
};

template <int... Rotations>
HWY_INLINE void mix(Counters& block, uint32_t low_key, uint32_t high_key) {
  for (int64_t i = 0; i < word_vectors; ++i) {
    Words& low = block.low[i];
    Words& high = block.high[i];
    ((low = hn::Add(low, high), high = hn::Xor(hn::RotateRight<32 - Rotations>(high), low)), ...);
    low = hn::Add(low, hn::Set(words, low_key));
    high = hn::Add(high, hn::Set(words, high_key));
  }
}

HWY_INLINE void store_uniform(Words bits, float* out) {
  const auto top = hn::ConvertTo(reals, hn::BitCast(hn::RebindToSigned<decltype(words)>(), hn::ShiftRight<9>(bits)));
  hn::StoreU(hn::MulAdd(top, hn::Set(reals, 0x1p-23F), hn::Set(reals, 0x1p-24F)), reals, out);
}

HWY_INLINE void fill_block(uint64_t key, uint64_t counter, float* out) {
  const auto first = static_cast<uint32_t>(key);
  const auto second = static_cast<uint32_t>(key >> 32);
  const uint32_t parity = first ^ second ^ 0x1BD11BDAU;
  Counters block;
  for (int64_t i = 0; i < word_vectors; ++i) {
    block.low[i] = hn::Add(hn::Iota(words, 0), hn::Set(words, static_cast<uint32_t>(counter + i * word_lanes) + first));
    block.high[i] = hn::Set(words, static_cast<uint32_t>(counter >> 32) + second);
  }
  mix<13, 15, 26, 6>(block, second, parity + 1);
  mix<17, 29, 16, 24>(block, parity, first + 2);
  mix<13, 15, 26, 6>(block, first, second + 3);
  mix<17, 29, 16, 24>(block, second, parity + 4);
  mix<13, 15, 26, 6>(block, parity, first + 5);
  for (int64_t i = 0; i < word_vectors; ++i) {
    store_uniform(block.low[i], out + i * word_lanes);
    store_uniform(block.high[i], out + half_block + i * word_lanes);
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

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
