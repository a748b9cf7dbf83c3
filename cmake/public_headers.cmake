# Whatever is installed must keep working in later releases, so this list is only what users need.
set(public_headers
    inference/guides/guide.h
    inference/strategy.h
    models/batch.h
    models/belief_nets/sbn.h
    models/chains/chain_model.h
    models/chains/factorial_hmm.h
    models/chains/hmm.h
    models/chains/neural_hmm.h
    models/discrete_vaes/discrete_vae.h
    models/distributions/bernoulli.h
    models/distributions/categorical.h
    models/distributions/concrete.h
    models/distributions/distribution.h
    models/distributions/gaussian.h
    models/distributions/latent_space.h
    models/distributions/log_space.h
    models/distributions/markov_chain.h
    models/distributions/random.h
    models/emissions/emission.h
    models/gaussian/crnnlm.h
    models/gaussian/gaussian_bow.h
    models/gaussian/gaussian_model.h
    models/gaussian/vae.h
    models/grammars/compound_pcfg.h
    models/grammars/grammar_model.h
    models/grammars/neural_pcfg.h
    models/grammars/pcfg.h
    models/mixtures/mixture.h
    models/mixtures/mixture_model.h
    models/mixtures/rnnlm_mixture.h
    models/model.h
    models/networks/layers.h
    models/networks/output_layer.h
    models/networks/standardizer.h
    models/networks/word_decoder.h
    models/structures/chain.h
    models/structures/enumeration.h
    models/structures/quadrature.h
    models/structures/tree.h
    models/structures/tree_distribution.h
    models/support/error.h
    models/support/json_tensors.h
    models/support/modality.h
    models/support/options.h
    train/cli/main.h
    train/commands/commands.h
    train/config/recipe.h
    train/config/registry.h
    train/data/dataset.h
    train/data/in_memory.h
    train/data/read.h
    train/data/vocabulary.h
    train/run/observer.h
    train/run/run.h
    train/store/version.h)

# OLD=NEW for each released header that has moved. A header at the old path includes the new one.
set(moved_headers
    models/chain_model.h=models/chains/chain_model.h
    models/crnnlm.h=models/gaussian/crnnlm.h
    models/distributions/chain.h=models/structures/chain.h
    models/distributions/enumeration.h=models/structures/enumeration.h
    models/distributions/quadrature.h=models/structures/quadrature.h
    models/distributions/tree.h=models/structures/tree.h
    models/error.h=models/support/error.h
    models/factorial_hmm.h=models/chains/factorial_hmm.h
    models/gaussian_bow.h=models/gaussian/gaussian_bow.h
    models/gaussian_model.h=models/gaussian/gaussian_model.h
    models/grammar_model.h=models/grammars/grammar_model.h
    models/hmm.h=models/chains/hmm.h
    models/mixture.h=models/mixtures/mixture.h
    models/mixture_model.h=models/mixtures/mixture_model.h
    models/modality.h=models/support/modality.h
    models/neural_hmm.h=models/chains/neural_hmm.h
    models/neural_pcfg.h=models/grammars/neural_pcfg.h
    models/options.h=models/support/options.h
    models/pcfg.h=models/grammars/pcfg.h
    models/rnnlm_mixture.h=models/mixtures/rnnlm_mixture.h
    models/sbn.h=models/belief_nets/sbn.h
    models/tables.h=models/support/json_tensors.h
    models/vae.h=models/gaussian/vae.h
    train/commands.h=train/commands/commands.h
    train/observer.h=train/run/observer.h
    train/recipe.h=train/config/recipe.h
    train/registry.h=train/config/registry.h
    train/run.h=train/run/run.h
    train/version.h=train/store/version.h
)

set(forwarding_headers "${PROJECT_BINARY_DIR}/forwarding")
foreach(move IN LISTS moved_headers)
  string(REGEX MATCH "(.+)=(.+)" move "${move}")
  file(CONFIGURE OUTPUT "${forwarding_headers}/lvzoo/${CMAKE_MATCH_1}"
       CONTENT "// This header has moved.\n#include <lvzoo/${CMAKE_MATCH_2}>\n")
endforeach()
target_include_directories(lvzoo INTERFACE "$<BUILD_INTERFACE:${forwarding_headers}>")
