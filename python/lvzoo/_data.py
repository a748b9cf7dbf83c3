"""Data in memory becomes the bytes of a file, so that it is read by the same code as any file."""

import csv
import io
import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ._core import InMemory


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    return np.asarray(values.toarray() if hasattr(values, "toarray") else values)


def _json_lines(examples: list[Any]) -> bytes:
    def text(example: Any) -> object:
        if isinstance(example, str) or np.ndim(example) == 0:
            return example if isinstance(example, str) else None
        return " ".join(map(str, _as_array(example).tolist()))

    return "".join(json.dumps({"text": text(example)}) + "\n" for example in examples).encode()


def _npy(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def _long_table(sequences: list[np.ndarray], label: str) -> bytes:
    """Sequences [steps] or [steps, values] as one CSV file, under the column that the reader keeps for this."""
    file = io.StringIO()
    writer = csv.writer(file)
    for place, sequence in enumerate(sequences):
        if len(sequence) == 0 or sequence.shape[1:] != sequences[0].shape[1:]:
            raise ValueError(
                f"<{label}>:{place + 1}: the sequence has the shape {sequence.shape}, "
                f"and needs at least one step of the shape {sequences[0].shape[1:]}"
            )
        steps = sequence.reshape(len(sequence), -1)
        if place == 0:
            writer.writerow(["<sequence>", *(f"x{column}" for column in range(steps.shape[1]))])
        writer.writerows([place, *step] for step in steps.tolist())
    return file.getvalue().encode()


def _encoder_of_examples(examples: Any, label: str) -> Callable[[str], bytes]:
    """The encoder is told what the model reads: "text", "vectors" or "steps". As text, each row is tokens."""
    if isinstance(examples, torch.Tensor | np.ndarray) or hasattr(examples, "toarray"):
        array = _as_array(examples)
        if array.dtype.kind in "biuf":
            return lambda layout: _json_lines(list(array)) if layout == "text" and array.ndim == 2 else _npy(array)
        examples = array.tolist()
    try:
        rows = list(examples)
    except TypeError:
        raise ValueError(
            f"{label} must be a path, an array, a list or a data frame, not {type(examples).__name__}"
        ) from None

    def encode(layout: str) -> bytes:
        if layout == "text" or not rows or any(isinstance(row, str) for row in rows):
            return _json_lines(rows)
        arrays = [_as_array(row) for row in rows]
        if arrays[0].dtype.kind not in "biuf":
            return _json_lines(rows)
        # A list of arrays is many sequences. A list of equally long lists of numbers is the rows of one.
        are_rows = all(isinstance(row, list | tuple) and np.shape(row) == (len(rows[0]),) for row in rows)
        if layout == "steps" and arrays[0].ndim > 0 and not are_rows:
            return _long_table(arrays, label)
        for place, array in enumerate(arrays, 1):
            if array.shape != arrays[0].shape:
                raise ValueError(
                    f"<{label}>:{place}: the example has the shape {array.shape}, and the first has {arrays[0].shape}"
                )
        return _npy(np.stack(arrays))

    return encode


def source_of(data: Any, label: str, held: list[InMemory]) -> str:
    """What to give a command in place of a file. It stands for the data while `held` keeps it."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    if hasattr(data, "columns") and hasattr(data, "to_csv"):
        # A frame made from an array has its columns' numbers as names, which could pass for a first row.
        frame = data.rename(columns=lambda name: name if isinstance(name, str) else f"x{name}")
        held.append(InMemory(lambda _: frame.to_csv(index=False).encode(), label, ".csv"))
    else:
        held.append(InMemory(_encoder_of_examples(data, label), label, ""))
    return held[-1].name
