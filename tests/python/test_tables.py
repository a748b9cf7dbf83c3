"""Frames, masks and sparse matrices; mixed columns and inputs against brute force, and through an export."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import sparse, special, stats

import lvzoo

TABLES = Path(__file__).parents[1] / "fixtures" / "tables"
TWO = {"model": "mixture", "components": 2}
CHAIN = {"model": "hmm", "states": 2}


@pytest.fixture
def frame():
    chance = np.random.default_rng(0)
    u = chance.normal(size=120)
    high = u + chance.normal(size=120) > 0
    return pd.DataFrame(
        {
            "y": 6 * high + u + chance.normal(size=120),
            "n": chance.poisson(1 + 5 * high),
            "c": np.where(chance.random(120) < 0.2 + 0.6 * high, "p", chance.choice(["q", "r"], 120)),
            "u": u,
        }
    )


@pytest.mark.parametrize("names", [["2019", "2020"], [2019, 2020], pd.MultiIndex.from_product([["t"], [2019, 2020]])])
def test_names_that_look_like_numbers_stay_names(frame, names):
    run = lvzoo.train(data=frame[["y", "u"]].set_axis(names, axis=1), **TWO)
    assert run.result["train"]["examples"] == 120
    assert [name[-4:] for name in run.tables()["columns"]] == ["2019", "2020"]


def test_polars_reads_as_pandas_does(frame):
    frame.loc[3, "y"], frame.loc[4, "c"] = np.nan, None
    frame["when"] = pd.date_range("2024-01-01", periods=120)
    polars = pl.DataFrame({name: [None if pd.isna(cell) else cell for cell in frame[name]] for name in "yncu"})
    polars = polars.with_columns(when=pl.Series(frame["when"].to_numpy()))
    first, second = (lvzoo.train(data=data, **TWO) for data in (frame, polars))
    assert first.result["data_hash"] == second.result["data_hash"]
    assert first.tables()["columns"] == ["y", "n", "c", "u"]


def test_a_mask_marks_missing_values():
    masked = np.genfromtxt(TABLES / "weather.csv", delimiter=",", skip_header=1, usemask=True, filling_values=-999)
    means = sorted(lvzoo.train(data=masked, **TWO).tables()["means"])
    assert np.allclose(means, [[7.65, 70.4], [17.93, 44.2]], atol=0.06)


def test_sequences_keep_their_last_rows_and_their_names(frame):
    run = lvzoo.train(data=[frame[["y", "u"]][:60], frame[["u", "y"]][60:]], **CHAIN)
    assert torch.equal(run.log_prob([frame[["u", "y"]]]), run.log_prob(frame))
    ending_in_gaps = frame[["y", "u"]].reindex(range(122))
    assert torch.allclose(run.predict(ending_in_gaps)["state"][0], run.predict(frame, steps=3)["state"][2])


def test_arrays_of_classes_are_steps():
    answers = pd.read_csv(TABLES / "answers.csv")
    options = {**CHAIN, "emission": "categorical", "restarts": 1, "epochs": 2}
    by_student = [group[["correct"]].to_numpy() for _, group in answers.groupby("student")]
    listed = lvzoo.train(data=by_student, **options)
    assert (
        listed.result["data_hash"]
        == lvzoo.train(data=answers, sequence_column="student", **options).result["data_hash"]
    )
    assert lvzoo.train(data=answers.to_numpy()[:600] % 2, **options).result["train"]["examples"] == 1


def test_values_score_alike_whatever_their_type(frame):
    booleans = frame[["y", "u"]] > 0
    run = lvzoo.train(data=booleans, emission="categorical", **TWO)
    assert torch.equal(run.log_prob(booleans.values), run.log_prob(booleans))
    mixed = lvzoo.train(data=frame, **TWO)
    assert torch.equal(mixed.log_prob(frame.values), mixed.log_prob(frame))
    tokens = np.arange(60).reshape(12, 5) % 4
    text = lvzoo.train(data=tokens, epochs=2, restarts=1, **CHAIN)
    assert torch.equal(text.log_prob(tokens.astype(float)), text.log_prob(tokens))


def test_a_loader_gives_its_examples(frame):
    x = torch.tensor(frame[["y", "u"]].to_numpy())
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, x[:, 0]), batch_size=32)
    assert lvzoo.train(data=loader, **TWO).result["data_hash"] == lvzoo.train(data=x, **TWO).result["data_hash"]


def test_a_sparse_matrix_holds_counts():
    counts = sparse.csr_array(np.array([[2, 0, 1], [0, 3, 1]] * 10))
    options = {"model": "gaussian-bow", "latent": 1, "epochs": 1}
    as_words = lvzoo.train(data=["0 0 2", "1 1 1 2"] * 10, **options)
    assert lvzoo.train(data=counts, **options).result["data_hash"] == as_words.result["data_hash"]
    with pytest.raises(ValueError, match="TF-IDF"):
        lvzoo.train(data=counts / 4, **TWO)
    with pytest.raises(ValueError, match="reads their order"):
        lvzoo.train(model="pcfg", data=counts)


def test_the_likelihood_is_the_sum_over_paths_of_the_reported_coefficients(frame):
    options = {"inputs": "u", "inputs_affect": ["transitions", "emissions"], "column_types": "n=poisson", **CHAIN}
    run = lvzoo.train(data=frame, **options)
    value = pd.DataFrame(run.result["estimates"]).set_index(["class", "parameter", "column", "level", "input"])["value"]
    rows = frame[:6]

    def linear(state, column, level, u):
        key = (str(state), "coefficient", column, level)
        return value[*key, "(intercept)"] + value[*key, "u"] * u

    def emitted(state, row):
        levels = special.softmax([0, linear(state, "c", "q", row.u), linear(state, "c", "r", row.u)])
        return (
            stats.norm.pdf(row.y, linear(state, "y", "", row.u), value[str(state), "deviation", "y", "", ""])
            * stats.poisson.pmf(row.n, np.exp(linear(state, "n", "", row.u)))
            * levels["pqr".index(row.c)]
        )

    total = 0
    for path in itertools.product((0, 1), repeat=len(rows)):
        chance = value[str(path[0]), "start", "", "", ""]
        for t, row in enumerate(rows.itertuples()):
            chance *= emitted(path[t], row)
            if t + 1 < len(rows):
                chance *= special.softmax([0, linear(path[t], "(transition)", "1", row.u)])[path[t + 1]]
        total += chance
    assert run.log_prob(rows).item() == pytest.approx(np.log(total), abs=1e-3)  # <unk> keeps a little


@pytest.mark.parametrize(
    "options",
    [
        {**TWO, "inputs": "u", "inputs_affect": ["prior", "emissions"]},
        {**CHAIN, "inputs": "u", "inputs_affect": ["transitions", "emissions"], "lags": 2},
        {**CHAIN, "inputs": "u", "covariance": "full"},
        {**TWO},
        {"model": "categorical-vae", "variables": 2, "classes": 3, "epochs": 2},
        {"model": "vae", "latent": 1, "epochs": 2},
    ],
)
def test_an_export_scores_mixed_columns_and_inputs(frame, tmp_path, options, load_export):
    run = lvzoo.train(data=frame, column_types="n=poisson", restarts=1, **options)
    run.export(tmp_path / "model.pt")
    exported = load_export(tmp_path / "model.pt")
    rows = frame[:20]
    x = torch.tensor(rows.assign(c=rows["c"].map(exported.levels[2].index)).to_numpy(dtype=float))
    scores = exported(x.unsqueeze(0) if options["model"] == "hmm" else x)
    assert torch.allclose(scores.double(), run.log_prob(rows), atol=0.01 if "vae" in options["model"] else 1e-8)


def test_weights_are_shares_and_scores_keep_their_rows(frame):
    frame.loc[2, "u"] = np.nan
    run = lvzoo.train(data=frame[["y", "u"]], inputs="u", **TWO)
    shares = run.infer(frame.dropna())["posterior"].mean(0)
    assert [cluster["weight"] for cluster in run.result["clusters"]] == pytest.approx(shares.tolist(), abs=1e-3)
    assert run.log_prob(frame).isnan().nonzero().tolist() == [[2]]


def test_forecasts_have_the_moments_of_the_mixture(frame):
    run = lvzoo.train(data=frame[["y"]], **CHAIN)
    tables = {key: np.array(value) for key, value in run.tables().items()}
    means, variances = tables["means"].ravel(), tables["covariances"].ravel()
    state = run.infer(frame)[0]["marginals"][-1].numpy()
    for step in run.predict(frame, steps=3):
        state = state @ tables["transition"]
        assert step["mean"].item() == pytest.approx(state @ means)
        assert step["variance"].item() == pytest.approx(state @ (variances + means**2) - (state @ means) ** 2)
