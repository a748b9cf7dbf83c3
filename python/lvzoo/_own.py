"""The models and the encoder that a call is given as objects. It knows them by name for that call alone."""

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import nn

from . import _core
from ._encoder import EncoderAdapter
from ._identity import maker_digest, module_digest
from ._model import Model
from ._modules import require_sizes
from ._registry import add_model, current_registry, registered_name


def _tensors_of(module: nn.Module) -> Iterable[tuple[str, torch.Tensor]]:
    return [*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)]


def _frozen_copy(module: nn.Module) -> Any:
    """Later changes to the user's module must not reach a run, nor training reach the module."""
    require_sizes(module)
    parts = {id(each) for each in (*module.modules(), *module.parameters(), *module.buffers())}
    for layer in module.modules():
        for name, value in vars(layer).items():
            if inspect.isfunction(value) and parts & set(map(id, inspect.getclosurevars(value).nonlocals.values())):
                raise ValueError(
                    f"{type(layer).__name__}.{name} is a function that holds on to this very instance, so a copy "
                    "would not train; make it a method, or give the class"
                )
    return copy.deepcopy(module).cpu()


class Own:
    """With `with_weights`, an instance that starts from other weights counts as other code."""

    def __init__(self, encoder: Any = None, with_weights: bool = False) -> None:
        self._models: dict[str, Model | type[Model]] = {}
        self._encoder_within: dict[str, str] = {}  # by model, where it had the encoder as a submodule
        self._encoder: nn.Module | Callable[[], nn.Module] | None = None
        self._with_weights = with_weights
        if isinstance(encoder, nn.Module):
            self._encoder = _frozen_copy(encoder)
        elif encoder is not None and not isinstance(encoder, str):
            try:
                inspect.signature(encoder).bind()
            except TypeError:
                raise TypeError("encoder must be a torch.nn.Module, or make one when called with nothing") from None
            self._encoder = encoder

    @property
    def has_instances(self) -> bool:
        return any(isinstance(each, nn.Module) for each in (*self._models.values(), self._encoder))

    def add_model(self, model: Any, encoder: Any, name: str | None = None) -> Any:
        """Returns what to give the library in its place."""
        if isinstance(model, nn.Module) and not isinstance(model, Model):
            raise TypeError(f"{type(model).__name__} must derive from lvzoo.Model, which names its latent")
        is_class = isinstance(model, type) and issubclass(model, Model)
        if not isinstance(model, Model) and not (is_class and (name or not registered_name(model))):
            return model
        name = name or (model if is_class else type(model)).__name__
        name += f"-{len(self._models) + 1}" if name in self._models else ""
        self._models[name] = model if is_class else self._without_encoder(model, encoder, name)
        return name

    def _without_encoder(self, model: Model, encoder: Any, name: str) -> Model:
        paths = [path for path, each in model.named_modules(remove_duplicate=False) if each is encoder]
        of_encoder = {id(tensor) for _, tensor in _tensors_of(encoder)} if isinstance(encoder, nn.Module) else set()
        for key, tensor in _tensors_of(model):
            if id(tensor) in of_encoder and not (paths and key.startswith(paths[0] + ".")):
                raise ValueError(
                    f"the model shares '{key}' with the encoder, and a run trains the two apart; "
                    "to tie them, use lvzoo.estimator in your own loop"
                )
        twin: Model = _frozen_copy(model)
        if paths:
            self._encoder_within[name] = paths[0]
            self.put_encoder_back(name, twin, None)
        return twin

    def put_encoder_back(self, name: str, model: nn.Module, encoder: nn.Module | None) -> None:
        if name in self._encoder_within:
            parent, _, attribute = self._encoder_within[name].rpartition(".")
            setattr(model.get_submodule(parent), attribute, encoder)

    def _make_encoder(self, latent: _core.LatentSpace, width: int) -> EncoderAdapter:
        given = self._encoder
        module = copy.deepcopy(given) if isinstance(given, nn.Module) or given is None else given()
        if not isinstance(module, nn.Module):
            raise TypeError(f"the encoder must be a torch.nn.Module, not {type(module).__name__}")
        return EncoderAdapter(module if isinstance(given, nn.Module | type) else copy.deepcopy(module), latent, width)

    def _digest(self, given: Any) -> str:
        return module_digest(given, self._with_weights) if isinstance(given, nn.Module) else maker_digest(given)

    def registry(self) -> _core.Registry:
        registry = current_registry(without_models=self._models)
        for name, model in self._models.items():
            add_model(registry, name, model, self._digest(model))
        if self._encoder is not None:
            _core.set_encoder(registry, self._digest(self._encoder), self._make_encoder)
        return registry


def with_own(keywords: Mapping[str, Any], with_weights: bool = False) -> tuple[Own, dict[str, Any]]:
    """The keywords with names in place of objects. An instance's device and precision are the defaults."""
    encoder = keywords.get("encoder")
    own = Own(encoder, with_weights)
    named = {**keywords, "model": own.add_model(keywords.get("model"), encoder)}
    if isinstance(vary := keywords.get("vary"), Mapping) and isinstance(vary.get("model"), list | tuple):
        named["vary"] = {**vary, "model": [own.add_model(each, encoder) for each in vary["model"]]}
    if encoder is not None and not isinstance(encoder, str):
        named["encoder"] = "own"
    for module in (keywords.get("model"), encoder):
        for parameter in list(module.parameters())[:1] if isinstance(module, nn.Module) else ():
            if parameter.dtype == torch.float64:
                named.setdefault("precision", "float64")
            if parameter.is_cuda:
                named.setdefault("device", str(parameter.device))
    return own, named
