import inspect
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from ._constructors import construct
from ._core import Batch, DataShape, LatentKind, LatentSpace


def bits(*layers: int) -> LatentSpace:
    """Layers of binary units, nearest the data first. Each is [samples, batch, units]."""
    return LatentSpace(LatentKind.BITS, layers)


def category(classes: int) -> LatentSpace:
    """One class, one-hot as [samples, batch, classes]."""
    return LatentSpace(LatentKind.CATEGORY, [classes])


def categories(variables: int, classes: int) -> LatentSpace:
    """Several classes, one-hot as [samples, batch, variables, classes]."""
    return LatentSpace(LatentKind.CATEGORIES, [variables, classes])


def chains(count: int, states: int) -> LatentSpace:
    """A state of each chain at each position, one-hot as [samples, batch, count, positions, states]."""
    return LatentSpace(LatentKind.CHAINS, [count, states])


def gaussian(dimensions: int) -> LatentSpace:
    """A continuous vector, [samples, batch, dimensions]."""
    return LatentSpace(LatentKind.GAUSSIAN, [dimensions])


class Model(torch.nn.Module):
    """A model p(x, z). It gets a guide, and every strategy that fits its latent.

    The keyword defaults of `__init__` are its options, and a parameter named `data` gets the DataShape. z is a list
    of layers. Its batch axis may be 1, so broadcast, and relaxed strategies pass fractions. The module
    stays in eval mode, since a density must be the same at every call.
    """

    data_kind: ClassVar[str] = "bits"
    """Or "text"."""

    probe_size: ClassVar[int] = 64
    """To learn which strategies fit, the model is first built for data of this size, and never run."""

    def __init__(self, latent: LatentSpace) -> None:
        super().__init__()
        self._latent_space = latent

    def log_prior(self, batch: Batch, z: list[Tensor]) -> Tensor | Sequence[Tensor]:
        """log p(z) as [samples, batch]; with several layers, a term for each given the one above."""
        raise NotImplementedError(f"{type(self).__name__} needs a `log_prior`")

    def log_likelihood(self, batch: Batch, z: list[Tensor]) -> Tensor:
        """log p(x | z) as [samples, batch]."""
        raise NotImplementedError(f"{type(self).__name__} needs a `log_likelihood`")

    def simulate(self, count: int) -> tuple[Tensor, Tensor | Sequence[Tensor]]:
        """x [count, ...] and z [count, ...] drawn from the model. It may also take `max_length` and `temperature`."""
        raise NotImplementedError(f"{type(self).__name__} needs a `simulate`")


class ModelAdapter:
    def __init__(self, cls: type[Model], data: DataShape, options: Mapping[str, str]) -> None:
        self.module: Model = construct(cls, options, data=data).eval()
        self.latent = self.module._latent_space
        self._simulate_takes = inspect.signature(self.module.simulate).parameters

    def _tensors(self, method: str, returned: Any) -> list[Tensor]:
        tensors = list(returned) if isinstance(returned, Sequence) else [returned]
        if not tensors or not all(isinstance(each, Tensor) for each in tensors):
            raise TypeError(f"{type(self.module).__name__}.{method} must return tensors, not {type(returned).__name__}")
        return tensors

    def log_prior(self, batch: Batch, z: list[Tensor]) -> list[Tensor]:
        return self._tensors("log_prior", self.module.log_prior(batch, z))

    def log_likelihood(self, batch: Batch, z: list[Tensor]) -> Tensor:
        (value,) = self._tensors("log_likelihood", self.module.log_likelihood(batch, z))
        return value

    def simulate(self, count: int, max_length: int, temperature: float) -> tuple[Tensor, list[Tensor]]:
        if temperature != 1 and "temperature" not in self._simulate_takes:
            raise ValueError(f"{type(self.module).__name__}.simulate takes no temperature")
        offered = {"max_length": max_length, "temperature": temperature}
        x, z = self.module.simulate(
            count, **{name: value for name, value in offered.items() if name in self._simulate_takes}
        )
        return self._tensors("simulate", x)[0], self._tensors("simulate", z)
