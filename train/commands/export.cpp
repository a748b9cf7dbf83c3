// `export --format tables`. TorchScript has a folder of its own.
#include <lvzoo/models/support/error.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>

namespace lvzoo {

Json export_tables(const Registry& registry, const std::filesystem::path& run) {
  const torch::NoGradGuard no_gradient;
  const Run opened = Run::open(registry, run, {{"precision", "float64"}});
  const std::optional<Json> tables = opened.model->tables();
  if (!tables)
    throw InputError(fmt::format("{} has no tables; export it as TorchScript instead", opened.recipe.model.name));
  Json all{{"model", opened.recipe.model.name}};
  if (has_vocabulary(opened.model->data().modality)) all.update(vocabulary_json(opened.vocabulary));
  if (!opened.recipe.model.emits_end) {
    if (const auto end = opened.vocabulary.end()) all["vocabulary"].erase(*end);
    all.erase("eos");
  }
  all.update(*tables);
  return all;
}

}  // namespace lvzoo
