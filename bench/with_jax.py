"""The networks' workloads compiled whole by XLA, the fastest general way to write them in Python."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from workloads import Workload, digits, main, mnist

Tree = Any  # nested tuples and lists of arrays


def linear(inputs: int, outputs: int) -> tuple[Array, Array]:
    return jax.random.normal(jax.random.key(inputs + outputs), (inputs, outputs)) / inputs**0.5, jnp.zeros(outputs)


def log_bernoulli(logits: Array, value: Array) -> Array:
    return (value * logits - jax.nn.softplus(logits)).sum(-1)


def sbn(pixels: int, layers: list[int]) -> Tree:
    sizes = list(zip([pixels, *layers], layers))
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


def adam_epoch(loss: Callable[..., tuple[Array, Array]], params: Tree, data: np.ndarray) -> Callable[[], object]:
    """One compiled call takes a step on each batch. The loss also gets a key, and gets and returns a baseline."""
    optimizer, batched = optax.adam(1e-3), jnp.asarray(data)
    keys = jax.random.split(jax.random.key(0), len(data))

    def step(carry: Tree, batch: Tree) -> tuple[Tree, None]:
        params, state, baseline = carry
        gradient, baseline = jax.grad(loss, has_aux=True)(params, *batch, baseline)
        update, state = optimizer.update(gradient, state)
        return (optax.apply_updates(params, update), state, baseline), None

    epoch = jax.jit(lambda carry, data: jax.lax.scan(step, carry, (data, keys))[0])
    start = params, optimizer.init(params), jnp.float32(-300)
    return lambda: jax.block_until_ready(epoch(start, batched))


def train_sbn(images: np.ndarray, layers: list[int], loss: Callable[..., tuple[Array, Array]]) -> Workload:
    pixels = images.shape[1]
    return adam_epoch(loss, sbn(pixels, layers), images.reshape(-1, 24, pixels)), len(images), "examples"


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

    params = sbn(784, [200])
    return lambda: evaluate(params, data).block_until_ready(), 400, "examples"


def vae_iwae() -> Workload:
    def network(layers: Tree, value: Array) -> Array:
        for weight, bias in layers[:-1]:
            value = jnp.tanh(value @ weight + bias)
        return value @ layers[-1][0] + layers[-1][1]

    def loss(params: Tree, x: Array, key: Array, unused: Array) -> tuple[Array, Array]:
        mean, log_scale = jnp.split(network(params[0], x), 2, -1)
        noise = jax.random.normal(key, (5, *mean.shape))
        z = mean + jnp.exp(log_scale) * noise
        log_weight = log_bernoulli(network(params[1], z), x) + (log_scale + (noise**2 - z**2) / 2).sum(-1)
        return -jax.nn.logsumexp(log_weight, 0).mean(), unused

    params = [[linear(*pair) for pair in zip(s, s[1:])] for s in ([784, 200, 200, 100], [50, 200, 200, 784])]
    return adam_epoch(loss, params, mnist().reshape(-1, 100, 784)), 12_000, "examples"


if __name__ == "__main__":
    main(
        {
            ("sbn-small", "jax"): lambda: train_sbn(np.tile(digits(), (50, 1)), [10], rws),
            ("sbn-reinforce", "jax"): lambda: train_sbn(mnist(), [200], reinforce),
            ("sbn-rws", "jax"): lambda: train_sbn(mnist(), [200, 200, 200], rws),
            ("sbn-eval", "jax"): sbn_eval,
            ("vae-iwae", "jax"): vae_iwae,
        }
    )
