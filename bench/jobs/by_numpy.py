"""The whole jobs in scikit-learn, hmmlearn and StepMix."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jobs
import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from jobs import CLASSES, MOST_PASSES, TOLERANCE, Job, Work
from sklearn.mixture import GaussianMixture
from stepmix.stepmix import StepMix


def fitting(estimator: Callable[..., Any], values: np.ndarray, rows_in_a_score: int = 1, **settings: Any) -> Work:
    def work(seed: int) -> Callable[[], float]:
        fitted = estimator(random_state=seed, **settings).fit(values)
        return lambda: float(fitted.score(values)) / rows_in_a_score

    return work


def mixture(job: Job, **settings: Any) -> Work:
    return fitting(GaussianMixture, jobs.clusters(job.rows), n_components=CLASSES, n_init=job.starts, **settings)


def label(job: Job) -> Work:
    values = jobs.clusters(job.rows)
    fitted = GaussianMixture(CLASSES, tol=TOLERANCE, max_iter=MOST_PASSES, random_state=0).fit(values[:10_000])

    def work(_seed: int) -> Callable[[], float]:
        fitted.predict(values)
        return lambda: float(fitted.score(values))

    return work


def chain(estimator: Callable[..., Any], values: np.ndarray) -> Work:
    steps = len(values)
    settings = {"n_components": CLASSES, "tol": TOLERANCE * steps, "n_iter": MOST_PASSES, "implementation": "scaling"}
    return fitting(estimator, values, steps, **settings)


def latent_classes(_job: Job) -> Work:
    settings: dict[str, Any] = {"abs_tol": TOLERANCE, "max_iter": MOST_PASSES, "verbose": 0, "progress_bar": 0}
    return fitting(StepMix, jobs.ratings(), n_components=3, measurement="categorical_nan", **settings)


if __name__ == "__main__":
    full = partial(GaussianHMM, covariance_type="full")
    jobs.main(
        {
            ("mixture", "scikit-learn"): partial(mixture, tol=TOLERANCE, max_iter=MOST_PASSES),
            ("mixture", "scikit-learn-defaults"): mixture,
            ("label", "scikit-learn"): label,
            ("gaussian-hmm", "hmmlearn"): lambda job: chain(full, jobs.gaussian_series(job.rows)),
            ("categorical-hmm", "hmmlearn"): lambda job: chain(CategoricalHMM, jobs.symbol_series(job.rows)),
            ("latent-classes", "StepMix"): latent_classes,
        }
    )
