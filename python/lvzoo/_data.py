"""Data in memory becomes an array, sentences or typed columns, which the library reads as they are."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from ._core import InMemory
from ._frames import Column, columns_of, columns_of_sequences, is_frame

Readable = np.ndarray | list[str] | tuple[Column, ...]
Examples = Callable[[str, bool], Readable]
"""It is told what the model reads, "text", "vectors" or "steps", and whether that is still open to text."""


def _as_array(values: Any) -> np.ndarray:
    if isinstance(values, torch.Tensor):
        values = values.detach().cpu().to_dense()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(np.float64 if values.dtype.kind in "biuf" else object), np.nan)
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    return array.astype(np.float64) if array.dtype == np.longdouble else array


def _are_whole(array: np.ndarray) -> bool:
    return array.dtype.kind != "f" or bool((array == array.round()).all())


def _token(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _sentences(examples: list[Any], label: str) -> list[str]:
    for place, example in enumerate(examples, 1):
        if not isinstance(example, str) and np.ndim(example) == 0:
            raise ValueError(f"<{label}>:{place}: the text must be a string, not {example!r}")
    return [each if isinstance(each, str) else " ".join(map(_token, _as_array(each).tolist())) for each in examples]


def _of_sparse(matrix: Any, label: str, layout: str, may_be_text: bool) -> Readable:
    """Where words may be meant, each column is a word, and its values are counts."""
    rows = matrix.tocsr()
    if not may_be_text or layout == "steps" or (layout == "vectors" and np.isin(rows.data, (0, 1)).all()):
        return _as_array(matrix)
    if not _are_whole(rows.data) or (rows.data < 0).any():
        raise ValueError(
            f"<{label}>: a sparse matrix is read as counts of words, and this one holds other numbers, as TF-IDF does; "
            'give the counts, or for a mixture emission="gaussian"'
        )
    return [
        " ".join(map(str, np.repeat(rows.indices[start:end], rows.data[start:end].astype(np.int64))))
        for start, end in zip(rows.indptr, rows.indptr[1:], strict=False)
    ]


def _of_array(array: np.ndarray, label: str, layout: str, may_be_text: bool) -> Readable:
    is_numeric = array.dtype.kind in "biuf"
    if array.ndim != 2:
        return array if is_numeric else _of_list(array.tolist(), label, layout, may_be_text)
    are_tokens = may_be_text and layout == "steps" and array.shape[1] > 1 and array.dtype.kind != "O"
    if layout == "text" or (are_tokens and _are_whole(array)):
        return _sentences(list(array), label)
    return array if is_numeric else tuple(columns_of(array))


def _of_list(rows: list[Any], label: str, layout: str, may_be_text: bool) -> Readable:
    if rows and all(map(is_frame, rows)):
        return columns_of_sequences(rows, label)
    if layout == "text" or not rows or any(isinstance(row, str) for row in rows):
        return _sentences(rows, label)
    arrays = [_as_array(row) for row in rows]
    are_words = any(array.dtype.kind not in "biuf" for array in arrays)
    are_tokens = may_be_text and layout == "steps" and all(map(_are_whole, arrays))
    if (are_words and arrays[0].ndim <= 1) or (are_tokens and arrays[0].ndim == 1):
        return _sentences(rows, label)
    # A list of arrays is many sequences. A list of equally long lists of numbers is the rows of one.
    are_rows = all(isinstance(row, list | tuple) and np.shape(row) == (len(rows[0]),) for row in rows)
    if layout == "steps" and arrays[0].ndim > 0 and not are_rows:
        return columns_of_sequences(arrays, label)
    for place, array in enumerate(arrays, 1):
        if array.shape != arrays[0].shape:
            raise ValueError(
                f"<{label}>:{place}: the example has the shape {array.shape}, and the first has {arrays[0].shape}"
            )
    return np.stack(arrays)


def _without_target(item: Any) -> Any:
    """PyTorch's data sets give a tensor, or a tensor and its targets."""
    return item[0] if isinstance(item, list | tuple) and item and isinstance(item[0], torch.Tensor) else item


def _examples(data: Any, label: str) -> Examples:
    if is_frame(data):
        return lambda *_: tuple(columns_of(data))
    if hasattr(data, "tocsr"):
        return partial(_of_sparse, data, label)
    if isinstance(data, torch.Tensor | np.ndarray):
        return partial(_of_array, _as_array(data), label)
    try:
        rows = list(data)
    except TypeError:
        raise ValueError(
            f"{label} must be a path, an array, a list or a data frame, not {type(data).__name__}"
        ) from None
    if isinstance(data, DataLoader | Dataset):
        rows = [_without_target(item) for item in rows]
    if isinstance(data, DataLoader) and data.batch_sampler is not None:
        rows = [example for batch in rows for example in batch]
    return partial(_of_list, rows, label)


def source_of(data: Any, label: str, held: list[InMemory]) -> str:
    """What to give a command in place of a file. It stands for the data while `held` keeps it."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    held.append(InMemory(_examples(data, label), label))
    return held[-1].name
