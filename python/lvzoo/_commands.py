import copy
import json
import os
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _core
from ._calls import call, command_line
from ._folder import Folder, StrPath, as_frame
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

    @property
    def summary(self) -> list[dict[str, Any]]:
        """A dict for each row, the best first."""
        return list(self.result["summary"])

    @property
    def runs(self) -> list[Run]:
        """In the order of `result["runs"]`. They are part of this folder, and move with it when it is saved."""
        runs = []
        for result in self.result["runs"]:
            run = Run(self._path)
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

    With `out`, Ctrl-C leaves a checkpoint for `resume`. `verbose=False` silences any call.
    """
    keywords = {"model": model, "inference": inference, "data": data, **options}
    in_memory = {
        name: keywords[name]
        for name in ("data", "valid", "test")
        if not isinstance(keywords.get(name), str | os.PathLike | None)
    }
    held = call("train", "", {**keywords, "out": out, "command": command_line("train", keywords)})
    run = Run(out, in_memory, held)
    result = run.result
    if result["status"] != "ok":
        raise RuntimeError(result["stopped"] + (f". The best weights are kept in {out}" if out else ""))
    return run


def load(path: StrPath) -> Run:
    """A saved run, from Python or from the command line."""
    _core.Run(os.fsencode(path)).entry()  # says what is wrong with any other folder
    return Run(path)


def resume(run: Run | StrPath, **options: Any) -> Run:
    """Continues a run. One that is loaded needs any `data`, `valid` and `test` that were in memory again."""
    return (run if isinstance(run, Run) else load(run)).resume(**options)


def compare(
    model: Any = None, inference: Any = None, data: Any = None, out: StrPath | None = None, **options: Any
) -> Comparison:
    """Trains by several strategies, fairly, and ranks them. An `out` that exists is continued."""
    keywords = {"model": model, "inference": inference, "data": data, **options}
    comparison = Comparison(out)
    comparison.result = Printable(
        *call("compare", "", {**keywords, "out": comparison, "command": command_line("compare", keywords)})
    )
    return comparison


def report(path: StrPath, **options: Any) -> Comparison:
    """Opens a saved comparison, and writes its report again from the runs that are finished."""
    comparison = Comparison(path)
    comparison.result = Printable(*call("report", comparison, options))
    return comparison


def audit(
    run: Run | StrPath, inference: Any = None, data: Any = None, out: StrPath | None = None, **options: Any
) -> Printable:
    """The bias and variance of each strategy's gradient at the run's parameters. Files are written only with `out`."""
    keywords = {"inference": inference, "data": data, **options}
    source = run._source if isinstance(run, Run) else run
    return Printable(*call("audit", source, {**keywords, "out": out, "command": command_line("audit", keywords)}))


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
