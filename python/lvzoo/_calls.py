"""Runs a command: its options become text, and it works on a thread of its own while this one listens."""

import json
import os
import sys
import threading
import time
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from . import _core
from ._data import source_of
from ._registry import current_registry, name_of

DATA_OPTIONS = ("data", "valid", "test", "reconstruct", "interpolate")
_PACKAGE = os.path.dirname(__file__)


def _text(name: str, value: Any, held: list[_core.InMemory]) -> str:
    if name in DATA_OPTIONS:
        return source_of(value, name, held)
    if name == "vary":
        if not isinstance(value, Mapping) or any(
            isinstance(values, str) or not isinstance(values, Iterable) for values in value.values()
        ):
            raise ValueError('vary takes a list for each option, as in vary={"components": [4, 7, 10]}')
        return json.dumps(
            {
                option.replace("_", "-"): [_text(option, each, held) for each in values]
                for option, values in value.items()
            }
        )
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, type):
        return name_of(value)
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    if isinstance(value, list | tuple | range | np.ndarray):
        return ",".join(_text(name, each, held) for each in value) or "none"
    return str(value)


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
            line = f"{self._command} {done:4.0%}  {now - self._start:.0f} s  {place}"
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


def call(command: str, operand: _core.Run | str | os.PathLike[str], keywords: Mapping[str, Any], *more: object) -> Any:
    keywords = {name.replace("_", "-"): value for name, value in keywords.items() if value is not None}
    display = _Display(command, bool(keywords.pop("verbose", True)))
    held: list[_core.InMemory] = []
    outcome: dict[str, Any] = {}
    mailbox = _core.Mailbox()
    finished = threading.Event()
    source = operand if isinstance(operand, _core.Run) else _core.Run(os.fsencode(operand))

    def work(options: dict[str, bytes]) -> None:
        try:
            outcome["value"] = getattr(_core, command)(current_registry(), source, options, mailbox, *more)
        except BaseException as error:  # raised again below, with its traceback
            outcome["error"] = error
        finally:
            finished.set()

    default_dtype = torch.get_default_dtype()
    try:
        torch.set_default_dtype(torch.float32)  # LibTorch has one for the whole process, and initial weights follow it
        options = {name: os.fsencode(_text(name, value, held)) for name, value in keywords.items()}
        worker = threading.Thread(target=work, args=(options,), name="lvzoo")
        worker.start()
        _wait(finished, mailbox, display)
        worker.join()
    finally:
        torch.set_default_dtype(default_dtype)
        held.clear()
    for message in display.warnings:
        warnings.warn(message, skip_file_prefixes=(_PACKAGE,))
    if "error" in outcome:
        raise outcome.pop("error")
    return outcome["value"]


def command_line(function: str, keywords: Mapping[str, Any]) -> str:
    """The call as a report shows it, with an ellipsis for data in memory."""

    def shown(name: str, value: Any) -> str:
        if name == "vary" and isinstance(value, Mapping):
            return "{" + ", ".join(f"{option!r}: {shown(option, values)}" for option, values in value.items()) + "}"
        if isinstance(value, os.PathLike):
            return repr(os.fspath(value))
        return "..." if name in DATA_OPTIONS and not isinstance(value, str) else repr(value)

    return f"lvzoo.{function}({', '.join(f'{name}={shown(name, value)}' for name, value in keywords.items())})"
