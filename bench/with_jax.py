"""The workloads compiled whole by XLA, the fastest general way to write them in Python."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from workloads import Workload, batches, corpus, main, mnist, vowels

Tree = Any  # nested tuples and lists of arrays


def linear(inputs: int, outputs: int) -> tuple[Array, Array]:
    return jax.random.normal(jax.random.key(inputs + outputs), (inputs, outputs)) / inputs**0.5, jnp.zeros(outputs)


def log_bernoulli(logits: Array, value: Array) -> Array:
    return (value * logits - jax.nn.softplus(logits)).sum(-1)


def sbn(layers: list[int]) -> Tree:
    sizes = list(zip([784, *layers], layers))
    return [(linear(low, high), linear(high, low)) for low, high in sizes], jnp.zeros(layers[-1])


def densities(params: Tree, x: Array, key: Array, samples: int) -> tuple[Array, Array]:
    layers, prior = params
    below, log_p, log_q = x, 0, 0
    for (up, down), key in zip(layers, jax.random.split(key, len(layers))):
        logits = below @ up[0] + up[1]
        z = jax.random.bernoulli(key, jax.nn.sigmoid(logits), (samples, *logits.shape[-2:])).astype(jnp.float32)
        log_q += log_bernoulli(logits, z)
        log_p += log_bernoulli(z @ down[0] + down[1], below)
        below = z
    return log_p + log_bernoulli(prior, below), log_q


def train_sbn(layers: list[int], loss: Callable[..., tuple[Array, Array]]) -> Workload:
    optimizer, params = optax.adam(1e-3), sbn(layers)
    data = jnp.asarray(mnist().reshape(-1, 24, 784))
    keys = jax.random.split(jax.random.key(0), len(data))

    def step(carry: Tree, batch: Tree) -> tuple[Tree, None]:
        params, state, baseline = carry
        gradient, baseline = jax.grad(loss, has_aux=True)(params, *batch, baseline)
        update, state = optimizer.update(gradient, state)
        return (optax.apply_updates(params, update), state, baseline), None

    epoch = jax.jit(lambda carry, data: jax.lax.scan(step, carry, (data, keys))[0])
    start = params, optimizer.init(params), jnp.float32(-300)
    return lambda: jax.block_until_ready(epoch(start, data)), 12_000, "examples"


def reinforce(params: Tree, x: Array, key: Array, baseline: Array) -> tuple[Array, Array]:
    log_p, log_q = densities(params, x, key, 1)
    signal = jax.lax.stop_gradient(log_p - log_q)
    return -(log_p + (signal - baseline) * log_q).mean(), 0.9 * baseline + 0.1 * signal.mean()


def rws(params: Tree, x: Array, key: Array, unused: Array) -> tuple[Array, Array]:
    log_p, log_q = densities(params, x, key, 5)
    weights = jax.nn.softmax(jax.lax.stop_gradient(log_p - log_q), 0)
    return -(weights * (log_p + log_q)).sum(0).mean(), unused


def sbn_eval() -> Workload:
    data, keys = jnp.asarray(mnist(400)[:, None]), jax.random.split(jax.random.key(0), 400)

    @jax.jit
    def evaluate(params: Tree, data: Array) -> Array:
        estimate = lambda item: jax.nn.logsumexp(jnp.subtract(*densities(params, item[0], item[1], 1000)), 0)
        return jax.lax.map(estimate, (data, keys))

    params = sbn([200])
    return lambda: evaluate(params, data).block_until_ready(), 400, "examples"


def hmm_em() -> Workload:
    lines, words = corpus("ptb/test.txt")
    parts = [(jnp.asarray(tokens.T), jnp.asarray(mask.T)) for tokens, mask in batches(lines, 256)]
    random = np.random.default_rng(0)
    shapes = [(45, None), (45, 45), (words, 45)]
    start, transition, emission = (jnp.asarray(random.dirichlet(np.ones(n), size)) for n, size in shapes)

    def log_likelihood(params: Tree, tokens: Array, mask: Array) -> Array:
        start, transition, emission = params

        def step(predicted: Array, token: Array) -> tuple[Array, Array]:
            joint = predicted * emission[token]
            scale = joint.sum(-1, keepdims=True)
            return (joint / scale) @ transition, scale[:, 0]

        return (jnp.log(jax.lax.scan(step, jnp.tile(start, (tokens.shape[1], 1)), tokens)[1]) * mask).sum()

    gradient = jax.jit(jax.grad(log_likelihood))

    @jax.jit
    def maximize(params: Tree, gradients: Tree) -> Tree:
        counts = [p * sum(g) for p, g in zip(params, zip(*gradients))]
        return [c / c.sum(axis, keepdims=True) for c, axis in zip(counts, (0, 1, 0))]

    params = start, transition, emission.T
    one_pass = lambda: jax.block_until_ready(maximize(params, [gradient(params, *part) for part in parts]))
    return one_pass, sum(map(len, lines)), "tokens"


def gaussian_hmm() -> Workload:
    sequences = vowels()
    longest = max(map(len, sequences))
    x = jnp.stack([np.pad(frames, ((0, longest - len(frames)), (0, 0))) for frames in sequences], 1)
    mask = jnp.arange(longest)[:, None] < jnp.array([len(frames) for frames in sequences])

    def log_likelihood(start: Array, transition: Array, scores: Array) -> Array:
        def step(predicted: Array, likelihood: Array) -> tuple[Array, Array]:
            joint = predicted * likelihood
            scale = joint.sum(-1, keepdims=True)
            return (joint / scale) @ transition, scale[:, 0]

        likelihoods = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
        return (jnp.log(jax.lax.scan(step, jnp.tile(start, (x.shape[1], 1)), likelihoods)[1]) * mask).sum()

    @jax.jit
    def update(params: Tree, x: Array) -> Tree:
        start, transition, mean, variance = params
        scores = (
            x @ (mean / variance).T - (x**2 @ (1 / variance).T + (mean**2 / variance + jnp.log(variance)).sum(1)) / 2
        )
        first, pairs, posterior = jax.grad(log_likelihood, (0, 1, 2))(start, transition, scores)
        weights = posterior.reshape(-1, 16).T / posterior.sum((0, 1))[:, None]
        mean, square = weights @ x.reshape(-1, 12), weights @ x.reshape(-1, 12) ** 2
        start, transition = start * first + 0.01, transition * pairs + 0.01
        return start / start.sum(), transition / transition.sum(1, keepdims=True), mean, square - mean**2 + 1e-6

    params = jnp.ones(16) / 16, jnp.ones((16, 16)) / 16, x[0, ::17], jnp.ones((16, 12)) / 10
    return lambda: jax.block_until_ready(update(params, x)), sum(map(len, sequences)), "tokens"


def neural_hmm() -> Workload:
    lines, words = corpus("ptb/test.txt")
    pad = lambda array: jnp.asarray(np.pad(array, ((0, 0), (0, -array.shape[1] % 4))).T)  # fewer shapes to compile
    parts = [(pad(tokens), pad(mask)) for tokens, mask in batches(lines, 32)]
    networks = [(linear(128, 128), linear(128, size)) for size in (64, words)]
    optimizer, params = optax.adam(1e-3), (linear(64, 128)[0], jnp.zeros(64), networks)

    def loss(params: Tree, tokens: Array, mask: Array) -> Array:
        state, start, networks = params
        transition, emission = (jax.nn.softmax(jax.nn.relu(state @ a[0] + a[1]) @ b[0] + b[1]) for a, b in networks)

        def step(predicted: Array, likelihood: Array) -> tuple[Array, Array]:
            joint = predicted * likelihood
            scale = joint.sum(-1, keepdims=True)
            return (joint / scale) @ transition, scale[:, 0]

        scales = jax.lax.scan(step, jnp.tile(jax.nn.softmax(start), (tokens.shape[1], 1)), emission.T[tokens])[1]
        return -(jnp.log(scales) * mask).sum(0).mean()

    @jax.jit
    def descend(carry: Tree, part: Tree) -> Tree:
        update, state = optimizer.update(jax.grad(loss)(carry[0], *part), carry[1])
        return optax.apply_updates(carry[0], update), state

    start = params, optimizer.init(params)
    return lambda: jax.block_until_ready(functools.reduce(descend, parts, start)), sum(map(len, lines)), "tokens"


if __name__ == "__main__":
    main(
        {
            ("sbn-reinforce", "jax"): lambda: train_sbn([200], reinforce),
            ("sbn-rws", "jax"): lambda: train_sbn([200, 200, 200], rws),
            ("sbn-eval", "jax"): sbn_eval,
            ("hmm-em", "jax"): hmm_em,
            ("neural-hmm", "jax"): neural_hmm,
            ("gaussian-hmm", "jax"): gaussian_hmm,
        }
    )
