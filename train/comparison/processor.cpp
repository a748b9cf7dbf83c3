#include <lvzoo/core/error.h>
#include <lvzoo/train/comparison/processor.h>

#include <fmt/ranges.h>

#include <fstream>
#include <regex>
#include <vector>

namespace lvzoo {

std::string processor_kind() {
  const std::regex identifying(R"((model name|cpu family|model|CPU implementer|CPU part)\s*: (.*))");
  std::ifstream description("/proc/cpuinfo");
  std::vector<std::string> fields;
  // An empty line ends the first core's description.
  for (std::string line; std::getline(description, line) && !line.empty();) {
    if (std::smatch field; std::regex_match(line, field, identifying))
      fields.push_back(field.str(1) + " " + field.str(2));
  }
  return fmt::to_string(fmt::join(fields, ", "));
}

void require_same_processor(const std::string& stored, const std::filesystem::path& folder) {
  if (stored.empty() || stored == processor_kind()) return;
  throw InputError(
      fmt::format("{} was timed on another kind of processor, so --max-seconds would give new runs another amount of "
                  "training. Continue on that kind, or start again in another --out\nThen: {}\nNow:  {}",
                  folder.string(), stored, processor_kind()));
}

}  // namespace lvzoo
