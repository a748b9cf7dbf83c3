"""Times whole jobs in three sittings and prints the median ratios: job_ratios.py DATA [JOB...]"""

import json
import os
import pathlib
import statistics
import subprocess
import sys
from typing import Any

HERE = pathlib.Path(__file__).resolve().parent
SITTINGS = int(os.environ.get("LVZOO_SITTINGS", "3"))
CONTENDER = 1.7  # times the quickest peer's seconds in the first sitting; slower ones are not timed again
AT_DEFAULTS = "scikit-learn-defaults"  # it stops far from convergence, so it gets rows of its own

# Each program's environment and script.
PROGRAMS = {
    "lvzoo": (".env-python", "by_lvzoo.py"),
    "scikit-learn": (".env-peers", "by_numpy.py"),
    AT_DEFAULTS: (".env-peers", "by_numpy.py"),
    "hmmlearn": (".env-peers", "by_numpy.py"),
    "StepMix": (".env-peers", "by_numpy.py"),
    "poLCA": (".env-peers", "by_polca.R"),
    "dynamax": (".env-jax", "by_dynamax.py"),
    "JAX": (".env-jax", "by_jax.py"),
}
PEERS = {
    "mixture": ["scikit-learn"],
    "label": ["scikit-learn"],
    "gaussian-hmm": ["hmmlearn", "dynamax"],
    "categorical-hmm": ["hmmlearn", "dynamax"],
    "latent-classes": ["StepMix", "poLCA"],
    "compare": ["JAX"],
}

Row = dict[str, Any]


def measure(job: str, program: str, cores: list[int]) -> Row:
    environment, script = PROGRAMS[program]
    interpreter = HERE.parents[1] / environment / "bin" / ("Rscript" if script.endswith(".R") else "python")
    command = ["taskset", "-c", ",".join(map(str, cores)), str(interpreter), str(HERE / script), job, program]
    variables = os.environ | {"OMP_NUM_THREADS": str(len(cores)), "PYTHONWARNINGS": "ignore"}
    output = subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(output, end="", file=sys.stderr)
    return dict(json.loads(output.splitlines()[-1]))


def summary(ours: list[Row], peers: list[Row]) -> str:
    ratios = sorted(peer["seconds"] / own["seconds"] for own, peer in zip(ours, peers))
    own, peer = (
        {key: statistics.median(row[key] for row in rows) for key in ("seconds", "log_likelihood", "megabytes")}
        for rows in (ours, peers)
    )
    return (
        f"| `{ours[0]['job']}` | {own['seconds']:.3g} | {statistics.mode(row['program'] for row in peers)} "
        f"| {peer['seconds']:.3g} | {statistics.median(ratios):.2f} | {ratios[0]:.2f}–{ratios[-1]:.2f} "
        f"| {own['log_likelihood'] - peer['log_likelihood']:+.2g} | {own['megabytes']:.0f} | {peer['megabytes']:.0f} |"
    )


def lines_of(job: str, kind: str) -> list[str]:
    cores = sorted(os.sched_getaffinity(0))
    # Some peers are quicker on one core, so each gets its better figure. JAX's long jobs use every core.
    entries = [
        (peer, cores[:count]) for peer in PEERS[kind] for count in {len(cores), len(cores) if peer == "JAX" else 1}
    ]
    ours, quickest, at_defaults = [], [], []
    for _ in range(SITTINGS):
        ours.append(measure(job, "lvzoo", cores))
        timed = sorted(((measure(job, *entry), entry) for entry in entries), key=lambda pair: pair[0]["seconds"])
        quickest.append(timed[0][0])
        entries = [entry for row, entry in timed if row["seconds"] <= CONTENDER * quickest[-1]["seconds"]]
        if kind == "mixture":
            at_defaults.append(measure(job, AT_DEFAULTS, entries[0][1]))
    return [summary(ours, peers) for peers in (quickest, at_defaults) if peers]


def main() -> None:
    os.environ["LVZOO_DATA"] = sys.argv[1]
    from jobs import JOBS

    lines = [line for name, job in JOBS.items() if name in (sys.argv[2:] or JOBS) for line in lines_of(name, job.kind)]
    print("| Job | Seconds | Peer | Its seconds | Ratio | Range | Gain in log-likelihood | MB | Its MB |")
    print("|---|--:|---|--:|--:|--:|--:|--:|--:|", *lines, sep="\n")


if __name__ == "__main__":
    main()
