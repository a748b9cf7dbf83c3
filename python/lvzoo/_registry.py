import copy
import re
from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import TypeVar

from . import _core
from ._constructors import construct, option_defaults
from ._identity import code_digest
from ._model import Model, ModelAdapter, data_kinds_of
from ._strategy import Strategy, StrategyAdapter

Registrable = TypeVar("Registrable", bound=type[Model] | type[Strategy])

_registered: dict[tuple[bool, str], type[Model] | type[Strategy]] = {}


def add_model(registry: _core.Registry, name: str, model: Model | type[Model], code: str) -> None:
    def make(data: _core.DataShape, options: Mapping[str, str]) -> ModelAdapter:
        return ModelAdapter(construct(model, options, data=data) if isinstance(model, type) else copy.deepcopy(model))

    defaults = option_defaults(model, ("data",)) if isinstance(model, type) else {}
    kinds = data_kinds_of(model)
    _core.add_model(registry, name, _summary(model), defaults, code, kinds, model.conditional, model.probe_size, make)


def _summary(documented: object) -> str:
    return (documented.__doc__ or "written in Python").strip().splitlines()[0]


def _add(registry: _core.Registry, name: str, cls: type[Model] | type[Strategy]) -> None:
    if issubclass(cls, Model):
        add_model(registry, name, cls, code_digest(cls))
    else:
        defaults = option_defaults(cls, ("latent", "data"))
        make = partial(StrategyAdapter, cls)
        _core.add_strategy(registry, name, _summary(cls), defaults, code_digest(cls), cls.latents, make)


def register(name: str) -> Callable[[Registrable], Registrable]:
    """Gives a Model or a Strategy the name by which commands know it. Registering a name again replaces its class."""
    if not isinstance(name, str) or not re.fullmatch(r"[^\W\d][\w.+-]*", name) or name == "all":
        raise ValueError(f'write @lvzoo.register("name"), with letters, digits and dashes; not {name!r}')

    def decorate(cls: Registrable) -> Registrable:
        if not issubclass(cls, Model | Strategy):
            raise TypeError(f"{cls.__name__} is neither a lvzoo.Model nor a lvzoo.Strategy")
        _add(_core.Registry(), name, cls)  # finds a built-in name or a bad constructor now, and not at first use
        _registered[issubclass(cls, Model), name] = cls
        return cls

    return decorate


def registered_name(cls: type) -> str | None:
    return next((name for (_, name), registered in _registered.items() if registered is cls), None)


def name_of(cls: type) -> str:
    if name := registered_name(cls):
        return name
    raise ValueError(f'{cls.__name__} has no name; put @lvzoo.register("name") above it')


def current_registry(without_models: Container[str] = ()) -> _core.Registry:
    registry = _core.Registry()
    for (is_model, name), cls in _registered.items():
        if not (is_model and name in without_models):
            _add(registry, name, cls)
    return registry
