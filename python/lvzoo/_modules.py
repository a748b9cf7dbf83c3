"""Keeps a user's module in step with the library, which holds its tensors and decides its mode."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn


def require_sizes(module: nn.Module) -> None:
    if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        raise ValueError(f"{type(module).__name__} has lazy layers; call it once first, so that they have sizes")


class Mirrored:
    def __init__(self, module: nn.Module) -> None:
        require_sizes(module)
        self.module = module
        self._mode: tuple[bool, bool] | None = None
        self._recurrent = [(each, each.dropout) for each in module.modules() if isinstance(each, nn.RNNBase)]
        self._buffers = [
            (owner, name, tensor) for owner in module.modules() for name, tensor in owner.named_buffers(recurse=False)
        ]

    def set_mode(self, training: bool, takes_statistics: bool = True) -> None:
        """Without `takes_statistics`, batch normalization uses its running ones even in training."""
        if self._mode == (mode := (training, training and takes_statistics)):
            return
        self._mode = mode
        for each in self.module.train(training).modules():
            if isinstance(each, nn.modules.batchnorm._BatchNorm) and not takes_statistics:
                each.eval()
        for each, dropout in self._recurrent:  # cuDNN gives gradients only in training mode
            each.train().dropout = dropout if training else 0.0

    @contextlib.contextmanager
    def keeping_buffers(self) -> Iterator[None]:
        """`self.mean = 0.9 * self.mean + ...` replaces a buffer, and checkpoints hold the one that was registered.

        The module gets an alias, since a backward pass may still need the value that it replaces.
        """
        aliases = [registered.detach() for _, _, registered in self._buffers]
        for (owner, name, _), alias in zip(self._buffers, aliases):
            owner._buffers[name] = alias
        yield
        for (owner, name, registered), alias in zip(self._buffers, aliases):
            if (present := getattr(owner, name)) is not alias:
                registered.data = present.detach().to(registered, copy=True)


class RefusesArgmax(torch.overrides.TorchFunctionMode):
    """Watches a call for the commonest way to lose the gradient of a one-hot z."""

    def __init__(self, *z: Tensor) -> None:
        super().__init__()
        self._z = z

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func in (Tensor.max, Tensor.argmax, torch.max, torch.argmax) and any(
            z is first for z in self._z for first in args[:1]
        ):
            raise ValueError(
                "this estimator differentiates through z, and no gradient passes its argmax, which "
                "OneHotCategorical.log_prob takes too; write (z * logits.log_softmax(-1)).sum(-1) instead, "
                "or take the argmax of z.detach() if the result does not enter the density"
            )
        return func(*args, **(kwargs or {}))


def are_alike(first: Tensor, second: Tensor) -> bool:
    """Of two calls with the same arguments, which on a GPU may round differently."""
    return torch.allclose(first, second, rtol=1e-5, atol=1e-4, equal_nan=True)


def explain_fractions(error: ValueError, z: Sequence[Tensor]) -> None:
    if "support" in str(error) and any(layer.requires_grad for layer in z):
        error.add_note("A relaxed estimator gives fractions in z. Give the distribution validate_args=False.")
