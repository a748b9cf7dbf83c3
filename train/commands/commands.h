// The commands as functions, which the command line and the Python package both call. `given` holds options by the
// names of the flags, without dashes, as in
//   train(registry, {{"model", "sbn"}, {"inference", "rws"}, {"data", "digits"}}, observer)
// Bad usage or bad input throws an InputError. `serialized` turns a result into what its command prints with --json.
#pragma once

#include <lvzoo/inference/standalone/estimator.h>
#include <lvzoo/train/config/registry.h>
#include <lvzoo/train/queries/answer.h>
#include <lvzoo/train/queries/classifier.h>
#include <lvzoo/train/results/audit.h>
#include <lvzoo/train/results/comparison.h>
#include <lvzoo/train/results/listing.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/observer.h>
#include <lvzoo/train/run/trained_run.h>

namespace lvzoo {

// Under an MPI launcher, these three share their work among the ranks, and only the first gets a result. A run is
// written only if there is an `out`, or if it came from a folder.
TrainedRun train(const Registry& registry, const Options& given, Observer& observer, WriteUp when = WriteUp::Now);
TrainedRun resume(const Registry& registry, const RunSource& run, const Options& given, Observer& observer);
std::optional<ComparisonResult> compare(const Registry& registry, const Options& given, Observer& observer);

// `report`: writes a comparison's page, tables and plots again, from the runs that are finished.
ComparisonResult write_report(const Registry& registry, const std::filesystem::path& folder, const Options& given,
                              Observer& observer);

// A bracket under --bracket.
std::variant<Score, NllBracket> evaluate(const Registry& registry, const RunSource& run, const Options& given,
                                         Observer& observer);
AuditResult audit(const Registry& registry, const RunSource& run, const Options& given, Observer& observer);

// The same for Estimators, with no run. With no entries, it takes every strategy that can be one.
AuditResult audit(const Registry& registry, const GivenDensities& densities, const std::vector<std::string>& entries,
                  const Options& given, Observer& observer);

Answers infer(const Registry& registry, const RunSource& run, const Options& given, const Question& question,
              Observer& observer);
// The same of a mixture, as columns.
Classified classify(const Registry& registry, const RunSource& run, const Options& given, bool with_posterior,
                    Observer& observer);
// `infer` in its --format, to --out, or else piece by piece to `print`.
void write_answers(const Registry& registry, const RunSource& run, const Options& given, Observer& observer,
                   const std::function<void(std::string_view)>& print);
// Calls `emit` once for each sequence, in the order of the input.
void predict(const Registry& registry, const RunSource& run, const Options& given, Observer& observer,
             const std::function<void(const Prediction&)>& emit);
Samples sample(const Registry& registry, const RunSource& run, const Options& given, Observer& observer);

void export_run(const Registry& registry, const RunSource& run, const Options& given, Observer& observer);
// The JSON of `export --format tables`, and a run made from such a file.
Json export_tables(const Registry& registry, const RunSource& run);
TrainedRun import_tables(const Registry& registry, const std::filesystem::path& tables, const Options& given,
                         Observer& observer);

Listing list(const Registry& registry, const Options& given);

}  // namespace lvzoo
