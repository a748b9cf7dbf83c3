// Alternating between expected counts and parameters.
//
// em  For tables (Dempster, Laird and Rubin 1977): theta = (counts + smoothing) / total, which never lowers
//     log p(X) + smoothing * sum log theta. An emission that is no table maximizes for itself, from its
//     expected sufficient statistics. Otherwise, gradient steps on E[log p(x, z)] with the posterior held.
// vb  Tables have Dirichlet priors and posteriors a = concentration + counts; the E-step uses exp E[log theta], and
//     log Z - KL(q(theta) || p(theta)) never falls (MacKay 1997; Beal 2003). The model holds the posterior mean.
//
// For an Admixture, both count under a mean-field posterior, and so climb a lower bound (Blei, Ng and Jordan 2003).
//
// With --stepwise, both move their counts towards each batch's, scaled up to the whole set, at the rate
// (step + 2)^-0.7 (Liang and Klein 2009). A batch that is cut short moves them less in proportion, so that a lone long
// document weighs no more than it would in a full one. An entry that starts at probability 0 stays there.
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/log_space.h>
#include <lvzoo/core/option_sets.h>
#include <lvzoo/inference/exact/convergence.h>
#include <lvzoo/inference/strategies.h>

#include <fmt/format.h>

namespace lvzoo::strategies {
namespace {

class Counting : public Strategy {
 public:
  // Counts outlive an update only if something reads them later.
  Counting(Model& model, const DataShape& data, const Options& options, double each_entry, bool reads_counts)
      : tabular(dynamic_cast<Tabular&>(model)),
        pseudo_count(each_entry),
        examples_(std::max<int64_t>(1, data.examples)),
        full_batch_(
            static_cast<double>(options.has("batch-size") ? std::min(examples_, options.integer("batch-size")) : 1)),
        stepwise_(options.flag("stepwise")),
        tolerance_(options.real("tolerance")),
        observations_(std::max(1.0, static_cast<double>(data.tokens) / examples_)) {
    const torch::NoGradGuard no_gradient;
    const bool keeps_counts = reads_counts || stepwise_;
    for (const Tensor& logits : tabular.table_logits()) {
      gathered_.push_back(register_buffer(fmt::format("gathered{}", gathered_.size()), torch::zeros_like(logits)));
      if (!keeps_counts) continue;
      // Before any data is seen, the counts are those that the initial tables would explain.
      const auto scale = static_cast<double>(std::max(examples_, data.tokens));
      const double rows = std::max(1.0, static_cast<double>(logits.numel()) / static_cast<double>(logits.size(-1)));
      counts.push_back(
          register_buffer(fmt::format("counts{}", counts.size()), logits.log_softmax(-1).exp() * scale / rows));
    }
    if (const ExponentialFamily* part = tabular.parametric_part()) {
      gathered_.push_back(register_buffer("emission_gathered", torch::zeros_like(part->natural_parameters())));
      if (keeps_counts) counts.push_back(register_buffer("emission_counts", torch::zeros_like(gathered_.back())));
    }
    if (const InputTable* table = tabular.input_table())
      gathered_.push_back(register_buffer("inputs_gathered", torch::zeros_like(table->natural_parameters())));
  }

  // An emission's statistics keep the type of its natural parameters.
  using Strategy::to;
  void to(torch::Device device, torch::Dtype dtype, bool non_blocking) override {
    Strategy::to(device, dtype, non_blocking);
    const std::vector<Tensor> natural = tabular.log_tables();
    for (size_t i = tabular.table_logits().size(); i < natural.size(); ++i) {
      for (const Tensor& sums : {latest_counts()[i], gathered_[i]}) sums.set_data(sums.to(natural[i].dtype()));
    }
  }

  Objective objective(const Step& step) override {
    const torch::NoGradGuard no_gradient;
    Objective objective;
    const std::vector<Tensor> tables = expectation_tables();
    objective.statistics = expected_counts(tables, [&](const std::vector<Tensor>& log_tables) {
      Tensor log_z = tabular.posterior_under(step.batch, log_tables)->log_partition();
      objective.value = log_z.detach();
      return log_z;
    });
    for (size_t i = 0; i < tabular.table_logits().size(); ++i)
      objective.value = objective.value + prior_term(i, tables[i]) / examples_;
    return objective;
  }

  void absorb(const std::vector<Tensor>& statistics, int64_t examples, int64_t step) override {
    for (size_t i = 0; i < statistics.size(); ++i) gathered_[i] += statistics[i];
    if (!stepwise_) return;
    const auto size = static_cast<double>(examples);
    maximize(static_cast<double>(examples_) / size, std::pow(step + 2, -0.7) * std::min(1.0, size / full_batch_));
  }

  void finish_epoch() override {
    if (!stepwise_) maximize(1, 1);
  }

  // The noise of stepwise updates would pass for convergence.
  bool converged(std::span<const double> objectives) const override {
    return !stepwise_ && has_converged(objectives, observations_, tolerance_);
  }

  Target model_target() const override { return {Target::Kind::None}; }

 protected:
  virtual std::vector<Tensor> expectation_tables() const = 0;
  // What a table adds to the objective of the whole data set.
  virtual Tensor prior_term(size_t table, const Tensor& expectation_table) const = 0;

  Tabular& tabular;
  double pseudo_count;  // for each entry that is not ruled out
  std::vector<Tensor> counts;

 private:
  const std::vector<Tensor>& latest_counts() const { return counts.empty() ? gathered_ : counts; }

  void maximize(double scale, double rate) {
    const torch::NoGradGuard no_gradient;
    for (size_t i = 0; i < counts.size(); ++i) {
      if (stepwise_) {
        counts[i].lerp_(gathered_[i] * scale, rate);
      } else {
        counts[i].copy_(gathered_[i]);
      }
    }
    const std::vector<Tensor>& latest = latest_counts();
    const std::vector<Tensor> logits = tabular.table_logits();
    if (ExponentialFamily* part = tabular.parametric_part()) part->maximize(latest[logits.size()].clone());
    InputTable* regressed = tabular.input_table();
    if (regressed != nullptr) regressed->maximize(latest.back());
    for (size_t i = 0; i < logits.size(); ++i) {
      if (regressed != nullptr && logits[i].is_same(regressed->intercepts())) continue;
      // Logits need no normalizing. A row that nothing used has no new information, and keeps its probabilities.
      const Tensor earlier = pseudo_count == 0 ? logits[i].clone() : Tensor();
      kernels::set_to_log_counts(logits[i], latest[i], pseudo_count);
      if (earlier.defined()) logits[i].copy_(logits[i].where(latest[i].any(-1, /*keepdim=*/true), earlier));
    }
    for (const Tensor& sums : gathered_) sums.zero_();
  }

  int64_t examples_;
  double full_batch_;
  bool stepwise_;
  double tolerance_;
  double observations_;           // in an average example
  std::vector<Tensor> gathered_;  // since the last update
};

class ClosedFormEm : public Counting {
 public:
  ClosedFormEm(Model& model, const DataShape& data, const Options& options)
      : Counting(model, data, options, options.real("smoothing"), /*reads_counts=*/false) {}

 private:
  std::vector<Tensor> expectation_tables() const override { return tabular.log_tables(); }
  Tensor prior_term(size_t /*table*/, const Tensor& log_table) const override {
    return pseudo_count * kernels::finite_sum(log_table);
  }
};

class VariationalBayes : public Counting {
 public:
  VariationalBayes(Model& model, const DataShape& data, const Options& options)
      : Counting(model, data, options, options.real("concentration"), /*reads_counts=*/true) {}

 private:
  Tensor prior_of(size_t table) const {
    return torch::full_like(counts[table], pseudo_count).masked_fill_(tabular.table_logits()[table].isneginf(), 0);
  }
  Tensor with_pseudo_counts(size_t table) const { return counts[table] + prior_of(table); }

  std::vector<Tensor> expectation_tables() const override {
    std::vector<Tensor> tables;
    for (size_t i = 0; i < tabular.table_logits().size(); ++i) {
      const Tensor posterior = with_pseudo_counts(i);
      tables.push_back(
          (posterior.digamma() - posterior.sum(-1, /*keepdim=*/true).digamma()).where(posterior > 0, kLogZero));
    }
    if (const ExponentialFamily* part = tabular.parametric_part()) tables.push_back(part->natural_parameters());
    return tables;
  }

  // -KL(Dirichlet(a) || Dirichlet(prior)) = log B(a) - log B(prior) - (a - prior) . E[log theta]
  Tensor prior_term(size_t table, const Tensor& expected_log) const override {
    const Tensor posterior = with_pseudo_counts(table).to(torch::kDouble);
    const Tensor allowed = posterior > 0;
    const Tensor prior = prior_of(table).to(torch::kDouble);
    const auto log_beta = [&](const Tensor& a) {
      return a.lgamma().where(allowed, 0).sum() - a.sum(-1).lgamma().sum();
    };
    return log_beta(posterior) - log_beta(prior) - ((posterior - prior) * expected_log).where(allowed, 0).sum();
  }
};

class GradientEm : public Strategy {
 public:
  explicit GradientEm(const Options& options) : steps_(options.integer("m-steps")) {}

  Objective objective(const Step& step) override {
    const auto posterior = step.model.posterior(step.batch);
    if (step.pass == 0) {
      const torch::NoGradGuard no_gradient;
      counts_ = posterior->counts();
      log_marginal_ = posterior->log_partition();
    }
    Terms terms = posterior->potentials();
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = (counts_[i] * selectable(terms[i])).sum();
    return {total(terms) / step.batch.size(), log_marginal_};
  }
  int64_t passes() const override { return steps_; }
  Target model_target() const override { return {Target::Kind::Likelihood}; }

 private:
  int64_t steps_;
  std::vector<Tensor> counts_;
  Tensor log_marginal_;
};

bool has_closed_form(const Model& model) {
  const auto* tabular = dynamic_cast<const Tabular*>(&model);
  return tabular != nullptr &&
         (tabular->parametric_emission() == nullptr || tabular->parametric_emission()->can_maximize());
}

bool is_self_maximizing(const Model& model) { return dynamic_cast<const SelfMaximizing*>(&model) != nullptr; }

bool is_all_tables(const Model& model) {
  const auto* tabular = dynamic_cast<const Tabular*>(&model);
  return tabular != nullptr && tabular->parametric_emission() == nullptr && tabular->input_table() == nullptr;
}

// A model of many words is stopped long before it converges, and patience would count each trial as a stale pass.
bool accelerates(const Model& model, const Options& options) {
  const std::string& asked = options.text("acceleration");
  if (options.flag("stepwise") || asked != kAuto) return !options.flag("stepwise") && asked == "squarem";
  const DataShape& data = model.data();
  return (!has_vocabulary(data.modality) || has_few_symbols(data)) && !has_topics(model) &&
         (!options.has("patience") || options.integer("patience") == 0);
}

std::vector<Option> with_counting_options(std::vector<Option> options) {
  options.push_back(Option::flag("stepwise", "update the tables after every batch"));
  options.push_back(Option::limit(
      "tolerance", 0.01, "stop when all further passes would gain fewer nats than this for each word, row or step"));
  return options;
}

Options counting_defaults(const Model& model, const Options& options) {
  if (is_self_maximizing(model)) {
    return {{"average", "0"},        {"smoothing", "1"}, {"tolerance", "1e-5"},
            {"batch-size", "16384"}, {"epochs", "5000"}, {"patience", "0"}};
  }
  if (!has_closed_form(model)) return {};
  Options defaults{{"average", "0"}};
  const Modality modality = model.data().modality;
  // Words need smoothing, because most are rare. In a table it only has to keep unseen values possible.
  if (!has_vocabulary(modality)) defaults = defaults.with({{"smoothing", "0.001"}, {"tolerance", "1e-8"}});
  if (options.flag("stepwise")) return defaults.with({{"batch-size", "256"}});
  defaults = defaults.with({{"batch-size", "16384"}, {"epochs", "5000"}, {"patience", "0"}});
  if (options.text("init").empty() && !options.flag("supervised"))
    defaults.set("restarts", has_vocabulary(modality) ? "auto" : "32");
  if (has_typed_columns(modality) || model.data().inputs() > 0) defaults.set("precision", "float64");
  return defaults;
}

}  // namespace

StrategySpec em() {
  return {
      .name = "em",
      .summary = "expectation maximization: closed form for tables, gradient M-steps otherwise",
      .options = with_counting_options(
          {Option::non_negative("smoothing", 0.01, "pseudo-count added to every table entry"),
           Option::integer("m-steps", 2, 1, "gradient steps for each E-step"),
           Option::choice("acceleration", {kAuto, "squarem", "none"},
                          "of closed-form batch EM; auto is squarem except on a large vocabulary")}),
      .make = [](Model& model, const DataShape& data, const Options& options) -> std::shared_ptr<Strategy> {
        auto* own = dynamic_cast<SelfMaximizing*>(&model);
        if (own == nullptr && !has_closed_form(model)) return std::make_shared<GradientEm>(options);
        const auto plain =
            own != nullptr ? make_own_em(*own, data, options) : std::make_shared<ClosedFormEm>(model, data, options);
        return accelerates(model, options) ? accelerated(model, plain) : plain;
      },
      .refusal = [](const Model& model, const Options& options) -> Refusal {
        if (has_topics(model)) return std::nullopt;  // its E-step is variational
        if (const auto reason = model.why_intractable()) return reason;
        if (options.flag("stepwise") && is_self_maximizing(model))
          return "--stepwise averages counts over batches, and this model's statistics hold only where they were "
                 "worked out";
        if (options.flag("stepwise") && (model.data().inputs() > 0 || InputRoles::of(model.data(), options).lags > 0))
          return "--stepwise averages counts over batches, and a regression's step holds only where it was worked out";
        if (!model.latent().is_continuous() || is_self_maximizing(model)) return std::nullopt;
        return "the quadrature grid moves with the parameters, so an E-step cannot be held; exact has the same "
               "gradient";
      },
      .uses_guide = no_guide,
      .defaults = counting_defaults,
      .honours_kl_weight = false};
}

StrategySpec vb() {
  return {.name = "vb",
          .summary = "variational EM with Dirichlet priors on the tables",
          .options = with_counting_options(
              {Option::positive("concentration", 0.1, "of the Dirichlet prior on every table entry")}),
          .make = [](Model& model, const DataShape& data,
                     const Options& options) { return std::make_shared<VariationalBayes>(model, data, options); },
          .refusal = [](const Model& model, const Options&) -> Refusal {
            if (is_all_tables(model)) return std::nullopt;
            return "Dirichlet priors are conjugate only to a model made wholly of probability tables";
          },
          .uses_guide = no_guide,
          .defaults = counting_defaults,
          .honours_kl_weight = false};
}

}  // namespace lvzoo::strategies
