"""Measured values from memory, and through an export, against PyTorch's own distributions."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch.distributions import MultivariateNormal

import lvzoo

HMM = {"model": "hmm", "emission": "gaussian", "states": 2, "inference": "em", "holdout": 0, "epochs": 5}


@pytest.fixture
def series():
    chance = np.random.default_rng(0)
    return chance.normal(size=(6, 20, 2)) + 4 * (chance.random((6, 20, 1)) < 0.5)


def test_every_form_of_sequences_trains_alike(series):
    frame = pd.DataFrame(series.reshape(-1, 2), columns=["u", "v"]).assign(who=np.arange(6).repeat(20))
    runs = [lvzoo.train(data=data, **HMM) for data in (series, np.asfortranarray(series), list(series))]
    runs.append(lvzoo.train(data=frame, sequence_column="who", **HMM))
    assert len({run.result["data_hash"] for run in runs}) == 1
    assert runs[0].result["train"]["examples"] == 6
    ragged = [series[0, :7], series[1]]
    assert [len(path) for path in runs[-1].infer(ragged)["latent"]] == [7, 20]
    assert runs[0].log_prob(series[0]) == pytest.approx(runs[0].log_prob(series)[0].item())
    assert runs[0].predict(ragged)["mean"].shape == (2, 2)
    assert runs[0].sample(3, max_length=4).shape == (3, 4, 2)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_mixture_and_its_export_sum_out_what_is_missing(series, load_export):
    rows = series.reshape(-1, 2)
    run = lvzoo.train(model="mixture", emission="gaussian", covariance="full", components=2, inference="em", data=rows)
    prior, means, covariances = (torch.tensor(run.tables()[key]) for key in ("prior", "means", "covariances"))
    second_only = MultivariateNormal(means[:, 1:], covariances[:, 1:, 1:]).log_prob(torch.tensor([3.0]))
    expected = (prior.log() + second_only).logsumexp(0).item()
    gap = torch.tensor([[float("nan"), 3.0]])
    run.export("model.pt")
    assert run.log_prob(gap).item() == pytest.approx(expected, abs=1e-4)
    assert load_export("model.pt")(gap).item() == pytest.approx(expected, abs=1e-4)

    drawn = run.sample(20000)
    assert torch.allclose(drawn.mean(0).float(), prior @ means, atol=0.1)
    spread = (prior[:, None, None] * (covariances + means[:, :, None] * means[:, None])).sum(0)
    assert torch.allclose((drawn.T @ drawn / len(drawn)).float(), spread, atol=0.4)

    run.write_answers(rows, "posterior.npy")
    assert np.array_equal(np.load("posterior.npy"), run.infer(rows)["posterior"].float().numpy())
