import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import lvzoo

CHECKOUT = Path(__file__).resolve().parents[2]


def pytest_collection_modifyitems(items):
    for item in items:
        item.add_marker(pytest.mark.filterwarnings("ignore:the run was still improving", "ignore:posterior collapse"))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def images():
    chance = np.random.default_rng(0)
    return (chance.random((300, 3)) < 0.4).repeat(3, axis=1) ^ (chance.random((300, 9)) < 0.05)


@pytest.fixture(scope="session")
def trained(images):
    return lvzoo.train(model="sbn", layers=3, inference="rloo", data=images, epochs=5)


@pytest.fixture
def load_export():
    return getattr(torch.jit, "load", lambda path: pytest.skip("this PyTorch cannot load TorchScript"))


@pytest.fixture
def program():
    """Runs the C++ program, or the command that LVZOO names."""

    def run(*arguments):
        path = os.environ.get("LVZOO", CHECKOUT / "build/lvzoo")
        return subprocess.run([path, *map(str, arguments)], capture_output=True, text=True)

    return run
