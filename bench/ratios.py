"""Times lvzoo and its peers in one sitting and prints the ratios: ratios.py DATA [WORKLOAD...]"""

import json
import os
import pathlib
import subprocess
import sys
from typing import Any

ROOT = pathlib.Path(__file__).resolve().parent.parent


def measure(command: list[str], environment: str, data: str, cores: list[int]) -> list[dict[str, Any]]:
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


def main() -> None:
    data, workloads = sys.argv[1], sys.argv[2:]
    cores = sorted(os.sched_getaffinity(0))
    ours = measure([str(ROOT / "build/lvzoo"), "bench", "--data-dir", data, *workloads], ".env", data, cores)
    # Some peers are faster on one core, so each gets its better figure. lvzoo gets only its default.
    peers = [
        row
        for script, environment in [("with_torch.py", ".env-peers"), ("with_jax.py", ".env-jax")]
        for allowed in (cores, cores[:1])
        for row in measure(["python", str(ROOT / "bench" / script), *workloads], environment, data, allowed)
    ]
    print("| Workload | Per second | lvzoo | Fastest peer | Its rate | Ratio |\n|---|---|--:|---|--:|--:|")
    for row in ours:
        best = max((peer for peer in peers if peer["workload"] == row["workload"]), key=lambda peer: peer["per_second"])
        print(
            f"| `{row['workload']}` | {row['unit']} | {row['per_second']:,.0f} | {best['peer']} "
            f"| {best['per_second']:,.0f} | {row['per_second'] / best['per_second']:.2f} |"
        )


if __name__ == "__main__":
    main()
