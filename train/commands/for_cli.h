// What the command line and the Python package need of the commands beyond commands.h. None of it is installed.
#pragma once

#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/results/audit.h>
#include <lvzoo/train/results/comparison.h>

namespace lvzoo {

// The options that belong to one command alone.
std::vector<Option> audit_options();
std::vector<Option> eval_options();
std::vector<Option> export_options();
std::vector<Option> infer_options();
std::vector<Option> report_options();
std::vector<Option> sample_options();

// What `audit`, `compare` and `report` serialize. Only the first MPI rank gets a comparison.
AuditResult run_audit(const Registry& registry, const std::filesystem::path& run, const Options& given,
                      Observer& observer);
std::optional<ComparisonResult> run_comparison(const Registry& registry, const Options& given, Observer& observer);
ComparisonResult run_report(const Registry& registry, const std::filesystem::path& folder, const Options& given,
                            Observer& observer);

// --out of a command that writes one file, with its folder made. Throws an InputError if that would replace one
// unasked.
std::filesystem::path output_file(const Options& given);
void export_run(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer);

// `infer` in its --format, to --out or to standard output.
void write_answers(const Registry& registry, const std::filesystem::path& run, const Options& given,
                   Observer& observer);

// Where an audit's files go. Throws an InputError if --out holds one already.
std::filesystem::path audit_folder(const std::filesystem::path& run, const Options& given);
void write_audit(const AuditResult& result, const std::filesystem::path& folder);

// Times the workloads of bench/README.md, or all of them if none is named, through the trainer and the evaluator that
// users get. Calls `emit` with {workload, per_second, unit} for each: the median of three passes, after one to warm up.
void bench(const Registry& registry, const std::vector<std::string>& workloads, const Options& given,
           const std::function<void(const Json&)>& emit);

}  // namespace lvzoo
