// The recurrence of an LSTM: cell = forget * previous cell + input * candidate, hidden = output * tanh(cell).
// Sentences are independent, so a thread takes its own through all steps without waiting for another.

namespace lvzoo::kernels::simd::HWY_NAMESPACE {

HWY_INLINE Vector sigmoid_slope(Vector value) { return hn::NegMulAdd(value, value, value); }

void lstm_forward(const Lstm& lstm, int64_t begin, int64_t end) {
  const int64_t width = lstm.width, step = lstm.batch * width;
  for (int64_t t = 0; t < lstm.steps; ++t) {
    const int64_t first = t * step + begin * width, last = t * step + end * width;
    if (t > 0) {
      multiply({.rows = end - begin,
                .columns = 4 * width,
                .depth = width,
                .left = {lstm.hidden + first - step, width},
                .out = lstm.gates + 4 * first,
                .out_stride = 4 * width,
                .addend = lstm.gates + 4 * first,
                .addend_stride = 4 * width,
                .packed_right = lstm.recurrent});
    }
    for (int64_t place = first; place < last; place += width) {
      float *gates = lstm.gates + 4 * place, *cells = lstm.cells + place, *hidden = lstm.hidden + place;
      for_vectors(0, 2 * width, [=](auto at) HWY_ATTR { at.store(sigmoid(at.load(gates)), gates); });
      for_vectors(2 * width, 3 * width, [=](auto at) HWY_ATTR { at.store(tanh(at.load(gates)), gates); });
      for_vectors(3 * width, 4 * width, [=](auto at) HWY_ATTR { at.store(sigmoid(at.load(gates)), gates); });
      for_vectors(0, width, [=](auto at) HWY_ATTR {
        const Vector kept = t > 0 ? hn::Mul(at.load(gates + width), at.load(cells - step)) : all(0);
        const Vector cell = hn::MulAdd(at.load(gates), at.load(gates + 2 * width), kept);
        at.store(cell, cells);
        at.store(hn::Mul(at.load(gates + 3 * width), tanh(cell)), hidden);
      });
    }
  }
}

void lstm_backward(const Lstm& lstm, int64_t begin, int64_t end, const float* upstream, float* gate_gradient) {
  const int64_t width = lstm.width, step = lstm.batch * width;
  // The gradients that later steps send to the hidden states and the cells.
  std::vector<float> to_hidden((end - begin) * width), to_cells((end - begin) * width);
  for (int64_t t = lstm.steps - 1; t >= 0; --t) {
    const int64_t first = t * step + begin * width, last = t * step + end * width;
    for (int64_t place = first; place < last; place += width) {
      const float *gates = lstm.gates + 4 * place, *cells = lstm.cells + place;
      const float* to_state = to_hidden.data() + (place - first);
      float *to_cell = to_cells.data() + (place - first), *to_gates = gate_gradient + 4 * place;
      for_vectors(0, width, [=](auto at) HWY_ATTR {
        const Vector input = at.load(gates), forget = at.load(gates + width);
        const Vector candidate = at.load(gates + 2 * width), output = at.load(gates + 3 * width);
        const Vector squashed = tanh(at.load(cells)), previous = t > 0 ? at.load(cells - step) : all(0);
        const Vector by_state = hn::Add(at.load(upstream + place), at.load(to_state));
        const Vector by_cell = hn::MulAdd(hn::Mul(by_state, output), tanh_slope(squashed), at.load(to_cell));
        at.store(hn::Mul(hn::Mul(by_cell, candidate), sigmoid_slope(input)), to_gates);
        at.store(hn::Mul(hn::Mul(by_cell, previous), sigmoid_slope(forget)), to_gates + width);
        at.store(hn::Mul(hn::Mul(by_cell, input), tanh_slope(candidate)), to_gates + 2 * width);
        at.store(hn::Mul(hn::Mul(by_state, squashed), sigmoid_slope(output)), to_gates + 3 * width);
        at.store(hn::Mul(by_cell, forget), to_cell);
      });
    }
    if (t > 0) {
      multiply({.rows = end - begin,
                .columns = width,
                .depth = 4 * width,
                .left = {gate_gradient + 4 * first, 4 * width},
                .out = to_hidden.data(),
                .out_stride = width,
                .packed_right = lstm.recurrent});
    }
  }
}

}  // namespace lvzoo::kernels::simd::HWY_NAMESPACE
