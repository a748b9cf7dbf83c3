"""The whole jobs through lvzoo's Python package, at its defaults."""

from collections.abc import Callable
from typing import Any

import jobs
import numpy as np
from jobs import CLASSES, Job, Work

import lvzoo
from lvzoo.sklearn import HMM, Mixture


def fitting(estimator: Callable[..., Any], values: np.ndarray, job: Job, **settings: Any) -> Work:
    def work(seed: int) -> Callable[[], float]:
        fitted = estimator(n_init=job.starts, random_state=seed, **settings).fit(values)
        return lambda: float(fitted.score(values)) / (len(values) if estimator is HMM else 1)

    return work


def mixture(job: Job) -> Work:
    return fitting(Mixture, jobs.clusters(job.rows), job, n_components=CLASSES, covariance_type="full")


def label(job: Job) -> Work:
    values = jobs.clusters(job.rows)
    fitted = Mixture(n_components=CLASSES, covariance_type="full", n_init=1).fit(values[:10_000])

    def work(_seed: int) -> Callable[[], float]:
        fitted.predict(values)
        return lambda: float(fitted.score(values))

    return work


def gaussian_hmm(job: Job) -> Work:
    return fitting(HMM, jobs.gaussian_series(job.rows), job, n_components=CLASSES, covariance_type="full")


def categorical_hmm(job: Job) -> Work:
    return fitting(HMM, jobs.symbol_series(job.rows), job, n_components=CLASSES, emission="categorical")


def latent_classes(job: Job) -> Work:
    return fitting(Mixture, jobs.ratings(), job, n_components=3, emission="categorical")


def compare(job: Job) -> Work:
    contest = jobs.contest(job)

    def work(seed: int) -> Callable[[], float]:
        comparison = lvzoo.compare(
            model="sbn",
            layers=[contest.units],
            inference=jobs.ESTIMATORS,
            data=contest.train,
            valid=contest.valid,
            test=contest.test,
            epochs=contest.epochs,
            batch_size=contest.batch_size,
            seed=seed,
            seeds=jobs.SEEDS,
            evaluator="exact" if contest.units <= jobs.MOST_SUMMED_UNITS else "importance",
            eval_samples=jobs.EVAL_SAMPLES,
            verbose=False,
        )
        return lambda: -float(np.mean([row["nll_mean"] for row in comparison.summary]))

    return work


if __name__ == "__main__":
    ways = [mixture, label, gaussian_hmm, categorical_hmm, latent_classes, compare]
    jobs.main({(way.__name__.replace("_", "-"), "lvzoo"): way for way in ways})
