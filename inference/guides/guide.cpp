#include <lvzoo/inference/guides/encoders.h>
#include <lvzoo/inference/guides/families.h>
#include <lvzoo/inference/guides/flows.h>
#include <lvzoo/models/support/error.h>

namespace lvzoo {
namespace {

std::shared_ptr<Encoder> make_encoder(const Model& model, const Options& options) {
  const std::vector<int64_t> hidden = options.sizes("guide-hidden");
  if (model.data().modality == Modality::Bits) return std::make_shared<BitEncoder>(model.data(), hidden);
  const int64_t embedding = options.integer("guide-embedding");
  const int64_t width = hidden.empty() ? embedding : hidden.front();
  if (model.latent().kind == LatentKind::Chains)
    return std::make_shared<PositionEncoder>(model.data(), embedding, width);
  if (options.text("encoder") == "lstm") return std::make_shared<SentenceEncoder>(model.data(), embedding, width);
  return std::make_shared<BagEncoder>(model.data(), embedding, hidden);
}

std::shared_ptr<Family> make_family(const LatentSpace& latent, const Options& options) {
  const std::string& name = options.text("guide");
  if (latent.kind == LatentKind::Bits) return std::make_shared<BitLayers>(latent);
  if (latent.kind == LatentKind::Category) return std::make_shared<Categories>(latent.units());
  if (latent.kind == LatentKind::Chains)
    return std::make_shared<Chains>(latent.sizes[0], latent.sizes[1], name != "factorized");
  if (name == "planar") return planar_flow(latent.units(), options.integer("flow-depth"));
  if (name == "iaf") return autoregressive_flow(latent.units(), options.integer("flow-depth"));
  return std::make_shared<DiagonalGaussians>(latent.units());
}

}  // namespace

Guide::Guide(std::shared_ptr<Encoder> encoder, std::shared_ptr<Family> family)
    : encoder_(register_module("encoder", std::move(encoder))),
      head_(register_module(
          "head", std::make_shared<Dense>(encoder_->outputs(), family->inputs(), 0.5, family->initial_inputs()))),
      family_(register_module("family", std::move(family))) {}

std::vector<Option> guide_options() {
  return {Option::choice("guide", {"auto", "factorized", "chain", "planar", "iaf"},
                         "the family of q; auto is chain for chains and factorized otherwise"),
          Option::integer("flow-depth", 2, 1, "steps in a planar or iaf guide"),
          Option::choice("encoder", {"auto", "bag", "lstm", "none"},
                         "how the guide reads a sentence; none makes semi-amortized fit each example alone"),
          Option::sizes("guide-hidden", "none", "the encoder's hidden layers"),
          Option::integer("guide-embedding", 64, 1, "width of the encoder's word embeddings")};
}

std::optional<std::string> why_no_guide(const Model& model, const Options& options) {
  const LatentKind kind = model.latent().kind;
  const std::string& name = options.text("guide");
  const std::string& encoder = options.text("encoder");
  if (kind == LatentKind::Tree) return "not implemented: there is no guide over trees";
  if (name == "chain" && kind != LatentKind::Chains) return "a chain guide needs a latent that is a chain of states";
  if ((name == "planar" || name == "iaf") && kind != LatentKind::Gaussian) return "a flow needs a continuous latent";
  if ((encoder == "bag" || encoder == "lstm") && model.data().modality != Modality::Text) {
    return "the " + encoder + " encoder reads text";
  }
  if (encoder == "bag" && kind == LatentKind::Chains) return "a bag of words cannot tell positions apart";
  return std::nullopt;
}

std::shared_ptr<Guide> make_guide(const Model& model, const Options& options) {
  if (const auto reason = why_no_guide(model, options)) throw InputError(*reason);
  auto encoder = make_encoder(model, options);  // first, so that every compiler draws the weights in one order
  return std::make_shared<Guide>(std::move(encoder), make_family(model.latent(), options));
}

}  // namespace lvzoo
