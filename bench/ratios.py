"""Times lvzoo and its peers in three sittings and prints the median ratios: ratios.py DATA [WORKLOAD...]"""

import json
import os
import pathlib
import statistics
import subprocess
import sys
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parent.parent
SCRIPTS = {"with_torch.py": ".env-peers", "with_jax.py": ".env-jax", "with_jax_structures.py": ".env-jax"}
SITTINGS = 3
CONTENDER = 0.6  # of the fastest peer's rate in the first sitting; slower ones are not timed again

# For each example or token: the operations of the matrix products, forward and backward, as if all were dense.
OPERATIONS = {
    "sbn-small": 4 * 640 * (1 + 5),
    "sbn-reinforce": 4 * 156_800 * 2,
    "sbn-rws": 4 * (156_800 + 5 * (156_800 + 4 * 40_000)),
    "sbn-eval": 2 * 156_800 * 1000,
    "vae-iwae": 4 * 156_800 + 6 * 60_000 + 5 * 6 * 206_800,
    "hmm-em": 6 * 45**2,
    "hmm-large": 6 * 512**2,
    "hmm-long": 6 * 8**2,
    "neural-hmm": 6 * 64**2 + 6 * 64 * 128 * 6049 // (32 * 22),  # a batch shares its table of emissions
    "crnnlm": 6 * (2 * 1024 * 384 + 256 * 6049),
}

Row = dict[str, Any]


def measure(command: list[str], environment: str, data: str, cores: list[int]) -> list[Row]:
    """The JSON lines that a command prints when it is held to these cores."""
    prefix = ROOT / environment
    variables = os.environ | {
        "LVZOO_DATA": data,
        "OMP_NUM_THREADS": str(len(cores)),
        "CONDA_PREFIX": str(prefix),
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
    pinned = ["taskset", "-c", ",".join(map(str, cores)), *command]
    output = subprocess.run(pinned, env=variables, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(output, end="", file=sys.stderr)
    return [json.loads(line) for line in output.splitlines()]


def fastest(peers: list[Row], workload: str) -> Row:
    return max((peer for peer in peers if peer["workload"] == workload), key=lambda peer: peer["per_second"])


def summary(ours: list[Row], peers: list[Row]) -> str:
    """One workload's line of the table, from lvzoo's row and the fastest peer's in each sitting."""
    ratios = sorted(own["per_second"] / peer["per_second"] for own, peer in zip(ours, peers))
    rate, peer_rate = (statistics.median(row["per_second"] for row in rows) for rows in (ours, peers))
    operations = OPERATIONS.get(ours[0]["workload"])
    return (
        f"| `{ours[0]['workload']}` | {ours[0]['unit']} | {rate:,.0f} | {statistics.mode(p['peer'] for p in peers)} "
        f"| {peer_rate:,.0f} | {statistics.median(ratios):.2f} | {ratios[0]:.2f}–{ratios[-1]:.2f} "
        f"| {f'{rate * operations / 1e9:.0f}' if operations else ''} |"
    )


def main() -> None:
    data, workloads = sys.argv[1], sys.argv[2:]
    cores = sorted(os.sched_getaffinity(0))
    # Some peers are faster on one core, so each gets its better figure. lvzoo gets only its default.
    entries = {(script, count): workloads for script in SCRIPTS for count in (len(cores), 1)}
    ours, best = [], []
    for sitting in range(SITTINGS):
        ours.append(measure([str(ROOT / "build/lvzoo"), "bench", "--data-dir", data, *workloads], ".env", data, cores))
        timed = {
            (script, count): measure(["python", f"{ROOT}/bench/{script}", *names], SCRIPTS[script], data, cores[:count])
            for (script, count), names in entries.items()
        }
        peers = [row for rows in timed.values() for row in rows]
        best.append([fastest(peers, row["workload"]) for row in ours[-1]])
        if sitting == 0:
            close = lambda row: row["per_second"] >= CONTENDER * fastest(peers, row["workload"])["per_second"]
            names = {key: [f"{r['workload']}:{r['peer']}" for r in rows if close(r)] for key, rows in timed.items()}
            entries = {key: some for key, some in names.items() if some}
    print("| Workload | Per second | lvzoo | Fastest peer | Its rate | Ratio | Range | GFLOP/s |")
    print("|---|---|--:|---|--:|--:|--:|--:|")
    for own_rows, peer_rows in zip(zip(*ours), zip(*best)):
        print(summary(list(own_rows), list(peer_rows)))


if __name__ == "__main__":
    main()
