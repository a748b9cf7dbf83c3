#include <lvzoo/core/error.h>
#include <lvzoo/train/fit/continuing.h>
#include <lvzoo/train/store/code_identity.h>

#include <fmt/format.h>

namespace lvzoo {
namespace fs = std::filesystem;

Option code_change_option() {
  return Option::flag("allow-code-change", "continue although the program has been rebuilt or upgraded since");
}

namespace {

bool allows_code_change(const Options& given) {
  return completed(given, {code_change_option()}).flag(code_change_option().name);
}

}  // namespace

void require_same_code(const std::string& stored, const fs::path& folder, const Options& given, Observer& observer) {
  if (stored.empty()) {
    observer.note(fmt::format("{} does not record which build of the program made it; continuing with this one",
                              folder.string()));
  } else if (!last_trained_by_this_code(stored) && !allows_code_change(given)) {
    throw InputError(fmt::format(
        "{} was made by another build of this program, so old and new results may not compare. If the change cannot "
        "affect them, add --allow-code-change; if it can, start again in another --out",
        folder.string()));
  }
}

void require_same_outside_code(const RunConfig& stored, const Setup& setup, const fs::path& folder,
                               const Options& given, Observer& observer) {
  if (stored.outside_code == setup.outside_code()) return;
  const std::string change =
      fmt::format("the code of {} has changed since it made {}",
                  setup.model.code.empty()      ? setup.strategy.name
                  : setup.strategy.code.empty() ? setup.model.name
                                                : setup.model.name + " or " + setup.strategy.name,
                  folder.string());
  if (!allows_code_change(given))
    throw InputError(
        change +
        ". If the change cannot affect the results, add --allow-code-change; if it can, start again in another --out");
  observer.note("warning: " + change);
}

void repair_finished_run(const fs::path& folder, Observer& observer) {
  if (!fs::exists(folder / kResultFile)) return;
  const fs::path checkpoint = folder / kCheckpointFile;
  const auto stored_progress = [&] { return progress_in(read_checkpoint(folder), checkpoint.string()); };
  int64_t records = 0;
  try {
    records = read_result(folder).records;
  } catch (const InputError& damage) {
    if (!fs::exists(checkpoint)) {
      throw InputError(
          fmt::format("{0}\nThere is no checkpoint to rebuild it from. `lvzoo eval` can still score {1}; to train it "
                      "again, delete that folder",
                      damage.what(), folder.string()));
    }
    stored_progress();  // nothing is removed unless it can be replaced
    observer.note(
        fmt::format("{} is damaged, and will be rebuilt from the checkpoint", (folder / kResultFile).string()));
    fs::remove(folder / kResultFile);
    return;
  }
  if (std::ssize(metrics_if_intact(folder)) == records) return;
  if (fs::exists(checkpoint)) {
    const Curve curve = stored_progress().curve;
    write_metrics(folder, curve);
    if (std::ssize(curve) < records) fs::remove(folder / kResultFile);  // the last row is made when the run finishes
  }
  observer.note(fmt::format(
      "{} is damaged, and {}", (folder / kMetricsFile).string(),
      fs::exists(checkpoint)
          ? "was rebuilt from the checkpoint"
          : "there is no checkpoint to rebuild it from; to get its curve back, delete that run and train it again"));
}

}  // namespace lvzoo
