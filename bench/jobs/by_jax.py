"""A tuned comparison as one would write it in JAX: each estimator's training is mapped over all rates and seeds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jobs
import numpy as np
import optax
from jax import Array
from jax.lax import stop_gradient
from jobs import EVAL_SAMPLES, MOST_SUMMED_UNITS, SEEDS, Contest, Job, Work

Tree = Any  # nested tuples and dicts of arrays
RATES = [1e-3, 3e-3, 1e-2, 3e-2]
SAMPLES = 5  # for vimco, rws and validation
TEMPERATURE = 0.5


def initial(key: Array, mean: Array, units: int) -> Tree:
    up, down = jax.random.normal(key, (2, len(mean), units))
    return {
        "up": up / len(mean) ** 0.5,
        "up_bias": jnp.zeros(units),
        "down": down.T / units**0.5,
        "down_bias": jax.scipy.special.logit(mean.clip(1e-3, 1 - 1e-3)),
        "prior": jnp.zeros(units),
    }


def log_bernoulli(logits: Array, value: Array) -> Array:
    return (value * logits - jax.nn.softplus(logits)).sum(-1)


def densities(net: Tree, x: Array, mean: Array, key: Array, samples: int, relaxed: bool = False) -> tuple[Array, Array]:
    logits = (x - mean) @ net["up"] + net["up_bias"]
    noisy = logits + jax.random.logistic(key, (samples, *logits.shape))
    z = jax.nn.sigmoid(noisy / TEMPERATURE) if relaxed else (noisy > 0).astype(jnp.float32)
    log_p = log_bernoulli(z @ net["down"] + net["down_bias"], x) + log_bernoulli(net["prior"], z)
    return log_p, log_bernoulli(logits, z)


def surrogate(estimator: str, draw: Callable[..., tuple[Array, Array]], baseline: Array) -> tuple[Array, Array]:
    """The objective of each example, and the next baseline."""
    if estimator == "gumbel":
        return jnp.subtract(*draw(1, relaxed=True)), baseline
    log_p, log_q = draw(1 if estimator == "reinforce" else SAMPLES)
    log_w = stop_gradient(log_p - log_q)
    if estimator == "reinforce":
        baseline = jnp.where(jnp.isnan(baseline), log_w.mean(), baseline)
        return log_p + (log_w - baseline) * log_q, 0.9 * baseline + 0.1 * log_w.mean()
    if estimator == "rws":
        return (jax.nn.softmax(log_w, 0) * (log_p + log_q)).sum(0), baseline
    others = jnp.where(jnp.eye(SAMPLES)[..., None], ((log_w.sum(0) - log_w) / (SAMPLES - 1))[:, None], log_w)
    signal = jax.nn.logsumexp(log_w, 0) - jax.nn.logsumexp(others, 1)
    return jax.nn.logsumexp(log_p - log_q, 0) + (signal * log_q).sum(0), baseline


def score(net: Tree, data: Array, mean: Array, samples: int) -> Array:
    if (units := len(net["prior"])) <= MOST_SUMMED_UNITS:
        z = (jnp.arange(2**units)[:, None] >> jnp.arange(units) & 1).astype(jnp.float32)
        logits = z @ net["down"] + net["down_bias"]
        log_p = data @ logits.T - jax.nn.softplus(logits).sum(1) + log_bernoulli(net["prior"], z)
        return jax.nn.logsumexp(log_p, 1).mean()
    estimate = lambda x, key: jax.nn.logsumexp(jnp.subtract(*densities(net, x, mean, key, samples)), 0)
    keys = jax.random.split(jax.random.key(0), len(data))
    return jax.lax.map(lambda item: estimate(*item), (data, keys), batch_size=10).mean() - np.log(samples)


def train(estimator: str, contest: Contest, rate: Array, key: Array, data: Array) -> tuple[Tree, Array]:
    """The net of the best epoch, and its validation score."""
    optimizer, mean = optax.adam(rate), data.mean(0)

    def step(carry: Tree, item: Tree) -> tuple[Tree, None]:
        def loss(net: Tree, baseline: Array) -> tuple[Array, Array]:
            value, baseline = surrogate(estimator, partial(densities, net, data[item[0]], mean, item[1]), baseline)
            return -value.mean(), baseline

        net, state, baseline = carry
        gradient, baseline = jax.grad(loss, has_aux=True)(net, baseline)
        update, state = optimizer.update(gradient, state)
        return (optax.apply_updates(net, update), state, baseline), None

    def epoch(carry: Tree, key: Array) -> tuple[Tree, None]:
        training, best = carry
        rows = jax.random.permutation(key, len(data)).reshape(-1, contest.batch_size)
        training = jax.lax.scan(step, training, (rows, jax.random.split(key, len(rows))))[0]
        latest = training[0], score(training[0], jnp.asarray(contest.valid), mean, SAMPLES)
        return (training, jax.tree.map(partial(jnp.where, latest[1] > best[1]), latest, best)), None

    net = initial(key, mean, contest.units)
    start = (net, optimizer.init(net), jnp.float32(jnp.nan)), (net, jnp.float32(-jnp.inf))
    return jax.lax.scan(epoch, start, jax.random.split(key, contest.epochs))[0][1]


def compare(job: Job) -> Work:
    contest = jobs.contest(job)

    def work(seed: int) -> Callable[[], float]:
        data, keys, scores = jnp.asarray(contest.train), jax.random.split(jax.random.key(seed), SEEDS), []
        test = jax.jit(jax.vmap(lambda net: score(net, jnp.asarray(contest.test), data.mean(0), EVAL_SAMPLES)))
        for estimator in jobs.ESTIMATORS:
            over_seeds = jax.vmap(partial(train, estimator, contest), (None, 0, None))
            nets, valid = jax.jit(jax.vmap(over_seeds, (0, None, None)))(jnp.array(RATES), keys, data)
            best = int(valid.mean(1).argmax())
            scores.append(float(test({name: weights[best] for name, weights in nets.items()}).mean()))
        return lambda: float(np.mean(scores))

    return work


if __name__ == "__main__":
    jobs.main({("compare", "JAX"): compare})
