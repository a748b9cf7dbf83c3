"""Runs a command: its options become text, and it works on a thread of its own while this one listens."""

import json
import os
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from . import _core
from ._data import source_of
from ._own import Own
from ._registry import name_of

DATA_OPTIONS = ("data", "valid", "test", "reconstruct", "interpolate")
_PACKAGE = os.path.dirname(__file__)


def option_text(name: str, value: Any) -> str:
    if name == "vary":
        if not isinstance(value, Mapping) or any(
            isinstance(values, str) or not isinstance(values, Iterable) for values in value.values()
        ):
            raise ValueError('vary takes a list for each option, as in vary={"components": [4, 7, 10]}')
        return json.dumps(
            {
                option.replace("_", "-"): [option_text(option, each) for each in values]
                for option, values in value.items()
            }
        )
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, type):
        return name_of(value)
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, torch.nn.Module):
        raise ValueError(f"{name} cannot be a module here; give `model` and `encoder` to train, compare or load")
    if isinstance(value, list | tuple | range | np.ndarray):
        return ",".join(option_text(name, each) for each in value) or "none"
    return str(value)


def _with_sources(name: str, value: Any, held: list[_core.InMemory]) -> Any:
    if name == "vary" and isinstance(value, Mapping):
        return {
            option: [source_of(each, option, held) for each in values]
            if option in DATA_OPTIONS and isinstance(values, Iterable) and not isinstance(values, str)
            else values
            for option, values in value.items()
        }
    return source_of(value, name, held) if name in DATA_OPTIONS else value


class _Display:
    """Notes go to standard error, and progress to one line there that is rewritten where it can be."""

    def __init__(self, command: str, verbose: bool) -> None:
        self._command = command
        self._verbose = verbose
        self._in_place = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._start = self._shown_at = time.monotonic()
        self._width = 0
        self.warnings: list[str] = []

    def update(self, mailbox: _core.Mailbox) -> None:
        notes, done, place = mailbox.collect()
        for note in (each.decode(errors="replace") for each in notes):
            if note.startswith("warning: "):
                self.warnings.append(note.removeprefix("warning: "))
            elif self._verbose:
                self.clear()
                print(note, file=sys.stderr)
        now = time.monotonic()
        if self._verbose and now - self._shown_at > (0.5 if self._in_place else 5):
            self._shown_at = now
            share = f" {done:4.0%}" if done > 0 else ""
            line = f"{self._command}{share}  {now - self._start:.0f} s  {place}"
            print(
                f"\r{line:{self._width}}" if self._in_place else line,
                end="" if self._in_place else "\n",
                file=sys.stderr,
                flush=True,
            )
            self._width = len(line) if self._in_place else 0

    def clear(self) -> None:
        if self._width:
            print("\r" + " " * self._width + "\r", end="", file=sys.stderr, flush=True)
            self._width = 0


def _wait(finished: threading.Event, mailbox: _core.Mailbox, display: _Display) -> None:
    try:
        while not finished.wait(0.1):
            display.update(mailbox)
    finally:
        # On Ctrl-C the command saves its checkpoint first. It cannot be left running, so further ones wait too.
        mailbox.interrupt()
        while not finished.is_set():
            try:
                finished.wait()
            except KeyboardInterrupt:
                continue
        display.update(mailbox)
        display.clear()


def _level_of_caller() -> int:
    frames = enumerate(traceback.walk_stack(sys._getframe(1)), 1)
    return next((level for level, (frame, _) in frames if not frame.f_code.co_filename.startswith(_PACKAGE)), 1)


def call(
    command: str,
    operand: _core.Run | str | os.PathLike[str],
    keywords: Mapping[str, Any],
    *more: object,
    own: Own | None = None,
) -> Any:
    keywords = {name.replace("_", "-"): value for name, value in keywords.items() if value is not None}
    display = _Display(command, bool(keywords.pop("verbose", True)))
    held: list[_core.InMemory] = []
    outcome: dict[str, Any] = {}
    mailbox = _core.Mailbox()
    finished = threading.Event()
    source = operand if isinstance(operand, _core.Run) else _core.Run(os.fsencode(operand))

    def work(options: dict[str, bytes]) -> None:
        try:
            outcome["value"] = getattr(_core, command)((own or Own()).registry(), source, options, mailbox, *more)
        except BaseException as error:  # raised again below, with its traceback
            outcome["error"] = error
        finally:
            finished.set()

    default_dtype = torch.get_default_dtype()
    try:
        torch.set_default_dtype(torch.float32)  # LibTorch has one for the whole process, and initial weights follow it
        options = {
            name: os.fsencode(option_text(name, _with_sources(name, value, held))) for name, value in keywords.items()
        }
        worker = threading.Thread(target=work, args=(options,), name="lvzoo")
        worker.start()
        _wait(finished, mailbox, display)
        worker.join()
    finally:
        torch.set_default_dtype(default_dtype)
        held.clear()
    for message in display.warnings:
        warnings.warn(message, stacklevel=_level_of_caller())
    if "error" in outcome:
        if (
            isinstance(outcome["error"], ValueError)
            and str(outcome["error"]).startswith("unknown model")
            and operand != ""
        ):
            raise ValueError(f"{outcome.pop('error')}\nFor a model of your own, use lvzoo.load(path, model=...).")
        raise outcome.pop("error")
    return outcome["value"]


def command_line(function: str, keywords: Mapping[str, Any]) -> str:
    """The call as a report shows it, with an ellipsis for data in memory."""

    def shown(name: str, value: Any) -> str:
        if name == "vary" and isinstance(value, Mapping):
            return "{" + ", ".join(f"{option!r}: {shown(option, values)}" for option, values in value.items()) + "}"
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        if isinstance(value, list | tuple) and name not in DATA_OPTIONS:
            return "[" + ", ".join(shown(name, each) for each in value) + "]"
        if isinstance(value, torch.nn.Module):
            return f"{type(value).__name__}(...)"
        if callable(value):
            return str(getattr(value, "__name__", "..."))
        return "..." if name in DATA_OPTIONS and not isinstance(value, str) else repr(value)

    return f"lvzoo.{function}({', '.join(f'{name}={shown(name, value)}' for name, value in keywords.items())})"
