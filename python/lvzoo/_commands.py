import copy
import json
import os
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch.distributions import Distribution

from . import _core
from ._calls import call, command_line
from ._estimator import audit_pair
from ._folder import Folder, StrPath, as_frame
from ._own import Own, with_own
from ._registry import current_registry
from ._run import Run


class Printable(dict[str, Any]):
    """A command's JSON. It prints as the command line's table, and shows its report in a notebook."""

    def __init__(self, document: str, text: str, page: str | None = None) -> None:
        super().__init__(json.loads(document))
        self._text = text
        self._page = page

    def __str__(self) -> str:
        return self._text

    def _repr_html_(self) -> str | None:
        return self._page and as_frame(self._page)


def _within_comparison(run: Mapping[str, Any]) -> Path:
    return Path(*Path(run["path"]).parts[-2:])


class Comparison(Folder):
    """Runs of several strategies, ranked. It prints as the command line's table, and shows its report in a notebook."""

    result: Printable
    """What `lvzoo compare --json` prints."""

    _own: Own | None = None

    @property
    def summary(self) -> list[dict[str, Any]]:
        """A dict for each row, the best first."""
        return list(self.result["summary"])

    @property
    def runs(self) -> list[Run]:
        """In the order of `result["runs"]`. They are part of this folder, and move with it when it is saved."""
        runs = []
        for result in self.result["runs"]:
            run = Run(self._path, own=self._own)
            run._place, run._within = self._place, _within_comparison(result)
            runs.append(run)
        return runs

    def _moved(self) -> None:
        self.result = copy.copy(self.result)
        self.result["report"] = str(self._path / "report.html")
        self.result["runs"] = [
            {**run, "path": str(self._path / _within_comparison(run))} for run in self.result["runs"]
        ]

    def __repr__(self) -> str:
        return str(self.result)


def train(
    model: Any = None, inference: Any = None, data: Any = None, out: StrPath | None = None, **options: Any
) -> Run:
    """Fits one model by one strategy. Without `out`, nothing is written until the run is saved.

    `model` is a name, or a lvzoo.Model or its class. `encoder` may be a module, or something that makes one.
    With `out`, Ctrl-C leaves a checkpoint for `resume`. `verbose=False` silences any call.
    """
    keywords = {"model": model, "inference": inference, "data": data, **options}
    in_memory = {
        name: keywords[name]
        for name in ("data", "valid", "test")
        if not isinstance(keywords.get(name), str | os.PathLike | None)
    }
    own, named = with_own(keywords)
    held = call("train", "", {**named, "out": out, "command": command_line("train", keywords)}, own=own)
    run = Run(out, in_memory, held, own)
    result = run._result_so_far
    if result["status"] != "ok":
        raise RuntimeError(result["stopped"] + (f". The best weights are kept in {out}" if out else ""))
    return run


def load(path: StrPath, model: Any = None, encoder: Any = None) -> Run:
    """A saved run, from Python or from the command line. It needs again any `model` or `encoder` that was an object."""
    name, _ = _core.Run(os.fsencode(path)).entry()  # says what is wrong with any other folder
    own = Own(encoder)
    own.add_model(model, encoder, name)
    return Run(path, own=own)


def resume(run: Run | StrPath, model: Any = None, encoder: Any = None, **options: Any) -> Run:
    """Continues a run. One that is loaded needs any `data`, `valid` and `test` that were in memory again."""
    return (run if isinstance(run, Run) else load(run, model, encoder)).resume(**options)


def compare(
    model: Any = None, inference: Any = None, data: Any = None, out: StrPath | None = None, **options: Any
) -> Comparison:
    """Trains by several strategies, fairly, and ranks them. An `out` that exists is continued."""
    keywords = {"model": model, "inference": inference, "data": data, **options}
    comparison = Comparison(out)
    comparison._own, named = with_own(keywords, with_weights=True)
    if comparison._own.has_instances and options.get("verbose", True):
        print("every seed starts an instance from its weights; give a class to draw them anew", file=sys.stderr)
    named |= {"out": comparison, "command": command_line("compare", keywords)}
    comparison.result = Printable(*call("compare", "", named, own=comparison._own))
    return comparison


def report(path: StrPath, model: Any = None, encoder: Any = None, **options: Any) -> Comparison:
    """Opens a saved comparison, and writes its report again from the runs that are finished."""
    comparison = Comparison(path)
    comparison._own, _ = with_own({"model": model, "encoder": encoder}, with_weights=True)
    comparison.result = Printable(*call("report", comparison, options, own=comparison._own))
    return comparison


def _audit_run(
    run: Run | StrPath, inference: Any = None, data: Any = None, out: StrPath | None = None, **options: Any
) -> Any:
    keywords = {"inference": inference, "data": data, **options}
    keywords |= {"out": out, "command": command_line("audit", keywords)}
    return run._call("audit", keywords) if isinstance(run, Run) else call("audit", run, keywords)


def audit(run: Run | StrPath | Distribution, *arguments: Any, **options: Any) -> Printable:
    """The bias and variance of each strategy's gradient. Files are written only with `out`.

    `audit(run, inference, data)` measures them at a run's parameters. `audit(q, log_joint, inference)` takes what an
    estimator does, and measures the gradient in q's logits, or its mean and log-scale, and in any `parameters`.
    """
    if isinstance(run, Distribution):
        options.pop("verbose", None)  # it has no progress to show
        return Printable(*audit_pair(run, *arguments, **options))
    return Printable(*_audit_run(run, *arguments, **options))


def import_tables(tables: Mapping[str, Any] | StrPath, out: StrPath | None = None, **options: Any) -> Run:
    """A run from known tables, whose values may be lists, arrays or tensors."""
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(tables, Mapping):
            contents = json.dumps(dict(tables), default=lambda array: array.tolist())
            tables = Path(scratch, "tables")
            tables.write_text(contents)
        return Run(out, held=call("import_tables", tables, {**options, "out": out}))


def listing(**sizes: Any) -> Printable:
    """Every model, every strategy, and the reason for each pair that is refused at these sizes."""
    return Printable(*call("list", "", sizes))


def main(arguments: Sequence[str] | None = None) -> int:
    """The command line, with the models and strategies that are registered. It takes over the process's signals."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    words = ["lvzoo", *(sys.argv[1:] if arguments is None else arguments)]
    return _core.main(current_registry(), [os.fsencode(word) for word in words])
