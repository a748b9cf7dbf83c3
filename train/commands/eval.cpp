#include <lvzoo/train/commands/own_options.h>
#include <lvzoo/train/queries/open_run.h>
#include <lvzoo/train/results/serialization.h>
#include <lvzoo/train/run/splits/splits.h>
#include <lvzoo/train/scoring/score.h>
#include <lvzoo/train/scoring/warnings.h>

namespace lvzoo {

std::vector<Option> eval_options() {
  return {Option::integer("bracket", 0, 0,
                          "instead of --data, simulate this many examples and bound their nll from both sides")};
}

std::variant<Score, NllBracket> evaluate(const Registry& registry, const RunSource& run, const Options& given,
                                         Observer& observer) {
  const int64_t simulated = completed(given, eval_options()).integer("bracket");
  const std::string source = simulated > 0 ? "" : required(given, "data");
  const Run opened = open_with_options(registry, run, given, /*needs_labels=*/true, observer);
  if (simulated > 0) return bracket(opened, simulated);
  const EncodedDataset examples = load_held_out(source, opened, observer);
  Score found = score(opened, examples, observer);
  found.true_nll = examples.data().true_nll;
  found.warnings = warnings(found);
  for (const Warning& warning : *found.warnings) observer.note("warning: " + warning.message);
  return found;
}

}  // namespace lvzoo
