#include <lvzoo/core/error.h>
#include <lvzoo/train/data/formats/formats.h>
#include <lvzoo/train/data/in_memory.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <fmt/format.h>

#include <map>
#include <mutex>

namespace lvzoo {
namespace {

std::mutex held_mutex;
std::map<std::string, const InMemory*> held_by_name;

}  // namespace

InMemory::InMemory(Dataset data, const std::string& label) {
  read_ = [this, data = std::move(data)](const ReadOptions& options) {
    if (data.size() == 0) refuse(name_, 1, kNoExamples);
    if (options.modality.value_or(data.modality) != data.modality)
      refuse(name_, 1,
             fmt::format("this is {}, but the model reads {}", name_of(data.modality), name_of(*options.modality)));
    if (options.width.value_or(data.width) != data.width) refuse_width(name_, 1, data.width, *options.width);
    if (!options.allows_missing && data.missing_values() > 0)
      refuse(name_, 1, "a value is missing" + std::string(kCannotSumOut));
    Dataset named = data;
    named.name = name_;
    return named;
  };
  claim_name(label, "");
}

InMemory::InMemory(Contents contents, const std::string& label, const std::string& extension) {
  read_ = [this, contents = std::move(contents)](const ReadOptions& options) {
    Input input(name_, contents(options));
    return read_any_format(input, options);
  };
  claim_name(label, extension);
}

InMemory::~InMemory() {
  const std::scoped_lock lock(held_mutex);
  held_by_name.erase(name_);
}

void InMemory::claim_name(const std::string& label, const std::string& extension) {
  const std::scoped_lock lock(held_mutex);
  name_ = fmt::format("<{}>{}", label, extension);
  for (int copy = 2; !held_by_name.emplace(name_, this).second; ++copy)
    name_ = fmt::format("<{} {}>{}", label, copy, extension);
}

bool InMemory::is_name(const std::string& source) {
  return source.starts_with('<') && source.find('>') != std::string::npos;
}

Dataset InMemory::read(const std::string& source, const ReadOptions& options) {
  std::unique_lock lock(held_mutex);
  const auto held = held_by_name.find(source);
  if (held == held_by_name.end())
    throw InputError(
        fmt::format("{} was data in memory, which no run stores; give it again, as --data, --valid or --test", source));
  const InMemory& data = *held->second;
  lock.unlock();
  return data.read_(options);
}

}  // namespace lvzoo
