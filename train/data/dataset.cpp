#include <lvzoo/train/data/dataset.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

// 64-bit FNV-1a.
class Digest {
 public:
  void add_byte(uint8_t byte) { state_ = (state_ ^ byte) * 0x100000001B3; }
  void add_count(uint64_t count) {
    for (int shift = 0; shift < 64; shift += 8) add_byte(static_cast<uint8_t>(count >> shift));
  }
  std::string hex() const { return fmt::format("{:016x}", state_); }

 private:
  uint64_t state_ = 0xCBF29CE484222325;
};

// What a file lacks, such as labels, stays empty.
template <class Item>
void append_range(std::vector<Item>& to, const std::vector<Item>& from, int64_t start, int64_t end) {
  if (!from.empty()) to.insert(to.end(), from.begin() + start, from.begin() + end);
}

}  // namespace

Dataset Dataset::select(std::span<const int64_t> examples) const {
  Dataset chosen;
  chosen.name = name;
  chosen.modality = modality;
  chosen.labels.names = labels.names;
  chosen.width = width;
  chosen.image_width = image_width;
  chosen.grey = grey;
  chosen.words = words;
  chosen.tags.names = tags.names;
  chosen.levels.reserve(examples.size() * width);
  for (const int64_t i : examples) {
    chosen.lines.push_back(lines.at(i));
    append_range(chosen.labels.ids, labels.ids, i, i + 1);
    append_range(chosen.levels, levels, i * width, (i + 1) * width);
    if (!is_sequence(modality)) continue;
    append_range(chosen.tokens, tokens, offsets[i], offsets[i + 1]);
    append_range(chosen.tags.ids, tags.ids, offsets[i], offsets[i + 1]);
    append_range(chosen.brackets, brackets, i, i + 1);
    chosen.offsets.push_back(std::ssize(chosen.tokens));
  }
  return chosen;
}

std::string Dataset::hash() const {
  Digest digest;
  digest.add_count(size());
  digest.add_count(width);
  for (const uint8_t level : levels) digest.add_byte(level);
  for (const int64_t offset : offsets) digest.add_count(offset);
  for (const int32_t token : tokens) {
    for (const char byte : words[token]) digest.add_byte(byte);
    digest.add_byte(' ');
  }
  return digest.hex();
}

}  // namespace lvzoo
