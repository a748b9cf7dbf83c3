#include <lvzoo/core/error.h>
#include <lvzoo/train/commands/own_options.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/export/torchscript.h>
#include <lvzoo/train/queries/open_run.h>
#include <lvzoo/train/run/run.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/destination.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>

namespace lvzoo {

Json export_tables(const Registry& registry, const RunSource& run) {
  const torch::NoGradGuard no_gradient;
  const auto* held = std::get_if<TrainedRun>(&run);
  const bool is_ready = held != nullptr && held->model->tensor_options().dtype() == torch::kDouble;
  const Run opened = is_ready ? Run(*held) : open_run(registry, run, {{"precision", "float64"}});
  const std::optional<Json> tables = opened.model->tables();
  if (!tables)
    throw InputError(fmt::format("{} has no tables; export it as TorchScript instead", opened.setup.model.name));
  Json all{{"model", opened.setup.model.name}};
  if (has_vocabulary(opened.model->data().modality)) all.update(vocabulary_json(opened.vocabulary));
  if (!opened.setup.model.emits_end) {
    if (const auto end = opened.vocabulary.end()) all["vocabulary"].erase(*end);
    all.erase("eos");
  }
  Names names = opened.vocabulary.names;
  if (has_typed_columns(opened.model->data().modality)) names.columns = names.column_titles(opened.model->data().size);
  all.update(names_json(names));
  all.update(*tables);
  return all;
}

std::filesystem::path output_file(const Options& given) {
  const std::filesystem::path path = required(given, "out");
  if (std::filesystem::is_directory(path))
    throw InputError(fmt::format("--out {} is a folder; name a file", path.string()));
  const std::filesystem::path target = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  if (is_run_or_comparison(target.parent_path()) &&
      std::ranges::count(own_files(target.parent_path()), target.filename()) > 0)
    throw InputError(
        fmt::format("--out {} is part of a run or a comparison, which not even --force damages", path.string()));
  if (std::filesystem::exists(path) && !output_table().parse(given).force) {
    throw InputError(fmt::format("{} exists; choose another --out, or replace it with --force", path.string()));
  }
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path());
  return path;
}

std::vector<Option> export_options() {
  return {Option::text("out", "the file to write"),
          Option::choice("format", {"torchscript", "tables"}, "what to write"),
          *find_option(output_table().options(), "force")};
}

void export_run(const Registry& registry, const RunSource& run, const Options& given, Observer& observer) {
  const bool tables = completed(given, export_options()).text("format") == "tables";
  const std::filesystem::path out = output_file(given);
  warn_of_bad_fit(run, observer);
  write_file(out, tables ? export_tables(registry, run).dump() + "\n" : export_torchscript(open_run(registry, run)));
}

}  // namespace lvzoo
