"""Tests lvzoo on a GPU, and times it there against eager PyTorch. It needs only the wheel: `python gpu.py`.

The test takes every model, with each kind of data that it reads, through every strategy and every command, and holds
the device's scores against the CPU's. It prints each failure, goes on, and ends with status 1 if there was any.
"""

import argparse
import contextlib
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributions import Bernoulli, Normal, OneHotCategorical

import lvzoo

Options = dict[str, Any]
QUIET: Options = {"verbose": False}
NETS: Options = {"embedding": 4, "hidden": 4}
GRAMMAR: Options = {"nonterminals": 2, "preterminals": 3}
OF_TEXT: dict[str, Options] = {
    "mixture": {"components": 2},
    "rnnlm-mixture": {"components": 2, **NETS},
    "hmm": {"states": 3},
    "neural-hmm": {"states": 3, **NETS},
    "factorial-hmm": {"chains": 2, "states": 2},
    "pcfg": GRAMMAR,
    "neural-pcfg": GRAMMAR | NETS,
    "compound-pcfg": GRAMMAR | NETS | {"latent": 3},
    "gaussian-bow": {"latent": 3},
    "crnnlm": {"latent": 3, **NETS},
    "lda": {"topics": 3},
}
OF_VECTORS: dict[str, Options] = {
    "mixture": {"components": 2},
    "vae": {"latent": 3, "hidden": 4},
    "bernoulli-vae": {"latent": 3, "hidden": 4},
    "categorical-vae": {"variables": 2, "classes": 3, "hidden": 4},
}


class Own(lvzoo.Model):
    def __init__(self) -> None:
        super().__init__(lvzoo.product(lvzoo.category(2), lvzoo.gaussian(1)))
        self.decoder = nn.Sequential(nn.Linear(3, 8), nn.Dropout(), nn.Linear(8, 2))

    def log_prior(self, batch: lvzoo.Batch, z: list[Tensor]) -> Tensor:
        return Normal(0.0, 1.0).log_prob(z[1]).sum(2) - np.log(2)

    def log_likelihood(self, batch: lvzoo.Batch, z: list[Tensor]) -> Tensor:
        return Normal(self.decoder(torch.cat(z, 2)), 1.0).log_prob(batch.x).sum(2)


def cases() -> Iterator[tuple[str, Options]]:
    """A name for each, and what `train` gets."""
    chance = np.random.default_rng(0)
    rows = ["real,count,bit,class,input,sequence"] + [
        f"{chance.normal(3 * side):.3f},{chance.poisson(2 + 3 * side)},{side},{'uv'[side]}{i % 2},{i % 7},{i // 20}"
        for i, side in enumerate(chance.integers(2, size=120))
    ]
    Path("table.csv").write_text("\n".join(rows) + "\n")
    Path("gaps.csv").write_text("\n".join(row[row.index(",") * (i % 9 == 1) :] for i, row in enumerate(rows)) + "\n")
    columns = {
        "reals": {"columns": "real", "emission": "gaussian"},
        "counts": {"columns": "count", "emission": "poisson"},
        "classes": {"columns": "class"},
        "mixed columns": {"columns": "real:class", "column_types": "count=poisson"},
    }
    for model, sizes in OF_TEXT.items():
        yield "text", {"model": model, "data": "sentences", **sizes}
    for model, sizes in (OF_VECTORS | {"sbn": {"layers": [3, 2]}}).items():
        yield "bits", {"model": model, "data": "bars", **sizes}
    series = {"states": 2, "sequence_column": "sequence"}
    for model, sizes in (OF_VECTORS | {"hmm": series}).items():
        table = {"model": model, "data": "table.csv", **sizes}
        yield from ((kind, table | chosen) for kind, chosen in columns.items())
        if model in ("mixture", "hmm"):
            yield "missing values", table | columns["mixed columns"] | {"data": "gaps.csv"}
            yield "inputs", table | columns["reals"] | {"inputs": "input"}
    steps = {"data": "table.csv", "sequence_column": "sequence", "latent": 2, "columns": "real"}
    yield "gaps and inputs", {"model": "linear-gaussian", **steps, "data": "gaps.csv", "inputs": "input"}
    for model in ("deep-markov", "vrnn"):
        yield "reals", {"model": model, "hidden": 4, **steps}
    yield "inputs", {"model": "sbn", "layers": [3, 2], "data": "table.csv", "columns": "bit", "inputs": "input"}
    yield "lags", {"model": "hmm", "data": "table.csv", "lags": 1, **series, **columns["reals"]}
    yield "an own encoder", {"model": "sbn", "layers": 3, "data": "digits", "encoder": nn.Linear(64, 3)}
    yield "tensors", {"model": Own(), "data": torch.randn(100, 2)}


def require_close(on_device: float, on_cpu: float, is_exact: bool) -> None:
    if not abs(on_device - on_cpu) <= (1e-3 if is_exact else 0.05) * max(1, abs(on_cpu)):
        raise AssertionError(f"the device gives {on_device}, and the CPU {on_cpu}")


def checks_of_case(case: Options, device: str, every_strategy: bool) -> Iterator[tuple[str, Callable[[], object]]]:
    data, on_device = case["data"], QUIET | {"device": device}
    short: Options = (
        case | on_device | {"steps": 20, "eval_samples": 20, "refit_steps": 5, "ais_steps": 5, "restarts": 1}
    )
    runs: list[lvzoo.Run] = []

    def train(inference: str | None) -> None:
        try:
            runs.append(lvzoo.train(inference=inference, **short))
        except ValueError as error:
            if inference is None or " cannot train " not in str(error):
                raise
        else:
            here, there = (runs[-1].eval(data, **QUIET, device=place) for place in (device, "cpu"))
            require_close(here["nll"], there["nll"], here["nll_kind"] == "exact")

    def infer() -> None:
        here, there = (runs[0].infer(data, **QUIET, device=place)["log_prob"].mean() for place in (device, "cpu"))
        require_close(here.item(), there.item(), is_exact=False)

    yield "train", partial(train, None)
    if not runs:
        return
    for strategy in lvzoo.list()["strategies"] if every_strategy else []:
        yield strategy["name"], partial(train, strategy["name"])
    run, is_built_in = runs[0], isinstance(case["model"], str)
    yield "infer", infer
    yield "resume", partial(run.resume, steps=30, **on_device)
    yield "audit", partial(lvzoo.audit, run, "rloo", data, repeats=4, examples=2, **on_device)
    yield "compare", partial(lvzoo.compare, inference=["rloo", "vimco"], seeds=1, lr=0.01, **short)
    if is_built_in:
        yield "sample", partial(run.sample, 3, **on_device)
    if is_built_in and "encoder" not in case:
        yield "export", partial(run.export, "run.pt", force=True, **QUIET)
    if case["model"] in ("hmm", "neural-hmm", "linear-gaussian", "deep-markov", "vrnn"):
        yield "predict", partial(run.predict, data, **on_device)
    if case["model"] in ("sbn", "vae", "bernoulli-vae", "categorical-vae"):
        yield "annealing", partial(run.eval, data, evaluator="ais", ais_steps=5, gaps=True, **on_device)


def check_estimators(device: str) -> None:
    logits = torch.linspace(-1, 1, 12, device=device).view(4, 3)
    for q in (Bernoulli(logits=logits), OneHotCategorical(logits=logits), Normal(logits[:, :1], 0.5)):
        audit = lvzoo.audit(q, lambda z: -(z.cumsum(2) - 0.7).square().sum(2), repeats=200, warm_up=5)
        unbiased = ("enumerate", "reinforce", "nvil", "rloo", "disarm", "rebar", "vimco", "reparam", "iwae")
        if biased := [
            e["inference"] for e in audit["estimators"] if e["inference"] in unbiased and e["guide"]["biased"]
        ]:
            raise AssertionError(f"{biased} are biased for a {type(q).__name__}")


def test(device: str, quick: bool) -> int:
    failures = 0

    def attempt(name: str, check: Callable[[], object]) -> None:
        nonlocal failures
        try:
            check()
        except Exception:
            failures += 1
            print(f"FAILED: {name}\n{traceback.format_exc()}", flush=True)

    attempt("estimators", partial(check_estimators, device))
    for kind, case in cases():
        name = f"{case['model'] if isinstance(case['model'], str) else 'an own model'} on {kind}"
        print(name, flush=True)
        for command, check in checks_of_case(case, device, not quick and kind in ("text", "bits", "tensors")):
            attempt(f"{name}: {command}", check)
    print(f"{failures} failures")
    return failures


def seconds_a_step(modules: nn.Module, loss: Callable[[int], Tensor], steps: int, device: str) -> float:
    optimizer = torch.optim.Adam(modules.to(device).parameters(), 1e-3, fused=True)
    for _ in range(2):  # the first pass warms up
        start = time.perf_counter()
        for step in range(steps):
            optimizer.zero_grad()
            (last := loss(step)).backward()
            optimizer.step()
        last.item()
    return (time.perf_counter() - start) / steps


def our_seconds_a_step(steps: int, device: str, **options: Any) -> float:
    """From the second of two epochs of `steps` steps."""
    options |= {"holdout": 0, "epochs": 2, "evaluator": "bound", "eval_samples": 1, "average": 0, "device": device}
    first, second = lvzoo.train(**options, **QUIET).metrics
    return float(second["seconds"] - first["seconds"]) / steps


def time_sbn(steps: int, device: str) -> tuple[float, float]:
    """200 units on 784 bits, by reweighted wake-sleep with 5 samples, in batches of 100."""
    images = (torch.rand(100 * steps, 784) < 0.13).float()
    up, down, prior = nn.Linear(784, 200), nn.Linear(200, 784), nn.Embedding(1, 200)
    batches = images.to(device).split(100)

    def log_mass(logits: Tensor, bits: Tensor) -> Tensor:
        logits, bits = torch.broadcast_tensors(logits, bits)
        return -F.binary_cross_entropy_with_logits(logits, bits, reduction="none").sum(-1)

    def loss(step: int) -> Tensor:
        logits = up(batches[step]).expand(5, -1, -1)
        z = logits.detach().sigmoid().bernoulli()
        log_p, log_q = log_mass(down(z), batches[step]) + log_mass(prior.weight, z), log_mass(logits, z)
        return -((log_p - log_q).detach().softmax(0) * (log_p + log_q)).sum(0).mean()

    ours = our_seconds_a_step(steps, device, model="sbn", layers=200, inference="rws", data=images, batch_size=100)
    return ours, seconds_a_step(nn.ModuleList([up, down, prior]), loss, steps, device)


def time_crnnlm(steps: int, device: str) -> tuple[float, float]:
    """Embeddings of 128, LSTMs of 256, 32 latents and up to 5,000 words, in batches of 32 sentences of 20 words."""
    text = torch.randint(5000, (32 * steps, 20)).unique(return_inverse=True)[1] + 1
    words = int(text.max()) + 2
    read, write, output = nn.Embedding(words, 128), nn.Embedding(words, 128), nn.Linear(256, words)
    encoder, decoder, gaussian = nn.LSTM(128, 256), nn.LSTM(160, 256), nn.Linear(256, 64)
    batches = F.pad(text, (0, 1)).to(device).t().split(32, 1)

    def loss(step: int) -> Tensor:
        tokens = batches[step]
        mean, log_variance = gaussian(encoder(read(tokens))[0][-1]).chunk(2, 1)
        z = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        hidden = decoder(torch.cat([write(tokens.roll(1, 0)), z.expand(len(tokens), -1, -1)], 2))[0]
        nll = F.cross_entropy(output(hidden).flatten(0, 1), tokens.flatten(), reduction="sum")
        return (nll + (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2) / len(z)

    sizes = {"embedding": 128, "hidden": 256, "latent": 32, "guide_embedding": 128, "guide_hidden": 256}
    plain = {"encoder": "lstm", "dropout": 0, "word_dropout": 0, "free_bits": 0, "min_count": 1, "batch_size": 32}
    ours = our_seconds_a_step(steps, device, model="crnnlm", inference="reparam", data=text, **sizes, **plain)
    return ours, seconds_a_step(nn.ModuleList([read, write, output, encoder, decoder, gaussian]), loss, steps, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--quick", action="store_true", help="one strategy for each case, and a few timed steps")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False  # as in lvzoo
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        failures = test(arguments.device, arguments.quick)
    for name, timer in (("SBN 200", time_sbn), ("crnnlm", time_crnnlm)):
        ours, eager = timer(3 if arguments.quick else 200, arguments.device)
        print(f"{name}: {1000 * ours:.2f} ms a step, against {1000 * eager:.2f} in eager PyTorch")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
