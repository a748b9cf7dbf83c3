"""The trainer's gradient estimators, for a training loop of one's own."""

import contextlib
import math
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributions import Distribution
from torch.nn.modules.lazy import LazyModuleMixin
from torch.nn.parameter import is_lazy

from . import _core
from ._calls import option_text
from ._core import LatentKind, LatentSpace
from ._folder import StrPath
from ._latents import finite, parameters_of
from ._modules import RefusesArgmax, are_alike, explain_fractions
from ._registry import current_registry

LogJoint = Callable[[Tensor], Tensor]


class _Pair:
    """q and log p(x, z) as the library takes them: flat, and in float32 at least."""

    def __init__(self, q: Distribution, log_joint: LogJoint, watches: bool) -> None:
        self.kind, tensors = parameters_of(q)
        self._shape, self._dtype = tensors[0].shape, tensors[0].dtype
        has_classes = self.kind == LatentKind.CATEGORIES
        if len(self._shape) <= has_classes or tensors[0].numel() == 0:
            raise ValueError(f"the first axis of q must be the batch, and its samples are {list(self._shape)}")
        self.sizes = (math.prod(self._shape[1:-1]), self._shape[-1]) if has_classes else (math.prod(self._shape[1:]),)
        flat = [tensor.reshape(self._shape[0], -1) for tensor in tensors]
        joined = flat[0] if len(flat) == 1 else torch.cat(flat, 1)
        self.parameters = finite(joined.to(torch.promote_types(self._dtype, torch.float32)), self.kind)
        self._log_joint = log_joint
        self._watches = watches and has_classes
        device = self.parameters.device.type
        self._users_type = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None

    def autocast(self, enabled: bool) -> contextlib.AbstractContextManager[Any]:
        """The user's is for `log_joint` alone. The estimator's own sums need every digit."""
        if self._users_type is None:
            return contextlib.nullcontext()
        return torch.autocast(self.parameters.device.type, self._users_type, enabled)

    @property
    def latent(self) -> LatentSpace:
        return LatentSpace(self.kind, self.sizes)

    def log_joint(self, flat: Tensor) -> Tensor:
        z = flat.reshape(len(flat), *self._shape).to(self._dtype)
        watches = self._watches and z.requires_grad
        try:
            with self.autocast(True), RefusesArgmax(z) if watches else contextlib.nullcontext():
                value = self._log_joint(z)
        except ValueError as error:
            explain_fractions(error, [z])
            raise
        self._watches = self._watches and not watches
        if not isinstance(value, Tensor) or value.shape != z.shape[:2]:
            gave = list(value.shape) if isinstance(value, Tensor) else type(value).__name__
            raise ValueError(f"log_joint must give [samples, batch], here {list(z.shape[:2])}, and gave {gave}")
        return value.to(self.parameters.dtype)


def _attribute(name: str) -> str:
    return name.removeprefix("strategy.").replace(".", "_")


class Estimator(LazyModuleMixin, nn.Module):
    """See `lvzoo.estimator`. The parameters of a baseline get their sizes at the first call, as a lazy layer's do."""

    steps: Tensor
    """Calls so far with gradients on. The temperature of `gumbel` falls with them."""

    def __init__(self, entry: str) -> None:
        super().__init__()
        self.entry = entry
        self.register_buffer("steps", torch.tensor(0))
        self._native: dict[tuple[LatentKind, tuple[int, ...]], _core.Estimator] = {}
        registry = current_registry()
        reasons = {
            kind: _core.why_no_estimator(registry, entry, LatentSpace(kind, [1]))
            for kind in (LatentKind.BITS, LatentKind.GAUSSIAN)
        }
        kind = next((kind for kind, reason in reasons.items() if reason is None), None)
        if kind is None:
            reason = "make one for each latent, and nest them" if "+" in entry else reasons[LatentKind.BITS]
            raise ValueError(f"{entry} is no estimator for a loop of your own: {reason}")
        narrow, wide = (_core.make_estimator(registry, entry, LatentSpace(kind, [size])).tensors() for size in (1, 2))
        self._names = list(narrow)
        for name, tensor in narrow.items():
            is_sized = tensor.shape == wide[name].shape
            if tensor.requires_grad:
                parameter: Any = nn.Parameter(tensor.detach()) if is_sized else nn.UninitializedParameter()
                self.register_parameter(_attribute(name), parameter)
            else:
                self.register_buffer(_attribute(name), tensor if is_sized else nn.UninitializedBuffer())

    @torch.inference_mode(False)
    def _build(self, pair: _Pair) -> _core.Estimator:
        native = _core.make_estimator(current_registry(), self.entry, pair.latent)
        for name, first in native.tensors().items():
            own = getattr(self, _attribute(name))
            if is_lazy(own):
                own.materialize(first.shape)
                own.data.copy_(first.detach())
            elif own.shape != first.shape:
                raise ValueError(f"this {self.entry} has a baseline for a q of another size; make one for each q")
        self.to(pair.parameters.device, pair.parameters.dtype)
        return native

    def _native_for(self, pair: _Pair) -> _core.Estimator:
        key = pair.kind, pair.sizes
        if key not in self._native:
            self._native[key] = self._build(pair)
        return self._native[key]

    def initialize_parameters(self, q: Distribution, log_joint: LogJoint, *_: Any, **__: Any) -> None:
        self._native_for(_Pair(q, log_joint, watches=False))

    def forward(self, q: Distribution, log_joint: LogJoint, reduction: str = "mean", progress: float = 1.0) -> Tensor:
        """The negative bound, with the estimator's gradient.

        `log_joint` takes z [samples, batch, ...] and gives log p(x, z) as [samples, batch]. `reduction="none"` keeps a
        loss for each example. `progress` is the share of training that is done, for an estimator with a warm-up.
        """
        if reduction not in ("mean", "none"):
            raise ValueError(f'reduction must be "mean" or "none", not {reduction!r}')
        step = int(self.steps)
        pair = _Pair(q, log_joint, watches=step == 0)
        native = self._native_for(pair)
        state = {name: getattr(self, _attribute(name)) for name in self._names}
        seed = int(torch.randint(2**62, (), device="cpu"))
        with pair.autocast(False):
            bound = native.bound(state, pair.parameters, pair.log_joint, seed, step, progress)
        if torch.is_grad_enabled():
            self.steps += 1
        return -(bound.mean() if reduction == "mean" else bound)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_native": {}}

    def extra_repr(self) -> str:
        return self.entry


def estimator(name: str | type, **options: Any) -> Estimator:
    """A strategy as a module for your own loop: `loss = estimator(q, log_joint)`. Its parameters need an optimizer.

    q is a Bernoulli, a OneHotCategorical or a Normal whose first axis is the batch. `options` are the strategy's own.
    """
    own = (f"{option.replace('_', '-')}={option_text(option, value)}" for option, value in options.items())
    return Estimator(":".join([option_text("inference", name), *own]))


def audit_pair(
    q: Distribution,
    log_joint: LogJoint,
    inference: str | type | Sequence[str | type] = "all",
    *,
    parameters: Iterable[Tensor] = (),
    repeats: int | None = None,
    warm_up: int | None = None,
    false_alarm_rate: float | None = None,
    seed: int | None = None,
    out: StrPath | None = None,
    force: bool | None = None,
) -> tuple[str, str, str | None]:
    listed = option_text("inference", inference).replace(" ", "")
    given = {"repeats": repeats, "warm-up": warm_up, "false-alarm-rate": false_alarm_rate, "seed": seed, "out": out}
    given |= {"force": force, "command": f"lvzoo.audit(q, log_joint, inference={inference!r})"}
    options = {name: os.fsencode(option_text(name, value)) for name, value in given.items() if value is not None}
    pair = _Pair(q, log_joint, watches=True)
    entries = [] if listed == "all" else listed.split(",")
    learned = [each for each in parameters if each.requires_grad]
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        z = q.sample((2,))
        is_random = not are_alike(pair.log_joint(z), pair.log_joint(z))
    if is_random:
        warnings.warn("log_joint is random, so there is no exact gradient, and bias is not measured", stacklevel=3)
    with pair.autocast(False):
        return _core.audit_densities(
            current_registry(), entries, pair.latent, pair.parameters, pair.log_joint, learned, is_random, options
        )
