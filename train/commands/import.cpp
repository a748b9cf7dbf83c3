#include <lvzoo/core/error.h>
#include <lvzoo/core/version.h>
#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/run/splits/splits.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/scoring/fit_guide.h>
#include <lvzoo/train/store/destination.h>
#include <lvzoo/train/store/folder.h>
#include <lvzoo/train/store/tensors.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

Run run_from(const Registry& registry, Json tables, const Options& given) {
  const ModelSpec& spec = registry.model(tables.at("model").get<std::string>());
  if (!spec.read_tables) throw InputError(fmt::format("{} cannot be made from tables", spec.name));
  if (tables.contains("inputs") || tables.contains("groups"))
    throw InputError("a model with mixed columns, inputs or lags cannot be imported");
  const bool text = has_vocabulary(spec.modalities.front()) &&
                    ((std::ranges::count(spec.modalities, Modality::Bits) == 0 && !tables.contains("columns")) ||
                     tables.contains("vocabulary"));
  const int64_t words = text ? vocabulary_from_json(tables).size() : 0;
  const ImportedTables imported = spec.read_tables(tables, words);
  if (!spec.emits_end) {
    tables["vocabulary"].push_back(Vocabulary::kEnd);
    tables["eos"] = Vocabulary::kEnd;
  }
  Vocabulary vocabulary = text ? vocabulary_from_json(tables) : Vocabulary();
  vocabulary.names = names_from_json(tables, imported.width);

  // Known tables keep all their digits, and their words as they are written.
  const Options options = Options{{"tokens", "word"}}
                              .with(only(given, reading_options()))
                              .with(imported.options)
                              .with({{"precision", "float64"}, {"data-kind", text ? "text" : "auto"}});
  const auto fits = [&](const StrategySpec& strategy) {
    return !refusal(registry, spec.name, strategy.name, options) &&
           !resolve(registry, spec.name, strategy.name, options).uses_guide();
  };
  const auto strategy = std::ranges::find_if(registry.strategies(), fits);
  const std::string inference =
      strategy != registry.strategies().end() ? strategy->name : entries(registry, spec.name, "all", options).front();
  const Setup setup = resolve(registry, spec.name, inference, options);
  const Modality modality = possible_modalities(setup, text).front();
  if (has_vocabulary(modality) != text)
    throw InputError(fmt::format("{} reads text, so its tables need a 'vocabulary'", spec.name));
  Run run = Run::build(setup, vocabulary, known_shape(modality, text ? vocabulary.size() : imported.width, vocabulary));
  copy_tensors(imported.parameters, named_tensors(*run.model, ""), "the tables");
  const auto side = std::llround(std::sqrt(imported.width));
  if (modality == Modality::Bits && side >= 4 && side * side == imported.width) run.image_width = side;
  return run;
}

}  // namespace

TrainedRun import_tables(const Registry& registry, const std::filesystem::path& tables, const Options& given,
                         Observer& observer) {
  const Options options = given.with({{"tables", std::filesystem::absolute(tables).string()}});
  const OutputSettings output = output_table().parse(options);
  if (!output.out.empty()) require_writable(output.out, Stored::Run, output.force, options);
  const Json json = read_json(tables);
  Run run;
  naming_file_in_errors(tables, [&] { run = run_from(registry, json, options); });
  if (run.guide) {
    observer.note("exact scores are not affordable for this model, so a guide is being fitted to its samples");
    use_threads(0);
    fit_guide(run, *run.guide, GuideState::Untrained, simulated_batches(run), run.settings->scoring.refit_steps,
              run.random("stand-in"));
  }

  TrainedRun imported{run,
                      config_of(run, "", output.command),
                      {.model = run.setup.model.name,
                       .inference = run.setup.inference,
                       .stopped = "imported",
                       .vocabulary_size = run.vocabulary.size(),
                       .version = version()}};
  if (!output.out.empty()) imported.save(output.out, output.force);
  imported.folder = output.out;
  return imported;
}

}  // namespace lvzoo
