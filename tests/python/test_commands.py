"""The package against the command line, and on each kind of data in memory."""

import gc
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import lvzoo

SBN = {"model": "sbn", "layers": [3, 2], "inference": "rws", "epochs": 2, "threads": 1}
SBN_FLAGS = "--model sbn --layers 3,2 --inference rws --epochs 2 --threads 1".split()


def weights(run):
    return Path(run, "model.safetensors").read_bytes()


def test_every_form_of_an_array_trains_as_its_file_does(images, program):
    np.save("images.npy", images)
    assert program("train", *SBN_FLAGS, "--data", "images.npy", "--out", "run").returncode == 0
    forms = [
        images,
        np.asfortranarray(images.astype("f4")),
        images.reshape(-1, 3, 3),
        list(images),
        images.astype(int).tolist(),
        torch.tensor(images).bfloat16().requires_grad_(),
        pd.DataFrame(images),
        pd.DataFrame(images * 1, index=range(7, 307)),
        Path("images.npy"),
    ]
    for data in forms:
        assert weights(lvzoo.train(data=data, **SBN)) == weights("run")


def test_every_form_of_text_trains_as_its_file_does(program):
    lines = ["1 2", "2 1 1", "3 1 2 2"] * 4
    Path("lines.txt").write_text("\n".join(lines))
    assert (
        program(
            *"train --model hmm --states 2 --inference em --threads 1 --data lines.txt --out run".split()
        ).returncode
        == 0
    )
    tokens = [line.split() for line in lines]
    arrays = [np.array(each, dtype=int) for each in tokens]
    for data in [
        lines,
        tuple(lines),
        iter(lines),
        np.array(lines),
        pd.Series(lines),
        pd.DataFrame({"text": lines}),
        tokens,
        arrays,
    ]:
        assert weights(lvzoo.train(model="hmm", states=2, inference="em", threads=1, data=data)) == weights("run")


def test_text_stays_text():
    lines = ['{"text": "x"} a,b', 'line\nbreak "quoted', "NA é 語"]
    for data in (lines, pd.DataFrame({"text": lines, "label": [1, 2, 1]})):
        run = lvzoo.train(model="mixture", components=2, inference="em", data=data)
        assert run.infer(data)["words"] == [line.split() for line in lines]


def test_a_run_has_no_place_until_it_is_saved_and_is_then_the_command_lines(images, program):
    run = lvzoo.train(data=images, **SBN)
    temporary = os.fspath(run)
    assert run.path is None and not os.listdir()
    run.save("run")
    assert run.path == Path("run").absolute() and not os.path.exists(temporary)

    np.save("images.npy", images)
    assert json.loads(program("eval", "run", "--data", "images.npy", "--json").stdout) == run.eval(images)
    printed = [json.loads(line) for line in program("infer", "run", "--data", "images.npy").stdout.splitlines()]
    assert run.log_prob(images).tolist() == [each["log_prob"] for each in printed]
    answers = lvzoo.load("run").infer(images)
    assert answers["latent"].tolist() == [sum(each["latent"], []) for each in printed]
    assert answers["marginals"].shape == (300, 5) and answers[0]["log_prob_kind"] == "exact"
    assert run.sample(4).tolist() == json.loads(program("sample", "run", "--count", 4, "--json").stdout)["samples"]

    assert "was data in memory" in program("resume", "run", "--epochs", 4).stderr
    assert program("resume", "run", "--epochs", 4, "--data", "images.npy").returncode == 0
    lvzoo.resume("run", epochs=5, data=images)
    assert weights("run") == weights(lvzoo.train(data=images, **SBN).resume(epochs=5))

    with pytest.raises(ValueError, match="exists"):
        lvzoo.train(data=images, **SBN).save("run")
    unsaved = os.fspath(lvzoo.train(data=images, init=run, inference="exact", epochs=0))
    gc.collect()
    assert not os.path.exists(unsaved)


@pytest.mark.filterwarnings(r"ignore:.*torch\.jit\.load.*deprecated")
def test_tables_go_in_and_out_and_an_export_loads(load_export):
    run = lvzoo.import_tables(
        {"model": "hmm", "vocabulary": ["0", "1"], "eos": None, "start": np.array([0.6, 0.4]),
         "transition": torch.tensor([[0.75, 0.25], [0.5, 0.5]]), "emission": [[0.9, 0.1], [0.2, 0.8]]}
    )  # fmt: skip
    assert run.log_prob(["0"]).exp().item() == pytest.approx(0.62)
    assert run.tables()["start"] == pytest.approx([0.6, 0.4])
    assert [path.tolist() for path in run.infer(["0 1", "1"], log_prob=False)["latent"]] == [[0, 1], [1]]
    run.export("hmm.pt")
    model = load_export("hmm.pt")
    assert model(*model.encode(["0"])).exp().item() == pytest.approx(0.62)
    assert all(isinstance(line, str) for line in run.sample(2, max_length=5))


def test_a_comparison_varies_data_in_memory_and_shows_its_report(images):
    found = lvzoo.compare(
        model="mixture",
        inference=["em"],
        seeds=2,
        epochs=3,
        vary={"data": [images, images[:, :6]], "components": [1, 4]},
    )
    assert [row["varied"]["components"] for row in found.summary] == ["4", "1", "4", "1"]
    assert "best" in str(found) and "srcdoc" in found._repr_html_()
    assert found.runs[0].result["valid"] == found.result["runs"][0]["valid"]
    found.save("grid")
    assert lvzoo.report("grid").summary == found.summary


def test_list_and_config(images):
    assert {"model": "sbn", "inference": "exact", "supported": True, "reason": None} in lvzoo.list()["pairs"]
    assert {"model": "sbn", "inference": "exact", "supported": True, "reason": None} not in lvzoo.list(layers=99)[
        "pairs"
    ]
    Path("run.toml").write_text('model = "sbn"\nlayers = [3, 2]\ninference = "rws"\nepochs = 9\nthreads = 1\n')
    assert weights(lvzoo.train(config="run.toml", data=images, epochs=2)) == weights(lvzoo.train(data=images, **SBN))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"data": np.array([[0, 1], [1, -3]])}, "<data>:2: the value -3 is out of range"),
        ({"data": [[0, 1], [1]]}, "<data>:2: the example has the shape"),
        ({"data": ["some words", "and more"]}, "this is text"),
        ({"data": []}, "empty"),
        ({"data": 7}, "must be a path, an array"),
        ({"data": "absent.csv"}, "absent.csv: cannot open it"),
        ({"epocs": 3}, "did you mean '--epochs'"),
        ({"lr": -1}, "--lr must be"),
        ({"inference": "reparam"}, "reparam cannot train sbn"),
    ],
)
def test_bad_input_is_a_value_error_with_the_command_lines_message(images, change, message):
    with pytest.raises(ValueError, match=message):
        lvzoo.train(**{"data": images, **SBN, **change})


def test_a_mistyped_keyword_of_a_method_is_refused(trained, images):
    with pytest.raises(ValueError, match="did you mean '--eval-samples'"):
        trained.log_prob(images, eval_sample=5)


def test_a_run_with_no_out_touches_no_disk(images, monkeypatch):
    monkeypatch.setattr("tempfile.mkdtemp", lambda **_: pytest.fail("a temporary folder was made"))
    run = lvzoo.train(data=images, **SBN).resume(epochs=3)
    assert run.result["epochs"] == len(run.metrics) == 3 and "srcdoc" in run._repr_html_()
    assert run.infer(images)["log_prob"].equal(run.log_prob(images)) and run.sample(2).shape == (2, 9)
    assert "nvil" in str(lvzoo.audit(run, inference="nvil", data=images, repeats=8, warm_up=2))
    assert not os.listdir()
    assert lvzoo.load(run.save("run").path).result == run.result


def test_a_frame_keeps_its_names_and_types():
    # As CSV, the first row of this frame could pass for data, and the large keys for one number.
    keys = np.repeat([2**60, 2**60 + 1], 4)
    frame = pd.DataFrame({"1": [1.5, 2, None, 4] * 2, "2": pd.array([1, None, 3, 4] * 2, dtype="Int64"), "key": keys})
    hmm = {"model": "hmm", "emission": "gaussian", "covariance": "diagonal", "states": 1, "inference": "em"}
    run = lvzoo.train(data=frame, sequence_column="key", **hmm)
    assert run.tables()["columns"] == ["1", "2"] and run.tables()["means"] == [pytest.approx([2.5, 8 / 3])]
    assert run.infer(frame)["sequence"] == [str(2**60), str(2**60 + 1)]
    with pytest.raises(ValueError, match='<data>:2: "x" in the column "1" is not a number'):
        run.log_prob(frame.assign(**{"1": ["1", "x"] * 4}))
