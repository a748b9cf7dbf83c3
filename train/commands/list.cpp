#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/config/setup.h>

namespace lvzoo {

Listing list(const Registry& registry, const Options& given) {
  Listing listing;
  for (const StrategySpec& strategy : registry.strategies())
    listing.strategies.push_back({strategy.name, strategy.summary});
  for (const ModelSpec& model : registry.models()) {
    listing.models.push_back({model.name, model.summary});
    for (const StrategySpec& strategy : registry.strategies()) {
      const Refusal reason = refusal(registry, model.name, strategy.name, given);
      listing.pairs.push_back({model.name, strategy.name, !reason, reason});
    }
  }
  return listing;
}

}  // namespace lvzoo
