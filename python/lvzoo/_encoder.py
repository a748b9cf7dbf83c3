import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn

from ._core import Batch, LatentKind, LatentSpace
from ._latents import flat_parameters, shape_of
from ._modules import Mirrored

_OF_A_BATCH = ("inputs", "lengths", "mask")


class EncoderAdapter(Mirrored):
    """`width` is how many variational parameters the guide's family takes."""

    def __init__(self, module: nn.Module, latent: LatentSpace, width: int) -> None:
        super().__init__(module)
        self._latent, self._width = latent, width
        self._name = f"the encoder {type(module).__name__}"
        _, *after_x = inspect.signature(module.forward).parameters.values()
        self._arguments = [each for each in after_x if each.name in _OF_A_BATCH]
        for each in after_x:
            is_required = each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            if is_required and each.name not in _OF_A_BATCH:
                raise TypeError(f"{self._name} takes '{each.name}'; after x, it may take only {_OF_A_BATCH}")

    def _more_of(self, batch: Batch) -> dict[str, Tensor]:
        more = {}
        for each in self._arguments:
            if (value := getattr(batch, each.name)) is not None:
                more[each.name] = value
            elif each.default is each.empty:
                setting = "conditional = True" if each.name == "inputs" else 'data_kind = "sequences", and no padding'
                raise ValueError(f"{self._name} takes `{each.name}`, and the data has none; the model needs {setting}")
        return more

    def _of_part(self, given: Any, part: int, leading: tuple[int, ...]) -> Tensor:
        latent = self._latent.parts[part]
        width = math.prod(shape_of(latent)) * (2 if latent.kind == LatentKind.GAUSSIAN else 1)
        return flat_parameters(given, latent, leading, width, f"for part {part + 1}, {self._name}")

    def _given_earlier(self, function: Callable[..., Any], part: int) -> Callable[[list[Tensor]], Tensor]:
        def parameters(earlier: list[Tensor]) -> Tensor:
            values = (units.unflatten(2, shape_of(each)) for units, each in zip(earlier, self._latent.parts))
            with self.keeping_buffers():
                given = function(*values)
            return self._of_part(given, part, earlier[0].shape[:2])

        return parameters

    def encode(self, batch: Batch, training: bool) -> list[Tensor | Callable[[list[Tensor]], Tensor]]:
        self.set_mode(training, takes_statistics=len(batch) > 1)
        with self.keeping_buffers():
            given = self.module(batch.x, **self._more_of(batch))
        parts = self._latent.parts
        if not parts:
            axes = 2 if self._latent.kind in (LatentKind.CHAINS, LatentKind.TREE, LatentKind.TRAJECTORY) else 1
            return [flat_parameters(given, self._latent, batch.x.shape[:axes], self._width, self._name)]
        if not isinstance(given, Sequence) or len(given) != len(parts):
            raise ValueError(f"{self._name} must give a tuple with an entry for each of the {len(parts)} parts")
        return [
            self._given_earlier(each, part) if callable(each) and part > 0 else self._of_part(each, part, (len(batch),))
            for part, each in enumerate(given)
        ]
