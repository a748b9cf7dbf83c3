#include <lvzoo/train/store/code_identity.h>

#include <elf.h>
#include <fmt/format.h>
#include <link.h>
#include <zlib.h>

#include <fstream>
#include <set>
#include <vector>

namespace lvzoo {
namespace {

constexpr const char* kUnrecorded = "unrecorded";
constexpr const char* kThisProgram = "/proc/self/exe";

constexpr const char* kBySources = "python";

bool by_sources = false;

class ElfFile {
 public:
  explicit ElfFile(const std::string& path) : file_(path, std::ios::binary) {
    Elf64_Ehdr header{};
    if (!read(0, &header, sizeof(header))) return;  // such as the kernel's vDSO, which is no file
    sections_.resize(header.e_shnum);
    if (!read(header.e_shoff, sections_.data(), sections_.size() * sizeof(Elf64_Shdr))) sections_.clear();
  }

  // The sections of this type that are loaded into memory, end to end.
  std::string loaded(Elf64_Word type) {
    std::string bytes;
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type != type || (section.sh_flags & SHF_ALLOC) == 0) continue;
      bytes.resize(bytes.size() + section.sh_size);
      read(section.sh_offset, bytes.data() + bytes.size() - section.sh_size, section.sh_size);
    }
    return bytes;
  }

 private:
  bool read(uint64_t offset, void* to, size_t size) {
    return file_.seekg(static_cast<std::streamoff>(offset))
        .read(static_cast<char*>(to), static_cast<std::streamsize>(size))
        .good();
  }

  std::ifstream file_;
  std::vector<Elf64_Shdr> sections_;
};

std::string digest_of_loaded_code() {
  std::set<std::string> paths{kThisProgram};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* found) {
        static_cast<std::set<std::string>*>(found)->insert(object->dlpi_name);
        return 0;
      },
      &paths);
  uLong cyclic = 0;
  uLong summed = 0;
  for (const std::string& path : paths) {
    ElfFile file(path);
    // A library that defines or uses something of ours has our mangled namespace among its symbols' names.
    if (path != kThisProgram && file.loaded(SHT_STRTAB).find("N5lvzoo") == std::string::npos) continue;
    const std::string code = file.loaded(SHT_PROGBITS);
    const auto* bytes = reinterpret_cast<const Bytef*>(code.data());
    cyclic ^= crc32_z(0, bytes, code.size());
    summed ^= adler32_z(1, bytes, code.size());
  }
  return fmt::format("{:08x}{:08x}", cyclic, summed);
}

}  // namespace

const std::string& code_identity() {
  static const std::string identity = source_digest() + (by_sources ? kBySources : digest_of_loaded_code());
  return identity;
}

void identify_by_sources() { by_sources = true; }

bool last_trained_by_this_code(const std::string& stored) {
  const std::string last = stored.substr(stored.rfind('+') + 1);
  return last == code_identity() || (last.starts_with(source_digest()) && (by_sources || last.ends_with(kBySources)));
}

bool began_in_unrecorded_build(const std::string& stored) { return stored.empty() || stored.starts_with(kUnrecorded); }

std::string with_this_code(const std::string& stored) {
  return last_trained_by_this_code(stored) ? stored : (stored.empty() ? kUnrecorded : stored) + "+" + code_identity();
}

}  // namespace lvzoo
