"""Fits a peer's topics to the words that an lda run kept, and prints them as tables for `lvzoo import`."""

import argparse
import gzip
import json
from pathlib import Path

import numpy as np

Documents = list[list[str]]
Fit = tuple[np.ndarray, np.ndarray]  # the concentration [K], and each topic's weights [K, V]


def by_tomotopy(documents: Documents, vocabulary: list[str], topics: int, sweeps: int) -> Fit:
    import tomotopy

    model = tomotopy.LDAModel(k=topics, seed=0)
    for words in documents:
        model.add_doc(words)
    model.train(sweeps)
    column = {word: place for place, word in enumerate(model.used_vocabs)}
    weights = np.array([model.get_topic_word_dist(topic) for topic in range(topics)], dtype=float)
    return np.array(model.alpha), weights[:, [column[word] for word in vocabulary]]


def by_scikit_learn(documents: Documents, vocabulary: list[str], topics: int) -> Fit:
    from sklearn.decomposition import LatentDirichletAllocation
    from sklearn.feature_extraction.text import CountVectorizer

    counts = CountVectorizer(analyzer=list, vocabulary=vocabulary).transform(documents)
    model = LatentDirichletAllocation(topics, random_state=0).fit(counts)
    return np.full(topics, model.doc_topic_prior_), model.components_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["tomotopy", "scikit-learn"])
    parser.add_argument("run", type=Path, help="gives the vocabulary, the number of topics and the gzipped corpus")
    parser.add_argument("--sweeps", type=int, default=200, help="of tomotopy")
    given = parser.parse_args()

    options = json.loads((given.run / "config.json").read_text())["options"]
    vocabulary = json.loads((given.run / "vocabulary.json").read_text())["vocabulary"]
    kept, topics = set(vocabulary), int(options["topics"])
    with gzip.open(options["data"], "rt") as lines:
        documents = [words for line in lines if (words := [word for word in line.split() if word in kept])]

    if given.peer == "tomotopy":
        concentration, weights = by_tomotopy(documents, vocabulary, topics, given.sweeps)
    else:
        concentration, weights = by_scikit_learn(documents, vocabulary, topics)
    emission = weights / weights.sum(1, keepdims=True)
    tables = {"vocabulary": vocabulary, "concentration": concentration.tolist(), "emission": emission.tolist()}
    print(json.dumps({"model": "lda"} | tables))


if __name__ == "__main__":
    main()
