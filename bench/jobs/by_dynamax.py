"""The HMM jobs in dynamax. Its own loop has no test of convergence, so this one calls its compiled steps."""

from collections.abc import Callable
from typing import Any

import jax
import jobs
import numpy as np
from dynamax.hidden_markov_model import CategoricalHMM, GaussianHMM
from jobs import CLASSES, MOST_PASSES, SYMBOLS, TOLERANCE, Job, Work


def fitting(model: Any, values: np.ndarray, **start: Any) -> Work:
    def work(seed: int) -> Callable[[], float]:
        params, properties = model.initialize(jax.random.PRNGKey(seed), **start)

        @jax.jit
        def step(params: Any, state: Any, batch: jax.Array) -> Any:
            statistics, log_likelihood = jax.vmap(lambda series: model.e_step(params, series))(batch)
            return *model.m_step(params, properties, statistics, state), log_likelihood[0] / len(values)

        state, batch, last = model.initialize_m_step_state(params, properties), jax.numpy.asarray(values[None]), -np.inf
        for _ in range(MOST_PASSES):
            params, state, value = step(params, state, batch)
            if not float(value) - last >= TOLERANCE:
                break
            last = float(value)
        return lambda: float(value)

    return work


def gaussian(job: Job) -> Work:
    values = jobs.gaussian_series(job.rows)
    return fitting(GaussianHMM(CLASSES, values.shape[1]), values, method="kmeans", emissions=values)


def categorical(job: Job) -> Work:
    return fitting(CategoricalHMM(CLASSES, 1, SYMBOLS), jobs.symbol_series(job.rows))


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)  # the tolerance is below the rounding of float32
    jobs.main({("gaussian-hmm", "dynamax"): gaussian, ("categorical-hmm", "dynamax"): categorical})
