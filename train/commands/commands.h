// The commands as functions. `given` holds options by the names of the flags, without dashes, as in
//   train(registry, {{"model", "sbn"}, {"inference", "rws"}, {"data", "digits"}, {"out", "run"}}, observer)
// Each returns what the command prints with --json, and throws an InputError on bad usage or bad input.
#pragma once

#include <lvzoo/train/config/registry.h>
#include <lvzoo/train/run/observer.h>

#include <filesystem>

namespace lvzoo {

// Under an MPI launcher, these three share their work among the ranks, and return null on all but the first.
Json train(const Registry& registry, const Options& given, Observer& observer);
Json resume(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer);
Json compare(const Registry& registry, const Options& given, Observer& observer);

// `report`: writes a comparison's page, tables and plots again, from the runs that are finished.
Json write_report(const Registry& registry, const std::filesystem::path& folder, const Options& given,
                  Observer& observer);

Json evaluate(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer);
Json audit(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer);

// Calls `emit` once for each example, in the order of the input.
void infer(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer,
           const std::function<void(const Json&)>& emit);

// The same for the next state and observation of each sequence.
void predict(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer,
             const std::function<void(const Json&)>& emit);

// {samples}: strings for text, and otherwise lists. Bits come with `width`, the pixels in a row, and typed columns
// with their `columns`.
Json sample(const Registry& registry, const std::filesystem::path& run, const Options& given, Observer& observer);

// The JSON of `export --format tables`, and a run made from such a file.
Json export_tables(const Registry& registry, const std::filesystem::path& run);
Json import_tables(const Registry& registry, const std::filesystem::path& tables, const Options& given,
                   Observer& observer);

// Every model, every strategy, and the reason for every pair that is refused at the given sizes.
Json list(const Registry& registry, const Options& given);

}  // namespace lvzoo
