"""The workloads on chains and trees, compiled whole by XLA."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from with_jax import Tree, adam_epoch, linear
from workloads import DATA, Workload, batches, corpus, main, vowels


def forward(start: Array, transition: Array, likelihoods: Array, mask: Array) -> Array:
    """The total log-likelihood of sequences [time, batch], by the scaled forward algorithm."""

    def step(predicted: Array, likelihood: Array) -> tuple[Array, Array]:
        joint = predicted * likelihood
        scale = joint.sum(-1, keepdims=True)
        return (joint / scale) @ transition, scale[:, 0]

    return (jnp.log(jax.lax.scan(step, jnp.tile(start, (mask.shape[1], 1)), likelihoods)[1]) * mask).sum()


def random_tables(states: int, words: int) -> list[Array]:
    random = np.random.default_rng(0)
    shapes = [(states, None), (states, states), (words, states)]
    return [jnp.asarray(random.dirichlet(np.ones(n), size)) for n, size in shapes]


def gather_first(parts: list[tuple[Array, Array]], states: int, words: int) -> Callable[[], object]:
    """Baum-Welch that looks up all of a batch's emissions before the scan."""
    start, transition, emission = random_tables(states, words)

    @jax.jit
    def count(totals: Tree, params: Tree, tokens: Array, mask: Array) -> Tree:
        first, pairs, emitted = jax.grad(forward, (0, 1, 2))(*params[:2], params[2][tokens], mask)
        return totals[0] + first, totals[1] + pairs, totals[2].at[tokens].add(emitted)

    def one_pass() -> object:
        params = start, transition, emission.T
        totals = [jnp.zeros_like(table) for table in params]
        for part in parts:
            totals = count(totals, params, *part)
        counts = [table * total for table, total in zip(params, totals)]
        return jax.block_until_ready([c / c.sum(axis, keepdims=True) for c, axis in zip(counts, (0, 1, 0))])

    return one_pass


def gather_in_scan(parts: list[tuple[Array, Array]], states: int, words: int) -> Callable[[], object]:
    """Baum-Welch that looks up each step's emissions as it comes to them."""
    start, transition, emission = random_tables(states, words)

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
    return lambda: jax.block_until_ready(maximize(params, [gradient(params, *part) for part in parts]))


def hmm_em(baum_welch: Callable[..., Callable[[], object]], states: int) -> Workload:
    lines, words = corpus("ptb/test.txt")
    parts = [(jnp.asarray(tokens.T), jnp.asarray(mask.T)) for tokens, mask in batches(lines, 256)]
    return baum_welch(parts, states, words), sum(map(len, lines)), "tokens"


def hmm_long() -> Workload:
    text = "".join((DATA / "ptb/test.txt").read_text(encoding="utf-8").split())
    symbols, tokens = np.unique(list(text), return_inverse=True)
    parts = [(jnp.asarray(tokens[:, None]), jnp.ones((len(tokens), 1)))]
    return gather_first(parts, 8, len(symbols)), len(tokens), "tokens"


def gaussian_hmm() -> Workload:
    sequences = vowels()
    longest = max(map(len, sequences))
    x = jnp.stack([np.pad(frames, ((0, longest - len(frames)), (0, 0))) for frames in sequences], 1)
    mask = jnp.arange(longest)[:, None] < jnp.array([len(frames) for frames in sequences])

    def log_likelihood(start: Array, transition: Array, scores: Array) -> Array:
        likelihoods = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
        return forward(start, transition, likelihoods, mask)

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
        return -forward(jax.nn.softmax(start), transition, emission.T[tokens], mask) / tokens.shape[1]

    @jax.jit
    def descend(carry: Tree, part: Tree) -> Tree:
        update, state = optimizer.update(jax.grad(loss)(carry[0], *part), carry[1])
        return optax.apply_updates(carry[0], update), state

    start = params, optimizer.init(params)
    return lambda: jax.block_until_ready(functools.reduce(descend, parts, start)), sum(map(len, lines)), "tokens"


def pcfg(branching: int = 30, leaves: int = 60, width: int = 12) -> Workload:
    tokens = np.stack([line[:width] for line in corpus("ptb/test.txt")[0] if len(line) > width][:640])
    symbols = branching + leaves

    def loss(params: Tree, tokens: Array, key: Array, unused: Array) -> tuple[Array, Array]:
        root, rules, emission = (jax.nn.softmax(table) for table in params)
        rules = rules.reshape(branching, symbols, symbols)
        part = {True: slice(branching, None), False: slice(branching)}
        chart, scale = {1: emission.T[tokens]}, {1: jnp.zeros(tokens.shape)}
        for size in range(2, width + 1):
            count = width - size + 1
            shifts = {k: scale[k][:, :count] + scale[size - k][:, k : k + count] for k in range(1, size)}
            top = jax.lax.stop_gradient(jnp.stack(list(shifts.values())).max(0))
            inside: Tree = 0
            for kind in {(k == 1, size - k == 1) for k in shifts}:
                splits = [k for k in shifts if (k == 1, size - k == 1) == kind]
                left = jnp.stack([chart[k][:, :count] * jnp.exp(shifts[k] - top)[..., None] for k in splits], 2)
                right = jnp.stack([chart[size - k][:, k : k + count] for k in splits], 2)
                pairs = jnp.einsum("bskl,bskr->bslr", left, right)
                inside += jnp.einsum("bslr,alr->bsa", pairs, rules[:, part[kind[0]], part[kind[1]]])
            peak = jax.lax.stop_gradient(inside.max(-1))
            chart[size], scale[size] = inside / peak[..., None], top + jnp.log(peak)
        return -(jnp.log(chart[width][:, 0] @ root) + scale[width][:, 0]).mean(), unused

    shapes = (branching,), (branching, symbols**2), (leaves, len(np.unique(tokens)))
    params = [jax.random.normal(jax.random.key(0), shape) for shape in shapes]
    tokens = np.unique(tokens, return_inverse=True)[1].reshape(-1, 32, width)
    return adam_epoch(loss, params, tokens), tokens.size, "tokens"


if __name__ == "__main__":
    main(
        {
            ("hmm-em", "jax"): lambda: hmm_em(gather_in_scan, 45),
            ("hmm-em", "jax, gathered"): lambda: hmm_em(gather_first, 45),
            ("hmm-large", "jax"): lambda: hmm_em(gather_first, 512),
            ("hmm-long", "jax"): hmm_long,
            ("neural-hmm", "jax"): neural_hmm,
            ("pcfg", "jax"): pcfg,
            ("gaussian-hmm", "jax"): gaussian_hmm,
        }
    )
