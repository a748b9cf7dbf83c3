"""The keyword defaults of a constructor are its class's options."""

import inspect
from collections.abc import Mapping
from typing import Any


def _parameters(cls: type) -> list[inspect.Parameter]:
    _, *after_self = inspect.signature(cls.__init__).parameters.values()  # type: ignore[misc]
    return [each for each in after_self if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def option_defaults(cls: type, supplied: tuple[str, ...]) -> dict[str, Any]:
    """By the names of the flags. Parameters with a name in `supplied` and no default are lvzoo's to fill."""
    defaults = {}
    for parameter in _parameters(cls):
        if isinstance(parameter.default, bool | int | float | str):
            defaults[parameter.name.replace("_", "-")] = parameter.default
        elif parameter.default is parameter.empty and parameter.name not in supplied:
            raise TypeError(
                f"{cls.__name__}.__init__ needs a default for '{parameter.name}'; lvzoo passes only {supplied}"
            )
    return defaults


def construct(cls: type, options: Mapping[str, str], **supplied: object) -> Any:
    arguments: dict[str, object] = {}
    for parameter in _parameters(cls):
        if parameter.default is parameter.empty:
            arguments[parameter.name] = supplied[parameter.name]
        elif isinstance(parameter.default, bool | int | float | str):
            text = options[parameter.name.replace("_", "-")]
            kind = type(parameter.default)
            arguments[parameter.name] = text == "true" if kind is bool else kind(text)
    return cls(**arguments)
