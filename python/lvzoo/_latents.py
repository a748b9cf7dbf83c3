"""Kinds of latent, and the variational parameters of a q over each."""

import math
from typing import Any

import torch
from torch import Tensor, distributions

from ._core import LatentKind, LatentSpace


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


def trajectory(dimensions: int) -> LatentSpace:
    """A continuous vector at each position, for a model with `step` and `weigh`."""
    return LatentSpace(LatentKind.TRAJECTORY, [dimensions])


def product(*parts: LatentSpace) -> LatentSpace:
    """Several latents at once, each of one layer. z has a tensor for each."""
    if len(parts) < 2 or any(part.parts or (part.kind == LatentKind.BITS and len(part.sizes) > 1) for part in parts):
        raise ValueError("a product takes two latents or more, each of one layer")
    return LatentSpace.product(parts)


def has_classes(latent: LatentSpace) -> bool:
    return latent.kind in (LatentKind.CATEGORY, LatentKind.CATEGORIES, LatentKind.CHAINS)


def shape_of(latent: LatentSpace) -> list[int]:
    """Of the first layer, for one example or one position."""
    return latent.sizes if latent.kind in (LatentKind.CATEGORIES, LatentKind.CHAINS) else latent.sizes[:1]


def parameters_of(q: distributions.Distribution) -> tuple[LatentKind, list[Tensor]]:
    """Its logits, or its mean and its log-scale. Each has the shape of a sample."""
    while isinstance(q, distributions.Independent):
        q = q.base_dist
    if isinstance(q, distributions.Bernoulli):
        return LatentKind.BITS, [q.logits]
    if isinstance(q, distributions.OneHotCategorical):
        return LatentKind.CATEGORIES, [q.logits]
    if isinstance(q, distributions.Normal):
        return LatentKind.GAUSSIAN, [q.loc, q.scale.log()]
    raise TypeError(f"q must be a Bernoulli, a OneHotCategorical or a Normal, not {type(q).__name__}")


def finite(parameters: Tensor, kind: LatentKind) -> Tensor:
    """A logit that rules a value out becomes one that is never drawn, and that a product with 0 leaves a number."""
    return parameters if kind == LatentKind.GAUSSIAN else parameters.nan_to_num(math.nan, 1e4, -1e4)


def flat_parameters(given: Any, latent: LatentSpace, leading: tuple[int, ...], width: int, source: str) -> Tensor:
    """[*leading, width], from what an encoder gave for this latent."""
    kind = LatentKind.CATEGORIES if has_classes(latent) else latent.kind
    kind = LatentKind.GAUSSIAN if kind == LatentKind.TRAJECTORY else kind
    if isinstance(given, distributions.Distribution):
        found, tensors = parameters_of(given)
        if found != kind:
            raise TypeError(f"{source} gave a {type(given).__name__}, and the latent is {latent.kind.name.lower()}")
    else:
        tensors = list(given) if isinstance(given, tuple | list) else [given]
    shape = shape_of(latent)

    def fits(tensor: Any) -> bool:
        if not isinstance(tensor, Tensor) or tensor.shape[: len(leading)] != leading:
            return False
        rest = tensor.shape[len(leading) :]
        return len(rest) < 2 or not has_classes(latent) or rest[-1] == shape[-1]

    if all(map(fits, tensors)):
        flat = [tensor.reshape(*leading, -1) for tensor in tensors]
        widths = [tensor.shape[-1] for tensor in flat]
        is_pair = widths[:2] == [math.prod(shape)] * 2
        if sum(widths) == width and (is_pair if kind == LatentKind.GAUSSIAN else len(flat) == 1):
            return finite(flat[0], kind) if len(flat) == 1 else torch.cat(flat, -1)
    wanted = f"logits {[*leading, *([width] if kind == LatentKind.TREE else shape)]}"
    if kind == LatentKind.GAUSSIAN:
        context = width - 2 * shape[0]
        wanted = f"(mean, log_scale), each {[*leading, *shape]}"
        wanted += f", and then the flow's context {[*leading, context]}" if context else ""
    gave = ", ".join(str(list(each.shape)) if isinstance(each, Tensor) else type(each).__name__ for each in tensors)
    raise ValueError(f"{source} must give {wanted}, and gave {gave}")
