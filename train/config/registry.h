// The one list of models, strategies, guide families and emissions. Add your own, pass it to lvzoo::main, and every
// command knows them.
#pragma once

#include <lvzoo/inference/strategy.h>
#include <lvzoo/models/model.h>

namespace lvzoo {

class Registry {
 public:
  static Registry built_in();

  void add(ModelSpec model);
  void add(StrategySpec strategy);
  void add(GuideFamilySpec family);
  void add(EmissionSpec emission);
  void set(OwnEncoder encoder) { own_encoder_ = std::move(encoder); }

  const std::vector<ModelSpec>& models() const { return models_; }
  const std::vector<StrategySpec>& strategies() const { return strategies_; }
  // Every registry starts with the built-in families.
  const GuideFamilies& guide_families() const { return guide_families_; }
  const OwnEncoder& own_encoder() const { return own_encoder_; }
  // Names that are joined by +, as in rloo+reparam, are a strategy too.
  bool has_strategy(const std::string& name) const;
  // These throw an InputError that lists the choices.
  const ModelSpec& model(const std::string& name) const;
  StrategySpec strategy(const std::string& name) const;
  const EmissionSpec& emission(const std::string& name) const;

 private:
  std::vector<ModelSpec> models_;
  std::vector<StrategySpec> strategies_;
  GuideFamilies guide_families_ = built_in_guide_families();
  std::vector<EmissionSpec> emissions_;
  OwnEncoder own_encoder_;
};

}  // namespace lvzoo
