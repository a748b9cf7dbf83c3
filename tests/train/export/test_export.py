"""Exports made by the command line, loaded by stock PyTorch and compared with `lvzoo infer`."""

import json
import math
import os
import random
import subprocess
import sys
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
import torch
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[3]
LVZOO = os.environ.get("LVZOO", ROOT / "build" / "lvzoo")
WORDS = ["the", "a", "dog", "cat", "saw", "Élan", "ΣΟΦΊΑ", '"""', "</script>"]
WIDTH = 12
LENGTHS = [4, 30, 1, 2, 17, 3, 9]  # no training sentence is longer than 6
SAMPLES = 400
NETS = "--embedding 3 --hidden 4"
RUNS = [
    "sbn exact --layers 4,3",
    "sbn rws --layers 14,8",
    "mixture em --components 3",
    f"rnnlm-mixture exact --components 2 {NETS}",
    "hmm em --states 3",
    f"neural-hmm exact --states 3 {NETS}",
    "factorial-hmm exact --chains 2 --states 3",
    "factorial-hmm rws --chains 13 --states 2 --guide-embedding 3",
    "pcfg em --nonterminals 2 --preterminals 3",
    f"neural-pcfg exact --nonterminals 2 --preterminals 3 {NETS}",
    f"compound-pcfg reparam --latent 3 --nonterminals 2 --preterminals 3 {NETS}",
    "gaussian-bow exact --latent 2",
    f"crnnlm reparam --latent 3 {NETS}",
    "vae iwae:guide=iaf --latent 3 --hidden 4",
    "bernoulli-vae arm --latent 22 --hidden 4",
    "categorical-vae relax --variables 2 --classes 3 --hidden 4",
]

pytestmark = pytest.mark.filterwarnings(r"ignore:.*torch\.jit\.load.*deprecated")


def lvzoo(*arguments: object, lines: list[str] | None = None) -> str:
    command = [str(word) for word in (LVZOO, *arguments)]
    text = "".join(f"{line}\n" for line in lines or [])
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def random_lines(model: str, lengths: list[int]) -> list[str]:
    chance = random.Random(len(lengths))
    if model == "sbn" or model.endswith("vae"):
        return [" ".join(chance.choices("01", k=WIDTH)) for _ in lengths]
    return [" ".join(chance.choices(WORDS, k=length)) for length in lengths]


@dataclass
class Export:
    run: Path

    def __post_init__(self) -> None:
        self.file = self.run.with_suffix(".pt")
        lvzoo("export", self.run, "--out", self.file)

    def load(self) -> Any:
        return torch.jit.load(self.file)

    def native(self, lines: list[str]) -> list[dict[str, Any]]:
        options = ["--data", "-", "--eval-samples", SAMPLES, "--threads", 1]
        answers = lvzoo("infer", self.run, *options, lines=lines)
        return [json.loads(answer) for answer in answers.splitlines()]


def trained(folder: Path, description: str) -> Export:
    model, inference, *options = description.split()
    lines = random_lines(model, [1, 2, 3, 4, 5, 6] * 10)
    options += ["--epochs", "1", "--refit-steps", "5", "--eval-samples", "20", "--threads", "1"]
    options += ["--model", model, "--inference", inference, "--data", "-"]
    lvzoo("train", *options, "--out", folder / "run", lines=lines)
    return Export(folder / "run")


def batch_of(model: Any, lines: list[str]) -> tuple[torch.Tensor, ...]:
    if hasattr(model, "encode"):
        return tuple(model.encode(lines))
    return (torch.tensor([[int(bit) for bit in line.split()] for line in lines]),)


def flattened(values: Any) -> list[float]:
    if not isinstance(values, list):
        return [values]
    return [number for value in values for number in flattened(value)]


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(scope="module", params=RUNS)
def export(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Export:
    return trained(tmp_path_factory.mktemp("export"), request.param)


@torch.no_grad()
def test_scores_and_latents_match_lvzoo(export: Export) -> None:
    model = export.load()
    lines = random_lines(model.model_name, LENGTHS)
    answers = export.native(lines)
    for rows in (slice(2, 3), slice(0, 7)):
        batch = batch_of(model, lines[rows])
        expected = torch.tensor([answer["log_prob"] for answer in answers[rows]])
        if model.exact:
            torch.testing.assert_close(model(*batch), expected, rtol=1e-4, atol=0)
        else:
            # The spread with a quarter of the samples bounds the error of the full estimates.
            rough = torch.stack([model(*batch, samples=SAMPLES // 4) for _ in range(8)])
            assert ((model(*batch, samples=SAMPLES) - expected).abs() < 6 * rough.std(0)).all()
        for latent, answer in zip(model.infer(*batch), answers[rows], strict=True):
            found = latent if latent.is_floating_point() else latent[latent >= 0]
            # A flow's mean is itself estimated, from 256 draws on each side.
            tolerance = 5 * math.sqrt(2 / 256) * max(answer["scale"]) if model.model_name == "vae" else 1e-3
            assert found.flatten().tolist() == pytest.approx(flattened(answer["latent"]), abs=tolerance)


def test_fine_tuning_raises_the_score(export: Export) -> None:
    model = export.load()
    batch = batch_of(model, random_lines(model.model_name, [3, 1, 8]))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    scores = []
    for _ in range(4):
        torch.manual_seed(0)
        optimizer.zero_grad()
        scores.append(model(*batch, samples=10).mean())
        (-scores[-1]).backward()
        optimizer.step()
    assert scores[-1] > scores[0]
    for name, parameter in model.model.named_parameters():
        assert parameter.grad.isfinite().all(), name


@torch.no_grad()
def test_samples_can_be_scored_in_another_type(export: Export) -> None:
    model = export.load().to(torch.float64)
    drawn = model.sample(4, 20)
    scores = model(*drawn) if isinstance(drawn, tuple) else model(drawn)
    assert scores.dtype == torch.float64 and scores.shape == (4,)
    assert scores.isfinite().all()


def test_safetensors_reads_the_same_tensors(export: Export) -> None:
    stored = load_file(export.run / "model.safetensors")
    torch.testing.assert_close(stored, dict(export.load().state_dict()), rtol=0, atol=0)


@pytest.mark.parametrize("tokens", ["word", "char"])
@torch.no_grad()
def test_encode_and_decode_read_text_as_lvzoo_does(tmp_path: Path, tokens: str) -> None:
    export = trained(tmp_path, f"hmm em --states 2 --lowercase --tokens {tokens}")
    model = export.load()
    lines = ["ÉLAN\u00a0Σοφία\u3000THE  Dog", '""" </script>', "the 語 </s>"]
    answers = export.native(lines)
    ids, lengths = model.encode(lines)
    assert lengths.tolist() == [len(answer["words"]) + 1 for answer in answers]
    assert model(ids, lengths).tolist() == pytest.approx([answer["log_prob"] for answer in answers], rel=1e-5)
    assert model(ids).equal(model(ids, lengths))
    separator = " " if tokens == "word" else ""
    decoded = model.decode(ids, lengths)
    assert decoded[:2] == [separator.join(answer["words"]) for answer in answers[:2]]
    assert decoded[2].startswith(f"the{separator}<unk>")


def test_encode_normalizes_as_python_does(tmp_path: Path) -> None:
    # Letters and marks that compose, reorder, block each other or must come apart.
    pool = "aeoA\u00ea\u1ead\u212b\u0301\u0302\u0323\u031b\u0316\u0344"
    pool += "\u0958\u093c\u0628\u0651\u064e\u1100\u1161\u11a8\uac00"
    chance = random.Random(0)
    lines = ["".join(chance.choices(pool, k=chance.randint(1, 6))) for _ in range(2000)]
    normal = [unicodedata.normalize("NFC", line) for line in lines]
    (tmp_path / "lines.txt").write_text("\n".join(normal), encoding="utf-8")
    flags = "--model mixture --components 1 --data-kind text --tokens char --holdout 0".split()
    lvzoo("train", *flags, "--data", tmp_path / "lines.txt", "--out", tmp_path / "run")
    model = Export(tmp_path / "run").load()
    assert lines != normal and model.decode(*model.encode(lines)) == normal


def test_imported_zeros_give_finite_gradients(tmp_path: Path) -> None:
    tables = {
        "model": "hmm",
        "vocabulary": ["0", "1"],
        "eos": None,
        "start": [1, 0],
        "transition": [[0.5, 0.5], [0, 1]],
        "emission": [[1, 0], [0, 1]],
    }
    (tmp_path / "tables.json").write_text(json.dumps(tables))
    lvzoo("import", tmp_path / "tables.json", "--out", tmp_path / "run")
    model = Export(tmp_path / "run").load()
    scores = model(*model.encode(["0 0 1", "1 0"]))
    assert scores.exp().tolist() == pytest.approx([0.25, 0])
    scores[0].backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_the_example_prints_scored_samples(tmp_path: Path) -> None:
    example = ROOT / "examples" / "load_export" / "load.py"
    export = trained(tmp_path, "hmm em --states 2")
    printed = subprocess.check_output([sys.executable, example, export.file], encoding="utf-8")
    scores, lines = zip(*(row.split("\t") for row in printed.splitlines()), strict=True)
    model = export.load()
    assert len(lines) == 5
    assert [float(score) for score in scores] == pytest.approx(model(*model.encode(lines)).tolist(), abs=1e-3)
