"""Data for a model of one's own, which gets its examples as the tensors that they are."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._core import HeldTensors
from ._frames import is_frame

Examples = Tensor | list[Tensor]


def _is_array(value: Any) -> bool:
    return isinstance(value, Tensor | np.ndarray) or is_frame(value)


def _tensor(value: Any, place: str) -> Tensor:
    if isinstance(value, Tensor):
        return value.detach().cpu().to_dense()
    if isinstance(value, np.ma.MaskedArray):
        value = np.ma.filled(value.astype(np.float64), np.nan)
    array = np.array(value.toarray() if hasattr(value, "toarray") else value, order="C")
    if array.dtype.kind not in "biufc":
        raise ValueError(f"{place}: the model reads tensors, and this is {type(value).__name__} of {array.dtype}")
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))


def _examples(values: Any, label: str) -> Examples:
    if isinstance(values, Sequence):
        return [_tensor(each, f"<{label}>:{place}") for place, each in enumerate(values, 1)]
    return _tensor(values, f"<{label}>")


def _joined(examples: Examples, by_step: bool, label: str) -> Tensor:
    if isinstance(examples, Tensor):
        return examples.flatten(0, 1) if by_step else examples
    first = examples[0].shape
    for place, example in enumerate(examples, 1):
        if example.dim() != len(first) or example.shape[by_step:] != first[by_step:]:
            raise ValueError(f"<{label}>:{place}: the shape is {list(example.shape)}, and the first is {list(first)}")
    return torch.cat(examples) if by_step else torch.stack(examples)


def _lengths(examples: Examples) -> list[int | None]:
    if isinstance(examples, Tensor):
        return [examples.shape[1] if examples.dim() > 1 else None] * len(examples)
    return [len(example) if example.dim() > 0 else None for example in examples]


def _looks_padded(sequences: Tensor) -> bool:
    is_zero = (sequences == 0).reshape(*sequences.shape[:2], -1).all(2)
    return bool(is_zero[:, -1].any() and not is_zero[:, 0].any())


def _split(data: Any, rows: Callable[[], list[Any]], label: str, conditional: bool) -> tuple[Any, Any]:
    """x and the inputs."""
    if isinstance(data, tuple) and len(data) == 2 and (conditional or all(map(_is_array, data))):
        if not conditional:
            raise ValueError(f"<{label}> is a pair; give x alone, or give the model `conditional = True`")
        return data
    if not conditional:
        return (data if _is_array(data) or hasattr(data, "toarray") else rows()), None
    pairs = [] if _is_array(data) else rows()
    if not pairs or not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise ValueError(f"<{label}>: the model is conditional, so give (x, inputs), or a data set of such pairs")
    return [x for x, _ in pairs], [inputs for _, inputs in pairs]


def held_tensors(
    data: Any,
    rows: Callable[[bool], list[Any]],
    label: str,
    sequences: bool | None,
    conditional: bool,
    by_step: bool | None,
) -> HeldTensors | None:
    """`rows` lists the examples, with their targets or without. `by_step` is of the inputs.

    Where that or `sequences` is unset, the data decides. A table, or a matrix of 0s and 1s, then gives None, and is
    read as it would be for any model.
    """
    may_be_table = sequences is None and not conditional
    if may_be_table and (is_frame(data) or hasattr(data, "toarray") or isinstance(data, np.ma.MaskedArray)):
        return None
    given, given_inputs = _split(data, lambda: rows(conditional), label, conditional)
    x = _examples(given, label)
    if (isinstance(x, Tensor) and x.dim() == 0) or len(x) == 0:
        raise ValueError(f"<{label}>: there are no examples")
    lengths = _lengths(x)
    sequences = len(set(lengths)) > 1 if sequences is None else sequences
    if sequences and None in lengths:
        raise ValueError(f"<{label}>:{lengths.index(None) + 1}: the model reads sequences, and this is one number")
    joined = _joined(x, sequences, label)
    if sequences and len(set(lengths)) == 1 and _looks_padded(joined.unflatten(0, (len(x), -1))):
        warnings.warn(
            f"<{label}>: the sequences are equally long, and some end in 0s; padding is scored as data", stacklevel=2
        )
    if may_be_table and not sequences and joined.dim() == 2 and ((joined == 0) | (joined == 1)).all():
        return None
    offsets = np.cumsum([0, *filter(lambda length: length is not None, lengths)]).tolist() if sequences else []
    if given_inputs is None:
        return HeldTensors(joined, None, offsets, False)
    inputs = _examples(given_inputs, label)
    if len(inputs) != len(x):
        raise ValueError(f"<{label}>: there are {len(x)} examples, and inputs for {len(inputs)}")
    are_as_long = sequences and _lengths(inputs) == lengths
    by_step = are_as_long and by_step is not False
    return HeldTensors(joined, _joined(inputs, by_step, label), offsets, by_step)
