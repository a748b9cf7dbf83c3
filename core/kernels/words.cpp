// Scoring words: under a softmax over the vocabulary, and as a bag under a table.
//
// The softmax's gradient to row n of the logits is factor[n] * residual[n], where residual is total * (softmax -
// one-hot target) and factor is -upstream / total. The factors are applied to the small operands, so the residuals are
// only read.
#include <lvzoo/core/kernels/adapter.h>
#include <lvzoo/core/kernels/kernels.h>

#include <algorithm>
#include <atomic>

namespace lvzoo::kernels {
namespace {

// In floats: the most residuals that are kept for the backward pass, and the chunk in which more are computed twice.
constexpr int64_t most_kept = 1 << 25;
constexpr int64_t chunk_size = 1 << 22;

thread_local bool bfloat16 = false;

// Without bfloat16 arithmetic in the CPU, float32 products of rounded operands are far quicker than its emulation.
Tensor as_operand(const Tensor& matrix, bool halve) {
  if (!halve) return matrix;
  const Tensor rounded = matrix.to(torch::kBFloat16);
  return cpu_has_bfloat16() ? rounded : rounded.to(torch::kFloat);
}

// out = left * right + addend, where the addend is undefined, one row, or `out`.
void multiply_into(const Tensor& out, const Tensor& left, const Tensor& right, const Tensor& addend) {
  if (left.scalar_type() == torch::kBFloat16) {
    const Tensor product = left.mm(right);
    if (addend.is_same(out)) {
      out.add_(product);
    } else {
      out.copy_(product);
      if (addend.defined()) out.add_(addend);
    }
    return;
  }
  multiply_in_parallel({.rows = out.size(0),
                        .columns = out.size(1),
                        .depth = left.size(1),
                        .left = matrix_of(left),
                        .right = matrix_of(right),
                        .out = floats(out),
                        .out_stride = out.size(1),
                        .addend = floats(addend),
                        .addend_stride = addend.is_same(out) ? out.size(1) : 0});
}

class Softmax {
 public:
  Softmax(const variable_list& saved, bool halve)
      : hidden_(saved[0]), words_(as_operand(saved[1], halve)), bias_(saved[2]), target_(saved[3]), halve_(halve) {}

  int64_t rows() const { return hidden_.size(0); }
  int64_t chunk_rows() const { return std::min(rows(), std::max<int64_t>(64, chunk_size / words_.size(0))); }

  // Fills the residuals of the rows from `first` on, and these rows' entries of scores [N] and totals [N].
  void score(int64_t first, const Tensor& residuals, float* scores, float* totals) const {
    const int64_t count = residuals.size(0), words = residuals.size(1);
    multiply_into(residuals, as_operand(hidden_.narrow(0, first, count), halve_), words_.t(), bias_);
    float* logits = floats(residuals);
    const int64_t* target = target_.data_ptr<int64_t>();
    run_ranges(count, parts_for(count * words, 8192), 1, [&](int64_t begin, int64_t end) {
      for (int64_t row = first + begin; row < first + end; ++row) {
        scores[row] = simd::softmax_residual(logits + (row - first) * words, words, target[row], totals + row);
      }
    });
  }

  // Adds the share of the rows from `first` on to those of the three gradients that are defined.
  void add_gradients(int64_t first, const Tensor& residuals, const Tensor& all_factors,
                     const variable_list& gradients) const {
    const int64_t count = residuals.size(0);
    const Tensor factors = all_factors.narrow(0, first, count).unsqueeze(1);
    const Tensor operand = as_operand(residuals, halve_);
    if (gradients[0].defined()) {
      const Tensor own = gradients[0].narrow(0, first, count);
      multiply_into(own, operand, words_, {});
      own.mul_(factors);
    }
    if (gradients[1].defined()) {
      multiply_into(gradients[1], operand.t(), as_operand(hidden_.narrow(0, first, count) * factors, halve_),
                    first == 0 ? Tensor() : gradients[1]);
    }
    if (gradients[2].defined())
      add_rows(floats(residuals), count, residuals.size(1), floats(factors), floats(gradients[2]));
  }

 private:
  Tensor hidden_, words_, bias_, target_;
  bool halve_;
};

variable_list softmax_gradients(const Backward& pass, bool halve) {
  const Softmax softmax(pass.saved, halve);
  const Tensor &totals = pass.saved[4], &kept = pass.saved[5];
  const int64_t words = pass.saved[1].size(0);
  const Tensor factors = -pass.upstream / totals;
  variable_list gradients{pass.needed[0] ? empty_floats(pass.saved[0].sizes()) : Tensor(),
                          pass.needed[1] ? empty_floats(pass.saved[1].sizes()) : Tensor(),
                          pass.needed[2] ? zero_floats({words}) : Tensor()};
  if (kept.defined()) {
    softmax.add_gradients(0, kept, factors, gradients);
    return gradients;
  }
  const Tensor buffer = empty_floats({softmax.chunk_rows(), words});
  std::vector<float> same_scores(softmax.rows()), same_totals(softmax.rows());
  for (int64_t first = 0; first < softmax.rows(); first += buffer.size(0)) {
    const Tensor residuals = buffer.slice(0, 0, softmax.rows() - first);
    softmax.score(first, residuals, same_scores.data(), same_totals.data());
    softmax.add_gradients(first, residuals, factors, gradients);
  }
  return gradients;
}

int64_t token_count(const simd::Sentences& sentences, int64_t count) {
  return c10::sum_integers(sentences.lengths, sentences.lengths + count);
}

// Where each of `parts` runs of sentences with about the same number of tokens starts, and where the last ends.
std::vector<int64_t> even_shares(const simd::Sentences& sentences, int64_t count, int64_t parts) {
  const int64_t tokens = token_count(sentences, count);
  std::vector<int64_t> starts{0};
  int64_t sentence = 0, seen = 0;
  for (int64_t part = 1; part < parts; ++part) {
    while (seen < tokens * part / parts) seen += sentences.lengths[sentence++];
    starts.push_back(sentence);
  }
  starts.push_back(count);
  return starts;
}

variable_list bag_gradients(const Backward& pass) {
  const int64_t count = pass.upstream.size(0), words = pass.saved[0].size(0), width = pass.saved[0].size(1);
  const simd::Sentences sentences = sentences_of(pass.saved[1], pass.saved[2], words);
  // Each thread fills a table of its own, which is worth it only for more tokens than the table has rows.
  const int64_t parts = parts_for(token_count(sentences, count), std::max<int64_t>(2 * words, 2048));
  const std::vector<int64_t> starts = even_shares(sentences, count, parts);
  const int64_t table_size = words * simd::padded(width);
  const Tensor gradient = empty_floats({words, width}), memory = empty_floats({parts, table_size});
  float *out = floats(gradient), *tables = floats(memory);
  const float* upstream = floats(pass.upstream);
  run_parts(parts, [&](int64_t part) {
    std::fill_n(tables + part * table_size, table_size, 0.0F);
    simd::add_bag_gradient(sentences, starts[part], starts[part + 1], upstream, width, tables + part * table_size);
  });
  run_ranges(words, parts_for(table_size, 1 << 16), 1,
             [&](int64_t begin, int64_t end) { simd::merge_tables(tables, parts, words, begin, end, width, out); });
  return {gradient};
}

// Calls visit(sentence, row of the table) for each token. Bags in float64 are of a few columns, over a few classes.
template <class Visit>
void for_each_token(const Tensor& indices, const Tensor& lengths, int64_t table_rows, const Visit& visit) {
  const simd::Sentences sentences = sentences_of(indices, lengths, table_rows);
  for (int64_t sentence = 0, count = indices.size(0); sentence < count; ++sentence) {
    for (const int64_t row : std::span(sentences.indices + sentence * sentences.stride, sentences.lengths[sentence])) {
      TORCH_CHECK_INDEX(row >= 0 && row < table_rows, "a token is outside a table of ", table_rows, " rows");
      visit(sentence, row);
    }
  }
}

Tensor bag_sum_of_doubles(const Tensor& table, const Tensor& indices, const Tensor& lengths) {
  const int64_t width = table.size(1);
  Tensor sums = torch::zeros({indices.size(0), width}, torch::kDouble);
  for_each_token(indices, lengths, table.size(0),
                 [=, from = doubles(table), to = doubles(sums)](int64_t sentence, int64_t row) {
                   for (int64_t k = 0; k < width; ++k) to[sentence * width + k] += from[row * width + k];
                 });
  if (!needs_gradient(table)) return sums;
  const auto backward = [width](const Backward& pass) {
    const Tensor gradient = torch::zeros_like(pass.saved[0]);
    for_each_token(pass.saved[1], pass.saved[2], gradient.size(0),
                   [=, from = doubles(pass.upstream), to = doubles(gradient)](int64_t sentence, int64_t row) {
                     for (int64_t k = 0; k < width; ++k) to[row * width + k] += from[sentence * width + k];
                   });
    return variable_list{gradient};
  };
  return with_derivative(
      sums,
      {.inputs = {table}, .kept = {indices, lengths}, .backward = backward, .twin = [](const variable_list& saved) {
         return plain::bag_sum(saved[0], saved[1], saved[2]);
       }});
}

}  // namespace

void use_bfloat16(bool on) { bfloat16 = on; }
bool bfloat16_in_use() { return bfloat16; }
bool cpu_has_bfloat16() { return simd::has_bfloat16(); }

Tensor word_log_prob(const Tensor& hidden, const Tensor& weight, const Tensor& bias, const Tensor& target) {
  TORCH_CHECK(hidden.dim() == 2 && weight.dim() == 2 && hidden.size(1) == weight.size(1) &&
                  target.sizes() == hidden.size(0) && (!bias.defined() || bias.sizes() == weight.size(0)),
              "expected hidden [N, H], weight [V, H], bias [V] and target [N], but hidden is ", hidden.sizes(),
              ", weight ", weight.sizes(), " and target ", target.sizes());
  if (!fusable(hidden, weight) || (bias.defined() && !fusable(bias)) || !target.is_cpu())
    return plain::word_log_prob(hidden, weight, bias, target);
  const int64_t rows = hidden.size(0), words = weight.size(0);
  const variable_list saved{hidden.contiguous(), weight.contiguous(), bias.defined() ? bias.contiguous() : bias,
                            target.contiguous()};
  for (const int64_t word : std::span(saved[3].data_ptr<int64_t>(), rows)) {
    TORCH_CHECK_INDEX(word >= 0 && word < words, "word ", word, " is outside a vocabulary of ", words);
  }

  const bool differentiate = needs_gradient(hidden, weight, bias), keep = differentiate && rows * words <= most_kept;
  Tensor scores = empty_floats({rows});
  const Tensor totals = empty_floats({rows});
  Tensor buffer;
  {
    const torch::NoGradGuard no_grad;
    const Softmax softmax(saved, bfloat16);
    buffer = empty_floats({keep ? rows : softmax.chunk_rows(), words});
    for (int64_t first = 0; first < rows; first += buffer.size(0)) {
      softmax.score(first, buffer.slice(0, 0, rows - first), floats(scores), floats(totals));
    }
  }
  if (!differentiate) return scores;
  return with_derivative(
      scores, {.inputs = {saved[0], saved[1], saved[2]},
               .kept = {saved[3], totals, keep ? buffer : Tensor()},
               .backward = [halve = bfloat16](const Backward& pass) { return softmax_gradients(pass, halve); },
               .twin = [](const variable_list& all) { return plain::word_log_prob(all[0], all[1], all[2], all[3]); }});
}

Tensor bag_sum(const Tensor& table, const Tensor& tokens, const Tensor& lengths) {
  TORCH_CHECK(table.dim() == 2, "expected a table [V, K], not ", table.sizes());
  if (is_fusable_double(table))
    return bag_sum_of_doubles(table.contiguous(), tokens.contiguous(), lengths.contiguous());
  if (!fusable(table) || tokens.numel() == 0) return plain::bag_sum(table, tokens, lengths);
  const Tensor rows = table.contiguous(), indices = tokens.contiguous(), sizes = lengths.contiguous();
  const simd::Sentences sentences = sentences_of(indices, sizes, table.size(0));
  const int64_t count = tokens.size(0), width = table.size(1);
  const int64_t parts = parts_for(token_count(sentences, count), 2048);
  const std::vector<int64_t> starts = even_shares(sentences, count, 8 * parts);
  Tensor sums = empty_floats({count, width});
  const float* entries = floats(rows);
  float* out = floats(sums);
  std::atomic<bool> in_range = true;
  run_pieces(8 * parts, parts, [&](int64_t piece) {
    if (!simd::bag_sum(sentences, starts[piece], starts[piece + 1], entries, width, out)) in_range = false;
  });
  TORCH_CHECK_INDEX(in_range, "a token is outside a table of ", table.size(0), " rows");
  if (!needs_gradient(table)) return sums;
  return with_derivative(
      sums,
      {.inputs = {rows}, .kept = {indices, sizes}, .backward = bag_gradients, .twin = [](const variable_list& saved) {
         return plain::bag_sum(saved[0], saved[1], saved[2]);
       }});
}

}  // namespace lvzoo::kernels
