#include <lvzoo/core/error.h>
#include <lvzoo/train/comparison/rows.h>
#include <lvzoo/train/fit/audited_strategies.h>
#include <lvzoo/train/fit/warm_start/initial_run.h>
#include <lvzoo/train/results/comparison.h>

#include <fmt/ranges.h>

namespace lvzoo {
namespace {

struct RefusedRow {
  std::string entry;
  Options cell;
  std::string reason;
};

Candidate row_in(const Registry& registry, const std::string& entry, const Options& given, const Options& cell) {
  Candidate row{.setup = resolve(registry, required(given, "model"), entry, given), .given = given};
  for (const auto& [option, value] : cell.values()) {
    if ((option == "model" || row.setup.options.has(option)) && !entry_options(entry).has(option))
      row.varied[option] = value;
  }
  return row;
}

// Whether the rest of the grid shows that the refusal is of the combination, and not of a mistyped entry or value.
bool is_excusable(const RefusedRow& refused, const std::vector<Candidate>& rows) {
  const auto value_is_used = [&](const auto& item) {
    const auto takes = [&](const Candidate& row) { return row.varied.contains(item.first); };
    return std::ranges::none_of(rows, takes) || std::ranges::any_of(rows, [&](const Candidate& row) {
             return takes(row) && row.varied.at(item.first) == item.second;
           });
  };
  return std::ranges::any_of(rows, [&](const Candidate& row) { return row.setup.inference == refused.entry; }) &&
         std::ranges::all_of(refused.cell.values(), value_is_used);
}

// The row's estimator as an entry that needs no flags beside it.
std::string estimator_of(const Candidate& row) {
  std::string entry = without_name(row.setup.inference);
  const Options own = entry_options(entry);
  const Options flags = only(row.given, row.setup.strategy.options);
  for (const auto& [option, value] : flags.values()) {
    if (!own.has(option)) entry += fmt::format(":{}={}", option, value);
  }
  return entry;
}

bool share_a_cell(const Candidate& first, const Candidate& second) {
  return std::ranges::all_of(first.varied, [&](const auto& item) {
    return !second.varied.contains(item.first) || second.varied.at(item.first) == item.second;
  });
}

}  // namespace

std::vector<Candidate> plan_rows(const Registry& registry, const Options& options, const Grid& grid,
                                 std::vector<std::string>& notes) {
  std::vector<Candidate> rows;
  std::vector<RefusedRow> refusals;
  for (const Options& cell : cells_of(grid)) {
    const Options given = with_inherited(registry, options.with(cell));
    for (const std::string& entry : entries(registry, required(given, "model"), required(given, "inference"), given)) {
      Candidate row;
      try {
        row = row_in(registry, entry, given, cell);
      } catch (const InputError& error) {
        refusals.push_back({entry, cell, error.what()});
        continue;
      }
      const auto same = std::ranges::find(rows, row.full_label(), &Candidate::full_label);
      if (same == rows.end()) {
        rows.push_back(std::move(row));
      } else if (same->setup.inference != entry) {
        throw InputError(fmt::format("two entries have the name '{}'", name_of_entry(entry)));
      }
    }
  }
  for (const RefusedRow& refused : refusals) {
    const std::string label = row_label(name_of_entry(refused.entry), refused.cell.values());
    if (!is_excusable(refused, rows)) throw InputError(grid.empty() ? refused.reason : label + ": " + refused.reason);
    notes.push_back(fmt::format("{} is left out: {}", label, split(refused.reason, '\n').front()));
  }
  return rows;
}

void plan_audits(ComparisonPlan& plan) {
  for (Entry& entry : plan.entries) {
    const Candidate& leader = entry.front();
    if (!leader.answers_to(plan.settings.audit_along)) continue;
    std::vector<std::string> estimators{estimator_of(leader)};
    std::vector<std::string> labels{leader.label()};
    for (const Entry& other : plan.entries) {
      const Candidate& row = other.front();
      if (!share_a_cell(leader, row) || std::ranges::count(estimators, estimator_of(row)) > 0) continue;
      if (const Refusal reason = why_not_auditable(leader.setup, row.setup)) {
        plan.notes.push_back(fmt::format("{} is not audited along {}: {}", row.label(), leader.label(), *reason));
        continue;
      }
      estimators.push_back(estimator_of(row));
      labels.push_back(row.label());
    }
    if (labels.size() == 1) {
      throw InputError(
          fmt::format("--audit-along {}: no other entry can be measured at its parameters; name one that trains a "
                      "guide, or use --audit",
                      plan.settings.audit_along));
    }
    for (Candidate& candidate : entry) {
      candidate.setup.options.set("audit-with", fmt::to_string(fmt::join(std::span(estimators).subspan(1), ",")));
      candidate.audited = labels;
    }
  }
}

}  // namespace lvzoo
