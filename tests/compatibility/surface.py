"""The flags and JSON keys of an lvzoo program. Run on a release, it prints that release's surface.json."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

COMMANDS = "compare train resume eval infer sample audit export import list bench".split()
QUICK = "--epochs 1 --eval-samples 5 --batch-size 200"

# Run in order, in one folder. Between them they reach every key of every document.
CALLS = {
    "train bits": f"train --model sbn --layers 3 --inference rws --data bars --audit --gaps {QUICK} --out sbn",
    "train without validation": f"train --model mixture --inference em --data words.txt {QUICK} --out mixture",
    "train chains": f"train --model hmm --states 3 --inference rws --data sentences {QUICK} --out hmm",
    "train trees": f"train --model pcfg --inference em --data sentences {QUICK} --out pcfg",
    "train Gaussians": f"train --model gaussian-bow --latent 3 --inference iwae --data sentences {QUICK} --out bow",
    "resume": "resume sbn --epochs 2",
    "compare": f"compare --model sbn --layers 3 --inference rws,nvil --seeds 2 --lr-grid 0.01 --data bars {QUICK} "
    "--out compared",
    "eval": "eval sbn --data bars --evaluator importance --gaps",
    "eval --bracket": "eval sbn --bracket 4 --ais-steps 3",
    "infer bits": "infer sbn --data bars",
    "infer a category": "infer mixture --data words.txt",
    "infer chains": "infer hmm --data words.txt",
    "infer trees": "infer pcfg --data words.txt",
    "infer Gaussians": "infer bow --data words.txt",
    "sample": "sample sbn",
    "sample --out": "sample sbn --out samples.png",
    "audit": "audit sbn --inference nvil --data bars --repeats 8 --warm-up 2",
    "export": "export hmm --format tables --out hmm.json",
    "import": "import hmm.json --out imported",
    "list": "list",
}
FILES = "sbn/config.json sbn/metrics.jsonl hmm/vocabulary.json hmm.json compared/comparison.json".split()


def keys(value, path=""):
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in {f"{path}/{key}"} | keys(item, f"{path}/{key}")}
    return set().union(*(keys(item, f"{path}/*") for item in value)) if isinstance(value, list) else set()


def first_document(text):
    return json.JSONDecoder().raw_decode(text)[0]


def surface(program, folder):
    def output(line):
        return subprocess.run([program, *line.split()], cwd=folder, check=True, capture_output=True, text=True).stdout

    (folder / "words.txt").write_text("the cat sleeps\nthe dog sleeps\n")
    found = {f"{name} --help": re.findall(r"^ +(--[a-z-]+)", output(f"{name} --help"), re.M) for name in COMMANDS}
    found |= {name: keys(first_document(output(f"{line} --json"))) for name, line in CALLS.items()}
    found |= {name: keys(first_document((folder / name).read_text())) for name in FILES}
    found["results.csv"] = (folder / "compared/results.csv").read_text().splitlines()[0].split(",")
    listing = json.loads(output("list --json"))
    found["pairs"] = [f"{pair['model']}:{pair['inference']}" for pair in listing["pairs"] if pair["supported"]]
    return {name: " ".join(sorted(set(items))) for name, items in found.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(surface(Path(sys.argv[1]).resolve(), Path(scratch)), indent=1))
