"""The examples of a model, an encoder and a loop of one's own."""

import gzip
import runpy
import sys
from pathlib import Path

import pytest
import torch
from conftest import CHECKOUT


def run_example(name):
    path = CHECKOUT / "examples" / name
    assert len(path.read_text().splitlines()) < 80
    return runpy.run_path(path)


def test_the_convolutional_vae_beats_independent_pixels():
    score = run_example("conv_vae.py")["run"].result["test"]
    assert score["nll"] < score["baseline_nll"] - 5


def test_the_plain_loop_learns_and_its_audit_finds_the_bias(capsys):
    assert run_example("own_loop.py")["loss"] < 12
    verdicts = [line.split()[-1] for line in capsys.readouterr().out.splitlines() if " guide  " in line]
    assert verdicts == ["found", "found", "biased"]


@pytest.mark.filterwarnings("ignore")
def test_the_comparison_ranks_every_entry(capsys):
    example = run_example("compare_own_model.py")
    table = capsys.readouterr().out
    assert all(entry in table for entry in example["entries"])


def test_m2_classifies_noisy_patterns(monkeypatch, capsys):
    torch.manual_seed(0)
    patterns = torch.rand(10, 784) < 0.3
    for name, count in [("train", 600), ("t10k", 100)]:
        labels = torch.arange(count) % 10
        images = 255 * (patterns[labels] ^ (torch.rand(count, 784) < 0.1))
        for file, header, values in [("images-idx3", 16, images), ("labels-idx1", 8, labels)]:
            Path(f"{name}-{file}-ubyte.gz").write_bytes(gzip.compress(bytes(header) + bytes(values.flatten().tolist())))
    monkeypatch.setattr(sys, "argv", ["m2.py", ".", "10"])
    run_example("m2.py")
    assert float(capsys.readouterr().out.split()[-1]) > 0.9
