"""Data in memory becomes an array, sentences or typed columns, which the library reads as they are."""

import os
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np
import torch

from ._core import InMemory
from ._datasets import is_dataset, items_of
from ._frames import Column, columns_of, columns_of_sequences, is_frame
from ._tensors import held_tensors

Readable = np.ndarray | list[str] | tuple[Column, ...]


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


def _looks_like_counts(array: np.ndarray) -> bool:
    return array.ndim == 2 and array.shape[1] >= 8 and array.dtype.kind in "biuf" and bool((array == 0).mean() > 1 / 3)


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
    """PyTorch's data sets give an example, or an example and its targets."""
    is_pair = isinstance(item, list | tuple) and item and isinstance(item[0], torch.Tensor | np.ndarray)
    return item[0] if is_pair else item


def _rows(data: Any, label: str) -> Callable[[bool], list[Any]]:
    """Lists the examples once, since an iterator has them only once."""

    @cache
    def listed() -> list[Any]:
        if is_dataset(data):
            return items_of(data, label)
        if not isinstance(data, Iterable) and not hasattr(data, "__getitem__"):
            raise ValueError(f"{label} must be a path, an array, a list or a data frame, not {type(data).__name__}")
        return list(data)

    return lambda with_targets: listed() if with_targets or not is_dataset(data) else [*map(_without_target, listed())]


def _readable(
    data: Any, rows: Callable[[bool], list[Any]], label: str, layout: str, may_be_text: bool, order_matters: bool
) -> Readable:
    """The model reads the `layout` "text", "vectors" or "steps", and may still be open to text."""
    if is_frame(data):
        return tuple(columns_of(data))
    if hasattr(data, "tocsr"):
        if layout == "text" and order_matters:
            raise ValueError(f"<{label}>: a sparse matrix has only counts of words, and this model reads their order")
        return _of_sparse(data, label, layout, may_be_text)
    if isinstance(data, torch.Tensor | np.ndarray):
        if layout == "text" and not order_matters and _looks_like_counts(_as_array(data)):
            raise ValueError(
                f"<{label}>: the rows of an array are read as tokens, and so many zeros look like counts or padding; "
                "give counts as scipy.sparse.csr_array(counts), and tokens as a list of lists"
            )
        return _of_array(_as_array(data), label, layout, may_be_text)
    return _of_list(rows(False), label, layout, may_be_text)


def source_of(data: Any, label: str, held: list[InMemory]) -> str:
    """What to give a command in place of a file. It stands for the data while `held` keeps it."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    rows = _rows(data, label)
    held.append(InMemory(partial(_readable, data, rows, label), partial(held_tensors, data, rows, label), label))
    return held[-1].name
