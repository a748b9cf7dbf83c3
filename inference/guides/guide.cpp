#include <lvzoo/core/error.h>
#include <lvzoo/inference/guides/encoders.h>

#include <fmt/format.h>

namespace lvzoo {
namespace {

constexpr const char* kFirstThatSuits = "auto";

const std::string& family_name(const Options& options) { return options.text("guide"); }

}  // namespace

Guide::Guide(std::shared_ptr<Encoder> encoder, std::shared_ptr<Family> family)
    : encoder_(register_module("encoder", std::move(encoder))),
      head_(register_module(
          "head", std::make_shared<Dense>(encoder_->outputs(), family->inputs(), 0.5, family->initial_inputs()))),
      family_(register_module("family", std::move(family))) {}

Guide::Guide(std::shared_ptr<Family> family)
    : family_(family ? register_module("family", std::move(family)) : nullptr) {}

bool has_own_encoder(const Options& options) { return encoder_table().parse(options).kind == EncoderKind::Own; }

std::shared_ptr<Family> default_family(const LatentSpace& latent) {
  const GuideFamilies known = built_in_guide_families();
  return std::ranges::find(known, latent.kind, &GuideFamilySpec::latent)->make(latent, {});
}

const GuideFamilySpec* chosen_family(const Model& model, const Options& options, const GuideFamilies& families) {
  const std::string& name = family_name(options);
  const auto found = std::ranges::find_if(families, [&](const GuideFamilySpec& family) {
    return family.latent == model.latent().kind && (name == kFirstThatSuits || name == family.name);
  });
  return found == families.end() ? nullptr : &*found;
}

std::vector<Option> guide_options(const GuideFamilies& families) {
  std::vector<std::string> names{kFirstThatSuits};
  std::vector<Option> own;
  for (const GuideFamilySpec& family : families) {
    if (std::ranges::count(names, family.name) == 0) names.push_back(family.name);
    for (const Option& option : family.options) {
      if (find_option(own, option.name) == nullptr) own.push_back(option);
    }
  }
  return joined(
      {{Option::choice(
           "guide", names,
           "the family of q; auto is chain, tree, smoothing or dirichlet for such latents, and factorized otherwise")},
       own,
       encoder_table().options()});
}

std::optional<std::string> why_no_guide(const Model& model, const Options& options, const GuideFamilies& families) {
  if (chosen_family(model, options, families) != nullptr) return why_no_encoder(model, encoder_table().parse(options));
  const LatentKind kind = model.latent().kind;
  const auto named = std::ranges::find(families, family_name(options), &GuideFamilySpec::name);
  if (named == families.end() || std::ranges::count(families, kind, &GuideFamilySpec::latent) == 0) {
    return "none of the registered guides is over " + name_of(kind);
  }
  return fmt::format("the {} guide is a distribution over {}, not over {}", named->name, name_of(named->latent),
                     name_of(kind));
}

std::shared_ptr<Guide> make_guide(const Model& model, const Options& options, const GuideFamilies& families,
                                  const OwnEncoder& own) {
  if (const auto reason = why_no_guide(model, options, families)) throw InputError(*reason);
  const GuideFamilySpec& spec = *chosen_family(model, options, families);
  const auto make_family = [&] {
    auto family = spec.make(model.latent(), options);
    family->build_on(model);
    return family;
  };
  if (has_own_encoder(options)) {
    if (!own.make_guide) throw InputError("the encoder is a module of your own; give it in Python, as `encoder=`");
    return own.make_guide(model, make_family());
  }
  // The encoder comes first, so that every compiler draws the weights in one order.
  auto encoder = make_encoder(model, encoder_table().parse(options), spec.reads_ahead);
  return std::make_shared<Guide>(std::move(encoder), make_family());
}

}  // namespace lvzoo
