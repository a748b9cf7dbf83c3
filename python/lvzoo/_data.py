"""Data in memory becomes the bytes of a file, so that it is read by the same code as any file."""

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


def _encoder_of_examples(examples: Any, label: str) -> Callable[[bool], bytes]:
    """Numbers are vectors, unless the model reads text: then each row is a sequence of tokens."""
    if isinstance(examples, torch.Tensor | np.ndarray) or hasattr(examples, "toarray"):
        array = _as_array(examples)
        if array.dtype.kind in "biuf":
            return lambda as_text: _json_lines(list(array)) if as_text and array.ndim == 2 else _npy(array)
        examples = array.tolist()
    try:
        rows = list(examples)
    except TypeError:
        raise ValueError(
            f"{label} must be a path, an array, a list or a data frame, not {type(examples).__name__}"
        ) from None

    def encode(as_text: bool) -> bytes:
        if as_text or not rows or any(isinstance(row, str) for row in rows):
            return _json_lines(rows)
        arrays = [_as_array(row) for row in rows]
        if arrays[0].dtype.kind not in "biuf":
            return _json_lines(rows)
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
