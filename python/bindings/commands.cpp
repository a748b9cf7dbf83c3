// The commands. Each takes its options as the command line would give them, and returns JSON as text.
#include <lvzoo/train/cli/arguments.h>
#include <lvzoo/train/cli/config_file.h>
#include <lvzoo/train/cli/main.h>
#include <lvzoo/train/cli/printing.h>
#include <lvzoo/train/commands/for_cli.h>
#include <lvzoo/train/data/in_memory.h>
#include <lvzoo/train/queries/answer_formats.h>
#include <lvzoo/train/queries/answers.h>
#include <lvzoo/train/queries/open_run.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/generate.h>
#include <lvzoo/train/run/splits.h>
#include <lvzoo/train/store/destination.h>
#include <lvzoo/train/store/folder.h>

#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>

#include <mutex>

#include "bindings.h"

namespace lvzoo::python {
namespace {

// Where a command's threads leave their news, for Python's main thread to show.
class Mailbox : public Observer {
 public:
  void note(const std::string& message) override {
    const std::scoped_lock lock(mutex_);
    notes_.push_back(message);
  }
  void progress(double done) override { done_ = done; }
  void epoch(const Json& row) override {
    const std::scoped_lock lock(mutex_);
    place_ = place_text(deserialized<EpochRecord>(row), /*with_objective=*/false);
  }
  bool should_pause() override { return interrupted_; }
  void check_interrupt() override {
    if (interrupted_) throw Paused("stopped");
  }

  void interrupt() { interrupted_ = true; }
  std::tuple<std::vector<py::bytes>, double, std::string> collect() {
    const std::scoped_lock lock(mutex_);
    const std::vector<std::string> notes = std::exchange(notes_, {});
    return {{notes.begin(), notes.end()}, done_, place_};
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> notes_;
  std::string place_;
  std::atomic<double> done_ = 0;
  std::atomic<bool> interrupted_ = false;
};

// One command, which must run on a thread of its own: LibTorch keeps its denormal mode, its grad mode and most of its
// thread count by thread, so the caller's stay as they are.
struct Call {
  const Registry& registry;
  std::string operand;
  Options options;
  Mailbox& mailbox;
};

Options checked_options(const Registry& registry, const std::string& name, const Options::Values& values) {
  const std::vector<Command> all = commands(registry);
  const Command& command = *std::ranges::find(all, name, &Command::name);
  Options options;
  for (const auto& [option, value] : values) {
    if (option != "command" && option != "config") require_option(command, option);
    options.set(option, value);
  }
  if (!options.has("config")) return options;
  std::vector<std::string> known;
  for (const OptionGroup& group : command.groups)
    std::ranges::transform(group.options, std::back_inserter(known), &Option::name);
  return read_config_file(options.text("config"), known).with(options);
}

std::string as_text(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

// The JSON, and the text that the command line prints.
using Printed = std::pair<std::string, std::string>;

Printed printed(const ComparisonResult& comparison) {
  return {as_text(serialized(comparison)), comparison_table(comparison, TableFormat::Terminal)};
}

Printed audit_call(const Call& call) {
  const std::filesystem::path folder = audit_folder(call.operand, call.options);
  const AuditResult result = run_audit(call.registry, call.operand, call.options, call.mailbox);
  write_audit(result, folder);
  return {as_text(serialized(result)), audit_table(result, TableFormat::Terminal)};
}

std::string export_call(const Call& call) {
  export_run(call.registry, call.operand, call.options, call.mailbox);
  return "null";
}

using Fields =
    std::map<std::string, std::variant<std::monostate, int64_t, std::string, std::vector<std::string>, Tensor>>;

std::vector<Fields> answers_call(const Call& call, const Question& question) {
  const Run run = open_with_options(call.registry, call.operand, call.options, /*needs_labels=*/false, call.mailbox);
  const EncodedDataset examples =
      load_held_out(required(call.options, "data"), run, call.mailbox, /*keeps_source=*/question.latent);
  std::vector<Fields> all;
  answer_each(run, examples, question, call.mailbox, [&](const Answer& answer) {
    Fields& fields = all.emplace_back();
    if (question.log_prob) fields["log_prob"] = torch::scalar_tensor(answer.log_prob, torch::kDouble);
    if (!question.latent) return;
    Json words_and_places = identity_json(examples.data(), answer.example);
    if (const Json label = label_json(run, examples.data(), answer); !label.is_null())
      words_and_places["label"] = label;
    for (const auto& [key, value] : words_and_places.items()) {
      if (value.is_number()) fields[key] = value.get<int64_t>();
      if (value.is_string()) fields[key] = value.get<std::string>();
      if (value.is_array()) fields[key] = value.get<std::vector<std::string>>();
    }
    fields["latent"] = std::monostate();
    if (answer.log_prob_kind) fields["log_prob_kind"] = serialized(*answer.log_prob_kind).get<std::string>();
    if (answer.latent.defined()) fields["latent"] = answer.latent;
    if (answer.tree.defined()) {
      fields["tree"] = answer.tree;
      fields["minimum_risk_tree"] = answer.minimum_risk_tree;
    }
    if (answer.marginals.defined()) fields[name_of_marginals(run.model->latent())] = answer.marginals;
    if (has_vocabulary(examples.data().modality)) fields["words"] = words_of(examples.data(), answer.example);
  });
  return all;
}

// Binds `work` as module.NAME(registry, operand, options, mailbox, ...).
template <typename... More>
void bind_command(py::module_& module, const char* name, const char* command, auto work) {
  module.def(
      name,
      [command, work](const Registry& registry, const std::string& operand, const Options::Values& values,
                      Mailbox& mailbox, More... more) {
        const auto for_new_threads = c10::make_scope_exit([threads = at::get_num_threads()] {
          if (at::get_num_threads() != threads) at::set_num_threads(threads);
        });
        return work(Call{registry, operand, checked_options(registry, command, values), mailbox}, more...);
      },
      WithoutGil());
}

int main_call(const Registry& registry, const std::vector<std::string>& arguments) {
  std::vector<const char*> words;
  std::ranges::transform(arguments, std::back_inserter(words), &std::string::c_str);
  return lvzoo::main(static_cast<int>(words.size()), words.data(), registry);
}

}  // namespace

void bind_commands(py::module_& module) {
  py::class_<Mailbox>(module, "Mailbox")
      .def(py::init())
      .def("interrupt", &Mailbox::interrupt)
      .def("collect", &Mailbox::collect);

  bind_command(module, "train", "train",
               [](const Call& call) { return as_text(train(call.registry, call.options, call.mailbox)); });
  bind_command(module, "resume", "resume", [](const Call& call) {
    return as_text(resume(call.registry, call.operand, call.options, call.mailbox));
  });
  bind_command(module, "compare", "compare", [](const Call& call) {
    return printed(run_comparison(call.registry, call.options, call.mailbox).value());
  });
  bind_command(module, "report", "report", [](const Call& call) {
    return printed(run_report(call.registry, call.operand, call.options, call.mailbox));
  });
  bind_command(module, "eval", "eval", [](const Call& call) {
    return as_text(evaluate(call.registry, call.operand, call.options, call.mailbox));
  });
  bind_command(module, "sample", "sample", [](const Call& call) {
    return as_text(sample(call.registry, call.operand, call.options, call.mailbox));
  });
  bind_command(module, "predict", "predict", [](const Call& call) {
    std::vector<std::string> lines;
    predict(call.registry, call.operand, call.options, call.mailbox,
            [&](const Json& line) { lines.push_back(as_text(line)); });
    return lines;
  });
  bind_command(module, "write_answers", "infer", [](const Call& call) {
    write_answers(call.registry, call.operand, call.options, call.mailbox);
    return std::string("null");
  });
  bind_command(module, "tables", "export",
               [](const Call& call) { return as_text(export_tables(call.registry, call.operand)); });
  bind_command(module, "import_tables", "import", [](const Call& call) {
    return as_text(import_tables(call.registry, call.operand, call.options, call.mailbox));
  });
  bind_command(module, "list", "list", [](const Call& call) {
    const Json listing = list(call.registry, call.options);
    return Printed(as_text(listing), matrix_text(listing));
  });
  bind_command(module, "audit", "audit", audit_call);
  bind_command(module, "export", "export", export_call);
  bind_command<bool, bool, bool>(module, "answers", "infer",
                                 [](const Call& call, bool log_prob, bool latent, bool marginals) {
                                   return answers_call(call, {log_prob, latent, marginals});
                                 });

  module.def("check_run", [](const std::string& folder) { read_config(folder); });
  module.def("copy_folder",
             [](const std::string& from, const std::string& to, bool force) { copy_folder(from, to, force); });
  module.def("own_files", [](const std::string& folder) {
    std::vector<py::bytes> names;
    for (const std::filesystem::path& file : own_files(folder)) names.emplace_back(file.string());
    return names;
  });
  module.def("main", main_call, WithoutGil());
}

}  // namespace lvzoo::python
