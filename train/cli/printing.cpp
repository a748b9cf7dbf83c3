#include <lvzoo/train/cli/printing.h>
#include <lvzoo/train/data/parsing/cells.h>
#include <lvzoo/train/report/pages.h>
#include <lvzoo/train/results/serialization.h>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lvzoo {
namespace {

std::string value_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  if (!value.is_structured()) return value.is_null() ? "-" : value.dump();
  std::vector<std::string> parts;
  for (const auto& [key, item] : value.items()) {
    parts.push_back(value.is_object()        ? key + " " + value_text(item)
                    : item.is_number_float() ? fmt::format("{:.2f}", item.get<double>())
                                             : item.dump());
  }
  return fmt::format("{}", fmt::join(parts, value.is_object() ? ", " : " "));
}

std::string csv_line(const Json& cells) {
  std::vector<std::string> parts;
  for (const Json& cell : cells) parts.push_back(cell.is_string() ? csv_cell(cell.get<std::string>()) : cell.dump());
  return fmt::format("{}\n", fmt::join(parts, ","));
}

}  // namespace

std::string place_text(const EpochRecord& record, bool with_objective) {
  std::string line = fmt::format("epoch {}, step {}", record.epoch, record.step);
  if (record.restart > 0) line = fmt::format("restart {}, {}", record.restart, line);
  if (with_objective) line += fmt::format("  {:.1f} s  objective {:.3f}", record.seconds, record.train_objective);
  if (std::isfinite(record.valid_nll.value_or(NAN))) line += fmt::format("  valid nll {:.3f}", *record.valid_nll);
  if (record.valid_accuracy) line += fmt::format("  accuracy {:.3f}", *record.valid_accuracy);
  return line;
}

std::string score_text(const Json& score) {
  std::string text;
  for (const auto& [key, value] : score.items()) {
    if (key != "warnings")
      text += fmt::format("  {:<19} {}\n", key, value_text(value));  // those went to standard error
  }
  return text;
}

std::string result_text(const RunResult& run) {
  const Json result = serialized(run);
  std::string text =
      fmt::format("{}: {} after {} epochs ({})\n", run.model, run.ok ? "ok" : "failed", run.epochs, run.stopped);
  for (const char* split : {"train", "valid", "test"}) {
    if (result.value(split, Json()).is_object()) text += fmt::format("{}\n{}", split, score_text(result[split]));
  }
  text += fit_text(run);
  if (result.contains("true_nll"))
    text += fmt::format("The model that generated this data has nll {}.\n", value_text(result["true_nll"]));
  return text;
}

std::string samples_text(const Json& result) {
  const Json& samples = result["samples"];
  std::string text;
  if (!result.contains("columns")) {
    for (const Json& sample : samples) text += value_text(sample) + "\n";
    return text;
  }
  const bool sequences = samples[0][0].is_array();
  text = (sequences ? "sequence," : "") + csv_line(result["columns"]);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!sequences) text += csv_line(samples[i]);
    for (size_t t = 0; sequences && t < samples[i].size(); ++t)
      text += fmt::format("{},{}", i, csv_line(samples[i][t]));
  }
  return text;
}

std::string matrix_text(const Listing& listing) {
  std::vector<std::string> reasons;
  std::map<std::pair<std::string, std::string>, std::string> cells;
  for (const Listing::Pair& pair : listing.pairs) {
    std::string& cell = cells[{pair.model, pair.inference}] = "yes";
    if (!pair.reason) continue;
    const auto known = std::ranges::find(reasons, *pair.reason);
    cell = fmt::format("({})", known - reasons.begin() + 1);
    if (known == reasons.end()) reasons.push_back(*pair.reason);
  }

  std::string text;
  const auto add_row = [&](const std::string& first, const std::function<std::string(const std::string&)>& cell_of) {
    text += fmt::format("| {:<14} |", first);
    for (const auto& [name, summary] : listing.models) {
      text += fmt::format(" {:<{}} |", cell_of(name), std::max<size_t>(4, name.size()));
    }
    text += "\n";
  };
  add_row("", [](const std::string& model) { return model; });
  add_row(std::string(14, '-'),
          [](const std::string& model) { return std::string(std::max<size_t>(4, model.size()), '-'); });
  for (const Listing::Item& strategy : listing.strategies) {
    add_row(strategy.name, [&](const std::string& model) { return cells[{model, strategy.name}]; });
  }
  text += "\nWhy a pair is refused at these sizes:\n\n";
  for (size_t i = 0; i < reasons.size(); ++i) text += fmt::format("{}. {}\n", i + 1, reasons[i]);
  for (const auto& [group, items] :
       {std::pair("models", listing.models), std::pair("strategies", listing.strategies)}) {
    text += fmt::format("\nThe {}:\n\n", group);
    for (const Listing::Item& item : items) text += fmt::format("- {}: {}\n", item.name, item.summary);
  }
  return text;
}

}  // namespace lvzoo
