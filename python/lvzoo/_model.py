import contextlib
import inspect
import math
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.distributions import Distribution

from ._core import Batch, LatentKind, LatentSpace
from ._latents import flat_parameters, has_classes, parameters_of, shape_of
from ._modules import Mirrored, RefusesArgmax, are_alike, explain_fractions


class Model(torch.nn.Module):
    """A model p(x, z). It gets a guide, and every strategy that fits its latent.

    Commands take an instance or a class. Of a class, the keyword defaults of `__init__` are options, and a parameter
    named `data` gets the DataShape. z is a list of layers, or of the parts of a product. Relaxed strategies pass
    fractions in it. The module is in training mode for training steps, and in evaluation mode for all else.
    """

    data_kind: ClassVar[str] = "auto"
    """Data in memory comes as it is. Or "tensors" of one shape, "sequences", "text", or flat, thresholded "bits"."""

    conditional: ClassVar[bool] = False
    """Whether each example is a pair (x, inputs). The second is `batch.inputs`, and is never scored."""

    probe_size: ClassVar[int] = 64
    """To learn which strategies fit, a class is first built for data of this size, and never run."""

    def __init__(self, latent: LatentSpace) -> None:
        super().__init__()
        self._latent_space = latent

    def log_prior(self, batch: Batch, z: list[Tensor]) -> Tensor | Sequence[Tensor]:
        """log p(z) as [samples, batch]; with several layers, a term for each given the one above."""
        raise NotImplementedError(f"{type(self).__name__} needs a `log_prior`")

    def log_likelihood(self, batch: Batch, z: list[Tensor]) -> Tensor:
        """log p(x | z) as [samples, batch]."""
        raise NotImplementedError(f"{type(self).__name__} needs a `log_likelihood`")

    def start(self, batch: Batch, particles: int) -> list[Tensor]:
        """The past of the first step: tensors [particles, batch, ...]. By default there are none.

        A model of chains or of a trajectory may have `step` and `weigh` in place of `log_prior` and `log_likelihood`.
        The particle filter then serves it.
        """
        return []

    def step(self, batch: Batch, t: int, past: list[Tensor]) -> Any:
        """p(z_t | past): a Normal or (mean, log_scale), or logits that end in [chains, states]. They may broadcast."""
        raise NotImplementedError(f"{type(self).__name__} needs a `step`")

    def weigh(self, batch: Batch, t: int, past: list[Tensor], z: Tensor) -> Tensor:
        """log p(x_t | z_t, past) as [particles, batch]."""
        raise NotImplementedError(f"{type(self).__name__} needs a `weigh`")

    def remember(self, batch: Batch, t: int, past: list[Tensor], z: Tensor) -> list[Tensor]:
        """The past of the next step. By default it is [z]."""
        return [z]

    def simulate(self, count: int) -> tuple[Tensor, Tensor | Sequence[Tensor]]:
        """x [count, ...] and z [count, ...] drawn from the model, for `sample` and the sleep phase.

        It may also take `max_length`, `temperature` and, in a conditional model, `inputs`.
        """
        raise ValueError(f"this draws from the model, so {type(self).__name__} needs a `simulate`")

    def forward(self, x: Tensor, *z: Tensor, lengths: Tensor | None = None, inputs: Tensor | None = None) -> Tensor:
        """log p(x, z) as [samples, batch]. This is what `torch.export` exports, unless you override it."""
        batch = Batch(x, lengths, inputs)
        prior = self.log_prior(batch, list(z))
        return sum([prior] if isinstance(prior, Tensor) else prior, self.log_likelihood(batch, list(z)))


def data_kinds_of(model: Model | type[Model]) -> list[str]:
    """By the library's names."""
    tensors = {"auto": ["tensors", "tensor sequences"], "tensors": ["tensors"], "sequences": ["tensor sequences"]}
    if model.conditional and model.data_kind not in tensors:
        raise ValueError(f"a conditional model reads tensors or sequences, and not {model.data_kind}")
    of_files = ["bits", "reals"] if model.data_kind == "auto" and not model.conditional else []
    return of_files + tensors.get(model.data_kind, [model.data_kind])


def _has_own_gradient(part: Tensor, place: int) -> bool:
    """The parts of a product are cut from one tensor, which has a gradient if any that it was joined from has."""
    node = part.grad_fn
    while node is not None and node.next_functions and not node.name().startswith("CatBackward"):
        node = node.next_functions[0][0]
    return node is not None and place < len(node.next_functions) and node.next_functions[place][0] is not None


class ModelAdapter(Mirrored):
    module: Model

    def __init__(self, module: Model) -> None:
        super().__init__(module)
        self.latent = module._latent_space
        self.can_simulate = type(module).simulate is not Model.simulate
        self.is_sequential = type(module).step is not Model.step
        name, has_steps = type(module).__name__, self.latent.kind in (LatentKind.CHAINS, LatentKind.TRAJECTORY)
        if has_steps and module.data_kind == "auto":
            raise ValueError(f'{name} has a latent at each step, so its data_kind must be "sequences" or "text"')
        if self.is_sequential and not has_steps:
            raise ValueError(f"{name} has a `step`, so its latent must be chains or a trajectory")
        if self.latent.kind == LatentKind.TRAJECTORY and not self.is_sequential:
            raise ValueError(f"{name} has a trajectory, so it needs `step` and `weigh`")
        self._broadcasts = not module.conditional
        self._unwatched, self._unrepeated = {"log_prior", "log_likelihood"}, {"log_prior", "log_likelihood"}

    def _tensors(self, method: str, returned: Any) -> list[Tensor]:
        tensors = list(returned) if isinstance(returned, Sequence) else [returned]
        if not tensors or not all(isinstance(each, Tensor) for each in tensors):
            raise TypeError(f"{type(self.module).__name__}.{method} must return tensors, not {type(returned).__name__}")
        return tensors

    def _watch(self, method: str, z: list[Tensor]) -> contextlib.AbstractContextManager[Any]:
        if method not in self._unwatched or not (self.module.training and z[0].requires_grad):
            return contextlib.nullcontext()
        self._unwatched.remove(method)
        parts = enumerate(self.latent.parts or [self.latent])
        classes = [place for place, part in parts if has_classes(part)]
        return RefusesArgmax(*(z[i] for i in classes if not self.latent.parts or _has_own_gradient(z[i], i)))

    def _called(self, method: str, batch: Batch, z: list[Tensor]) -> list[Tensor]:
        try:
            with self.keeping_buffers(), self._watch(method, z):
                return self._tensors(method, getattr(self.module, method)(batch, z))
        except ValueError as error:
            explain_fractions(error, z)
            raise

    def _of_shared(self, method: str, batch: Batch, z: list[Tensor]) -> list[Tensor]:
        """All examples share these values of z. A decoder that broadcasts gets each once, and all else gets copies."""
        if self._broadcasts and method == "log_likelihood":
            with contextlib.suppress(RuntimeError, ValueError):
                terms = self._called(method, batch, z)
                if terms[0].shape == (len(z[0]), len(batch)):
                    return terms
            self._broadcasts = False
        return self._called(method, batch, [each.expand(-1, len(batch), *each.shape[2:]).contiguous() for each in z])

    def _score(self, method: str, batch: Batch, z: list[Tensor], training: bool) -> list[Tensor]:
        # Neither one example nor a piece of an enumeration is a sample that batch statistics could be taken from.
        self.set_mode(training, takes_statistics=z[0].shape[1] > 1)
        call = self._of_shared if z[0].shape[1] == 1 < len(batch) else self._called
        terms = call(method, batch, z)
        if not training and method in self._unrepeated:
            self._unrepeated.remove(method)
            if not all(map(are_alike, terms, call(method, batch, z))):
                raise ValueError(
                    f"{type(self.module).__name__}.{method} is random in evaluation mode, so it has no score; "
                    "a functional dropout needs training=self.training"
                )
        return terms

    def log_prior(self, batch: Batch, z: list[Tensor], training: bool) -> list[Tensor]:
        return self._score("log_prior", batch, z, training)

    def log_likelihood(self, batch: Batch, z: list[Tensor], training: bool) -> Tensor:
        (value,) = self._score("log_likelihood", batch, z, training)
        return value

    def _past(self, method: str, returned: Any, leading: tuple[int, ...]) -> list[Tensor]:
        past = [] if isinstance(returned, Sequence) and not returned else self._tensors(method, returned)
        for each in past:
            if each.shape[:2] != leading:
                raise ValueError(
                    f"{type(self.module).__name__}.{method} gave {list(each.shape)}, and each tensor of a past must "
                    f"begin with [particles, batch], here {list(leading)}"
                )
        return past

    def start(self, training: bool, batch: Batch, _: int, particles: int) -> list[Tensor]:
        self.set_mode(training, takes_statistics=False)
        return self._past("start", self.module.start(batch, particles), (particles, len(batch)))

    def step(self, training: bool, batch: Batch, t: int, past: list[Tensor], particles: int) -> Tensor:
        leading, shape = (particles, len(batch)), shape_of(self.latent)
        source = f"{type(self.module).__name__}.step"
        given = self.module.step(batch, t, past)
        tensors = parameters_of(given)[1] if isinstance(given, Distribution) else self._tensors("step", given)
        with contextlib.suppress(RuntimeError):  # flat_parameters says what is wrong with the shape
            tensors = [each.expand(*leading, *shape) for each in tensors]
        width = math.prod(shape) * (1 if has_classes(self.latent) else 2)
        return flat_parameters(tensors, self.latent, leading, width, source)

    def weigh(self, training: bool, batch: Batch, t: int, past: list[Tensor], z: Tensor) -> Tensor:
        (value,) = self._tensors("weigh", self.module.weigh(batch, t, past, z))
        if value.shape != z.shape[:2]:
            raise ValueError(
                f"{type(self.module).__name__}.weigh gave {list(value.shape)}, and must give [particles, batch], "
                f"here {list(z.shape[:2])}"
            )
        return value

    def remember(self, training: bool, batch: Batch, t: int, past: list[Tensor], z: Tensor) -> list[Tensor]:
        return self._past("remember", self.module.remember(batch, t, past, z), z.shape[:2])

    def simulate(
        self, count: int, max_length: int, temperature: float, inputs: Tensor | None
    ) -> tuple[Tensor, list[Tensor]]:
        name, takes = type(self.module).__name__, inspect.signature(self.module.simulate).parameters
        if self.can_simulate and temperature != 1 and "temperature" not in takes:
            raise ValueError(f"{name}.simulate takes no temperature")
        if self.can_simulate and self.module.conditional and (inputs is None or "inputs" not in takes):
            raise ValueError(f"{name} is conditional, so it draws examples only by run.model.simulate(count, inputs)")
        self.set_mode(training=False)
        offered = {"max_length": max_length, "temperature": temperature, "inputs": inputs}
        x, z = self.module.simulate(count, **{name: value for name, value in offered.items() if name in takes})
        return self._tensors("simulate", x)[0], self._tensors("simulate", z)
