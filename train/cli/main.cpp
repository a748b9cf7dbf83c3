#include <lvzoo/core/error.h>
#include <lvzoo/train/cli/arguments.h>
#include <lvzoo/train/cli/console.h>
#include <lvzoo/train/cli/main.h>
#include <lvzoo/train/cli/printing.h>
#include <lvzoo/train/cli/terminal.h>
#include <lvzoo/train/commands/bench.h>
#include <lvzoo/train/commands/own_options.h>
#include <lvzoo/train/comparison/plan.h>
#include <lvzoo/train/config/settings.h>
#include <lvzoo/train/fit/continuing.h>
#include <lvzoo/train/fit/mpi/cluster.h>
#include <lvzoo/train/queries/answer_json.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/report/run_figures.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/store/destination.h>
#include <lvzoo/train/store/folder.h>

#include <fmt/format.h>
#include <malloc.h>

#include <csignal>

namespace lvzoo {
namespace fs = std::filesystem;
namespace {

Option force_option() { return *find_option(output_table().options(), "force"); }
Option data_option() { return source_options().front(); }

// The options of all models or all strategies, each with the names of those that take it.
template <typename Spec>
std::vector<Option> options_of(const std::vector<Spec>& specs) {
  std::vector<Option> merged;
  std::map<std::string, std::vector<std::string>> users;
  for (const Spec& spec : specs) {
    for (const Option& option : spec.options) {
      if (!users.contains(option.name)) merged.push_back(option);
      users[option.name].push_back(option.type == OptionType::Flag ? spec.name : spec.name + " " + option.fallback);
    }
  }
  for (Option& option : merged) {
    option.help += fmt::format(" [{}]", fmt::join(users[option.name], ", "));
    option.fallback.clear();
  }
  return merged;
}

std::vector<OptionGroup> training_groups(const Registry& registry, std::vector<Option> own) {
  own.insert(own.begin(), Option::text("model", "see `lvzoo list`"));
  own.push_back(force_option());
  return {{"Main", own},
          {"Data", joined({source_options(), reading_options()})},
          {"Models", options_of(registry.models())},
          {"Strategies", options_of(registry.strategies())},
          {"Guide", guide_options(registry.guide_families())},
          {"Training (give --model and --inference beside --help for the defaults that apply)", training_options()},
          {"Posterior collapse", collapse_options()},
          {"Scoring", scoring_options()},
          {"Machine", machine_options()}};
}

// The same groups with only what applies to the model and the strategy that are given, at their own defaults.
std::vector<OptionGroup> as_given(std::vector<OptionGroup> groups, const Registry& registry, const Options& given) {
  if (!given.has("model")) return groups;
  const std::string& model = given.text("model");
  const std::vector<std::string> named =
      entries(registry, model, given.has("inference") ? given.text("inference") : "all", given);
  const Setup setup = resolve(registry, model, named.front(), given);
  for (OptionGroup& group : groups) {
    if (group.title == "Models") group.options = setup.model.options;
    if (group.title == "Strategies" && named.size() > 1) continue;
    if (group.title == "Strategies") group.options = setup.strategy.options;
    const bool is_training = group.title.starts_with("Training");
    if (is_training) group.title = fmt::format("Training ({} by {})", model, named.front());
    if ((is_training || group.title == "Models" || group.title == "Strategies") && setup.model.takes_any_emission() &&
        !given.has("emission"))
      group.title += " (on text; give --emission for the defaults on a table)";
    for (Option& option : group.options) {
      if (setup.options.has(option.name)) option.fallback = setup.options.text(option.name);
    }
  }
  return groups;
}

std::vector<OptionGroup> scoring_groups(const std::vector<Option>& own) {
  return {{"Main", own},
          {"Data (the run's own settings by default)", reading_options()},
          {"Scoring", scoring_options()},
          {"Machine", machine_options()}};
}

void print_line(const Json& json) { print_output(json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"); }

int print(const Invocation& call, const Json& json, const std::string& text) {
  print_output(call.json ? json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n" : text);
  return 0;
}

Options with_command(const Invocation& call) {
  return call.options.with({{"command", call.command_line}, {"config", call.config}});
}

// Runs training that Ctrl-C can pause.
template <typename Work>
auto pausable(const std::function<std::string()>& to_continue, const Work& work) {
  Console console(to_continue);
  try {
    return work(console);
  } catch (const Paused& paused) {
    throw Paused(fmt::format("{}. To continue: {}", paused.what(), to_continue()));
  }
}

int finish_training(const Invocation& call, const fs::path& folder, const std::function<TrainedRun(Observer&)>& work) {
  const auto to_continue = [&] {
    const bool has_begun = fs::exists(replacement_of(folder)) ? work_in_progress(folder, Stored::Run) != folder
                                                              : fs::exists(folder / kConfigFile);
    return has_begun ? "lvzoo resume " + shell_quoted(folder.string()) : "run the same command again";
  };
  const RunResult result = pausable(to_continue, work).result;
  if (!Cluster::world().leads()) return 0;
  print(call, serialized(result), result_text(result));
  std::fflush(stdout);  // or the note below could land inside a line
  if (!result.ok) throw std::runtime_error(result.stopped + ". The best weights are kept");
  if (fs::exists(folder / kReportFile)) Console().note("Report: " + (folder / kReportFile).string());
  return 0;
}

int print_comparison(const Invocation& call, const ComparisonResult& comparison) {
  return print(call, serialized(comparison),
               fmt::format("{}\nReport: {}\n", comparison_table(comparison, TableFormat::Terminal), comparison.report));
}

int compare_command(const Registry& registry, const Invocation& call) {
  const auto comparison = pausable([] { return "run the same command again, without --force"; },
                                   [&](Observer& observer) { return compare(registry, with_command(call), observer); });
  if (!comparison) return 0;
  print_comparison(call, *comparison);
  if (std::ranges::none_of(comparison->runs, &RunResult::ok)) throw std::runtime_error("every run failed");
  return 0;
}

int audit_command(const Registry& registry, const Invocation& call) {
  Console console;
  console.stage("auditing");
  const std::filesystem::path folder = audit_folder(call.operands.front(), call.options);
  const AuditResult result = audit(registry, call.operands.front(), with_command(call), console);
  console.note("Report: " + (folder / "audit.html").string());
  print(call, serialized(result), audit_table(result, TableFormat::Terminal));
  write_audit(result, folder);
  return 0;
}

int sample_command(const Registry& registry, const Invocation& call) {
  Console console;
  const fs::path out = call.options.has("out") ? output_file(call.options) : fs::path();
  const Json result = samples_json(sample(registry, call.operands.front(), call.options, console));
  const Json& samples = result["samples"];
  if (out.empty()) return print(call, result, samples_text(result));
  if (out.extension() != ".png") {
    write_file(out, samples_text(result));
  } else if (result.contains("width")) {
    const int64_t columns =
        call.options.has("interpolate") ? std::ssize(samples) : std::llround(std::ceil(std::sqrt(samples.size())));
    write_file(out, images_png(as_images(samples.get<Figure::Matrix>(), result["width"], columns)));
  } else {
    throw InputError(
        "this model writes text or numbers, which make no picture; leave out --out, or name a .txt or .csv file");
  }
  return print(call, {{"out", out.string()}, {"count", samples.size()}}, fmt::format("Wrote {}\n", out.string()));
}

int export_command(const Registry& registry, const Invocation& call) {
  Console console;
  export_run(registry, call.operands.front(), call.options, console);
  const std::string& out = call.options.text("out");
  return print(call, {{"out", out}}, fmt::format("Wrote {}\n", out));
}

}  // namespace

std::vector<Command> commands(const Registry& registry) {
  const Option entries = Option::text("inference", "strategies such as nvil,vimco:samples=5:lr=3e-3, or all");
  std::vector<Option> resumable = joined({source_options(), training_options(), machine_options()});
  std::erase_if(resumable, [](const Option& option) {
    return std::ranges::count(
               split("data valid test epochs steps max-seconds patience checkpoint-seconds threads device", ' '),
               option.name) == 0;
  });
  resumable = joined({resumable, scoring_options()});
  for (Option& option : resumable) option.fallback.clear();
  resumable.push_back(code_change_option());

  std::vector<Command> all{
      {"compare", "train one model by several strategies, fairly, and rank them",
       "lvzoo compare --model sbn --layers 10 --data digits --inference exact,rws,nvil --seeds 3 --out runs/first", "",
       training_groups(
           registry,
           joined({{entries,
                    Option::text("out", "folder for the results; run again, it does only the runs that are missing")},
                   compare_options(),
                   {code_change_option()}})),
       [&](const Invocation& call) { return compare_command(registry, call); }},
      {"report",
       "write a comparison's report again, from the runs that are finished",
       "lvzoo report runs/first --reference rws",
       "COMPARISON",
       {{"Main", report_options()}},
       [&](const Invocation& call) {
         Console console;
         return print_comparison(call, write_report(registry, call.operands.front(), call.options, console));
       }},
      {"train", "fit one model by one strategy",
       "lvzoo train --model hmm --states 12 --inference em --data sentences --out runs/hmm", "",
       training_groups(
           registry,
           {Option::text("inference",
                         "a strategy, such as em or vimco:samples=5; by default the one that suits the model"),
            Option::text("out", "folder for the run")}),
       [&](const Invocation& call) {
         return finish_training(call, output_table().parse(call.options).out, [&](Observer& observer) {
           required(call.options, "out");
           return train(registry, with_command(call), observer);
         });
       }},
      {"resume",
       "continue a run from its checkpoint",
       "lvzoo resume runs/hmm --epochs 200",
       "RUN",
       {{"Changes to the run", resumable}},
       [&](const Invocation& call) {
         return finish_training(call, call.operands.front(), [&](Observer& observer) {
           return resume(registry, call.operands.front(), call.options, observer);
         });
       }},
      {"eval", "score held-out data", "lvzoo eval runs/hmm --data sentences", "RUN",
       scoring_groups(joined({{data_option()}, eval_options()})),
       [&](const Invocation& call) {
         Console console;
         const Json score = serialized(evaluate(registry, call.operands.front(), call.options, console));
         return print(call, score, score_text(score));
       }},
      {"infer", "give each example's latent, as lines of JSON or beside the input",
       "echo 'the cat sleeps' | lvzoo infer runs/hmm --data -", "RUN",
       scoring_groups(joined({{data_option()}, infer_options(), {force_option()}})),
       [&](const Invocation& call) {
         Console console;
         write_answers(registry, call.operands.front(), call.options, console, print_output);
         return 0;
       }},
      {"predict",
       "forecast the states and the observations that follow each sequence",
       "echo 'the cat' | lvzoo predict runs/hmm --data -",
       "RUN",
       {{"Main", joined({{data_option()}, predict_options()})},
        {"Data (the run's own settings by default)", reading_options()},
        {"Machine", machine_options()}},
       [&](const Invocation& call) {
         Console console;
         predict(registry, call.operands.front(), call.options, console,
                 [](const Prediction& next) { print_line(prediction_json(next)); });
         return 0;
       }},
      {"sample",
       "draw new examples, or reconstruct and interpolate given ones",
       "lvzoo sample runs/hmm --count 5",
       "RUN",
       {{"Main", joined({sample_options(),
                         {Option::text("out", "a file to write; FILE.png makes a picture"), force_option()}})},
        {"Machine", machine_options()}},
       [&](const Invocation& call) { return sample_command(registry, call); }},
      {"audit",
       "measure the bias and variance of gradient estimators at a run's parameters",
       "lvzoo audit runs/first/rws/seed-0 --inference reinforce,nvil,gumbel-st --data digits",
       "RUN",
       {{"Main",
         joined({{entries, data_option(), Option::text("out", "folder for the audit's files; the run's own by default"),
                  force_option()},
                 audit_options()})},
        {"Strategies", options_of(registry.strategies())},
        {"Data (the run's own settings by default)", reading_options()},
        {"Guide", {*find_option(scoring_options(), "refit-steps")}},
        {"Machine", machine_options()}},
       [&](const Invocation& call) { return audit_command(registry, call); }},
      {"export",
       "write a run as TorchScript, or its tables as JSON",
       "lvzoo export runs/hmm --out hmm.pt",
       "RUN",
       {{"Main", export_options()}},
       [&](const Invocation& call) { return export_command(registry, call); }},
      {"import",
       "make a run from known tables",
       "lvzoo import tables.json --out runs/known",
       "TABLES.json",
       {{"Main", {Option::text("out", "folder for the run"), force_option()}},
        {"How the run will read data", reading_options()}},
       [&](const Invocation& call) {
         Console console;
         const std::string& out = required(call.options, "out");
         const TrainedRun run = import_tables(registry, call.operands.front(), with_command(call), console);
         return print(call, serialized(run.result), fmt::format("Wrote {}\n", out));
       }},
      {"list",
       "show which strategies fit which models, and why the rest do not",
       "lvzoo list --latent 2",
       "",
       {{"Sizes", options_of(registry.models())}},
       [&](const Invocation& call) {
         const Listing listing = list(registry, call.options);
         return print(call, serialized(listing), matrix_text(listing));
       }},
      {"bench",
       "time the standard workloads",
       "lvzoo bench hmm-em neural-hmm --data-dir data",
       "WORKLOAD...",
       {{"Main", {Option::text("data-dir", "folder that holds mnist/, ptb/, vowels/ and yahoo/")}},
        {"Machine", machine_options()}},
       [&](const Invocation& call) {
         bench(registry, call.operands, call.options, print_line);
         return 0;
       }},
  };
  for (Command& command : all) {
    if (command.name != "train" && command.name != "compare") continue;
    command.groups_given = [&registry, groups = command.groups](const Options& given) {
      return as_given(groups, registry, given);
    };
  }
  return all;
}

namespace {

int fail(int status, const std::string& message) {
  print_note("lvzoo: " + message);
  return status;
}

int guarded(int argc, const char* const* argv, const Registry& registry) {
  try {
    const int status = dispatch(argc, argv, commands(registry));
    return std::fflush(stdout) == 0 ? status : fail(1, "cannot write to standard output");
  } catch (const InputError& error) {
    return fail(2, error.what());
  } catch (const fs::filesystem_error& error) {
    const bool refused =
        error.code() == std::errc::permission_denied || error.code() == std::errc::read_only_file_system;
    return fail(refused ? 2 : 1, fmt::format("{}: {}", error.path1().string(), error.code().message()));
  } catch (const c10::Error& error) {
    return fail(1, error.what_without_backtrace());
  } catch (const std::bad_alloc&) {
    return fail(1, "out of memory; try a smaller --batch-size, --samples or model");
  } catch (const std::exception& error) {
    return fail(1, error.what());
  }
}

}  // namespace

int main(int argc, const char* const* argv, const Registry& registry) {
  std::signal(SIGXFSZ, SIG_IGN);  // a file-size limit then fails a write, as a full disk does
  // Every step frees and allocates the same large tensors. Keeping them on the heap saves faulting their pages in anew.
  constexpr int kKeptBytes = 1 << 28, kMostBeforeGlibc235 = 1 << 25;
  if (mallopt(M_MMAP_THRESHOLD, kKeptBytes) == 0) mallopt(M_MMAP_THRESHOLD, kMostBeforeGlibc235);
  mallopt(M_TRIM_THRESHOLD, kKeptBytes);
  const int status = guarded(argc, argv, registry);
  std::fflush(stdout);
  Cluster::finish(status);
  return status;
}

}  // namespace lvzoo
