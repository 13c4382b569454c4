#!/usr/bin/env python3
"""Measure how Ferry's time and memory grow from a usual size to ten times that.

Memory is the peak of the ranks and their launcher together, with shared pages counted once.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from compare import build, measure, samples_in
from groups import FURTHER, Group
from libraries import Library, ferry, output_of
from results import Sample, like_for_like, readable

# Two cores do the work of all ranks, and n ranks have n * n pairs.
IN_RANKS = {"launch": 10, "allreduce:1": 10, "alltoall:16": 100, "exchange:512": 100}
HEADINGS = ["Usual job", "Work", "Time", "Tenfold", "Growth", "Memory", "Tenfold", "Growth"]
Growth = dict[str, list[float]]  # "work", "seconds" and "bytes" at both sizes


def cases(scale: int) -> dict[str, tuple[int, list[Group]]]:
    """For each title, how much more work the second job is, and the two jobs."""
    found = {}
    for row, work in IN_RANKS.items():
        rows = {n: f"launch:{n}" if row == "launch" else row for n in (16, 160)}
        jobs = [Group(0, each, ranks, "crowded") for ranks, each in rows.items()]
        found[f"`{row}`, 16 ranks"] = work, jobs
    for row in FURTHER["growth"].rows.split()[::2]:
        name, usual = row.split(":")
        jobs = [Group(0, f"{name}:{int(usual) * scale * times}") for times in (1, 10)]
        found[f"`{jobs[0].rows}`"] = 10, jobs
    return found


def run(library: Library, job: Group, folder: Path) -> tuple[Sample, float]:
    """The time and the bytes of a job that has one row."""
    starts = job.rows.startswith("launch:")
    command = library.job(job.ranks, folder / library.name, *[job.rows] * (not starts), "memory:0")
    out = output_of(library, job.mode, command, folder)
    times = measure(library, job, [job.rows], folder) if starts else samples_in(out, [job.rows])
    if not (out and times):
        sys.exit(f"{job.rows} failed on {job.ranks} ranks")
    return times[job.rows], float(out.split("bytes ")[1].split()[0])


def grow(library: Library, jobs: list[Group], rounds: int, folder: Path) -> Growth:
    times, sizes = defaultdict(list), defaultdict(list)
    for which, job in [*zip(("usual", "tenfold"), jobs)] * rounds:
        sample, size = run(library, job, folder)
        times[which].append(sample)
        sizes[which].append(size)
    medians = like_for_like(times)
    return {
        "seconds": [medians[which] for which in times],
        "bytes": [statistics.median(each) for each in sizes.values()],
    }


def cells(title: str, growth: Growth) -> list[str]:
    (time, longer), (size, larger) = growth["seconds"], growth["bytes"]
    times = [readable(time), readable(longer), f"{longer / time:.1f}x"]
    sizes = [f"{size / 1e6:.1f} MB", f"{larger / 1e6:.1f} MB", f"{larger / size:.1f}x"]
    return [title, f"{growth['work'][1]:.0f}x", *times, *sizes]


def show(line: list[str]) -> None:
    print(f"{line[0]:28}" + "".join(f"{cell:>11}" for cell in line[1:]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=int, default=1, help="multiply the sizes, but for ranks")
    parser.add_argument("--json", type=Path, help="also write the medians here")
    args = parser.parse_args()
    library, chosen, results = ferry(args.prefix), cases(args.scale), {}
    with tempfile.TemporaryDirectory() as temporary:
        groups = [Group(0, "memory:0"), *(jobs[0] for _, jobs in chosen.values())]
        build(library, groups, Path(temporary))
        show(HEADINGS)
        for title, (work, jobs) in chosen.items():
            results[title] = {
                "work": [1.0, work],
                **grow(library, jobs, args.rounds, Path(temporary)),
            }
            show(cells(title, results[title]))
    if args.json:
        args.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
