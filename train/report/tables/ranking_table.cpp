#include <lvzoo/train/report/tables/ranking.h>

#include <fmt/ranges.h>

#include <filesystem>
#include <map>
#include <ranges>
#include <set>

namespace lvzoo::report {
namespace {

std::string seeds_finished(const SummaryRow& row) {
  return row.failed > 0 ? fmt::format("{} of {}", row.seeds, row.seeds + row.failed) : std::to_string(row.seeds);
}

std::string verdict_word(const ComparisonResult& comparison, const SummaryRow& row) {
  if (!row.verdict) return row.label() == comparison.reference ? "reference" : "none";
  return serialized(*row.verdict);
}

double to_one_digit(int64_t count) {
  const double unit = std::pow(10, std::floor(std::log10(count)));
  return std::round(static_cast<double>(count) / unit) * unit;
}

std::string verdict_cell(const ComparisonResult& comparison, const SummaryRow& row) {
  std::string word = verdict_word(comparison, row);
  if (!row.verdict) return word;
  if (row.verdict != Verdict::Unresolved)
    return (row.verdict == Verdict::Best ? is_at_budget(comparison) : row.at_budget) ? word + " at this budget" : word;
  if (row.examples_needed)
    return fmt::format("{} (more data: about {})", word, whole(to_one_digit(*row.examples_needed)));
  // With no forecast, the limit may be the scores' own error, which no number of seeds lowers.
  return row.seeds_needed ? fmt::format("{} (about {} seeds)", word, *row.seeds_needed) : word + " (too close to call)";
}

std::string nll_cell(const SummaryRow& row, int decimals) {
  if (std::isfinite(row.nll_mean)) return plus_minus(fixed(row.nll_mean, decimals), fixed(row.nll_ci95, decimals));
  return row.seeds > 0 ? "infinite" : "failed";
}

void add_differences(const ComparisonResult& comparison, Columns<SummaryRow>& columns) {
  const int decimals = nll_decimals(comparison.summary);
  columns.numeric(comparison.criterion == Criterion::Nll   ? "difference"
                  : comparison.criterion == Criterion::Bic ? "BIC difference"
                                                           : "-ELBO difference",
                  [&](const SummaryRow& row) {
                    const std::string value =
                        plus_minus(fixed(row.difference, decimals), fixed(row.verdict_ci, decimals));
                    return value.empty() || value.front() == '-' ? value : "+" + value;
                  });
}

void add_rate_column(const std::vector<SummaryRow>& rows, const std::string& title, Columns<SummaryRow>& columns) {
  const bool guides_differ = std::ranges::any_of(rows, [](const SummaryRow& row) {
    return std::ranges::any_of(row.rates, [](const Rates& rates) { return rates.guide_lr.has_value(); });
  });
  columns.text(guides_differ ? title + " (guide's)" : title, [](const SummaryRow& row) {
    std::vector<std::string> texts;
    texts.reserve(row.rates.size());
    for (const Rates& rates : row.rates)
      texts.push_back(rates.guide_lr ? fmt::format("{} ({})", rates.lr, *rates.guide_lr) : fmt::to_string(rates.lr));
    return fmt::to_string(fmt::join(texts, ", "));
  });
}

// For each unequal setting, the value that more than half of the entries it affects have, if there is one.
std::map<std::string, std::string> usual_settings(const std::vector<SummaryRow>& rows) {
  std::map<std::string, std::multiset<std::string>> values;
  for (const SummaryRow& row : rows) {
    for (const auto& [name, value] : row.settings) values[name].insert(value);
  }
  for (const char* has_a_column : {"lr", "guide-lr"}) values.erase(has_a_column);
  std::map<std::string, std::string> usual;
  for (const auto& [name, all] : values) {
    for (const std::string& value : all) {
      if (2 * all.count(value) > all.size()) usual[name] = value;
    }
  }
  return usual;
}

std::string as_pairs(const std::map<std::string, std::string>& settings) {
  std::vector<std::string> pairs;
  pairs.reserve(settings.size());
  for (const auto& [name, value] : settings) pairs.push_back(fmt::format("{}={}", name, value));
  return fmt::to_string(fmt::join(pairs, " "));
}

std::string unusual_settings(const SummaryRow& row, const std::map<std::string, std::string>& usual) {
  auto shown = row.settings;
  std::erase_if(shown, [&](const auto& item) {
    return item.first == "lr" || item.first == "guide-lr" ||
           (usual.contains(item.first) && usual.at(item.first) == item.second);
  });
  return as_pairs(shown);
}

}  // namespace

std::string method_of(const SummaryRow& row) { return row.nll_kind ? nll_method(*row.nll_kind, row.samples) : ""; }

int nll_decimals(const std::vector<SummaryRow>& rows) {
  return std::ranges::any_of(rows, [](const SummaryRow& row) { return row.nll_ci95 > 0 && row.nll_ci95 < 0.005; }) ? 3
                                                                                                                   : 2;
}

bool is_at_budget(const ComparisonResult& comparison) {
  return std::ranges::any_of(comparison.summary, &SummaryRow::at_budget);
}

std::string conditions_of(const ComparisonResult& comparison) {
  const auto any = [&](RateChoice choice) {
    return std::ranges::count(comparison.summary, choice, &SummaryRow::rate_choice) > 0;
  };
  const bool tuned = any(RateChoice::Search) || any(RateChoice::Grid);
  const std::string rates =
      tuned ? (any(RateChoice::Fixed) ? "with some rates tuned and some fixed, " : "with tuned rates, ")
      : any(RateChoice::Fixed) ? "with fixed rates, "
                               : "";
  return rates + (is_at_budget(comparison) ? "at this budget" : "trained until no run improved");
}

std::string scored_data_title(const ComparisonResult& comparison) {
  return comparison.folds ? "cross-validation" : split_title(comparison.summary.front().split);
}

std::string split_title(SplitName split) {
  return split == SplitName::Test ? "test" : split == SplitName::Valid ? "validation" : "training";
}

Table ranking_table(const ComparisonResult& comparison) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  Table table;
  if (rows.empty()) return table;
  const int decimals = nll_decimals(rows);
  Columns columns(table, rows);
  columns.text("inference", &SummaryRow::entry_label);
  const std::vector<std::string> varied = varied_options(rows);
  for (const std::string& option : varied)
    columns.text(option, [&](const SummaryRow& row) {
      return row.varied->contains(option) ? row.varied->at(option)
             : option == "samples"        ? whole(row.train_samples)
                                          : "";
    });
  columns.numeric(scored_data_title(comparison) + " nll",
                  [&](const SummaryRow& row) { return nll_cell(row, decimals); });
  if (comparison.ranked_by_bic) {
    columns.fixed("parameters", &SummaryRow::free_parameters, 0);
    columns.numeric("BIC", [](const SummaryRow& row) { return in_full(row.bic); });
  }
  add_differences(comparison, columns);
  if (rows.size() > 1) columns.text("verdict", [&](const SummaryRow& row) { return verdict_cell(comparison, row); });
  if (std::ranges::count(varied, "lr") == 0) add_rate_column(rows, "lr", columns);
  table.essential_columns = table.columns.size();

  if (columns.distinct(method_of).size() > 1) columns.text("nll from", method_of);
  columns.fixed("nll error", &SummaryRow::nll_error_mean, 2);
  if (std::ranges::count(varied, "samples") == 0)
    columns.numeric("samples", [](const SummaryRow& row) { return whole(row.train_samples); });
  columns.numeric("seeds", seeds_finished);
  columns.numeric("improving", [](const SummaryRow& row) { return row.unconverged > 0 ? whole(row.unconverged) : ""; });
  columns.fixed("seconds", &SummaryRow::train_seconds, 1);
  columns.text("chosen by BIC",
               [](const SummaryRow& row) { return fmt::to_string(fmt::join(row.chosen_by_bic, "; ")); });
  columns.text("settings",
               [usual = usual_settings(rows)](const SummaryRow& row) { return unusual_settings(row, usual); });
  if (rows.front().split != SplitName::Valid) columns.fixed("valid nll", &SummaryRow::valid_nll_mean, decimals);
  columns.numeric("ELBO",
                  [](const SummaryRow& row) { return plus_minus(fixed(row.elbo_mean, 2), fixed(row.elbo_ci95, 2)); });
  columns.compact("variance", &SummaryRow::guide_variance_along);
  columns.fixed("KL", &SummaryRow::kl_mean, 2);
  columns.fixed("nll per step", &SummaryRow::nll_per_step_mean, 3);
  columns.fixed("perplexity", &SummaryRow::perplexity_mean, 1);
  columns.fixed("many-to-one", &SummaryRow::many_to_one_mean, 3);
  columns.fixed("sentence F1", &SummaryRow::sentence_f1_mean, 3);
  columns.fixed("branching F1", &SummaryRow::branching_f1, 3);
  table.title = "Ranking, " + conditions_of(comparison);
  table.notes = ranking_notes(comparison, columns);
  if (const auto usual = usual_settings(rows); !usual.empty())
    table.notes.push_back(fmt::format("Where a row does not say otherwise: {}.", as_pairs(usual)));
  return table;
}

Table paper_table(const ComparisonResult& comparison) {
  const std::vector<SummaryRow>& rows = comparison.summary;
  Table table;
  if (rows.empty()) return table;
  Columns columns(table, rows);
  columns.text("inference", &SummaryRow::label);
  add_rate_column(rows, "rate", columns);
  const size_t nll_column = table.columns.size();
  columns.numeric(scored_data_title(comparison) + " nll",
                  [&](const SummaryRow& row) { return nll_cell(row, nll_decimals(rows)); });
  if (comparison.ranked_by_bic) columns.numeric("BIC", [](const SummaryRow& row) { return in_full(row.bic); });
  if (comparison.criterion == Criterion::NegativeElbo) columns.fixed("ELBO", &SummaryRow::elbo_mean, 2);
  const bool ranks_by_other = table.columns.size() > nll_column + 1;
  if (rows.size() > 1 && std::isfinite(rows.front().nll_mean)) table.columns.back().best = 0;
  add_differences(comparison, columns);
  if (rows.size() > 1) columns.text("verdict", [&](const SummaryRow& row) { return verdict_word(comparison, row); });
  const auto samples = [](const SummaryRow& row) { return whole(row.train_samples); };
  if (!ranks_by_other && columns.distinct(samples).size() > 1) {
    columns.numeric("samples", samples);
  } else if (!ranks_by_other) {
    columns.fixed("seconds", &SummaryRow::train_seconds, 1);
  }

  const auto [fewest, most] = std::ranges::minmax(rows | std::views::transform(&SummaryRow::seeds));
  const std::string order = comparison.folds ? fmt::format(", over {} folds", *comparison.folds)
                            : rows.front().split == SplitName::Test && std::isfinite(rows.front().valid_nll_mean)
                                ? ", and ranked on validation data"
                                : "";
  table.notes.push_back(fmt::format(
      "Negative log-likelihood of {} on {} in nats per example ({}), as means and 95% intervals over {}{}, {}{}.",
      comparison.model, std::filesystem::path(comparison.data).stem().string(),
      fmt::join(columns.distinct(method_of), "; "), fewest < most ? fmt::format("{} to ", fewest) : "",
      counted(static_cast<double>(most), "seed"), conditions_of(comparison), order));
  if (std::ranges::any_of(rows, [](const SummaryRow& row) { return std::isfinite(row.verdict_ci); })) {
    const bool covers_data = std::ranges::all_of(
        rows, [](const SummaryRow& row) { return std::isfinite(row.data_ci) == std::isfinite(row.verdict_ci); });
    table.notes.push_back(fmt::format(
        "Differences are from {}, with simultaneous intervals over seeds{}, and count as equivalent within ±{}.",
        comparison.reference, covers_data ? " and scored data" : "", comparison.margin));
  }
  return table;
}

}  // namespace lvzoo::report
