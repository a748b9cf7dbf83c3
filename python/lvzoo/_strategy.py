from collections.abc import Mapping
from typing import Any, ClassVar

import torch

from ._constructors import construct
from ._core import DataShape, LatentKind, LatentSpace, Objective, Step
from ._modules import Mirrored


class Strategy(torch.nn.Module):
    """A gradient estimator. It trains every model that has a guide.

    The keyword defaults of `__init__` are its options. If `__init__` has the parameters `latent` or `data`, it gets the
    model's LatentSpace and the DataShape. Parameters are trained at the guide's rate, and buffers are checkpointed.
    Within `objective`, PyTorch's generator is seeded by the run and the step, so `torch.rand` is repeatable.
    """

    latents: ClassVar[tuple[LatentKind, ...]] = ()
    """The kinds of latent that it is written for; empty for all."""

    bound_samples: int | None = 1
    """`audit` holds the gradient against the bound with this many samples: 1 is the ELBO, and None is nothing."""

    def objective(self, step: Step) -> Objective:
        """A surrogate whose gradient is the estimate, as in `drawn.with_elbo(surrogate)`."""
        raise NotImplementedError(f"{type(self).__name__} needs an `objective`")


class Sampler:
    """Makes the values of z for `Step.draw_and_score`. It may have any of these, and hard draws stand in for the rest.

    - `bits(logits)` and `category(logits)` get logits [samples, batch, ...] and return values of that shape.
    - `noise(normal)` gets the standard normal noise of a Gaussian latent, and returns the noise to use.
    """

    pathwise = False
    """Whether a Gaussian sample keeps its gradient."""


class StrategyAdapter(Mirrored):
    module: Strategy

    def __init__(self, cls: type[Strategy], latent: LatentSpace, data: DataShape, options: Mapping[str, str]) -> None:
        super().__init__(construct(cls, options, latent=latent, data=data))

    def objective(self, step: Step) -> Objective:
        with self.keeping_buffers():
            objective: Any = self.module.objective(step)
        if not isinstance(objective, Objective):
            raise TypeError(
                f"{type(self.module).__name__}.objective must return an Objective, such as drawn.with_elbo(surrogate), "
                f"not {type(objective).__name__}"
            )
        return objective
