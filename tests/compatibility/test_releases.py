"""What was written against a release keeps working. `make test-compatibility` runs this on the installed files."""

import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from surface import surface

CHECKOUT = Path(__file__).resolve().parents[2]
DEPENDENCIES = CHECKOUT / ".env"
RELEASES = sorted((CHECKOUT / "tests/fixtures").glob("release-*"))

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def run(*command, **more):
    done = subprocess.run(command, capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", CHECKOUT / "build", "--prefix", folder)
    return folder


@each_release
def test_each_header_compiles_alone_and_declares_its_names(release, prefix, tmp_path):
    compiler = ["clang++", "-std=c++20", f"-I{prefix}/include"]
    compiler += [f"-isystem{DEPENDENCIES}/{part}" for part in ("include", "include/torch/csrc/api/include")]
    # Parsing LibTorch takes most of the time, so it is done once, for the headers that include it anyway.
    (tmp_path / "libtorch.h").write_text("#include <torch/torch.h>\n")
    run(*compiler, "-c", "-xc++-header", "-fpch-instantiate-templates", tmp_path / "libtorch.h", "-o", tmp_path / "pch")

    def check(line):
        header, *names = line.split()
        source = f"#include <lvzoo/{header}>\n" + "".join(f"using lvzoo::{name};\n" for name in names)
        # With only our own headers in reach, -MG lists each outside one without opening it.
        included = run("clang++", "-nostdinc", f"-I{prefix}/include", "-M", "-MG", "-xc++", "-", input=source)
        precompiled = ["-include-pch", tmp_path / "pch"] if "torch/torch.h" in included else []
        run(*compiler, *precompiled, "-fsyntax-only", "-xc++", "-", input=source)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(check, (release / "headers.txt").read_text().splitlines()))


@each_release
def test_the_examples_build_and_run(release, prefix, tmp_path):
    paths = f"-DCMAKE_PREFIX_PATH={prefix};{DEPENDENCIES}"
    run("cmake", "-S", release / "examples", "-B", tmp_path, "-G", "Ninja", "-DCMAKE_CXX_COMPILER=clang++", paths)
    run("cmake", "--build", tmp_path, "-j", str(os.cpu_count()))

    def output(line):
        return run(*f"./{line}".split(), cwd=tmp_path)

    assert output("train_from_cpp").startswith("test nll 19.")
    compared = output(
        "new_model compare --model noisy-or --inference all --data bars --seeds 1 --epochs 3 --out n --json"
    )
    rows = json.loads(compared)["summary"]
    assert len(rows) >= 13 and all(row["nll_mean"] < 16 for row in rows)
    audited = json.loads(output("new_estimator audit sbn-run --inference self-critical --data digits --json"))
    assert audited["estimators"][0]["guide"]["biased"] is False


@each_release
def test_flags_and_json_keys_still_exist(release, prefix, tmp_path):
    today = surface(prefix / "bin/lvzoo", tmp_path)
    released = json.loads((release / "surface.json").read_text())
    lost = {name: set(items.split()) - set(today[name].split()) for name, items in released.items()}
    assert not {name: items for name, items in lost.items() if items}


@each_release
def test_a_half_finished_comparison_continues_to_the_same_results(release, prefix, tmp_path):
    folder = shutil.copytree(release / "comparison", tmp_path / "comparison")
    finished = {path: path.read_bytes() for path in folder.glob("*/*/result.json")}
    expected = json.loads((release / "comparison-finished.json").read_text())
    assert 0 < len(finished) < len(list(folder.glob("*/*/checkpoint.safetensors"))) < len(expected["runs"])

    found = json.loads(run(prefix / "bin/lvzoo", *expected["command"].split()[1:], cwd=tmp_path))
    assert all(path.read_bytes() == contents for path, contents in finished.items())
    for ours, theirs in zip(found["runs"], expected["runs"], strict=True):
        assert (ours["path"], ours["steps"]) == (theirs["path"], theirs["steps"])
        # Another CPU rounds differently, which can tip a draw.
        assert ours["test"]["nll"] == pytest.approx(theirs["test"]["nll"], abs=0.05)
