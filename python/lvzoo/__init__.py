"""Latent-variable models with interchangeable inference.

Each function takes the flags of its command as keywords, with underscores for dashes. Data is a path, the name of a
built-in set, an array, a tensor, a list of strings or of arrays, or a data frame. Bad input raises ValueError.
"""

from . import _version_check  # noqa: F401

# isort: split
from ._commands import Comparison, Printable, audit, compare, import_tables, listing, load, main, report, resume, train
from ._core import (
    Batch,
    ContractError,
    DataShape,
    Distribution,
    LatentKind,
    LatentSpace,
    Objective,
    Scored,
    Step,
    gradient_only_in,
)
from ._core import version as __version__
from ._estimator import Estimator, estimator
from ._latents import bits, categories, category, chains, gaussian, product, trajectory
from ._model import Model
from ._registry import register
from ._run import Answers, Run
from ._strategy import Sampler, Strategy

list = listing

# `list` is left out, so that a star import does not hide Python's own.
__all__ = [
    "Answers", "Batch", "Comparison", "ContractError", "DataShape", "Distribution", "Estimator", "LatentKind",
    "LatentSpace", "Model", "Objective", "Printable", "Run", "Sampler", "Scored", "Step", "Strategy", "__version__",
    "audit", "bits", "categories", "category", "chains", "compare", "estimator", "gaussian", "gradient_only_in",
    "import_tables", "load", "main", "product", "register", "report", "resume", "train", "trajectory",
]  # fmt: skip
