#!/usr/bin/env python3
"""Rewrite the tables and plots of docs/performance.md from the output of `--json`."""

import argparse
import json
import math
import re
from pathlib import Path

from groups import GROUPS, HEADLINE
from results import Rows, geometric_mean, mean, readable, speedup

DOCS = Path(__file__).resolve().parent.parent / "docs"
PEERS = {
    "mpich": "MPICH",
    "openmpi": "Open MPI",
    "ompi-ucx": "Open MPI, UCX",
    "mvapich": "MVAPICH",
    "intel": "Intel MPI",
}
FAR_HOP = 250e-9
Results = dict[str, Rows]  # by group, benchmark or program


def speedups(rows: Rows) -> list[float]:
    return [speedup(medians) for medians in rows.values()]


def cores(medians: dict[str, float]) -> str:
    return ("far" if medians["hop"] > FAR_HOP else "near") if "hop" in medians else ""


def figure(ratio: float) -> str:
    return f"**{ratio:.2f}**" if ratio < 1 else f"{ratio:.2f}"


def table(*lines: list[str]) -> str:
    ruled = [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in ruled)


def group_table(results: Results) -> str:
    means = {title: mean(rows) for title, rows in results.items()}
    overall = geometric_mean(
        [x for title, x in means.items() if title in HEADLINE and title != "startup"]
    )
    lines = [[title, figure(x), f"{GROUPS[title].target or ''}"] for title, x in means.items()]
    headline = "The geometric mean over the groups that have a target, without start-up, is"
    return f"{headline} **{overall:.1f}**.\n\n{table(['Group', 'Speed-up', 'Target'], *lines)}"


def row_table(results: Results) -> str:
    lines = [["Group", "Row", "Cores", "Ferry", "Best peer", "Which", "Speed-up"]]
    for title, rows in results.items():
        for row, medians in rows.items():
            best = min(medians.keys() & PEERS.keys(), key=medians.__getitem__)
            times = [readable(medians[name]).replace("us", "µs") for name in ("ferry", best)]
            ratio = figure(speedup(medians))
            lines.append([title, f"`{row}`", cores(medians), *times, PEERS[best], ratio])
    return table(*lines)


def sweep_table(results: Results) -> str:
    lines = [["Benchmark", "Cores", "Speed-up", "Sizes below 0.95 (bytes: speed-up)"]]
    for name, sizes in results.items():
        for placement in sorted({cores(medians) for medians in sizes.values()}):
            met = {size: medians for size, medians in sizes.items() if cores(medians) == placement}
            short = [f"{size}: {x:.2f}" for size, x in zip(met, speedups(met)) if x < 0.95]
            where = f"{placement}, {len(met)} sizes"
            lines.append([f"`{name}`", where, figure(mean(met)), ", ".join(short)])
    return table(*lines)


def plot(results: Results) -> str:
    """A line of dots for each group: its rows' speed-ups on a log scale, darker towards the last."""
    height = 20 * len(results) + 10

    def across(ratio: float) -> str:
        return f"{240 + 90 * math.log2(min(max(ratio, 0.4), 38)):.0f}"

    marks = [f'<rect width="730" height="{height + 20}" fill="white"/>']
    for ratio in (0.5, 1, 2, 4, 8, 16, 32):
        colour = "black" if ratio == 1 else "#ddd"
        marks.append(f'<path d="M{across(ratio)} 5V{height}" stroke="{colour}"/>')
        marks.append(
            f'<text x="{across(ratio)}" y="{height + 14}" text-anchor="middle">{ratio}x</text>'
        )
    for line, (title, rows) in enumerate(results.items()):
        marks.append(f'<text x="5" y="{20 * line + 19}">{title}</text>')
        for number, ratio in enumerate(speedups(rows), 1):
            fill = f'fill="{"#c33" if ratio < 1 else "#268"}" opacity="{0.25 + 0.7 * number / len(rows):.2f}"'
            marks.append(f'<circle cx="{across(ratio)}" cy="{20 * line + 15}" r="4" {fill}/>')
    size = f'viewBox="0 0 730 {height + 20}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *marks, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compared", type=Path, nargs="+", help="from compare.py")
    parser.add_argument("--swept", type=Path, required=True, help="from sweep.py")
    args = parser.parse_args()
    compared: Results = {}
    for file in args.compared:
        compared |= json.loads(file.read_text())
    swept: Results = json.loads(args.swept.read_text())
    page = (DOCS / "performance.md").read_text()
    parts = {
        "groups": group_table(compared),
        "rows": row_table(compared),
        "sweep": sweep_table(swept),
    }
    for name, text in parts.items():
        page = re.sub(
            rf"(<!-- {name} -->\n).*?(<!-- end -->)", rf"\1{text}\n\2", page, flags=re.DOTALL
        )
    (DOCS / "performance.md").write_text(page)
    (DOCS / "speed-ups.svg").write_text(plot(compared))
    (DOCS / "speed-ups-by-size.svg").write_text(plot(swept))


if __name__ == "__main__":
    main()
