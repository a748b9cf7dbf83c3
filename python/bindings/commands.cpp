// The commands. Each takes its options as the command line would give them. Records come back as JSON, and whatever has
// a value for each example as tensors.
#include <lvzoo/train/cli/arguments.h>
#include <lvzoo/train/cli/config_file.h>
#include <lvzoo/train/cli/main.h>
#include <lvzoo/train/cli/printing.h>
#include <lvzoo/train/commands/own_options.h>
#include <lvzoo/train/queries/answers.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/run/stored_run.h>
#include <lvzoo/train/store/destination.h>

#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>

#include <future>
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
  void epoch(const EpochRecord& record) override {
    const std::scoped_lock lock(mutex_);
    place_ = place_text(record, /*with_objective=*/false);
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
  const RunSource& operand;
  Options options;
  Mailbox& mailbox;

  const std::filesystem::path& path() const { return std::get<std::filesystem::path>(operand); }
};

Options checked_options(const Registry& registry, const std::string& name, const Options::Values& values) {
  // Listing the options takes as long as a small fit, and every registry has the built-in ones.
  static const Registry built_in = Registry::built_in();
  static const std::vector<Command> usual = commands(built_in);
  const auto is_usual = [&](const auto& given) {
    return given.first == "command" || std::ranges::find(usual, name, &Command::name)->declares(given.first);
  };
  const bool needs_all = values.contains("config") || !std::ranges::all_of(values, is_usual);
  const std::vector<Command> own = needs_all ? commands(registry) : std::vector<Command>();
  const Command& command = *std::ranges::find(needs_all ? own : usual, name, &Command::name);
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

Printed printed(const ComparisonResult& comparison) {
  return {as_text(serialized(comparison)), comparison_table(comparison, TableFormat::Terminal), std::nullopt};
}

// The modules of a run that are in Python, at its best weights.
struct Modules {
  Held model, encoder;
};

Modules modules_call(const Call& call) {
  const Run run = open_run(call.registry, call.operand);
  const auto adapter_of = [](const torch::nn::Module* module) {
    const auto* outside = dynamic_cast<const InPython*>(module);
    return outside != nullptr ? outside->adapter : nullptr;
  };
  return {adapter_of(run.model.get()), adapter_of(run.guide.get())};
}

// Python's handle on a run in memory, or on the name of a stored one.
struct HeldRun {
  RunSource source;
};

py::object to_python(const auto& value) { return py::cast(value); }
py::object to_python(const TrainedRun& run) { return py::cast(HeldRun{run}); }

py::object to_python(const Modules& modules) {
  const auto module_of = [](const Held& adapter) { return adapter ? py::object(adapter->attr("module")) : py::none(); };
  return py::make_tuple(module_of(modules.model), module_of(modules.encoder));
}

py::object to_python(const Classified& found) { return py::make_tuple(found.log_prob, found.classes, found.posterior); }

// It needs none of a command's set-up. Work that may be shared among threads still gets a thread of its own: GNU OpenMP
// hangs in a process that was forked from a thread with a team.
py::object classify_reals(const Classifier& classifier, const Tensor& reals, bool with_posterior) {
  constexpr int64_t kMostValuesInPlace = 2048;
  return to_python([&] {
    const py::gil_scoped_release without_gil;
    const auto work = [&] { return classifier.of(reals, with_posterior); };
    return reals.numel() <= kMostValuesInPlace ? work() : std::async(std::launch::async, work).get();
  }());
}

py::dict to_python(const Origin& origin) {
  py::dict fields(py::arg("row") = origin.row, py::arg("line") = origin.line);
  if (origin.sequence) fields["sequence"] = *origin.sequence;
  if (origin.id) fields["id"] = *origin.id;
  if (!origin.ids.empty()) fields["id"] = origin.ids;
  return fields;
}

py::object to_python(const Answers& answers) {
  py::list all;
  for (const Answer& answer : answers.each) {
    py::dict fields = to_python(answer.origin);
    if (answer.log_prob_kind) {
      fields["log_prob"] = torch::scalar_tensor(answer.log_prob, torch::kDouble);
      fields["log_prob_kind"] = serialized(*answer.log_prob_kind).get<std::string>();
    }
    fields["latent"] = answer.latent;
    if (!answer.labels.empty())
      fields["label"] = answers.latent.is_per_position() ? py::cast(answer.labels) : py::cast(answer.labels.front());
    if (answer.marginals.defined()) fields[name_of_marginals(answers.latent)] = answer.marginals;
    if (answer.tree.defined()) {
      fields["tree"] = answer.tree;
      fields["minimum_risk_tree"] = answer.minimum_risk_tree;
    }
    if (answer.words) fields["words"] = *answer.words;
    all.append(fields);
  }
  return all;
}

py::object to_python(const std::vector<Prediction>& predictions) {
  py::list all;
  for (const Prediction& next : predictions) {
    py::dict fields = to_python(next.origin);
    fields["step"] = next.step;
    fields["state"] = next.state;
    if (next.label) fields["label"] = *next.label;
    if (next.mean.defined()) fields["mean"] = next.mean;
    if (next.variance.defined()) fields["variance"] = next.variance;
    py::dict chances(py::cast(next.words));
    for (const auto& [column, levels] : next.levels) chances[py::cast(column)] = py::dict(py::cast(levels));
    if (!chances.empty()) fields["next"] = chances;
    all.append(fields);
  }
  return all;
}

// The sentences, or else the values, the levels of their columns and their classes.
py::object to_python(const Samples& samples) {
  return py::make_tuple(has_vocabulary(samples.modality) ? py::cast(samples.sentences) : py::cast(samples.values),
                        samples.names.levels, samples.classes);
}

// Binds `work` as module.NAME(registry, operand, options, mailbox, ...).
template <typename... More>
void bind_command(py::module_& module, const char* name, const char* command, auto work) {
  module.def(name, [command, work](const Registry& registry, const HeldRun& operand, const Options::Values& values,
                                   Mailbox& mailbox, More... more) {
    return to_python([&] {
      const py::gil_scoped_release without_gil;
      const auto for_new_threads = c10::make_scope_exit([threads = at::get_num_threads()] {
        if (at::get_num_threads() != threads) at::set_num_threads(threads);
      });
      return work(Call{registry, operand.source, checked_options(registry, command, values), mailbox}, more...);
    }());
  });
}

void bind_runs(py::module_& module) {
  const auto in_memory = [](const HeldRun& run) { return std::get_if<TrainedRun>(&run.source); };
  const auto folder = [](const HeldRun& run) { return std::get<std::filesystem::path>(run.source); };
  py::class_<HeldRun>(module, "Run")
      .def(py::init([](const std::string& path) { return HeldRun{std::filesystem::path(path)}; }))
      .def("entry",
           [](const HeldRun& run) {
             const RunConfig config = config_of(run.source);
             return std::pair(config.model, config.inference);
           })
      .def("result",
           [=](const HeldRun& run) {
             return as_text(serialized(in_memory(run) ? in_memory(run)->result : read_result(folder(run))));
           })
      .def("metrics",
           [=](const HeldRun& run) {
             return as_text(serialized(in_memory(run) ? in_memory(run)->curve : metrics_if_intact(folder(run))));
           })
      .def("awaits_write_up", [=](const HeldRun& run) { return in_memory(run) && in_memory(run)->write_up; })
      .def("report", [=](const HeldRun& run) { return std::get<TrainedRun>(run.source).report; })
      .def("save", [](const HeldRun& run, const std::string& to, bool force) {
        std::get<TrainedRun>(run.source).save(to, force);
      });
}

int main_call(const Registry& registry, const std::vector<std::string>& arguments) {
  std::vector<const char*> words;
  std::ranges::transform(arguments, std::back_inserter(words), &std::string::c_str);
  return lvzoo::main(static_cast<int>(words.size()), words.data(), registry);
}

}  // namespace

std::string as_text(const Json& json) { return json.dump(-1, ' ', true, Json::error_handler_t::replace); }

Printed printed_audit(const Options& options, const std::function<AuditResult()>& audit) {
  const std::filesystem::path folder = options.has("out") ? audit_folder({}, options) : "";
  const AuditResult result = audit();
  if (!folder.empty()) write_audit(result, folder);
  return {as_text(serialized(result)), audit_table(result, TableFormat::Terminal), audit_page(result).html};
}

void bind_commands(py::module_& module) {
  py::class_<Mailbox>(module, "Mailbox")
      .def(py::init())
      .def("interrupt", &Mailbox::interrupt)
      .def("collect", &Mailbox::collect);

  bind_runs(module);

  bind_command(module, "train", "train",
               [](const Call& call) { return train(call.registry, call.options, call.mailbox, WriteUp::OnDemand); });
  bind_command(module, "written_up", "export",
               [](const Call& call) { return std::get<TrainedRun>(call.operand).written_up(call.mailbox); });
  bind_command(module, "resume", "resume",
               [](const Call& call) { return resume(call.registry, call.operand, call.options, call.mailbox); });
  bind_command(module, "compare", "compare",
               [](const Call& call) { return printed(compare(call.registry, call.options, call.mailbox).value()); });
  bind_command(module, "report", "report", [](const Call& call) {
    return printed(write_report(call.registry, call.path(), call.options, call.mailbox));
  });
  bind_command(module, "eval", "eval", [](const Call& call) {
    return as_text(serialized(evaluate(call.registry, call.operand, call.options, call.mailbox)));
  });
  bind_command(module, "sample", "sample",
               [](const Call& call) { return sample(call.registry, call.operand, call.options, call.mailbox); });
  bind_command(module, "predict", "predict", [](const Call& call) {
    std::vector<Prediction> all;
    predict(call.registry, call.operand, call.options, call.mailbox,
            [&](const Prediction& next) { all.push_back(next); });
    return all;
  });
  bind_command<bool, bool>(module, "infer", "infer", [](const Call& call, bool log_prob, bool marginals) {
    return infer(call.registry, call.operand, call.options, {.log_prob = log_prob, .marginals = marginals},
                 call.mailbox);
  });
  bind_command<bool>(module, "classify", "infer", [](const Call& call, bool with_posterior) {
    return classify(call.registry, call.operand, call.options, with_posterior, call.mailbox);
  });
  py::class_<Classifier>(module, "Classifier").def("takes_reals", &Classifier::takes_reals).def("of", classify_reals);
  bind_command(module, "classifier", "infer",
               [](const Call& call) { return Classifier(open_run(call.registry, call.operand).model); });
  bind_command(module, "log_prob", "infer", [](const Call& call) {
    const Answers answers = infer(call.registry, call.operand, call.options, {.latent = false}, call.mailbox);
    const Tensor values = torch::empty({std::ssize(answers.each)}, torch::kDouble);
    std::ranges::transform(answers.each, values.data_ptr<double>(), &Answer::log_prob);
    return values;
  });
  bind_command(module, "write_answers", "infer", [](const Call& call) {
    required(call.options, "out");
    write_answers(call.registry, call.operand, call.options, call.mailbox, nullptr);
    return std::nullopt;
  });
  bind_command(module, "export", "export", [](const Call& call) {
    export_run(call.registry, call.operand, call.options, call.mailbox);
    return std::nullopt;
  });
  bind_command(module, "tables", "export",
               [](const Call& call) { return as_text(export_tables(call.registry, call.operand)); });
  bind_command(module, "import_tables", "import",
               [](const Call& call) { return import_tables(call.registry, call.path(), call.options, call.mailbox); });
  bind_command(module, "list", "list", [](const Call& call) {
    const Listing listing = list(call.registry, call.options);
    return Printed(as_text(serialized(listing)), matrix_text(listing), std::nullopt);
  });
  bind_command(module, "audit", "audit", [](const Call& call) {
    return printed_audit(call.options, [&] { return audit(call.registry, call.operand, call.options, call.mailbox); });
  });
  bind_command(module, "modules", "export", modules_call);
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
