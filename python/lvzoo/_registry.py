import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from . import _core
from ._constructors import option_defaults
from ._identity import code_digest
from ._model import Model, ModelAdapter
from ._strategy import Strategy, StrategyAdapter

Registrable = TypeVar("Registrable", bound=type[Model] | type[Strategy])

_registered: dict[tuple[bool, str], type[Model] | type[Strategy]] = {}


def _add(registry: _core.Registry, name: str, cls: type[Model] | type[Strategy]) -> None:
    summary = (cls.__doc__ or "written in Python").strip().splitlines()[0]
    if issubclass(cls, Model):
        defaults = option_defaults(cls, ("data",))
        _core.add_model(
            registry,
            name,
            summary,
            defaults,
            code_digest(cls),
            cls.data_kind,
            cls.probe_size,
            partial(ModelAdapter, cls),
        )
    else:
        defaults = option_defaults(cls, ("latent", "data"))
        _core.add_strategy(
            registry, name, summary, defaults, code_digest(cls), cls.latents, partial(StrategyAdapter, cls)
        )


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


def name_of(cls: type) -> str:
    for (_, name), registered in _registered.items():
        if registered is cls:
            return name
    raise ValueError(f'{cls.__name__} has no name; put @lvzoo.register("name") above it')


def current_registry() -> _core.Registry:
    registry = _core.Registry()
    for (_, name), cls in _registered.items():
        _add(registry, name, cls)
    return registry
