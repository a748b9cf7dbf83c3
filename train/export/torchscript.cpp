// Assembles an export: the run's tensors and vocabulary as attributes, and the scripts of its model and guide as
// methods.
#include <lvzoo/core/embedded.h>
#include <lvzoo/core/error.h>
#include <lvzoo/models/emissions/product.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/export/character_tables.h>
#include <lvzoo/train/export/self_check.h>
#include <lvzoo/train/export/torchscript.h>

#include <fmt/ranges.h>
#include <torch/csrc/jit/api/module.h>

#include <set>
#include <sstream>

namespace lvzoo {
namespace {

using ScriptModule = torch::jit::Module;

std::string guide_script(const Run& run) {
  if (has_own_encoder(run.setup.options))
    throw InputError(
        "this model is scored with its guide, and an encoder of your own has no TorchScript; give run.encoder to "
        "torch.export");
  const GuideFamilySpec* family = chosen_family(*run.model, run.setup.options, run.setup.guide_families);
  if (family->script.empty()) {
    throw InputError(
        fmt::format("the {} guide has no TorchScript, and this model is scored with its guide; its weights are in the "
                    "run's model.safetensors",
                    family->name));
  }
  return family->script;
}

// A line such as "# for: bits text" begins a part of a script that serves only those kinds of data.
std::string part_for(const std::string& data, const std::string& script) {
  constexpr std::string_view kFor = "# for: ";
  std::string part;
  bool serves = true;
  for (const std::string& line : split(script, '\n')) {
    if (line.starts_with(kFor)) serves = std::ranges::count(split(line, ' '), data) > 0;
    if (serves) part += line + "\n";
  }
  return part;
}

// Vectors of bits with inputs are read as typed columns are.
bool reads_columns(const DataShape& data) { return has_typed_columns(data.modality) || data.inputs() > 0; }

std::string scripts_for(const Run& run) {
  if (!run.setup.model.code.empty())
    throw InputError("a model in Python has no TorchScript export; give run.model to torch.export");
  const ModelSpec& spec = run.setup.model;
  const DataShape& data = run.model->data();
  const bool columns = reads_columns(data);
  const std::string kind = columns ? "columns" : name_of(data.modality);
  const bool has_usual_emission = columns && run.model->emission() != nullptr;
  const std::string emission = data.emission        ? data.emission->script
                               : has_usual_emission ? "# uses: emission_product"
                                                    : "";
  const std::string script = emission + "\n" + part_for(kind, spec.script);
  if (spec.script.empty() || (data.emission && (!columns || data.emission->script.empty()))) {
    throw InputError(
        fmt::format("{} has no TorchScript export; its weights are in the run's model.safetensors", spec.name));
  }
  const std::string scoring = run.model->exact_is_affordable()      ? "# uses: score_exact"
                              : has_topics(*run.model)              ? ""
                              : run.model->latent().is_trajectory() ? guide_script(run)
                                                                    : "# uses: score_importance\n" + guide_script(run);
  return fmt::format("# uses: common data_{}\n{}\n{}", kind, script, scoring);
}

std::string shared_script(const std::string& name) {
  try {
    return std::string(embedded_file("train/export/scripts/" + name + ".torchscript"));
  } catch (const std::logic_error&) {
    throw ContractError(fmt::format("a script uses '{}', which is none of lvzoo's shared scripts", name));
  }
}

// A script with all the shared ones that it uses, each once.
std::string linked(const std::string& script, std::set<std::string>& included) {
  constexpr std::string_view kUses = "# uses: ";
  std::string source = script + "\n";
  for (const std::string& line : split(script, '\n')) {
    if (!line.starts_with(kUses)) continue;
    for (const std::string& name : split(line.substr(kUses.size()), ' ')) {
      if (included.insert(name).second) source += linked(shared_script(name), included);
    }
  }
  return source;
}

// The method through which the scripts reach each tensor by name. It reads the module's attributes at every call, so
// it follows .to() and an optimizer.
std::string weights_method(const NamedTensors& weights) {
  std::vector<std::string> entries;
  for (const auto& [name, tensor] : weights) {
    std::string attribute = "self";
    for (const std::string& part : split(name, '.')) attribute = fmt::format("getattr({}, '{}')", attribute, part);
    entries.push_back(fmt::format("'{}': {}", name, attribute));
  }
  return fmt::format("def _weights(self) -> Dict[str, Tensor]:\n    return {{{}}}\n", fmt::join(entries, ", "));
}

ScriptModule empty_module(const std::string& name, const std::shared_ptr<torch::jit::CompilationUnit>& unit) {
  ScriptModule module(c10::QualifiedName("__torch__.lvzoo." + name), unit, /*shouldMangle=*/true);
  module.register_attribute("training", c10::BoolType::get(), false);
  return module;
}

// A copy of a module's tensors under the same names, so that the export's state_dict matches model.safetensors.
ScriptModule tensors_of(const torch::nn::Module& native, const std::shared_ptr<torch::jit::CompilationUnit>& unit) {
  const auto copy = [](const Tensor& tensor) { return tensor.detach().cpu().clone(c10::MemoryFormat::Contiguous); };
  ScriptModule module = empty_module("Tensors", unit);
  for (const auto& item : native.named_parameters(/*recurse=*/false)) {
    module.register_parameter(item.key(), copy(item.value()).requires_grad_(), /*is_buffer=*/false);
  }
  for (const auto& item : native.named_buffers(/*recurse=*/false))
    module.register_buffer(item.key(), copy(item.value()));
  for (const auto& item : native.named_children()) module.register_module(item.key(), tensors_of(*item.value(), unit));
  return module;
}

void add_attribute(ScriptModule& module, const std::string& name, const c10::IValue& value) {
  module.register_attribute(name, value.type(), value);
}

// Words are users' text, so they go in as data and never as source.
void add_vocabulary(ScriptModule& module, const Run& run) {
  c10::Dict<std::string, int64_t> ids;
  for (const std::string& word : run.vocabulary.words()) ids.insert(word, static_cast<int64_t>(ids.size()));
  add_attribute(module, "words", run.vocabulary.words());
  add_attribute(module, "word_ids", ids);
  add_attribute(module, "end", run.model->data().end.value_or(-1));
  add_attribute(module, "unknown", run.vocabulary.unknown().value_or(-1));
  add_attribute(module, "by_character", run.settings->reading.tokens == TokenUnit::Character);
  const bool terms = run.settings->reading.tokens == TokenUnit::Term;
  add_attribute(module, "folding", folding(terms || run.settings->reading.lowercase));
  add_attribute(module, "marks", marks(terms));
  const NormalForm nfc = normal_form(run.vocabulary.words());
  add_attribute(module, "decompositions", nfc.decompositions);
  add_attribute(module, "combining_classes", nfc.combining_classes);
  add_attribute(module, "compositions", nfc.compositions);
  add_attribute(module, "omits_words", run.settings->reading.omits_words());
}

void add_groups(ScriptModule& module, const DataShape& data) {
  std::vector<std::string> kinds;
  std::vector<std::vector<int64_t>> places;
  int64_t most_levels = 0;
  for (const DataShape& group : data.each_group()) {
    kinds.emplace_back(traits_of(group.values()).plural);
    places.push_back(data.groups.empty() ? std::vector<int64_t>() : group.places);
    if (group.values() == ValueKind::Class) most_levels = group.frequency.size(1);
  }
  add_attribute(module, "group_kinds", kinds);
  add_attribute(module, "group_places", places);
  add_attribute(module, "most_levels", most_levels);
}

void add_regressors(ScriptModule& module, const Run& run) {
  const auto* product = dynamic_cast<const ProductEmission*>(run.model->emission());
  const InputRoles roles = product != nullptr ? product->roles() : InputRoles();
  std::vector<std::vector<int64_t>> lagged;
  if (product != nullptr) {
    for (const auto& [column, level, kind] : product->lagged())
      lagged.push_back({column, level, kind == ValueKind::Count ? 1 : 0});
  }
  add_attribute(module, "inputs", run.vocabulary.names.input_titles());
  add_attribute(module, "has_parts", product != nullptr);
  add_attribute(module, "emission_inputs", roles.emissions ? run.model->data().inputs() : 0);
  add_attribute(module, "lags", roles.lags);
  add_attribute(module, "lagged", lagged);
}

void add_columns(ScriptModule& module, const Run& run) {
  const DataShape& data = run.model->data();
  add_attribute(module, "sequences", is_sequence(data.modality));
  add_attribute(module, "value_kind", std::string(traits_of(data.values()).plural));
  add_attribute(module, "sums_out_missing", run.setup.model.sums_out_missing);
  add_attribute(module, "columns", run.vocabulary.names.column_titles(data.size));
  add_attribute(module, "levels", run.vocabulary.names.levels);
  add_regressors(module, run);
}

c10::Dict<std::string, std::string> structural_options(const Setup& setup) {
  const Options options = only(setup.options, joined({setup.model.options, guide_options(setup.guide_families)}));
  c10::Dict<std::string, std::string> values;
  for (const auto& [name, value] : options.values()) values.insert(name, value);
  return values;
}

}  // namespace

std::string export_torchscript(const Run& run) {
  std::set<std::string> included;
  const std::string source = linked(scripts_for(run), included) + weights_method(run.weights());
  const auto unit = std::make_shared<torch::jit::CompilationUnit>();
  ScriptModule module = empty_module("Export", unit);
  module.register_module("model", tensors_of(*run.model, unit));
  if (run.guide) module.register_module("guide", tensors_of(*run.guide, unit));
  add_attribute(module, "model_name", run.setup.model.name);
  add_attribute(module, "exact", run.model->exact_is_affordable());
  add_attribute(module, "data_size", run.model->data().size);
  add_attribute(module, "latent_sizes", run.model->latent().sizes);
  add_attribute(module, "activity", run.model->latent().activity);
  add_attribute(module, "options", structural_options(run.setup));
  if (has_vocabulary(run.model->data().modality)) add_vocabulary(module, run);
  if (reads_columns(run.model->data())) add_columns(module, run);
  add_groups(module, run.model->data());
  module.define(source);

  std::ostringstream file;
  module.save(file);
  std::string bytes = std::move(file).str();
  try {
    check_export(run, bytes);
  } catch (const std::runtime_error& error) {
    // A script fails with its traceback, whose last line is the reason.
    const std::string_view text = trim(error.what());
    if (text.find('\n') == std::string_view::npos) throw;
    throw std::runtime_error(
        fmt::format("the export fails on the model's own samples: {}", text.substr(text.rfind('\n') + 1)));
  }
  return bytes;
}

}  // namespace lvzoo
