"""Imported first, since a mismatch would otherwise show as a missing symbol or a crash."""

import importlib

import torch

from ._built_for import TORCH

_REMEDY = "Install that PyTorch, or build lvzoo again for this one with `pip install --force-reinstall --no-deps`."

if str(torch.__version__).split(".")[:2] != TORCH.split(".")[:2]:
    raise ImportError(f"lvzoo was built for PyTorch {TORCH}, and this is PyTorch {torch.__version__}. {_REMEDY}")
try:
    importlib.import_module("lvzoo._core")
except ImportError as error:
    raise ImportError(f"lvzoo was built for another build of PyTorch {TORCH}: {error}. {_REMEDY}") from error
