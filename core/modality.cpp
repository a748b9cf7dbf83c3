#include <lvzoo/core/error.h>
#include <lvzoo/core/modality.h>

#include <fmt/format.h>

namespace lvzoo {

std::vector<Modality> every_modality(const std::vector<DataLayout>& layouts) {
  std::vector<Modality> all{Modality::Text};
  for (const DataLayout layout : layouts) {
    for (size_t kind = 1; kind < kValueTraits.size(); ++kind) all.push_back({static_cast<ValueKind>(kind), layout});
  }
  std::erase_if(all, is_tensor);
  return all;
}

std::string name_of(Modality modality) {
  const ValueTraits& values = traits_of(modality.values);
  return has_vocabulary(modality) ? "text"
         : is_sequence(modality)  ? std::string(values.singular) + " sequences"
                                  : values.plural;
}

Modality modality_named(const std::string& name) {
  for (size_t kind = 0; kind < kValueTraits.size(); ++kind) {
    const auto values = static_cast<ValueKind>(kind);
    for (const Modality modality : {sequences_of(values), Modality{values}}) {
      if (name_of(modality) == name) return modality;
    }
  }
  throw InputError(fmt::format("unknown kind of data '{}'", name));
}

}  // namespace lvzoo
