import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ._calls import call
from ._folder import Folder, StrPath


class Answers(list[dict[str, Any]]):
    """What `infer` says of each example, under the command line's keys.

    `answers[3]` is one example's dict. `answers["latent"]` is one key for all: a tensor if their shapes agree, and
    otherwise a list. Layers of bits lie side by side.
    """

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        values: list[Any] = [answer.get(key) for answer in self]
        if not any(key in answer for answer in self):
            raise KeyError(key)
        stackable = all(isinstance(value, Tensor) and value.shape == values[0].shape for value in values)
        return torch.stack(values) if stackable else values


class Run(Folder):
    """A trained model. Its methods take the flags of their commands as keywords."""

    def __init__(self, path: StrPath | None, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(path)
        self._data = dict(data or {})  # what it was trained on from memory, for `resume`

    @property
    def result(self) -> dict[str, Any]:
        """What `lvzoo train --json` prints."""
        file = self._path / "result.json"
        if not file.exists():
            raise ValueError(f"{self._path} is not finished; resume it")
        return dict(json.loads(file.read_bytes()))

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """A row for each validation."""
        file = self._path / "metrics.jsonl"
        return [json.loads(line) for line in file.read_bytes().splitlines()] if file.exists() else []

    def resume(self, **options: Any) -> Self:
        """Continues training, as to a higher `epochs`."""
        call("resume", self, {**self._data, **options})
        return self

    def eval(self, data: Any = None, **options: Any) -> dict[str, Any]:
        """The score of held-out data."""
        return dict(json.loads(call("eval", self, {"data": data, **options})))

    def log_prob(self, data: Any, **options: Any) -> Tensor:
        """log p(x) as [examples]: exact where that is affordable, and otherwise a checked estimate."""
        return torch.stack(
            [each["log_prob"] for each in call("answers", self, {"data": data, **options}, True, False, False)]
        )

    def infer(self, data: Any, log_prob: bool = True, marginals: bool = True, **options: Any) -> Answers:
        """Each example's latent. Where log p(x) must be estimated, `log_prob=False` saves most of the time."""
        if {"out", "format", "no_marginals", "no_log_prob"} & options.keys():
            raise ValueError("infer returns tensors, and takes `log_prob` and `marginals`; write_answers writes a file")
        return Answers(call("answers", self, {"data": data, **options}, log_prob, True, marginals))

    def write_answers(self, data: Any, out: StrPath, **options: Any) -> None:
        """Writes what `lvzoo infer --out` does, in the format that the extension names."""
        call("write_answers", self, {"data": data, "out": out, **options})

    def predict(self, data: Any, **options: Any) -> Answers:
        """For each sequence, the distribution of the next `state`, and the `mean` or the `next` word."""
        lines = [json.loads(line) for line in call("predict", self, {"data": data, **options})]
        for line in lines:
            line.update(
                {key: torch.tensor(line[key], dtype=torch.float64) for key in ("state", "mean") if line.get(key)}
            )
        return Answers(lines)

    def sample(self, count: int | None = None, **options: Any) -> Tensor | list[Any]:
        """New examples: a tensor [count, ...] of numbers, or a list of sentences or of levels.

        Another `seed` gives others.
        """
        if "out" in options:
            raise ValueError("sample returns its examples, and takes no `out`")
        samples = json.loads(call("sample", self, {"count": count, **options}))["samples"]
        array = np.array(samples)
        return list(samples) if array.dtype.kind == "U" else torch.from_numpy(array)

    def tables(self) -> dict[str, Any]:
        """The model's tables, as `lvzoo export --format tables` writes them."""
        return dict(json.loads(call("tables", self, {})))

    def export(self, out: StrPath, **options: Any) -> None:
        """Writes TorchScript, for `torch.jit.load`."""
        call("export", self, {"out": out, **options})

    def __repr__(self) -> str:
        config = json.loads((self._path / "config.json").read_bytes())
        return f"<lvzoo.Run: {config['model']} by {config['inference']}, {self.path or 'not saved'}>"
