import builtins
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

from torch import Tensor

version: str

class Divergence(FloatingPointError): ...
class Paused(Exception): ...
class ContractError(RuntimeError): ...
class Registry: ...

class Batch:
    x: Tensor
    lengths: Tensor | None
    mask: Tensor | None
    rows: Tensor | None
    inputs: Tensor | None
    def __init__(self, x: Tensor, lengths: Tensor | None = None, inputs: Tensor | None = None) -> None: ...
    def __len__(self) -> int: ...

class DataShape:
    size: int
    end: int | None
    frequency: Tensor
    examples: int

class LatentKind(Enum):
    BITS = ...
    CATEGORY = ...
    CATEGORIES = ...
    CHAINS = ...
    TREE = ...
    GAUSSIAN = ...
    PRODUCT = ...
    TRAJECTORY = ...
    PROPORTIONS = ...

class LatentSpace:
    kind: LatentKind
    sizes: builtins.list[int]
    parts: builtins.list[LatentSpace]
    def __init__(self, kind: LatentKind, sizes: Sequence[int], /) -> None: ...
    @staticmethod
    def product(parts: Sequence[LatentSpace], /) -> LatentSpace: ...

class Distribution:
    logits: Tensor
    parameters: dict[str, Tensor]
    def log_prob(self, z: Tensor | Sequence[Tensor]) -> Tensor: ...

class Objective:
    def __init__(self, surrogate: Tensor, value: Tensor) -> None: ...

class Scored:
    q: Distribution
    z: builtins.list[Tensor]
    log_p: Tensor
    log_q: Tensor
    log_weight: Tensor
    model_terms: builtins.list[Tensor]
    guide_terms: builtins.list[Tensor]
    def with_elbo(self, surrogate: Tensor) -> Objective: ...
    def with_importance_bound(self, surrogate: Tensor) -> Objective: ...

class Step:
    batch: Batch
    index: int
    kl_weight: float
    progress: float
    def guide(self) -> Distribution: ...
    def draw_and_score(self, samples: int = 1, sampler: object = None) -> Scored: ...
    def score(self, z: Tensor | Sequence[Tensor], q: Distribution | None = None) -> Scored: ...

class Mailbox:
    def interrupt(self) -> None: ...
    def collect(self) -> tuple[builtins.list[bytes], float, str]: ...

class Run:
    def __init__(self, folder: bytes, /) -> None: ...
    def entry(self) -> tuple[str, str]: ...
    def result(self) -> str: ...
    def metrics(self) -> str: ...
    def report(self) -> str: ...
    def save(self, folder: bytes, force: bool, /) -> None: ...

class InMemory:
    name: str
    def __init__(
        self,
        examples: Callable[[str, bool, bool], object],
        tensors: Callable[[bool | None, bool, bool | None], object],
        label: str,
        /,
    ) -> None: ...

class HeldTensors:
    def __init__(self, x: Tensor, inputs: Tensor | None, offsets: Sequence[int], inputs_by_step: bool, /) -> None: ...

class Estimator:
    def tensors(self) -> dict[str, Tensor]: ...
    def bound(
        self,
        state: dict[str, Tensor],
        parameters: Tensor,
        log_joint: Callable[[Tensor], Tensor],
        seed: int,
        step: int,
        progress: float,
        /,
    ) -> Tensor: ...

def why_no_estimator(registry: Registry, entry: str, latent: LatentSpace, /) -> str | None: ...
def make_estimator(registry: Registry, entry: str, latent: LatentSpace, /) -> Estimator: ...
def audit_densities(
    registry: Registry,
    entries: Sequence[str],
    latent: LatentSpace,
    parameters: Tensor,
    log_joint: Callable[[Tensor], Tensor],
    model_parameters: Sequence[Tensor],
    is_random: bool,
    options: dict[str, bytes],
    /,
) -> tuple[str, str, str | None]: ...
def set_encoder(registry: Registry, code: str, make: Callable[[LatentSpace, int], object], /) -> None: ...
def gradient_only_in(objective: Tensor, parameters: Sequence[Tensor]) -> Tensor: ...
def add_model(
    registry: Registry,
    name: str,
    summary: str,
    defaults: dict[str, Any],
    code: str,
    data_kinds: Sequence[str],
    conditional: bool,
    probe_size: int,
    make: Callable[..., object],
    /,
) -> None: ...
def add_strategy(
    registry: Registry,
    name: str,
    summary: str,
    defaults: dict[str, Any],
    code: str,
    latents: Sequence[LatentKind],
    make: Callable[..., object],
    /,
) -> None: ...
def copy_folder(source: bytes, target: bytes, force: bool, /) -> None: ...
def own_files(folder: bytes, /) -> list[bytes]: ...
def main(registry: Registry, arguments: Sequence[bytes], /) -> int: ...
