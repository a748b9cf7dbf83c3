#include <lvzoo/train/comparison/statistics/inequalities.h>

namespace lvzoo {
namespace {

// The options that decide how this candidate trains. Its samples have a column of their own.
Options effective_options(const Candidate& candidate) {
  const Setup& setup = candidate.setup;
  Options options = only(setup.options, joined({training_options(), collapse_options(), setup.strategy.options}));
  options.set("precision", setup.options.text("precision"));
  const auto leave_out = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) options.erase(name);
  };
  leave_out({"samples", "audit", "audit-with", "checkpoint-seconds"});
  if (setup.uses_guide()) {
    options = options.with(only(setup.options, guide_options(setup.guide_families)));
  } else {
    leave_out({"guide-lr", "free-bits", "encoder-updates", "encoder-epochs"});
  }
  if (candidate.rate_choice == RateChoice::None)
    leave_out({"lr", "optimizer", "schedule", "average", "weight-decay", "l1-penalty", "clip"});
  // The other entries' annealing is an inequality, so it is shown as off and not left out.
  if (!setup.strategy.honours_kl_weight)
    options = options.with({{"kl-annealing", "none"}, {"autoencoder-epochs", "0"}});
  return options;
}

}  // namespace

void add_unequal_settings(const std::vector<Candidate*>& ranking, std::vector<SummaryRow>& rows) {
  std::vector<Options> all;
  std::ranges::transform(ranking, std::back_inserter(all),
                         [](const Candidate* candidate) { return effective_options(*candidate); });
  for (size_t row = 0; row < rows.size(); ++row) {
    for (const auto& [name, value] : all[row].values()) {
      if (ranking[row]->varied.contains(name)) continue;  // it has a column of its own
      for (size_t other = 0; other < rows.size(); ++other) {
        if (rows[other].group == rows[row].group && all[other].has(name) && !same_value(all[other].text(name), value))
          rows[row].settings[name] = value;
      }
    }
  }
}

}  // namespace lvzoo
