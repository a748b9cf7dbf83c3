"""Data in memory becomes an array, sentences or typed columns, which the library reads as they are."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from ._core import InMemory


class Column(NamedTuple):
    name: str
    cells: np.ndarray
    """Numbers, or places in `levels`. NaN is missing."""
    levels: list[str] | None = None


Examples = Callable[[str], np.ndarray | list[str] | tuple[Column, ...]]
"""It is told what the model reads: "text", "vectors" or "steps". As text, each row of numbers is tokens."""

_LARGEST_EXACT_INTEGER = 2**53


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    return array.astype(np.float64) if array.dtype == np.longdouble else array


def _sentences(examples: list[Any], label: str) -> list[str]:
    for place, example in enumerate(examples, 1):
        if not isinstance(example, str) and np.ndim(example) == 0:
            raise ValueError(f"<{label}>:{place}: the text must be a string, not {example!r}")
    return [each if isinstance(each, str) else " ".join(map(str, _as_array(each).tolist())) for each in examples]


def _column(name: Any, series: Any) -> Column:
    # A frame made from an array has its columns' numbers as names.
    title = name if isinstance(name, str) else f"x{name}"
    if series.dtype.kind in "iuf":
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
        if series.dtype.kind == "f" or not (np.abs(numbers) >= _LARGEST_EXACT_INTEGER).any():
            return Column(title, numbers)
    places, levels = series.factorize()
    return Column(title, np.where(places < 0, np.nan, places), [str(level) for level in levels])


def _columns_of_sequences(sequences: list[np.ndarray], label: str) -> tuple[Column, ...]:
    """Sequences [steps] or [steps, values] end to end, beside the column that the reader keeps for their numbers."""
    for place, sequence in enumerate(sequences, 1):
        if len(sequence) == 0 or sequence.shape[1:] != sequences[0].shape[1:]:
            raise ValueError(
                f"<{label}>:{place}: the sequence has the shape {sequence.shape}, "
                f"and needs at least one step of the shape {sequences[0].shape[1:]}"
            )
    steps = np.concatenate([sequence.reshape(len(sequence), -1) for sequence in sequences])
    owners = np.repeat(np.arange(len(sequences)), [len(sequence) for sequence in sequences])
    return (Column("<sequence>", owners), *(Column(f"x{place}", cells) for place, cells in enumerate(steps.T)))


def _examples(data: Any, label: str) -> Examples:
    if hasattr(data, "columns") and hasattr(data, "items"):
        return lambda _: tuple(_column(name, series) for name, series in data.items())
    if isinstance(data, torch.Tensor | np.ndarray) or hasattr(data, "toarray"):
        array = _as_array(data)
        if array.dtype.kind in "biuf":
            return lambda layout: _sentences(list(array), label) if layout == "text" and array.ndim == 2 else array
        data = array.tolist()
    try:
        rows = list(data)
    except TypeError:
        raise ValueError(
            f"{label} must be a path, an array, a list or a data frame, not {type(data).__name__}"
        ) from None

    def in_layout(layout: str) -> np.ndarray | list[str] | tuple[Column, ...]:
        if layout == "text" or not rows or any(isinstance(row, str) for row in rows):
            return _sentences(rows, label)
        arrays = [_as_array(row) for row in rows]
        if any(array.dtype.kind not in "biuf" for array in arrays):
            return _sentences(rows, label)
        # A list of arrays is many sequences. A list of equally long lists of numbers is the rows of one.
        are_rows = all(isinstance(row, list | tuple) and np.shape(row) == (len(rows[0]),) for row in rows)
        if layout == "steps" and arrays[0].ndim > 0 and not are_rows:
            return _columns_of_sequences(arrays, label)
        for place, array in enumerate(arrays, 1):
            if array.shape != arrays[0].shape:
                raise ValueError(
                    f"<{label}>:{place}: the example has the shape {array.shape}, and the first has {arrays[0].shape}"
                )
        return np.stack(arrays)

    return in_layout


def source_of(data: Any, label: str, held: list[InMemory]) -> str:
    """What to give a command in place of a file. It stands for the data while `held` keeps it."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    held.append(InMemory(_examples(data, label), label))
    return held[-1].name
