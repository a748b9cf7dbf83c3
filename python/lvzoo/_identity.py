"""A digest of a class's code, which ignores comments and line numbers and works where there is no source file."""

import functools
import hashlib
import inspect
import types
from collections.abc import Iterator

import torch

_CONSTANTS = (bool, int, float, complex, str, bytes, type(None))
_NOT_CODE = {"__doc__", "__module__", "__firstlineno__", "__qualname__"}


def _is_users(value: object) -> bool:
    module = inspect.getmodule(value)
    return "-packages/" not in str(getattr(module, "__file__", "")) and getattr(value, "__module__", "") != "builtins"


def _parts(value: object, names: dict[str, object], seen: set[int]) -> Iterator[object]:
    """What `value` does: its instructions and constants, and those of the user's own globals that it names."""
    if isinstance(value, _CONSTANTS):
        yield value
    elif isinstance(value, tuple | frozenset):
        for item in value if isinstance(value, tuple) else sorted(value, key=repr):
            yield from _parts(item, names, seen)
    elif isinstance(value, staticmethod | classmethod | property):
        yield from _parts(value.fget if isinstance(value, property) else value.__func__, names, seen)
    elif id(value) not in seen:
        seen.add(id(value))
        yield from _parts_of_code(value, names, seen)


def _parts_of_code(value: object, names: dict[str, object], seen: set[int]) -> Iterator[object]:
    if isinstance(value, types.CodeType):
        yield value.co_code, value.co_names
        named = (names.get(name) for name in value.co_names)
        yield from _parts(
            (value.co_consts, *(each for each in named if isinstance(each, _CONSTANTS) or _is_users(each))), names, seen
        )
    elif isinstance(value, types.FunctionType):
        enclosed = tuple(inspect.getclosurevars(value).nonlocals.values())
        defaults = (value.__defaults__, *(value.__kwdefaults__ or {}).values())
        yield from _parts((value.__code__, defaults, enclosed), value.__globals__, seen)
    elif isinstance(value, type):
        yield from _parts(tuple(filter(_is_users, value.__bases__)), names, seen)
        yield from _parts(tuple(member for name, member in vars(value).items() if name not in _NOT_CODE), names, seen)


def _digest(parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def code_digest(code: object) -> str:
    """Of a class or a function."""
    return _digest(list(_parts(code, {}, set())))


def _setting(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_setting(each) for each in value]
    if isinstance(value, functools.partial):
        return [_setting(value.func), _setting(value.args), _setting(sorted(value.keywords.items()))]
    if inspect.isroutine(value) or isinstance(value, type):
        return code_digest(value) if _is_users(value) and not inspect.isbuiltin(value) else value.__name__
    return value if isinstance(value, _CONSTANTS) else None


def maker_digest(make: object) -> str:
    """Of a class, a function or a partial."""
    return _digest(_setting(make))


def module_digest(module: torch.nn.Module, with_weights: bool) -> str:
    """Of an instance: the user's classes in it, and each layer's plain settings."""
    parts: list[object] = []
    for name, layer in module.named_modules():
        settings = {key: _setting(value) for key, value in vars(layer).items() if key != "training"}
        settings = {key: value for key, value in settings.items() if value is not None}
        parts += [name, code_digest(type(layer)) if _is_users(type(layer)) else type(layer).__name__, settings]
    for tensor in [*module.parameters(), *module.buffers()]:
        parts += [tensor.shape, tensor.detach().double().sum().item() if with_weights else None]
    return _digest(parts)
