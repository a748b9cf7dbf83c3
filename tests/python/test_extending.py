"""Estimators and models written in Python."""

import runpy
import traceback
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import CHECKOUT
from safetensors.torch import load_file

import lvzoo

SBN = {"model": "sbn", "layers": 3, "epochs": 3, "threads": 1}


def weights(run):
    return Path(run, "model.safetensors").read_bytes()


@lvzoo.register("my-rloo")
class Rloo(lvzoo.Strategy):
    def __init__(self, samples=4, error=1.0):
        super().__init__()
        self.samples, self.error = samples, error

    def objective(self, step):
        drawn = step.draw_and_score(samples=self.samples)
        signal = drawn.log_weight.detach()
        others = (signal.sum(0) - signal) / (self.samples - 1)
        return drawn.with_elbo(drawn.log_p + self.error * (signal - others) * drawn.log_q)


@lvzoo.register("my-rebar")
class Rebar(lvzoo.Strategy):
    """With a sampler, a score of its own z, a trained parameter, a buffer that it replaces, and PyTorch's own noise."""

    latents = (lvzoo.LatentKind.BITS,)

    def __init__(self, latent, temperature=0.5):
        super().__init__()
        assert len(latent.sizes) == 1
        self.temperature = temperature
        self.scale = torch.nn.Parameter(torch.tensor(0.5))
        self.register_buffer("mean", torch.tensor(0.0))

    def objective(self, step):
        class Thresholds(lvzoo.Sampler):
            def bits(self, logits):
                return torch.rand_like(logits) < logits.sigmoid()

        drawn = step.draw_and_score(sampler=Thresholds())
        logits = drawn.q.logits.detach().unsqueeze(0).requires_grad_()
        sign = 2 * drawn.z[0] - 1
        softplus = torch.nn.functional.softplus
        given = sign * softplus(torch.rand_like(logits).logit(1e-6) + softplus(sign * logits))
        perturbed = given.detach().requires_grad_()
        control = self.scale * step.score((perturbed / self.temperature).sigmoid(), drawn.q).log_weight
        (slope,) = torch.autograd.grad(control.sum(), perturbed, create_graph=True)
        (conditional_slope,) = torch.autograd.grad(given, logits, slope, create_graph=True)
        signal = drawn.log_weight.detach() - control
        gradient = (
            (signal - self.mean).unsqueeze(2) * (drawn.z[0] - logits.detach().sigmoid()) + slope - conditional_slope
        )
        self.mean = 0.9 * self.mean + 0.1 * signal.detach().mean()
        tuning = lvzoo.gradient_only_in(-gradient.square().sum(2), [self.scale])
        return drawn.with_elbo(drawn.log_p + (gradient.detach() * drawn.q.logits).sum(2) + tuning)


@pytest.fixture(autouse=True)
def registrations_end_with_the_test(monkeypatch):
    monkeypatch.setattr(lvzoo._registry, "_registered", dict(lvzoo._registry._registered))


@pytest.mark.parametrize(
    "model", [SBN | {"data": "digits"}, {"model": "hmm", "states": 3, "data": "sentences", "steps": 5}]
)
def test_rloo_in_python_gives_the_bits_of_the_built_in_one(model):
    assert weights(lvzoo.train(inference=Rloo, samples=3, **model)) == weights(
        lvzoo.train(inference="rloo", samples=3, **model)
    )


def test_audit_flags_a_planted_error_and_passes_rebar(trained, images):
    audit = lvzoo.audit(
        trained, inference=["my-rloo", "my-rloo:error=0.8", "my-rebar"], data=images, repeats=1000, warm_up=100
    )
    assert [each["guide"]["biased"] for each in audit["estimators"]] == [False, True, False]
    assert "biased" in str(audit) and "srcdoc" in audit._repr_html_()


def test_state_is_checkpointed_and_noise_repeats_in_any_thread(images):
    whole = lvzoo.train(inference="my-rebar", data=images, **SBN)
    assert weights(lvzoo.train(inference="my-rebar", data=images, **SBN | {"epochs": 1}).resume(epochs=3)) == weights(
        whole
    )
    state = load_file(Path(whole, "checkpoint.safetensors"))
    assert state["strategy.scale"] != 0.5 and state["strategy.mean"] != 0
    assert weights(
        lvzoo.compare(inference=["my-rebar", "my-rloo"], data=images, seeds=2, jobs=2, lr_grid="none", **SBN).runs[0]
    ) == weights(whole)
    with pytest.raises(ValueError, match="not written for categories"):
        lvzoo.train(model="mixture", inference="my-rebar", data=images)


def test_the_command_line_uses_a_run_without_its_strategy(images, program):
    lvzoo.train(inference="my-rloo:error=1.1", data=images, out="run", **SBN)
    np.save("images.npy", images)
    assert program("eval", "run", "--data", "images.npy").returncode == 0
    assert program("export", "run", "--out", "run.pt").returncode == 0
    assert "unknown strategy 'my-rloo'" in program("resume", "run", "--epochs", 9).stderr


def test_an_edit_to_an_estimator_or_its_helper_stops_a_comparison_from_going_on(images):
    def compare(source, **more):
        exec(source, {"lvzoo": lvzoo, "__name__": "notebook"})
        return lvzoo.compare(inference=["edited", "rws"], data=images, seeds=1, out="out", **SBN, **more)

    source = """
def shrink(x):
    return 0.5 * x

@lvzoo.register("edited")
class Edited(lvzoo.Strategy):
    def objective(self, step):
        drawn = step.draw_and_score(samples=2)
        return drawn.with_elbo(drawn.log_p + shrink(drawn.log_weight.detach()) * drawn.log_q)
"""
    compare(source)
    compare("# a comment\n" + source)
    for before, after in [("samples=2", "samples=3"), ("0.5", "0.6")]:
        with pytest.raises(ValueError, match="the code of edited has changed"):
            compare(source.replace(before, after))
    with pytest.warns(UserWarning, match="has changed"):
        compare(source.replace("0.5", "0.6"), allow_code_change=True)


@pytest.mark.parametrize("command", [lvzoo.train, lvzoo.compare])
def test_an_exception_arrives_with_its_own_traceback(images, command):
    @lvzoo.register("faulty")
    class Faulty(lvzoo.Strategy):
        def objective(self, step):
            return {}["the culprit"]

    with pytest.raises(KeyError, match="the culprit") as caught:
        command(inference="faulty", data=images, **SBN)
    assert traceback.extract_tb(caught.tb)[-1].line == 'return {}["the culprit"]'


def test_a_broken_contract_is_named(images):
    kept = []

    def train_with(objective):
        lvzoo.register("broken")(type("Broken", (lvzoo.Strategy,), {"objective": objective}))
        lvzoo.train(inference="broken", data=images, **SBN)

    with pytest.raises(TypeError, match="must return an Objective"):
        train_with(lambda self, step: kept.append(step))
    with pytest.raises(lvzoo.ContractError, match="only during"):
        kept[0].draw_and_score()
    with pytest.raises(lvzoo.ContractError, match="wrong shape"):
        train_with(lambda self, step: step.score(torch.zeros(1, 32, 7)))
    with pytest.raises(ValueError, match="registered already"):
        lvzoo.register("rloo")(Rloo)


def test_a_python_model_trains_under_every_strategy_that_fits():
    runpy.run_path(CHECKOUT / "examples/new_model.py")
    found = lvzoo.compare(
        model="conv", latent=3, channels=4, inference="all", data="digits", seeds=1, steps=60, lr=0.03
    )
    untrained = lvzoo.train(model="conv", latent=3, channels=4, inference="exact", data="digits", epochs=0)
    assert len(found.summary) >= 20
    assert all(row["nll_mean"] < untrained.result["test"]["nll"] - 10 for row in found.summary)

    run = found.runs[0]
    assert run.sample(5).shape == (5, 64) and not run.sample(5, seed=1).equal(run.sample(5))
    assert run.infer("digits")["latent"].shape == (347, 3)
    assert lvzoo.audit(run, inference="rloo", data="digits", repeats=200)["estimators"][0]["model"]["biased"] is False


def test_a_python_model_with_a_gaussian_latent_scores_as_its_closed_form_allows():
    @lvzoo.register("probit")
    class Probit(lvzoo.Model):
        """Each bit is on with the chance Phi(z + bias), so alone with the chance Phi(bias / sqrt 2)."""

        def __init__(self, data):
            super().__init__(lvzoo.gaussian(1))
            self.bias = torch.nn.Parameter(torch.full([data.size], 0.7))

        def log_prior(self, batch, z):
            return torch.distributions.Normal(0, 1).log_prob(z[0]).sum(2)

        def log_likelihood(self, batch, z):
            return torch.special.log_ndtr((2 * batch.x - 1) * (z[0] + self.bias)).sum(2)

        def simulate(self, count):
            z = torch.randn(count, 1)
            return torch.randn(count, len(self.bias)) < z + self.bias, z

    run = lvzoo.train(model=Probit, inference="reparam", data=[[1], [1], [0]] * 10, epochs=0)
    expected = torch.special.ndtr(torch.tensor(0.7 / 2**0.5)).item()
    assert run.log_prob([[1]], eval_samples=20000).exp().item() == pytest.approx(expected, abs=0.02)


def test_the_example_is_short_and_runs(capsys):
    example = CHECKOUT / "examples/new_estimator.py"
    assert len(example.read_text().splitlines()) < 40
    runpy.run_path(example)
    audited = [line.split() for line in capsys.readouterr().out.splitlines() if " guide  " in line]
    assert [(row[0], row[-1]) for row in audited] == [
        ("my-arm", "found"),
        ("rloo:samples=2", "found"),
        ("gumbel-st", "biased"),
    ]
