"""Keeps a user's module in step with the library, which holds its tensors and decides its mode."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn


class Mirrored:
    def __init__(self, module: nn.Module) -> None:
        if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
            raise ValueError(f"{type(module).__name__} has lazy layers; call it once first, so that they have sizes")
        self.module = module
        self._training: bool | None = None
        self._buffers = [
            (owner, name, tensor) for owner in module.modules() for name, tensor in owner.named_buffers(recurse=False)
        ]

    def set_mode(self, training: bool) -> None:
        if training == self._training:
            return
        self._training = training
        for each in self.module.train(training).modules():
            if isinstance(each, nn.RNNBase) and not each.dropout:
                each.train()  # the same function, but cuDNN gives gradients only in this mode

    def keep_buffers(self) -> None:
        """`self.mean = 0.9 * self.mean + ...` replaces a buffer, and checkpoints hold the one that was registered."""
        for owner, name, registered in self._buffers:
            if (present := getattr(owner, name)) is not registered:
                registered.data.copy_(present.detach())
                setattr(owner, name, registered)


class WarnsOfArgmax(torch.overrides.TorchFunctionMode):
    """Watches a call for the commonest way to lose the gradient of a one-hot z."""

    def __init__(self, z: Tensor) -> None:
        super().__init__()
        self._z = z

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func in (Tensor.max, Tensor.argmax, torch.max, torch.argmax) and args and args[0] is self._z:
            warnings.warn(
                "this estimator differentiates through z, and no gradient passes its argmax, which "
                "OneHotCategorical.log_prob takes too; write (z * logits.log_softmax(-1)).sum(-1) instead",
                stacklevel=2,
            )
        return func(*args, **(kwargs or {}))


def explain_fractions(error: ValueError, z: Sequence[Tensor]) -> None:
    if "support" in str(error) and any(layer.requires_grad for layer in z):
        error.add_note("A relaxed estimator gives fractions in z. Give the distribution validate_args=False.")
