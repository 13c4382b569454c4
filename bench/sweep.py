#!/usr/bin/env python3
"""Run the prebuilt OSU and IMB benchmarks at every power of two up to 64 MiB, on two ranks.

The binaries are MVAPICH's and Intel's, so the peers are those that have the MPICH ABI. Unlike
the workloads of compare.py, these programs send the same untouched buffers again and again.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from compare import mean, readable, speedup
from libraries import CACHE, PEERS, Library, by_usual_name, ferry, install, output_of

OSU = CACHE / "mvapich/libexec/osu-micro-benchmarks/mpi"
IMB = CACHE / "impi/bin/IMB-MPI1"
# The exponents of the first and last size, and the iterations, of each job.
BANDS = [(0, 13, 5000), (14, 19, 200), (20, 26, 6)]
# The column that has the result, which is microseconds unless it is a bandwidth.
BENCHMARKS = {
    "osu_latency": 1,
    "osu_bw": 1,
    "osu_allreduce": 1,
    "osu_bcast": 1,
    "osu_alltoall": 1,
    "PingPong": 2,
    "Sendrecv": 3,
    "Allreduce": 3,
    "Bcast": 3,
    "Alltoall": 3,
}


def command(name: str, low: int, high: int, iterations: int) -> list[str | Path]:
    if not name.startswith("osu_"):
        lengths = ["-msglog", f"{low}:{high}", *["-zero_size", "off"] * (low > 0)]
        return [IMB, name, *lengths, "-iter", str(iterations), "-iter_policy", "off"]
    smallest = max(1 << low, 4) if name == "osu_allreduce" else 1 << low
    if name == "osu_bw":  # each of its iterations sends a window of messages
        iterations = max(2, iterations // 20)
    window = ["-W", "8"] * (name == "osu_bw" and low >= 20)
    counts = ["-i", str(iterations), "-x", str(max(2, iterations // 10))]
    return [next(OSU.rglob(name)), "-m", f"{smallest}:{1 << high}", *counts, *window]


def measure(library: Library, name: str, folder: Path) -> dict[int, float]:
    """Seconds per message or call, by size."""
    # OSU's binaries have a search path of their own.
    choice = [*by_usual_name(library, folder), f"LD_PRELOAD={library.prefix / library.file}"]
    times = {}
    for band in BANDS:
        job = library.job(2, *choice, *command(name, *band))
        for line in output_of(library, "shm", job, folder).splitlines():
            if re.match(r"\s*\d+\s+[\d.]+", line):
                size, value = int(line.split()[0]), float(line.split()[BENCHMARKS[name]])
                times[size] = 1e-6 * (size / value if name == "osu_bw" else max(value, 0.005))
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--benchmarks", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, help="also write the medians here")
    args = parser.parse_args()
    libraries = [peer for peer in PEERS if "openmpi" not in peer.package]
    for peer in libraries:
        install(peer)
    libraries.append(ferry(args.prefix))
    results = {}
    with tempfile.TemporaryDirectory() as temporary:
        for name in args.benchmarks:
            samples: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
            for library in libraries * args.rounds:
                for size, seconds in measure(library, name, Path(temporary)).items():
                    samples[size][library.name].append(seconds)
            results[name] = {
                size: {who: statistics.median(rounds) for who, rounds in samples[size].items()}
                for size in sorted(samples)
            }
            print(f"{name:14}" + "".join(f"{library.name:>11}" for library in libraries))
            for size, medians in results[name].items():
                cells = "".join(f"{readable(medians.get(each.name)):>11}" for each in libraries)
                print(f"{size:14}{cells}{speedup(medians, 'ferry'):9.2f}x")
            overall = mean([speedup(medians, "ferry") for medians in results[name].values()])
            print(f"{name}: {overall:.2f}x\n", flush=True)
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
