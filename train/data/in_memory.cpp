#include <lvzoo/core/error.h>
#include <lvzoo/train/data/in_memory.h>
#include <lvzoo/train/data/parsing/messages.h>

#include <fmt/format.h>

#include <map>
#include <mutex>

namespace lvzoo {
namespace {

std::mutex held_mutex;
std::map<std::string, const InMemory*> held_by_name;

Dataset checked(Dataset data, const std::string& name, const ReadOptions& options) {
  if (data.size() == 0) refuse(name, 1, kNoExamples);
  const Modality as_table = options.for_table().modality.value_or(data.modality);
  const bool suits_table =
      data.modality == as_table || (as_table.values == ValueKind::Mixed && as_table.layout == data.modality.layout &&
                                    !has_vocabulary(data.modality));
  if (options.modality.value_or(data.modality) != data.modality && !suits_table)
    refuse(name, 1,
           fmt::format("this is {}, but the model reads {}", name_of(data.modality), name_of(*options.modality)));
  if (options.width.value_or(data.width) != data.width) refuse_width(name, 1, data.width, *options.width);
  if (!options.allows_missing && data.missing_values() > 0)
    refuse(name, 1, "a value is missing" + std::string(kCannotSumOut));
  data.name = name;
  return data;
}

}  // namespace

InMemory::InMemory(Dataset data, const std::string& label)
    : InMemory([data = std::move(data)](const std::string& name,
                                        const ReadOptions& options) { return checked(data, name, options); },
               label) {}

InMemory::InMemory(Reader read, const std::string& label) : read_(std::move(read)), name_(fmt::format("<{}>", label)) {
  const std::scoped_lock lock(held_mutex);
  for (int copy = 2; !held_by_name.emplace(name_, this).second; ++copy) name_ = fmt::format("<{} {}>", label, copy);
}

InMemory::~InMemory() {
  const std::scoped_lock lock(held_mutex);
  held_by_name.erase(name_);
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
  return data.read_(source, options);
}

}  // namespace lvzoo
