#include <lvzoo/train/report/fields.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/report/summaries.h>

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>

namespace lvzoo::report {
namespace {

using Cell = std::function<std::string(const Json& row)>;

Cell text_of(const char* key) {
  return [key](const Json& row) { return text(row, key); };
}
Cell compact_of(const char* key) {
  return [key](const Json& row) { return compact(number(row, key)); };
}
Cell whole_of(const char* key) {
  return [key](const Json& row) { return whole(number(row, key)); };
}
Cell fixed_of(const char* key, int decimals, const char* error_key = "") {
  return [=](const Json& row) {
    return plus_minus(fixed(number(row, key), decimals), fixed(number(row, error_key), decimals));
  };
}
Cell verdict_of(const char* key, const char* yes, const char* no) {
  return [=](const Json& row) { return !field(row, key).is_boolean() ? "" : flag(row, key) ? yes : no; };
}

Column column_of(std::string title, bool numeric, const Json& rows, const Cell& cell) {
  Column column{std::move(title), numeric, {}};
  for (const auto& row : rows) column.cells.push_back(cell(row));
  return column;
}

void add_unless_empty(Table& table, Column column) {
  if (std::ranges::all_of(column.cells, &std::string::empty)) return;
  table.columns.push_back(std::move(column));
}

std::vector<std::string> distinct(const Json& rows, const Cell& cell) {
  std::vector<std::string> values;
  for (const auto& row : rows) {
    std::string value = cell(row);
    if (!value.empty() && std::ranges::find(values, value) == values.end()) values.push_back(std::move(value));
  }
  return values;
}

// A third decimal only where two would print an interval as zero.
int nll_decimals(const Json& rows) {
  const auto narrow = [](const Json& row) {
    const double width = number(row, "nll_ci95").value_or(0);
    return width > 0 && width < 0.005;
  };
  return std::any_of(rows.begin(), rows.end(), narrow) ? 3 : 2;
}

std::string seeds_finished(const Json& row) {
  const double finished = number(row, "seeds").value_or(0);
  const double failed = number(row, "failed").value_or(0);
  return failed > 0 ? fmt::format("{} of {}", finished, finished + failed) : text(row, "seeds");
}

// Seeds of one entry that failed for the same reason share a note.
std::vector<std::string> failure_notes(const Json& comparison) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> seeds_by_failure;
  for (const auto& run : list(comparison, "runs")) {
    if (text(run, "status") != "failed") continue;
    const std::string rate = list(comparison, "lr_grid").empty() ? "" : " at lr " + text(run, "lr");
    seeds_by_failure[{text(run, "inference") + rate, text(run, "stopped")}].push_back(text(run, "seed"));
  }
  std::vector<std::string> notes;
  notes.reserve(seeds_by_failure.size());
  for (const auto& [failure, seeds] : seeds_by_failure) {
    notes.push_back(fmt::format("Failed: {} (seed{} {}): {}", failure.first, seeds.size() > 1 ? "s" : "",
                                fmt::join(seeds, ", "), failure.second));
  }
  return notes;
}

std::vector<std::string> ranking_notes(const Json& comparison) {
  const Json& rows = list(comparison, "summary");
  const auto methods = distinct(rows, nll_method);
  std::vector<std::string> notes{fmt::format("nll is -log p(x) on the {} data in nats per example{}; lower is better.",
                                             scored_split(comparison),
                                             methods.size() == 1 ? " (" + methods.front() + ")" : "")};
  if (scored_split(comparison) == "test") notes.front() += " Entries are ranked on validation.";
  if (!distinct(rows, text_of("nll_ci95")).empty()) {
    notes.emplace_back("Figures are means over seeds; ± is a 95% interval, paired by seed for the difference.");
  } else if (!methods.empty()) {
    notes.emplace_back("One seed gives no interval, so small differences may be chance.");
  }
  const auto tied = distinct(rows, [&](const Json& row) {
    return &row != &rows.front() && flag(row, "tied_with_best") ? text(row, "inference") : "";
  });
  if (!tied.empty()) {
    notes.push_back(fmt::format("Cannot be told apart from the best ({}): {}.", text(rows.front(), "inference"),
                                fmt::join(tied, ", ")));
  }
  if (const Json& grid = list(comparison, "lr_grid"); !grid.empty()) {
    const auto rates = distinct(grid, [](const Json& rate) { return text(rate); });
    notes.push_back(fmt::format("Each lr was chosen on validation from {}.", fmt::join(rates, ", ")));
  }
  if (const auto truth = number(comparison, "true_nll")) {
    notes.push_back(fmt::format("The true model's nll is {}.", fixed(truth, nll_decimals(rows))));
  }
  for (auto& note : failure_notes(comparison)) notes.push_back(std::move(note));
  return notes;
}

// The figures of one gradient with those of its estimator, so that a row is one flat object.
Json gradient_rows(const Json& audit) {
  Json rows = Json::array();
  for (const char* part : {"guide", "model"}) {
    for (const auto& estimator : list(audit, "estimators")) {
      if (!field(estimator, part).is_object()) continue;
      Json row = field(estimator, part);
      row["gradient"] = part;
      for (const char* key : {"inference", "samples", "seconds"}) row[key] = field(estimator, key);
      if (text(row, "target").empty()) row["target"] = field(estimator, "target");
      rows.push_back(std::move(row));
    }
  }
  return rows;
}

// Appends a column for each key, at full precision. With `part`, the keys are those of that object in each row.
void add_raw_columns(Table& table, const Json& rows, std::initializer_list<const char*> keys,
                     const char* part = nullptr) {
  for (const char* key : keys) {
    Column column{part ? fmt::format("{}_{}", part, key) : key, true, {}};
    for (const auto& row : rows) {
      const Json& value = field(part ? field(row, part) : row, key);
      if (value.is_string()) column.numeric = false;
      column.cells.push_back(text(value));
    }
    table.columns.push_back(std::move(column));
  }
}

std::string readable_text(const Table& table, TableFormat format) {
  if (format == TableFormat::Markdown) return markdown_text(table);
  return format == TableFormat::Latex ? latex_text(table) : terminal_text(table);
}

}  // namespace

std::string scored_split(const Json& comparison) {
  const auto splits = distinct(list(comparison, "summary"), text_of("split"));
  if (splits.empty() || splits.front().starts_with("valid")) return "validation";
  return splits.front() == "train" ? "training" : splits.front();
}

std::string nll_method(const Json& score) {
  std::string kind = text(score, "nll_kind");
  const double samples = number(score, "samples").value_or(0);
  if (kind.empty() || kind == "exact" || samples <= 0) return kind;
  return kind + ", " + counted(samples, "sample");
}

Table ranking_table(const Json& comparison) {
  const Json& rows = list(comparison, "summary");
  const int decimals = nll_decimals(rows);
  const auto nll = [&](const Json& row) -> std::string {
    if (number(row, "nll_mean")) return fixed_of("nll_mean", decimals, "nll_ci95")(row);
    return number(row, "seeds").value_or(0) > 0 ? "infinite" : "failed";
  };
  const auto difference = [&](const Json& row) {
    const std::string value = fixed_of("difference", decimals, "difference_ci95")(row);
    return value.empty() || value.front() == '-' ? value : "+" + value;
  };
  const auto verdict = [&](const Json& row) -> std::string {
    if (&row == &rows.front()) return "";
    // The ranking is on validation, so a later entry can still win on the test data.
    return verdict_of("tied_with_best", "tied", number(row, "difference").value_or(0) < 0 ? "better" : "worse")(row);
  };

  Table table{{column_of("inference", false, rows, text_of("inference")),
               column_of(scored_split(comparison) + " nll", true, rows, nll)},
              ranking_notes(comparison)};
  const auto add = [&](const char* title, bool numeric, const Cell& cell) {
    add_unless_empty(table, column_of(title, numeric, rows, cell));
  };
  if (distinct(rows, nll_method).size() > 1) add("nll from", false, nll_method);
  add("difference", true, difference);
  add("vs best", false, verdict);
  if (scored_split(comparison) != "validation") add("valid nll", true, fixed_of("valid_nll_mean", decimals));
  add("ELBO", true, fixed_of("elbo_mean", 2));
  add("KL", true, fixed_of("kl_mean", 2));
  add("perplexity", true, fixed_of("perplexity_mean", 1));
  add("many-to-one", true, fixed_of("many_to_one_mean", 3));
  if (!list(comparison, "lr_grid").empty()) add("lr", true, text_of("lr"));
  add("seeds", true, seeds_finished);
  add("seconds", true, fixed_of("train_seconds", 1));
  return table;
}

Table gradient_table(const Json& audit) {
  const Json rows = gradient_rows(audit);
  Table table{{column_of("inference", false, rows, text_of("inference"))}, {}};
  const auto add = [&](const char* title, bool numeric, const Cell& cell) {
    add_unless_empty(table, column_of(title, numeric, rows, cell));
  };
  add("gradient", false, text_of("gradient"));
  add("target", false, text_of("target"));
  add("samples", true, whole_of("samples"));
  add("variance", true, compact_of("variance"));
  add("SNR", true, compact_of("snr"));
  add("seconds", true, compact_of("seconds"));
  add("var × s", true, compact_of("variance_seconds"));
  add("bias", true,
      [](const Json& row) { return plus_minus(compact(number(row, "bias")), compact(number(row, "bias_stderr"))); });
  add("rel. bias", true, compact_of("relative_bias"));
  add("cosine", true, fixed_of("cosine", 3));
  add("verdict", false, verdict_of("biased", "biased", "no bias found"));

  table.notes.emplace_back(
      "Variance is the trace of the gradient's covariance, per example; seconds are per gradient.");
  if (distinct(rows, text_of("bias")).empty()) {
    table.notes.emplace_back("No exact gradient was affordable, so bias was not measured.");
  } else {
    table.notes.emplace_back(
        "Bias (± its standard error) and cosine are held against the exact gradient of each target.");
    table.notes.emplace_back("Relative bias is bias over that gradient's norm.");
  }
  if (const auto rate = number(audit, "false_alarm_rate")) {
    table.notes.push_back(fmt::format(
        "The false-alarm rate is {:g}%: the chance that an unbiased gradient is called biased.", 100 * *rate));
  }
  return table;
}

Table score_table(const Json& result) {
  Table table{{{"", false, {}}}, {"nll is -log p(x) in nats per example, ± its standard error; lower is better."}};
  std::vector<const Json*> scores;
  for (const auto& [key, title] : {std::pair{"valid", "validation"}, std::pair{"test", "test"}}) {
    if (!field(result, key).is_object()) continue;
    scores.push_back(&field(result, key));
    table.columns.push_back({title, true, {}});
  }
  const auto add = [&](const char* title, const Cell& cell) {
    if (std::ranges::all_of(scores, [&](const Json* score) { return cell(*score).empty(); })) return;
    table.columns.front().cells.emplace_back(title);
    for (size_t i = 0; i < scores.size(); ++i) table.columns[i + 1].cells.push_back(cell(*scores[i]));
  };
  const auto impossible = [](const Json& score) {
    return number(score, "impossible").value_or(0) > 0 ? whole(number(score, "impossible")) : "";
  };
  add("nll", [&](const Json& score) {
    return impossible(score).empty() ? fixed_of("nll", 2, "nll_stderr")(score) : "infinite";
  });
  add("nll from", nll_method);
  add("impossible examples", impossible);
  add("perplexity", fixed_of("perplexity", 1));
  add("ELBO", fixed_of("elbo", 2));
  add("reconstruction", fixed_of("reconstruction", 2));
  add("KL", fixed_of("kl", 2));
  add("effective samples", fixed_of("effective_samples", 1));
  add("active units", whole_of("active_units"));
  add("mutual information", fixed_of("mutual_information", 2));
  add("posterior collapsed", verdict_of("collapsed", "yes", "no"));
  add("many-to-one", fixed_of("many_to_one", 3));
  add("one-to-one", fixed_of("one_to_one", 3));
  add("V-measure", fixed_of("v_measure", 3));
  add("bracket F1", fixed_of("bracket_f1", 3));
  add("examples", whole_of("examples"));
  add("tokens",
      [](const Json& score) { return number(score, "tokens").value_or(0) > 0 ? whole(number(score, "tokens")) : ""; });
  return table;
}

}  // namespace lvzoo::report

namespace lvzoo {

std::string comparison_table(const Json& comparison, TableFormat format) {
  if (format != TableFormat::Csv) return report::readable_text(report::ranking_table(comparison), format);
  report::Table table;
  report::add_raw_columns(table, report::list(comparison, "summary"),
                          {"inference", "split", "nll_mean", "nll_ci95", "nll_kind", "samples", "train_seconds",
                           "seeds", "failed", "lr", "valid_nll_mean", "elbo_mean", "kl_mean", "perplexity_mean",
                           "many_to_one_mean", "difference", "difference_ci95", "tied_with_best"});
  return report::csv_text(table);
}

std::string audit_table(const Json& audit, TableFormat format) {
  if (format != TableFormat::Csv) return report::readable_text(report::gradient_table(audit), format);
  const Json& rows = report::list(audit, "estimators");
  report::Table table;
  report::add_raw_columns(table, rows, {"inference", "target", "samples", "seconds"});
  for (const char* part : {"model", "guide"}) {
    report::add_raw_columns(
        table, rows,
        {"target", "variance", "snr", "variance_seconds", "bias", "bias_stderr", "relative_bias", "cosine", "biased"},
        part);
  }
  return report::csv_text(table);
}

}  // namespace lvzoo
