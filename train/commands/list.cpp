#include <lvzoo/train/commands/commands.h>
#include <lvzoo/train/config/setup.h>

namespace lvzoo {

Json list(const Registry& registry, const Options& given) {
  Json listing{{"models", Json::array()}, {"strategies", Json::array()}, {"pairs", Json::array()}};
  for (const StrategySpec& strategy : registry.strategies())
    listing["strategies"].push_back({{"name", strategy.name}, {"summary", strategy.summary}});
  for (const ModelSpec& model : registry.models()) {
    listing["models"].push_back({{"name", model.name}, {"summary", model.summary}});
    for (const StrategySpec& strategy : registry.strategies()) {
      const Refusal reason = refusal(registry, model.name, strategy.name, given);
      listing["pairs"].push_back({{"model", model.name},
                                  {"inference", strategy.name},
                                  {"supported", !reason},
                                  {"reason", reason ? Json(*reason) : Json()}});
    }
  }
  return listing;
}

}  // namespace lvzoo
