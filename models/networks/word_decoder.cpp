#include <lvzoo/core/device.h>
#include <lvzoo/core/kernels/kernels.h>
#include <lvzoo/core/machine/memory.h>
#include <lvzoo/models/networks/word_decoder.h>

namespace lvzoo {

WordDecoder::WordDecoder(const DataShape& data, const Sizes& sizes)
    : end_(data.end),
      embedding_(register_parameter("embedding", initial_weights({data.size + 1, sizes.embedding}, 0.3))),
      output_weight_(register_parameter("output_weight", initial_weights({data.size, sizes.hidden}, 0.02))),
      output_bias_(
          register_parameter("output_bias", initial_weights({sizes.nets, data.size}, 0) + data.frequency.log())) {
  require_memory(200.0 * sizes.nets * sizes.hidden * (sizes.hidden + sizes.embedding), "training the recurrent nets");
  for (int64_t net = 0; net < sizes.nets; ++net) {
    nets_.push_back(register_module("lstm" + std::to_string(net),
                                    std::make_shared<Lstm>(sizes.embedding + sizes.context, sizes.hidden)));
  }
}

Tensor WordDecoder::log_prob(const Batch& batch, const Tensor& context, int64_t net) const {
  const int64_t samples = context.defined() ? context.size(0) : 1;
  const int64_t length = batch.x.size(1);
  const Tensor tokens = batch.x.t();
  const Tensor previous = torch::constant_pad_nd(tokens, {0, 0, 1, -1}, embedding_.size(0) - 1);

  // Samples share their dropout masks, so that their weights differ by their latents alone.
  Random noise(batch.dropout.seed);
  Tensor inputs = dropped(torch::embedding(embedding_, previous), 1, batch.dropout.words, noise);
  inputs = dropped(inputs, inputs.size(2), batch.dropout.units, noise);
  if (context.defined()) {
    inputs = torch::cat(
                 {inputs.unsqueeze(1).expand({-1, samples, -1, -1}), context.expand({length, -1, batch.size(), -1})}, 3)
                 .flatten(1, 2);
  }
  const Tensor states = nets_[net]->forward(inputs).view({length, samples, batch.size(), -1});

  const Tensor words =
      sent_beside(tokens, (torch::arange(length).unsqueeze(1) < batch.lengths).flatten().nonzero().flatten());
  Tensor hidden = states.transpose(0, 1).flatten(1, 2).index_select(1, words);
  if (batch.dropout.units > 0) {
    hidden = hidden * dropped(torch::ones_like(hidden.narrow(0, 0, 1)), hidden.size(2), batch.dropout.units, noise);
  }
  const Tensor targets = tokens.flatten().index_select(0, words).repeat({samples});
  const Tensor scores = kernels::word_log_prob(hidden.flatten(0, 1), output_weight_, output_bias_[net], targets);
  return torch::zeros({samples, length * batch.size()}, scores.options())
      .index_copy(1, words, scores.view({samples, -1}))
      .view({samples, length, -1})
      .sum(1);
}

Tensor WordDecoder::generate(int64_t count, const Tensor& context, int64_t net, Random& random,
                             const SimulationSettings& settings) const {
  const torch::NoGradGuard no_gradient;
  const Tensor rows = torch::arange(count, embedding_.device());
  const Tensor tokens = torch::zeros({count, settings.max_length}, rows.options());
  Tensor word = torch::full_like(rows, embedding_.size(0) - 1);
  Tensor ended = rows < 0;
  Lstm::State state = nets_[net]->start(count);
  for (int64_t t = 0; t < settings.max_length && !all_by_now(ended, t); ++t) {
    const Tensor input = embedding_.index_select(0, word);
    state = nets_[net]->step(context.defined() ? torch::cat({input, context}, 1) : input, state);
    word = random.index(kernels::linear(state.hidden, output_weight_, output_bias_[net]), rows, settings.temperature);
    tokens.select(1, t).copy_(word);
    ended |= word == end_.value_or(-1);
  }
  return tokens;
}

std::vector<Option> WordDecoder::options() {
  std::vector<Option> options = width_options();
  options.push_back(Option::share("dropout", 0.3, "share of the decoder's inputs and outputs dropped in training"));
  options.push_back(
      Option::share("word-dropout", 0, "share of the previous words hidden from the decoder in training"));
  return options;
}

double WordDecoder::footprint(int64_t length) const {
  return static_cast<double>(length * (48 * output_weight_.size(1) + 12 * embedding_.size(1)));
}

}  // namespace lvzoo
