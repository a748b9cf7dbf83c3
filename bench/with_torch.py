"""The workloads as a careful user writes them with PyTorch, Pyro, hmmlearn, scikit-learn and SciPy."""

import logging
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
import scipy.sparse
import scipy.special
import torch
import torch.nn.functional as F
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from sklearn.mixture import GaussianMixture
from torch import Tensor, nn
from workloads import Workload, batches, corpus, main, mnist, vowels

Prepare = Callable[[nn.Module], Any]


def adam(*modules: nn.Module) -> torch.optim.Adam:
    return torch.optim.Adam([p for m in modules for p in m.parameters()], 1e-3, fused=True)


def descend(optimizer: torch.optim.Adam, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def log_bernoulli(logits: Tensor, value: Tensor) -> Tensor:
    logits, value = torch.broadcast_tensors(logits, value)
    return -F.binary_cross_entropy_with_logits(logits, value, reduction="none").sum(-1)


class Sbn(nn.Module):
    def __init__(self, layers: list[int]) -> None:
        super().__init__()
        sizes = list(zip([784, *layers], layers))
        self.up = nn.ModuleList(nn.Linear(low, high) for low, high in sizes)
        self.down = nn.ModuleList(nn.Linear(high, low) for low, high in sizes)
        self.prior = nn.Parameter(torch.zeros(layers[-1]))

    def forward(self, x: Tensor, samples: int) -> tuple[Tensor, Any]:
        log_p: Any
        log_q: Any
        below, log_p, log_q = x, 0, 0
        for up, down in zip(self.up, self.down):
            logits = up(below).expand(samples, len(x), -1)
            z = (torch.rand(logits.shape) < logits.detach().sigmoid()).float()
            log_q = log_q + log_bernoulli(logits, z)
            log_p = log_p + log_bernoulli(down(z), below)
            below = z
        return log_p + log_bernoulli(self.prior, below), log_q


def over_images(step: Callable[..., object], size: int, count: int) -> Workload:
    parts = torch.from_numpy(mnist(count)).split(size)
    return lambda: [step(x) for x in parts], count, "examples"


def over_text(step: Callable[..., object], size: int, limit: int | None = None) -> Workload:
    lines, _ = corpus("ptb/test.txt")
    parts = [tuple(map(torch.from_numpy, part)) for part in batches(lines, size)][:limit]
    return lambda: [step(*part) for part in parts], sum(int(mask.sum()) for _, mask in parts), "tokens"


def sbn_reinforce(prepare: Prepare) -> Workload:
    model, baseline = prepare(Sbn([200])), torch.tensor(-300.0)
    optimizer = adam(model)

    def step(x: Tensor) -> Any:
        log_p, log_q = model(x, 1)
        signal = (log_p - log_q).detach()
        descend(optimizer, -(log_p + (signal - baseline) * log_q).mean())
        baseline.lerp_(signal.mean(), 0.1)

    return over_images(step, 24, 12_000)


def sbn_reinforce_pyro() -> Workload:
    pyro.clear_param_store()
    pyro.enable_validation(False)
    net = Sbn([200])

    def model(x: Tensor) -> None:
        pyro.module("net", net)
        with pyro.plate("data", len(x)):
            z = pyro.sample("z", dist.Bernoulli(logits=net.prior).to_event(1))
            pyro.sample("x", dist.Bernoulli(logits=net.down[0](z)).to_event(1), obs=x)

    def guide(x: Tensor) -> None:
        with pyro.plate("data", len(x)):
            baseline = {"baseline": {"use_decaying_avg_baseline": True}}
            pyro.sample("z", dist.Bernoulli(logits=net.up[0](x)).to_event(1), infer=baseline)

    svi = pyro.infer.SVI(model, guide, pyro.optim.Adam({"lr": 1e-3}), pyro.infer.TraceGraph_ELBO())
    return over_images(svi.step, 24, 6_000)


def sbn_rws(prepare: Prepare) -> Workload:
    model = prepare(Sbn([200, 200, 200]))
    optimizer = adam(model)

    def step(x: Tensor) -> Any:
        log_p, log_q = model(x, 5)
        descend(optimizer, -((log_p - log_q).detach().softmax(0) * (log_p + log_q)).sum(0).mean())

    return over_images(step, 24, 6_000)


def sbn_eval(prepare: Prepare) -> Workload:
    model = prepare(Sbn([200]))

    @torch.inference_mode()
    def step(x: Tensor) -> Any:
        log_p, log_q = model(x, 1000)
        return (log_p - log_q).logsumexp(0) - math.log(1000)

    return over_images(step, 1, 400)


def mixture_em() -> Workload:
    lines, words = corpus("yahoo/val.txt")
    rows = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    counts = scipy.sparse.csr_array((np.ones(len(rows), np.float32), (rows, np.concatenate(lines))))
    emission = np.random.default_rng(0).dirichlet(np.ones(words), 50).T.astype(np.float32)
    prior = np.full(50, 0.02, np.float32)

    def one_pass() -> None:
        posterior = scipy.special.softmax(counts @ np.log(emission) + np.log(prior), axis=1)
        expected = counts.T @ posterior + 0.01
        emission[:], prior[:] = expected / expected.sum(0), posterior.mean(0) + 1e-9

    return one_pass, len(rows), "tokens"


def hmm_em() -> Workload:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    lines, words = corpus("ptb/test.txt")
    tokens, lengths = np.concatenate(lines)[:, None], [len(line) for line in lines]
    model = CategoricalHMM(45, n_features=words, n_iter=1, implementation="scaling", random_state=0)
    model.fit(tokens, lengths)
    model.init_params = ""
    return lambda: model.fit(tokens, lengths), len(tokens), "tokens"


class NeuralHmm(nn.Module):
    def __init__(self, words: int, states: int = 64, width: int = 128) -> None:
        super().__init__()
        self.state, self.start = nn.Parameter(torch.randn(states, width)), nn.Parameter(torch.zeros(states))
        self.transition, self.emission = (
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, size)) for size in (states, words)
        )

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        emission = self.emission(self.state).log_softmax(-1).t().contiguous()
        return self.start.log_softmax(0), self.transition(self.state).log_softmax(-1), F.embedding(tokens, emission)


def neural_hmm(log_marginal: Callable[..., Tensor]) -> Callable[[Tensor, Tensor], None]:
    model = NeuralHmm(corpus("ptb/test.txt")[1])
    optimizer = adam(model)
    return lambda tokens, mask: descend(optimizer, -log_marginal(*model(tokens), mask).mean())


def scaled_forward(start: Tensor, transition: Tensor, emission: Tensor, mask: Tensor) -> Tensor:
    predicted, transition, scales = start.exp(), transition.exp(), []
    for likelihood in emission.exp().unbind(1):
        joint = predicted * likelihood
        scales.append(joint.sum(-1, keepdim=True))
        predicted = (joint / scales[-1]) @ transition
    return (torch.cat(scales, 1).log() * mask).sum(1)


class Scores(dist.TorchDistribution):
    """Emission scores that are already looked up, in the form that DiscreteHMM asks for."""

    arg_constraints: dict[str, Any] = {}

    def __init__(self, scores: Tensor) -> None:
        super().__init__(scores.shape, validate_args=False)
        self.scores = scores

    def log_prob(self, value: Tensor) -> Tensor:
        return self.scores


def pyro_forward(start: Tensor, transition: Tensor, emission: Tensor, mask: Tensor) -> Tensor:
    hmm = dist.DiscreteHMM(start, transition, Scores(emission * mask[..., None]), validate_args=False)
    return hmm.log_prob(torch.zeros(mask.shape))


def crnnlm() -> Workload:
    words = corpus("ptb/test.txt")[1]
    net: Any = nn.ModuleDict(
        dict(
            read=nn.Embedding(words, 128), encoder=nn.LSTM(128, 256), gaussian=nn.Linear(256, 64),
            write=nn.Embedding(words, 128), decoder=nn.LSTM(160, 256), output=nn.Linear(256, words),
        )
    )  # fmt: skip
    optimizer = adam(net)

    def step(tokens: Tensor, mask: Tensor) -> None:
        tokens, mask = tokens.t(), mask.t()
        last = net.encoder(net.read(tokens))[0][mask.sum(0) - 1, torch.arange(mask.shape[1])]
        mean, log_var = net.gaussian(last).chunk(2, -1)
        z = mean + torch.randn_like(mean) * (log_var / 2).exp()
        previous = net.write(F.pad(tokens[:-1], (0, 0, 1, 0)))
        hidden = net.decoder(torch.cat([previous, z.expand(len(tokens), -1, -1)], -1))[0]
        nll = F.cross_entropy(net.output(hidden[mask]), tokens[mask], reduction="sum")
        descend(optimizer, (nll + (mean**2 + log_var.exp() - log_var - 1).sum() / 2) / len(z))

    return over_text(step, 32, limit=30)


def eager(model: nn.Module) -> nn.Module:
    return model


def compiled(model: nn.Module) -> Any:
    torch.compiler.reset()
    return torch.compile(model, dynamic=False)


def gaussian_hmm() -> Workload:
    sequences = vowels()
    frames, lengths = np.concatenate(sequences), [len(sequence) for sequence in sequences]
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    model = GaussianHMM(16, "diag", n_iter=10, tol=-np.inf, implementation="scaling", random_state=0)
    model.fit(frames, lengths)
    model.set_params(init_params="")
    return lambda: model.fit(frames, lengths), 10 * len(frames), "tokens"


def gaussian_mixture() -> Workload:
    frames = np.concatenate(vowels())
    warnings.simplefilter("ignore")  # that it has not converged
    model = GaussianMixture(16, covariance_type="full", max_iter=20, tol=0, warm_start=True, random_state=0)
    # A fit ends with one more E-step, which is counted as half a pass.
    return lambda: model.fit(frames), round(20.5 * len(frames)), "examples"


PEERS = {
    ("sbn-reinforce", "pytorch"): lambda: sbn_reinforce(eager),
    ("sbn-reinforce", "torch.compile"): lambda: sbn_reinforce(compiled),
    ("sbn-reinforce", "pyro"): sbn_reinforce_pyro,
    ("sbn-rws", "pytorch"): lambda: sbn_rws(eager),
    ("sbn-rws", "torch.compile"): lambda: sbn_rws(compiled),
    ("sbn-eval", "pytorch"): lambda: sbn_eval(eager),
    ("sbn-eval", "torch.compile"): lambda: sbn_eval(compiled),
    ("mixture-em", "scipy"): mixture_em,
    ("hmm-em", "hmmlearn"): hmm_em,
    ("neural-hmm", "pytorch"): lambda: over_text(neural_hmm(scaled_forward), 32),
    ("neural-hmm", "pyro"): lambda: over_text(neural_hmm(pyro_forward), 32, limit=20),
    ("crnnlm", "pytorch"): crnnlm,
    ("gaussian-hmm", "hmmlearn"): gaussian_hmm,
    ("gaussian-mixture", "scikit-learn"): gaussian_mixture,
}

if __name__ == "__main__":
    torch.set_flush_denormal(True)
    main(PEERS)
