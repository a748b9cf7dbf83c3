"""The examples of a PyTorch data set or loader, each once and in the order of the data set."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.utils.data import BatchSampler, DataLoader, Dataset, IterableDataset


def _first_of(batch: Any, label: str) -> Any:
    """The example in a batch of one."""
    if isinstance(batch, Mapping):
        return batch
    if isinstance(batch, list | tuple) and batch and not isinstance(batch[0], str) and hasattr(batch[0], "__len__"):
        return (_first_of(batch[0], label), *(each[0] for each in batch[1:]))
    if len(batch) != 1:
        raise ValueError(f"<{label}>: the loader's batches do not have the examples first; give its `dataset` instead")
    return batch[0]


def _indices(loader: DataLoader[Any], label: str) -> list[Any]:
    batches: Any = loader.batch_sampler
    drawn = batches.sampler if type(batches) is BatchSampler else (index for batch in batches for index in batch)
    with torch.random.fork_rng(devices=[]):
        indices = sorted(index.item() if isinstance(index, torch.Tensor) else index for index in drawn)
    if len(set(indices)) < len(indices):
        raise ValueError(f"<{label}>: the loader draws some examples twice; give its `dataset` instead")
    return indices


def _items(data: Any, label: str) -> Iterable[Any]:
    if not isinstance(data, DataLoader):
        has_places = hasattr(data, "__len__") and not isinstance(data, IterableDataset)
        return (data[index] for index in range(len(data))) if has_places else data
    if data.batch_sampler is None:
        return data
    # A loader's batches may be shuffled, padded or cut short, so each example is collated alone.
    dataset = data.dataset
    items = dataset if isinstance(dataset, IterableDataset) else (dataset[index] for index in _indices(data, label))
    return (_first_of(data.collate_fn([item]), label) for item in items)


def is_dataset(data: Any) -> bool:
    return isinstance(data, Dataset | DataLoader)


def items_of(data: Any, label: str) -> list[Any]:
    items = list(_items(data, label))
    if items and isinstance(items[0], Mapping):
        raise ValueError(f"<{label}>: an example is a dict; give a tensor, or a tuple that begins with one")
    return items
