"""The data and the meter that lvzoo and its peers share for whole jobs. ../README.md defines each job."""

import gzip
import json
import os
import pathlib
import re
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

DATA = pathlib.Path(os.environ["LVZOO_DATA"])
GROWTH = int(os.environ.get("LVZOO_GROWTH", "1"))  # multiplies the size of every job's data
CLASSES = 4
SYMBOLS = 12
RATINGS = 12  # the first columns of election.csv
# A peer stops when a pass gains less than this for each row or step. lvzoo has its default, which is stricter.
TOLERANCE = 1e-6
MOST_PASSES = 5000
ESTIMATORS = ["reinforce", "vimco", "rws", "gumbel"]
SEEDS = 5
EVAL_SAMPLES = 200
MOST_SUMMED_UNITS = 10  # a net with more is scored by importance sampling

# Given a seed, it does the timed work. What it returns is called afterwards, for the mean log-likelihood.
Work = Callable[[int], Callable[[], float]]


class Job(NamedTuple):
    kind: str
    size: int
    repeats: int  # each with another seed
    starts: int = 1

    @property
    def rows(self) -> int:
        return self.size * GROWTH


JOBS = {
    "mixture-200": Job("mixture", 200, 41),
    "mixture-10k": Job("mixture", 10_000, 5),
    "mixture-1m": Job("mixture", 1_000_000, 1),
    "mixture-10k-32-starts": Job("mixture", 10_000, 1, starts=32),
    "label-200": Job("label", 200, 101),
    "label-10k": Job("label", 10_000, 21),
    "label-1m": Job("label", 1_000_000, 3),
    "gaussian-hmm-short": Job("gaussian-hmm", 500, 21),
    "gaussian-hmm-long": Job("gaussian-hmm", 100_000, 3),
    "categorical-hmm-short": Job("categorical-hmm", 500, 21),
    "categorical-hmm-long": Job("categorical-hmm", 100_000, 3),
    "latent-classes": Job("latent-classes", 1785, 21),
    "compare-sbn-10": Job("compare", 1200, 1),
    "compare-sbn-200": Job("compare", 5000, 1),
}


def gaussian_values(classes: np.ndarray) -> np.ndarray:
    """Five correlated columns, from classes that overlap."""
    chance = np.random.default_rng(0)
    means, factors = chance.normal(0, 1.5, (CLASSES, 5)), np.eye(5) + chance.normal(0, 0.3, (CLASSES, 5, 5))
    values = chance.normal(size=(len(classes), 5))
    for k in range(CLASSES):
        values[classes == k] = means[k] + values[classes == k] @ factors[k]
    return values


def clusters(rows: int) -> np.ndarray:
    return gaussian_values(np.random.default_rng(1).choice(CLASSES, rows, p=[0.4, 0.3, 0.2, 0.1]))


def states(steps: int) -> np.ndarray:
    """A chain that moves at a tenth of its steps."""
    chance = np.random.default_rng(2)
    return np.cumsum((chance.random(steps) < 0.1) * chance.integers(1, CLASSES, steps)) % CLASSES


def gaussian_series(steps: int) -> np.ndarray:
    return gaussian_values(states(steps))


def symbol_series(steps: int) -> np.ndarray:
    """[steps, 1]"""
    chance = np.random.default_rng(3)
    tables = chance.dirichlet(np.full(SYMBOLS, 0.5), CLASSES).cumsum(1)
    return (chance.random((steps, 1)) > tables[states(steps), :-1]).sum(1, keepdims=True)


def ratings() -> np.ndarray:
    """The answers from 0 to 3, and NaN for none."""
    lines = (DATA / "small/election.csv").read_text().splitlines()[1:]
    cells = [line.split(",")[:RATINGS] for line in lines]
    return np.tile([[np.nan if cell == "NA" else int(cell[1]) - 1 for cell in row] for row in cells], (GROWTH, 1))


class Contest(NamedTuple):
    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    units: int
    epochs: int
    batch_size: int = 25


def contest(job: Job) -> Contest:
    if job == JOBS["compare-sbn-10"]:
        table = np.genfromtxt(
            pathlib.Path(__file__).parents[2] / "train/data/digits/train.csv", delimiter=",", names=True
        )
        bits = np.stack([table[name] for name in table.dtype.names or () if name != "label"], 1).astype(np.float32)
        return Contest(np.tile(bits[:900], (GROWTH, 1)), bits[900:1050], bits[1050:], units=10, epochs=50)
    raw = gzip.open(DATA / "mnist/train-images-idx3-ubyte.gz").read()
    pixels = np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 784)[: job.rows + 1000]
    bits = (np.random.default_rng(0).random(pixels.shape, np.float32) < pixels / 255).astype(np.float32)
    return Contest(bits[1000:], bits[:500], bits[500:1000], units=200, epochs=3)


def megabytes(key: str) -> float:
    return int(re.findall(rf"{key}:\s+(\d+)", pathlib.Path("/proc/self/status").read_text())[0]) / 1024


def main(programs: Mapping[tuple[str, str], Callable[[Job], Work]]) -> None:
    """Does the one JOB PROGRAM that the command line names, and prints a JSON line."""
    name, program = sys.argv[1:]
    job = JOBS[name]
    prepare = programs[job.kind, program]
    if job.kind != "compare":
        prepare(job._replace(size=200 // GROWTH, starts=1))(0)  # a library's first call loads much of it
    work = prepare(job)
    pathlib.Path("/proc/self/clear_refs").write_text("5")  # the peak is counted from here
    before, seconds, scorers = megabytes("VmRSS"), [], []
    for seed in range(job.repeats):
        start = time.perf_counter()
        scorers.append(work(seed))
        seconds.append(time.perf_counter() - start)
        if seed == 0:
            peak = megabytes("VmHWM") - before
    row = {"seconds": statistics.median(seconds), "log_likelihood": statistics.median(score() for score in scorers)}
    print(json.dumps({"job": name, "program": program, "megabytes": peak} | row), flush=True)
