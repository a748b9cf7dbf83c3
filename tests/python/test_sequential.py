"""Models in Python that can start, step and weigh, and the built-in ones of sequences and topics."""

import math

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch.distributions import MultivariateNormal, Normal

import lvzoo

pytestmark = pytest.mark.filterwarnings("ignore:the score is unreliable", "ignore:the nll of", "ignore:the run was")


class Autoregression(lvzoo.Model):
    data_kind = "sequences"

    def __init__(self, slope=0.8):
        super().__init__(lvzoo.trajectory(1))
        self.slope = nn.Parameter(torch.tensor(slope))

    def step(self, batch, t, past):
        return Normal(self.slope * past[0] if past else 0.0, 1.0)

    def weigh(self, batch, t, past, z):
        return Normal(z, 0.5).log_prob(batch.x[:, t]).sum(2)


class TwoStates(lvzoo.Model):
    data_kind = "sequences"

    def __init__(self):
        super().__init__(lvzoo.chains(1, 2))
        self.transition = nn.Parameter(torch.tensor([[0.9, 0.1], [0.3, 0.7]]).log())

    def step(self, batch, t, past):
        return past[0] @ self.transition if past else torch.zeros(1, 2)

    def weigh(self, batch, t, past, z):
        return Normal(2 * z[:, :, 0, 1], 1.0).log_prob(batch.x[:, t, 0])


def marginal(steps, slope=0.8):
    from_noise = (torch.eye(steps) - slope * torch.ones(steps - 1).diag(-1)).inverse()
    return MultivariateNormal(torch.zeros(steps), from_noise @ from_noise.T + 0.25 * torch.eye(steps))


torch.manual_seed(0)
SERIES = [marginal(steps).sample()[:, None] for steps in [12, 3, 20, 1] * 12]


def test_a_trajectory_is_scored_by_particles_as_its_closed_form():
    run = lvzoo.train(model=Autoregression(), data=SERIES, epochs=0, eval_samples=20)
    assert run.result["inference"] == "fivo" and run.result["valid"]["nll_kind"] == "particles"
    exact = torch.stack([marginal(len(x)).log_prob(x[:, 0]) for x in SERIES[:4]]).double()
    assert torch.allclose(run.log_prob(SERIES[:4], eval_samples=20000), exact, atol=0.2)
    assert run.infer(SERIES[:2], log_prob=False)[1]["latent"].shape == (3, 1)


@pytest.mark.parametrize("inference", ["fivo", "iwae"])
def test_a_trajectory_learns_its_slope(inference):
    run = lvzoo.train(
        model=Autoregression(0.0),
        inference=inference,
        data=SERIES,
        epochs=100,
        lr=0.03,
        holdout=0,
        patience=0,
        batch_size=16,
    )
    likeliest = max(
        torch.arange(0.5, 1, 0.01), key=lambda a: sum(marginal(len(x), a).log_prob(x[:, 0]) for x in SERIES)
    )
    assert abs(run.model.slope.item() - likeliest) < 0.1


def test_chains_are_scored_by_particles_as_the_forward_algorithm_does():
    run = lvzoo.train(model=TwoStates(), inference="fivo:proposal=prior", data=SERIES, epochs=0, refit_steps=30)
    forward = torch.full([2], 0.5)
    for x in SERIES[0]:
        forward = (forward * Normal(torch.tensor([0.0, 2.0]), 1.0).log_prob(x).exp()) @ TwoStates().transition.exp()
    estimate = run.log_prob(SERIES[:1], evaluator="particles", eval_samples=20000)
    assert abs(estimate.item() - math.log(forward.sum().item())) < 0.1


def test_a_weight_of_the_wrong_shape_names_the_method():
    class Summed(Autoregression):
        def weigh(self, batch, t, past, z):
            return super().weigh(batch, t, past, z).sum(0)

    with pytest.raises(ValueError, match=r"Summed.weigh gave \[\d+\], and must give \[particles, batch\]"):
        lvzoo.train(model=Summed(), data=SERIES, epochs=1)


def test_lda_reads_a_sparse_matrix_as_counts_and_keeps_the_place_of_every_row():
    chance = np.random.default_rng(0)
    counts = chance.poisson(np.tile([[3, 3, 0, 0], [0, 0, 3, 3]], (100, 1)))
    counts[counts.sum(1) == 0, 0] = 1
    run = lvzoo.train(model="lda", topics=2, data=sparse.csr_array(counts), holdout=0)
    assert run.result["train"]["tokens"] == counts.sum()
    later = sparse.csr_array([[5, 4, 0, 0, 0], [0, 0, 0, 0, 7], [0, 0, 4, 5, 0]])
    answers, scores = run.infer(later), run.log_prob(later)
    assert answers[0]["latent"].argmax() != answers[2]["latent"].argmax() and answers[1]["latent"] is None
    assert answers["latent"].shape == (3, 2)
    with pytest.raises(ValueError, match="look like counts"):
        run.log_prob(np.tile(counts, 2))
    assert scores.isnan().tolist() == [False, True, False]


def test_a_linear_gaussian_model_forecasts_an_array_with_gaps():
    x = 100 + 10 * marginal(200).sample().numpy()
    x[::7] = np.nan
    run = lvzoo.train(model="linear-gaussian", latent=1, data=x)
    variances = run.predict(x, steps=30)["variance"][:, 0]
    assert (variances.diff() > 0).all() and 0.6 < variances[-1] / np.nanvar(x) < 1.5
