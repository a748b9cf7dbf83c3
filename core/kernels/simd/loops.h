// The raw loops behind the kernels. Each runs on the calling thread, over arrays that the adapter has checked,
// in the best instruction set that the CPU offers.
#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

namespace lvzoo::kernels::simd {

// Whether `multiply` keeps up with LibTorch's BLAS on this CPU even for large products.
bool multiply_rivals_blas();
bool has_bfloat16();

// Writes out[begin, end) with noise in (0, 1). `begin` is a multiple of noise_block.
inline constexpr int64_t noise_block = 32;
void fill_uniform(uint64_t key, int64_t begin, int64_t end, float* out);

// Replaces noise[i], for i in [begin, end), by whether it is below sigmoid(logits[i % period]).
void noise_to_bits(const float* logits, int64_t period, int64_t begin, int64_t end, float* noise);

struct Matrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  Matrix from(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

// out [rows, columns] = left [rows, depth] * right [depth, columns] + addend. No size is zero.
struct Product {
  int64_t rows, columns, depth;
  Matrix left, right;
  float* out;
  int64_t out_stride;
  const float* addend = nullptr;        // may be `out`
  int64_t addend_stride = 0;            // 0 adds one row to all
  const float* packed_right = nullptr;  // from `pack`; replaces `right`
};
void multiply(const Product& product);

// Lays out a right operand that many products share, in depth * packed_columns(columns) floats.
inline constexpr int64_t widest_panel = 32;
inline int64_t packed_columns(int64_t columns) { return (columns + widest_panel - 1) / widest_panel * widest_panel; }
void pack(const Matrix& right, int64_t depth, int64_t columns, float* packed);

// Copies a matrix that lies column by column into one that lies row by row.
void copy(const Matrix& from, int64_t rows, int64_t columns, float* out, int64_t out_stride);

// A matrix with only two values in each column: entry (r, c) is on[c] if bit c % 32 of words[c / 32 * rows + r] is
// set, and else off[c]. Both arrays are padded with zeros to a multiple of 4.
struct Bits {
  uint32_t* words;
  int64_t rows;
  float *off, *on;
};
// Sets `off` and `on` to two values of each column, which differ unless the column has only one.
void find_levels(const float* matrix, int64_t columns, const Bits& bits);
// Encodes rows [begin, end), and returns false at any other value. `multiply_bits` takes them as its left operand.
bool encode_bits(const float* matrix, int64_t begin, int64_t end, int64_t columns, const Bits& bits);
void multiply_bits(const Product& product, const Bits& bits);

// out [columns] += the rows of the matrix, each times its weight if there are weights.
void add_rows(const Matrix& matrix, int64_t rows, int64_t columns, const float* weights, float* out);

// Row r of `rows` results pairs row r % logit_rows of the logits with row r % value_rows of the values. The ranges
// are of logit rows, but of value rows for the gradient to the values.
struct Bernoulli {
  const float *logits, *values;
  int64_t rows, logit_rows, value_rows, width;
};
void bernoulli_log_prob(const Bernoulli& pairs, int64_t begin, int64_t end, float* out);
void bernoulli_logit_gradient(const Bernoulli& pairs, int64_t begin, int64_t end, const float* upstream, float* out);
void bernoulli_value_gradient(const Bernoulli& pairs, int64_t begin, int64_t end, const float* upstream, float* out);

// Elements [begin, end) of kernels::shifted and kernels::tanh, and of the latter's gradient.
void shift_elements(const float* values, float offset, int64_t begin, int64_t end, float* out);
void tanh_elements(const float* values, int64_t begin, int64_t end, float* out);
void tanh_gradient(const float* results, const float* upstream, int64_t begin, int64_t end, float* out);

// Row r of `rows` values meets row r % parameter_rows of the means and log-scales.
struct Gaussians {
  const float *mean, *log_scale, *values;
  int64_t rows, parameter_rows, width;
};
void gaussian_log_prob(const Gaussians& pairs, float* out);
void gaussian_gradients(const Gaussians& pairs, const float* upstream, float* to_mean, float* to_log_scale,
                        float* to_values);

// A matrix of log-weights whose entry (r, c) is values[r * columns + c] + row_bias[r]. The ranges are of rows.
struct LogWeights {
  const float* values;
  const float* row_bias;  // or null
  int64_t columns;
};
// For each row, or for each column: the largest entry, which is never -inf, and the sum of exp(entry - largest).
void exp_sums_of_rows(const LogWeights& matrix, int64_t begin, int64_t end, float* largest, float* sums);
void exp_sums_of_columns(const LogWeights& matrix, int64_t begin, int64_t end, float* largest, float* sums);
// out = factor * exp(entry - shift), with a shift and a factor for each row, or for each column.
void scaled_exp_by_row(const LogWeights& matrix, int64_t begin, int64_t end, const float* shifts, const float* factors,
                       float* out);
void scaled_exp_by_column(const LogWeights& matrix, int64_t begin, int64_t end, const float* shifts,
                          const float* factors, float* out);
// out = (entry - shift) - log_sum, by column.
void normalize_columns(const LogWeights& matrix, int64_t begin, int64_t end, const float* shifts, const float* log_sums,
                       float* out);
// out = upstream - column_sums * exp(entry), where the entries are normalized; `row_sums` are those of out.
void log_softmax_gradient(const LogWeights& matrix, int64_t begin, int64_t end, const float* upstream,
                          const float* column_sums, float* out, float* row_sums);

// The softmax and the log-sum-exp of rows [begin, end) in float64. A row of -inf has shares of 0.
void normalize_rows(const double* values, int64_t columns, int64_t begin, int64_t end, double* shares,
                    double* log_sums);

// Returns log softmax(logits) at the target, and replaces the logits by total * (softmax - one-hot target).
float softmax_residual(float* logits, int64_t words, int64_t target, float* total);

// Sentence b holds indices[b * stride + t] for t < lengths[b]; each should name one of `table_rows` rows.
struct Sentences {
  const int64_t *indices, *lengths;
  int64_t stride, table_rows;
};

// Working tables pad their rows with zeros to whole cache lines, which are also whole vectors.
inline constexpr int64_t row_alignment = 16;
inline int64_t padded(int64_t width) { return (width + row_alignment - 1) / row_alignment * row_alignment; }

// The ranges are of sentences. `bag_sum` returns false at an index outside the table. The gradient's table is padded.
bool bag_sum(const Sentences& sentences, int64_t begin, int64_t end, const float* table, int64_t width, float* out);
void add_bag_gradient(const Sentences& sentences, int64_t begin, int64_t end, const float* upstream, int64_t width,
                      float* table);
// Writes rows [begin, end) of the sum of tables [count, rows, padded(width)] to out [rows, width].
void merge_tables(const float* tables, int64_t count, int64_t rows, int64_t begin, int64_t end, int64_t width,
                  float* out);

// One thread's share of the forward-backward algorithm. Start and transition are weights of at most 1.
struct Chain {
  Sentences sentences;
  std::span<const int64_t> order;  // the sentences of this share, longest first, none empty
  int64_t states, padded_states;
  const float* start;       // [padded_states]
  const float* transition;  // [states, padded_states], packed; transposed for the backward pass
  const float* emission;    // [table_rows, states] log-potentials
  float rarest_transition;
  // The forward pass writes these for the backward pass.
  float* likelihoods;  // [rows used, padded_states]: each row's exponential, scaled to a largest entry of 1
  float* filtered;     // [tokens, padded_states]
  float* scales;       // [tokens]: the normalizing factors
};
// The emission rows that a share uses, and each token's place among them.
struct ChainRows {
  std::vector<int64_t> used;
  std::vector<int32_t> places;
};
// Expected counts, weighted by the upstream gradient; the transition's lack their factor of its weights.
struct ChainCounts {
  std::vector<float> start, transition;  // [padded_states], [states, padded_states]
  std::vector<float> emission;           // [rows used, padded_states]
};
// A sentence that breaks the rule of scaling gets -inf, and no counts. Returns false at an index outside the table.
bool chain_forward(const Chain& chain, ChainRows& rows, double* log_partitions);
ChainCounts chain_backward(const Chain& chain, const ChainRows& rows, const float* upstream);
// Adds the emission counts of rows [begin, end) to table [table_rows, states].
void add_emission_counts(const Chain& chain, const ChainRows& rows, const ChainCounts& counts, int64_t begin,
                         int64_t end, float* table);

// One thread's share of the same algorithm on logarithms.
struct LogChain {
  struct Source {
    int64_t state;
    double log_weight;
  };
  Sentences sentences;
  std::span<const int64_t> order;
  int64_t states, padded_states;
  const double *start, *emission;  // [states], [table_rows, states]
  const double *weights, *shifts;  // log transition[i, j] = log weights[i, j] + shifts[j], padded along both axes
  const Source* sources;           // the possible transitions into state j begin at first_source[j]
  const int64_t* first_source;
  double* predicted;  // [tokens, states], sentence by sentence: the forward pass writes it for the backward pass
};
// Weighted by the upstream gradient. The pairs must start at zero.
struct LogChainCounts {
  double* posteriors;            // [tokens, states]
  double *scaled_pairs, *pairs;  // [states, padded_states]: the transition counts are scaled_pairs * weights + pairs
};
// Adds to `log_partitions`, or returns false at an index outside the table.
bool log_chain_forward(const LogChain& chain, double* log_partitions);
// `reversed` is the transpose of the weights.
void log_chain_backward(const LogChain& chain, const double* reversed, const double* upstream,
                        const LogChainCounts& counts);
void add_posteriors(const LogChain& chain, const double* posteriors, double* start, double* emission);

// The same on probabilities in float64. Start and transition are weights from least_small_weight to 1, so that every
// state's sum is trusted. The indices must be in range.
inline constexpr int64_t most_small_states = 8;
inline constexpr double least_small_weight = 1e-60;
struct SmallChain {
  Sentences sentences;
  std::span<const int64_t> order;
  int64_t states;
  const double *start, *transition;      // [states], [states, states]
  const double *likelihoods, *log_sums;  // normalize_rows of the emission table
  double *filtered, *scales;  // [tokens, states] and [tokens]: the forward pass writes them for the backward pass
};
// Shaped as the potentials, and added to.
struct SmallChainCounts {
  double *start, *transition, *emission;
};
void small_chain_forward(const SmallChain& chain, double* log_partitions);
void small_chain_backward(const SmallChain& chain, const double* upstream, const SmallChainCounts& counts);

// The factors of kernels::inside as weights, or their gradients, for sentences padded to T words. N symbols of S
// branch.
struct TreeFactors {
  float* root;           // [sentences, S]
  float* words;          // [sentences, T, S], at most 1
  float* word_on_left;   // [sentences, T, S, N]: by right child and parent, summed over the word's symbol
  float* word_on_right;  // [sentences, T, N, N]: by left child and parent
  float* two_phrases;    // [1 or sentences, N * N, N]: by both children, and parent
  float* phrases;        // [sentences, T, T, N] in logs, or null
};
struct Forest {
  int64_t sentences, positions, branching, symbols;
  bool shared_rules;
  const int64_t* lengths;
  TreeFactors factors;
  // The inside pass writes these for the outside pass. A span's scores are its cell times 2 to its exponent.
  float* cells;       // [sentences, first word, width - 1, N], for widths above 1
  double* exponents;  // [sentences, first word, width - 1]
};
// Both take sentences part, part + parts, and so on. The gradients must start at zero, and if the rules are shared
// each part needs its own gradient to two_phrases. A sentence that breaks the rule of scaling gets -inf, and must have
// an upstream gradient of 0.
void inside_pass(const Forest& forest, int64_t part, int64_t parts, double* log_partitions);
void outside_pass(const Forest& forest, int64_t part, int64_t parts, const float* upstream,
                  const TreeFactors& gradients);

// The recurrence of an LSTM for sentences [begin, end) of the batch.
struct Lstm {
  int64_t steps, batch, width;
  const float* recurrent;  // packed: [width, 4 width] forward, [4 width, width] backward
  float* gates;            // [steps, batch, 4 width]: the input's share on entry, then the activations
  float *cells, *hidden;   // [steps, batch, width]
};
void lstm_forward(const Lstm& lstm, int64_t begin, int64_t end);
void lstm_backward(const Lstm& lstm, int64_t begin, int64_t end, const float* upstream, float* gate_gradient);

// parameter = decay * parameter - step_size * first / (sqrt(second) + epsilon), after the moments have moved.
struct Adam {
  float *parameter, *first, *second, *average;
  const float* gradient;
  float gradient_scale, first_weight, second_weight, decay, step_size, epsilon, average_weight;
};
void adam_update(const Adam& adam, int64_t begin, int64_t end);

// Elements [begin, end) of kernels::set_to_log_counts and kernels::finite_sum.
void log_counts(const float* counts, float pseudo_count, int64_t begin, int64_t end, float* logits);
double finite_sum(const float* values, int64_t begin, int64_t end);

// Rows [begin, end) of kernels::quadratic. Coefficients and moments are [padded_terms, padded_classes], and both sizes
// are multiples of quadratic_tile.
inline constexpr int64_t quadratic_tile = 8;
struct Quadratic {
  int64_t columns, classes, padded_terms, padded_classes;
  bool crossed;
  const double* x;       // [rows, columns]
  const bool* present;   // [rows], or null
  const bool* observed;  // [rows, columns], or null
  const double* centre;
  const double* inverse_scale;
};
using ByClass = std::variant<float*, double*>;  // [rows, classes]
void quadratic_scores(const Quadratic& table, int64_t begin, int64_t end, const double* coefficients, ByClass scores);
void add_moments(const Quadratic& table, int64_t begin, int64_t end, ByClass weights, double* moments);

inline constexpr float largest_fused_weight = 20;  // in size, of those whose exponentials are tabulated
inline int64_t outgoing_stride(int64_t children) { return (children + 63) / 64 * 64; }

// Rows [begin, end) of kernels::gibbs_sweep.
struct GibbsSweep {
  int64_t units, children;
  float* state;                  // [rows, units]
  const float* field;            // [rows, units]: the part of each unit's log-odds that is linear in the state
  const float* thresholds;       // [rows, units]
  const float* child_logits;     // [rows, children]
  const float* outgoing;         // [units, outgoing_stride]: the weights, padded with 0
  const float* rising;           // the same for exp(weight)
  const float* falling;          // the same for exp(-weight)
  const float* largest_weights;  // [units], in size
  float power;
};
void gibbs_sweep(const GibbsSweep& sweep, int64_t begin, int64_t end);

// The kernels of structures/belief_net.h, with its names. No weight exceeds largest_fused_weight in size.
struct Activations {
  int64_t rows, parents, children;
  const float *outgoing, *rising;  // [parents, outgoing_stride]: the weights, padded with 0, and their exponentials
  const float *on, *off;           // [rows, parents]: each parent's two probabilities
  float *xi, *log_total;           // [rows, children]
  float* shares;                   // [2, rows, children]
};
// The ranges are of children, and begin at a multiple of row_alignment. Moments are [2, rows, children], and the
// gradient is shaped as `outgoing`.
void tilted_moments(const Activations& layer, int64_t begin, int64_t end, float* moments);
void tilted_moments_gradient(const Activations& layer, int64_t begin, int64_t end, const float* upstream, float* out);
void tighten(const Activations& layer, int64_t begin, int64_t end, const float* bias);
// The range is of rows. The parents of each group are the units that are swept, and a second group is those units too.
struct MeanFieldSweep {
  std::span<const Activations> groups;
  float* logits;  // [rows, units]
  float* field;   // [rows, units]: the part of the slope that is not from the log-totals; it is used up
  float surest;
};
void mean_field_sweep(const MeanFieldSweep& sweep, int64_t begin, int64_t end);

// The kernels of structures/topics.h, for one document. Rows over the topics are padded with 0 up to `stride`, which is
// a multiple of topic_alignment.
inline constexpr int64_t topic_alignment = 16;
struct Document {
  int64_t topics, stride, length;
  const int64_t* words;
  const float* concentration;  // [stride]
};
struct TopicCounts {
  float* by_word;   // [V, stride]
  double* totals;   // [stride]: the sums over the words, smoothing included
  float smoothing;  // for each word
  float* expected;  // [V, stride], or null: gains the chance of each topic, and loses the topic that was drawn
};
// `own` [stride] counts the document's `assignments`. Returns the sum of log p(word | all other topics) if there is an
// `expected`.
double resample_topics(const Document& document, const TopicCounts& counts, const float* uniforms, int32_t* assignments,
                       float* own);
// `table` is [V, stride]. The results are [stride].
void fit_proportions(const Document& document, const float* table, float* posterior);
double filter_topics(const Document& document, const float* table, int64_t particles, const float* uniforms,
                     float* mean, float* square);

}  // namespace lvzoo::kernels::simd
