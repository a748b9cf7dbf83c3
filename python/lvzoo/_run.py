import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from . import _core
from ._calls import call
from ._folder import Folder, StrPath, as_frame
from ._own import Own


class Answers(list[dict[str, Any]]):
    """What `infer` says of each example, under the command line's keys.

    `answers[3]` is one example's dict. `answers["latent"]` is one key for all: a tensor if their shapes agree, and
    otherwise a list. Real values are NaN there for an example with no answer. Layers of bits lie side by side.
    """

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        values: list[Any] = [answer.get(key) for answer in self]
        if not any(key in answer for answer in self):
            raise KeyError(key)
        known = [value for value in values if value is not None]
        are_reals = all(isinstance(value, Tensor) and value.is_floating_point() for value in known)
        if known and are_reals and all(value.shape == known[0].shape for value in known):
            values = [torch.full_like(known[0], torch.nan) if value is None else value for value in values]
        stackable = all(isinstance(value, Tensor) and value.shape == values[0].shape for value in values)
        return torch.stack(values) if stackable else values


def _with_levels(values: Tensor, levels: list[list[str]]) -> list[Any]:
    if values.dim() > 1:
        return [_with_levels(each, levels) for each in values]
    return [names[int(value)] if names else value for names, value in zip(levels, values.tolist(), strict=True)]


class Run(Folder):
    """A trained model. Its methods take the flags of their commands as keywords.

    Until it is saved it lives in memory. It gets a temporary folder only if it is used as a path, or pickled.
    """

    _held: _core.Run | None = None
    _own: Own | None = None
    _modules: tuple[Any, Any] | None = None
    _classifier: _core.Classifier | None = None

    def __init__(
        self,
        path: StrPath | None,
        data: Mapping[str, Any] | None = None,
        held: _core.Run | None = None,
        own: Own | None = None,
    ) -> None:
        super().__init__(path)
        self._held = held if path is None else None
        self._data = dict(data or {})  # what it was trained on from memory, for `resume`
        self._own = own

    @property
    def _source(self) -> _core.Run:
        return self._held or _core.Run(os.fsencode(self._path))

    def _call(self, command: str, keywords: Mapping[str, Any], *more: object) -> Any:
        return call(command, self._source, keywords, *more, own=self._own)

    def _trained_modules(self) -> tuple[Any, Any]:
        if self._modules is None:
            model, encoder = self._modules = self._call("modules", {})
            if self._own and model is not None:
                self._own.put_encoder_back(self._source.entry()[0], model, encoder)
            for module in (model, encoder):
                if module is not None:
                    module.eval()
        return self._modules

    @property
    def model(self) -> Any:
        """A model of your own with its best weights, on the CPU and in evaluation mode. The run keeps its own copy."""
        if (module := self._trained_modules()[0]) is None:
            raise AttributeError("this model is in C++, and is no Python module; see `export` and `tables`")
        return module

    @property
    def encoder(self) -> Any:
        """The same for an encoder of your own."""
        if (module := self._trained_modules()[1]) is None:
            raise AttributeError("the run has no encoder of your own; give one to train as `encoder`, or see `infer`")
        return module

    def _write(self, path: Path, force: bool) -> None:
        if self._held:
            self._written_up().save(os.fsencode(path), force)

    def _written_up(self) -> _core.Run:
        """A small table's standard errors and report cost more than its fit, and wait until they are needed."""
        if self._held and self._held.awaits_write_up():
            self._held = self._call("written_up", {"verbose": False})
        return self._source

    def _classify(self, data: Any, with_posterior: bool, verbose: bool, is_plain: bool) -> tuple[Tensor, ...]:
        """A mixture's log p(x), classes and posterior. Data that `is_plain` is an array that needs no reading."""
        if is_plain and self.path is None:  # a saved run's files may change
            self._classifier = self._classifier or self._call("classifier", {})
            if self._classifier.takes_reals():
                return self._classifier.of(torch.from_numpy(data), with_posterior)
        return tuple(self._call("classify", {"data": data, "verbose": verbose}, with_posterior))

    def _moved(self) -> None:
        self._held = self._classifier = None

    @property
    def _result_so_far(self) -> dict[str, Any]:
        return dict(json.loads(self._source.result()))

    @property
    def result(self) -> dict[str, Any]:
        """What `lvzoo train --json` prints."""
        if not self._held and not (self._path / "result.json").exists():
            raise ValueError(f"{self._path} is not finished; resume it")
        return dict(json.loads(self._written_up().result()))

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """A row for each validation."""
        return list(json.loads(self._source.metrics()))

    def resume(self, **options: Any) -> Self:
        """Continues training, as to a higher `epochs`."""
        resumed = self._call("resume", {**self._data, **options})
        self._modules = self._classifier = None
        if self._held:
            self._held, self._place = resumed, None
        return self

    def eval(self, data: Any = None, **options: Any) -> dict[str, Any]:
        """The score of held-out data."""
        return dict(json.loads(self._call("eval", {"data": data, **options})))

    def log_prob(self, data: Any, **options: Any) -> Tensor:
        """log p(x) as [examples]: exact where that is affordable, and otherwise a checked estimate."""
        return torch.as_tensor(self._call("log_prob", {"data": data, **options}))

    def infer(self, data: Any, log_prob: bool = True, marginals: bool = True, **options: Any) -> Answers:
        """Each example's latent. Where log p(x) must be estimated, `log_prob=False` saves most of the time."""
        if {"out", "format", "no_marginals", "no_log_prob"} & options.keys():
            raise ValueError("infer returns tensors, and takes `log_prob` and `marginals`; write_answers writes a file")
        return Answers(self._call("infer", {"data": data, **options}, log_prob, marginals))

    def write_answers(self, data: Any, out: StrPath, **options: Any) -> None:
        """Writes what `lvzoo infer --out` does, in the format that the extension names."""
        self._call("write_answers", {"data": data, "out": out, **options})

    def predict(self, data: Any, **options: Any) -> Answers:
        """For each sequence and each of `steps` ahead: the `state`, and a `mean` and `variance` or the `next` word."""
        return Answers(self._call("predict", {"data": data, **options}))

    def sample(self, count: int | None = None, **options: Any) -> Tensor | list[Any]:
        """New examples: a tensor [count, ...] of numbers, or a list of sentences or of levels.

        Another `seed` gives others.
        """
        if "out" in options:
            raise ValueError("sample returns its examples, and takes no `out`")
        samples, levels, _ = self._call("sample", {"count": count, **options})
        return _with_levels(samples, levels) if levels else samples

    def tables(self) -> dict[str, Any]:
        """The model's tables, as `lvzoo export --format tables` writes them."""
        return dict(json.loads(self._call("tables", {})))

    def export(self, out: StrPath, **options: Any) -> None:
        """Writes TorchScript, for `torch.jit.load`."""
        self._call("export", {"out": out, **options})

    def _repr_html_(self) -> str | None:
        if not self._held:
            return super()._repr_html_()
        page = self._written_up().report()
        return as_frame(page) if page else None

    def __repr__(self) -> str:
        model, inference = self._source.entry()
        return f"<lvzoo.Run: {model} by {inference}, {self.path or 'not saved'}>"
