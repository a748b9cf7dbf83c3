#include <lvzoo/train/report/tables/summaries.h>

namespace lvzoo::report {

Table score_table(const RunResult& result) {
  Table table{{{"", false, {}}}, {"nll is -log p(x) in nats per example, ± its standard error; lower is better."}};
  std::vector<Score> scores;
  for (const SplitName split : {SplitName::Train, SplitName::Valid, SplitName::Test}) {
    if (!result.on(split)) continue;
    scores.push_back(*result.on(split));
    table.columns.push_back({split_title(split), true, {}});
  }

  Table by_measure;
  Columns measures(by_measure, scores);
  measures.numeric("nll", [](const Score& score) {
    return score.impossible > 0 ? "infinite" : plus_minus(fixed(score.nll, 2), fixed(score.nll_stderr, 2));
  });
  measures.text("nll from", [](const Score& score) { return nll_method(score.nll_kind, score.samples); });
  measures.fixed("nll may be too high by", &Score::nll_error, 2);
  measures.fixed("trivial model's nll", &Score::baseline_nll, 2);
  measures.numeric("impossible examples",
                   [](const Score& score) { return score.impossible > 0 ? whole(score.impossible) : ""; });
  measures.fixed("perplexity", &Score::perplexity, 1);
  measures.fixed("nll per step", &Score::nll_per_step, 3);
  measures.fixed("NPMI coherence", &Score::npmi, 3);
  measures.fixed("ELBO", &Score::elbo, 2);
  measures.fixed("reconstruction", &Score::reconstruction, 2);
  measures.fixed("KL", &Score::kl, 2);
  measures.fixed("effective samples", &Score::effective_samples, 1);
  measures.numeric("active units", [](const Score& score) { return whole(score.active_units); });
  measures.fixed("mutual information", &Score::mutual_information, 2);
  measures.text("posterior collapsed", [](const Score& score) {
    return !score.collapsed ? "" : *score.collapsed ? "yes" : "no";
  });
  measures.fixed("accuracy", &Score::accuracy, 3);
  measures.fixed("many-to-one", &Score::many_to_one, 3);
  measures.fixed("one-to-one", &Score::one_to_one, 3);
  measures.fixed("V-measure", &Score::v_measure, 3);
  measures.fixed("sentence F1", &Score::sentence_f1, 3);
  measures.fixed("sentence F1, branching right", &Score::right_branching_f1, 3);
  measures.fixed("sentence F1, branching left", &Score::left_branching_f1, 3);
  measures.fixed("corpus F1", &Score::bracket_f1, 3);
  measures.fixed("corpus F1, branching right", &Score::right_branching_bracket_f1, 3);
  measures.fixed("corpus F1, branching left", &Score::left_branching_bracket_f1, 3);
  measures.numeric("examples", [](const Score& score) { return whole(score.examples); });
  measures.numeric("tokens", [](const Score& score) { return whole(score.tokens); });

  for (const Column& measure : by_measure.columns) {
    table.columns.front().cells.push_back(measure.title);
    for (size_t i = 0; i < scores.size(); ++i) table.columns[i + 1].cells.push_back(measure.cells[i]);
  }
  return table;
}

}  // namespace lvzoo::report
