#include <lvzoo/core/error.h>
#include <lvzoo/train/data/parsing/json.h>
#include <lvzoo/train/data/parsing/messages.h>
#include <lvzoo/train/store/safetensors.h>

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <limits>
#include <optional>
#include <stdexcept>

namespace lvzoo {
namespace {

using nlohmann::json;

constexpr size_t kLengthBytes = 8;
constexpr const char* kMetadataKey = "__metadata__";
// Both the key and the value announce the checksum, so damage to either cannot pass for a file that has none.
constexpr const char* kChecksumKey = "lvzoo_checksum";
constexpr std::string_view kChecksumPrefix = "lvzoo-crc32:";

// 0 for a type that is not supported.
size_t item_bytes(const std::string& dtype) {
  if (dtype == "F64" || dtype == "I64") return 8;
  if (dtype == "F32" || dtype == "I32") return 4;
  return dtype == "U8" || dtype == "BOOL" ? 1 : 0;
}

// Empty if the type is not supported, or the shape is negative or overflows.
std::optional<uint64_t> expected_bytes(const RawTensor& tensor) {
  auto bytes = static_cast<int64_t>(item_bytes(tensor.dtype));
  if (bytes == 0) return std::nullopt;
  for (const int64_t extent : tensor.shape) {
    if (extent < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) return std::nullopt;
  }
  return std::ranges::count(tensor.shape, 0) > 0 ? 0 : bytes;
}

std::string little_endian(uint64_t value) {
  std::string bytes;
  for (size_t i = 0; i < kLengthBytes; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

// Of the contents and not of the file, so that another tool may lay the same tensors out differently.
std::string checksum(const Safetensors& contents) {
  uLong crc = 0;
  const auto add_field = [&crc](const std::string& field) {
    for (const std::string length = little_endian(field.size()); const std::string* part : {&length, &field}) {
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(part->data()), part->size());
    }
  };
  add_field(little_endian(contents.tensors.size()));
  for (const auto& [name, tensor] : contents.tensors) {
    std::string shape;
    for (const int64_t extent : tensor.shape) shape += little_endian(extent);
    add_field(name);
    add_field(tensor.dtype);
    add_field(shape);
    add_field(tensor.bytes);
  }
  for (const auto& [key, value] : contents.metadata) {
    add_field(key);
    add_field(value);
  }
  return fmt::format("{}{:08x}", kChecksumPrefix, crc);
}

class Parser {
 public:
  Parser(std::string_view bytes, const std::string& name) : rest_(bytes), name_(name) {}

  Safetensors parse() {
    const json header = take_header();
    for (auto entry = header.begin(); entry != header.end(); ++entry) {
      entry.key() == kMetadataKey ? read_metadata(entry.value()) : read_entry(entry.key(), entry.value());
    }
    read_data();
    verify_checksum();
    return std::move(contents_);
  }

 private:
  struct Placement {
    uint64_t start;
    uint64_t end;
    std::string tensor;
  };

  [[noreturn]] void fail(const std::string& cause) const { throw InputError(fmt::format("{}: {}", name_, cause)); }

  json take_header() {
    if (rest_.size() < kLengthBytes) fail("the file is truncated: it is too short to be safetensors");
    uint64_t length = 0;
    for (size_t i = 0; i < kLengthBytes; ++i) length |= uint64_t{static_cast<uint8_t>(rest_[i])} << (8 * i);
    rest_.remove_prefix(kLengthBytes);
    if (length > rest_.size()) fail("the file is truncated, or is not safetensors: its header runs past its end");
    json header = JsonText{rest_.substr(0, length), name_}.parse<json>();
    if (!header.is_object()) fail("the header is malformed: it is not a JSON object");
    rest_.remove_prefix(length);
    return header;
  }

  void read_metadata(const json& metadata) {
    if (!metadata.is_object() && !metadata.is_null()) fail("the metadata is malformed: it is not a JSON object");
    for (auto entry = metadata.begin(); entry != metadata.end(); ++entry) {
      if (!entry->is_string()) fail("the metadata is malformed: " + excerpt(entry.key()) + " is not a string");
      contents_.metadata[entry.key()] = entry->get<std::string>();
    }
  }

  std::vector<int64_t> read_counts(const std::string& tensor, const json& entry, const char* key) const {
    const auto is_count = [](const json& item) {
      return item.is_number_unsigned() && item.get<uint64_t>() <= std::numeric_limits<int64_t>::max();
    };
    const auto list = entry.find(key);
    if (list == entry.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_count)) {
      fail(fmt::format("tensor {} has a malformed {}", excerpt(tensor), key));
    }
    return list->get<std::vector<int64_t>>();
  }

  void read_entry(const std::string& name, const json& entry) {
    RawTensor& tensor = contents_.tensors[name];
    const auto dtype = entry.find("dtype");
    if (dtype != entry.end() && dtype->is_string()) tensor.dtype = dtype->get<std::string>();
    if (item_bytes(tensor.dtype) == 0) {
      fail(fmt::format("tensor {} has type {}, not F32, F64, I32, I64, U8 or BOOL", excerpt(name),
                       excerpt(tensor.dtype)));
    }
    tensor.shape = read_counts(name, entry, "shape");
    const std::vector<int64_t> offsets = read_counts(name, entry, "data_offsets");
    if (offsets.size() != 2 || offsets[0] > offsets[1] ||
        expected_bytes(tensor) != static_cast<uint64_t>(offsets[1] - offsets[0])) {
      fail("tensor " + excerpt(name) + " is malformed: its shape and its size disagree");
    }
    placements_.push_back({static_cast<uint64_t>(offsets[0]), static_cast<uint64_t>(offsets[1]), name});
  }

  // Tensors tile the data exactly, so they never take more memory than the file does.
  void read_data() {
    std::ranges::sort(placements_, {}, [](const Placement& place) { return std::pair(place.start, place.end); });
    uint64_t covered = 0;
    for (const auto& [start, end, tensor] : placements_) {
      if (start != covered) fail("tensor " + excerpt(tensor) + " is malformed: it overlaps another or leaves a gap");
      if (end > rest_.size()) fail("the file is truncated inside tensor " + excerpt(tensor));
      contents_.tensors[tensor].bytes = rest_.substr(start, end - start);
      covered = end;
    }
    if (covered != rest_.size()) fail("the file has been altered: bytes follow its last tensor");
  }

  void verify_checksum() {
    const auto stored = contents_.metadata.extract(kChecksumKey);
    const auto is_checksum = [](const auto& entry) { return entry.second.starts_with(kChecksumPrefix); };
    if (stored ? stored.mapped() != checksum(contents_) : std::ranges::any_of(contents_.metadata, is_checksum)) {
      fail("the file has been altered or damaged: its checksum does not match");
    }
  }

  std::string_view rest_;
  std::string_view name_;
  Safetensors contents_;
  std::vector<Placement> placements_;
};

}  // namespace

std::string serialize_safetensors(const Safetensors& contents) {
  if (contents.metadata.contains(kChecksumKey) || contents.tensors.contains(kMetadataKey)) {
    throw std::invalid_argument("safetensors contents use a reserved name");
  }
  json header;
  header[kMetadataKey] = contents.metadata;
  header[kMetadataKey][kChecksumKey] = checksum(contents);

  // The widest types come first, so that every tensor is aligned for readers that map the file.
  std::vector<const std::pair<const std::string, RawTensor>*> order;
  order.reserve(contents.tensors.size());
  for (const auto& entry : contents.tensors) order.push_back(&entry);
  std::ranges::stable_sort(order, std::greater{}, [](const auto* entry) { return item_bytes(entry->second.dtype); });
  size_t offset = 0;
  for (const auto* entry : order) {
    const auto& [name, tensor] = *entry;
    if (expected_bytes(tensor) != tensor.bytes.size()) {
      throw std::invalid_argument("the type, shape and bytes of tensor " + name + " disagree");
    }
    header[name] = {
        {"dtype", tensor.dtype}, {"shape", tensor.shape}, {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
  }

  std::string text = header.dump();
  text.resize((text.size() + kLengthBytes - 1) / kLengthBytes * kLengthBytes, ' ');
  std::string bytes = little_endian(text.size()) + text;
  bytes.reserve(bytes.size() + offset);
  for (const auto* entry : order) bytes += entry->second.bytes;
  return bytes;
}

Safetensors parse_safetensors(std::string_view bytes, const std::string& name) { return Parser(bytes, name).parse(); }

}  // namespace lvzoo
