"""The inputs and the timer that every peer shares. README.md defines each workload."""

import collections
import gzip
import json
import os
import pathlib
import statistics
import sys
import time
from collections.abc import Callable, Mapping

import numpy as np

DATA = pathlib.Path(os.environ["LVZOO_DATA"])

# One pass over the work, how many items it covers, and what they are.
Workload = tuple[Callable[[], object], int, str]


def mnist(count: int = 12_000) -> np.ndarray:
    raw = gzip.open(DATA / "mnist/train-images-idx3-ubyte.gz").read()
    pixels = np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 784)[:count]
    return (np.random.default_rng(0).random(pixels.shape) < pixels / 255).astype(np.float32)


def digits() -> np.ndarray:
    table = np.genfromtxt(pathlib.Path(__file__).parent / "../train/data/digits/train.csv", delimiter=",", names=True)
    return np.stack([table[name] for name in table.dtype.names or () if name != "label"], 1).astype(np.float32)


def corpus(path: str) -> tuple[list[np.ndarray], int]:
    """Token ids per line, each ending in an end-of-sentence id, and the vocabulary size."""
    ids: dict[str, int] = collections.defaultdict(lambda: len(ids))
    lines = [line.split() + ["</s>"] for line in open(DATA / path, encoding="utf-8")]
    return [np.array([ids[word] for word in line]) for line in lines], len(ids)


def vowels() -> list[np.ndarray]:
    """Each utterance's frames, [time, 12]."""
    table = np.loadtxt(DATA / "vowels/train.csv.gz", delimiter=",", skiprows=1)
    return [table[table[:, 0] == sequence, 2:] for sequence in np.unique(table[:, 0])]


def batches(lines: list[np.ndarray], size: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Batches of similar length in shuffled order, as (tokens, mask), both [batch, time]."""
    lines = sorted(lines, key=len)
    result = []
    for start in range(0, len(lines), size):
        group = lines[start : start + size]
        tokens = np.zeros((len(group), len(group[-1])), np.int64)
        mask = np.zeros(tokens.shape, bool)
        for row, line in enumerate(group):
            tokens[row, : len(line)], mask[row, : len(line)] = line, True
        result.append((tokens, mask))
    return [result[i] for i in np.random.default_rng(0).permutation(len(result))]


def main(peers: Mapping[tuple[str, str], Callable[[], Workload]]) -> None:
    """Times what the command line names as WORKLOAD or WORKLOAD:PEER, or all. Prints one JSON line for each."""
    for (workload, peer), build in peers.items():
        if sys.argv[1:] and not {workload, f"{workload}:{peer}"} & set(sys.argv[1:]):
            continue
        one_pass, items, unit = build()
        one_pass()  # warm-up and compilation are not charged to the peer
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            one_pass()
            seconds.append(time.perf_counter() - start)
        rate = round(items / statistics.median(seconds), 1)
        print(json.dumps({"workload": workload, "peer": peer, "per_second": rate, "unit": unit}), flush=True)
