"""From the samples of a row to its medians and its speed-up."""

import statistics
from dataclasses import dataclass

# Median seconds by row and by library, with the hop that they met as "hop".
Rows = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Sample:
    """One round's time for a row, and the hop just before and after it."""

    seconds: float
    hops: tuple[float, ...] = (1.0,)

    def met(self, hop: float) -> bool:
        return all(0.6 < each / hop < 1.6 for each in self.hops)


def like_for_like(samples: dict[str, list[Sample]], hop: float = 0) -> dict[str, float]:
    """Each library's median over the rounds that met this hop, or else the usual one."""
    hops = [each for rounds in samples.values() for sample in rounds for each in sample.hops]
    hop = hop or statistics.median_high(hops or [1.0])
    medians = {"hop": hop} if hop < 1 else {}
    for name, rounds in samples.items():
        alike = [sample for sample in rounds if sample.met(hop)]
        medians[name] = statistics.median(sample.seconds for sample in alike or rounds)
    return medians


def readable(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "us")]
    scale, unit = next((each for each in units if seconds >= each[0]), (1e-9, "ns"))
    return f"{seconds / scale:.4g} {unit}"


def speedup(medians: dict[str, float], subject: str = "ferry") -> float:
    """Best peer's time over the subject's; 0 where either has no result."""
    others = [seconds for name, seconds in medians.items() if name not in (subject, "hop")]
    return min(others) / medians[subject] if others and subject in medians else 0.0


def mean(rows: Rows, subject: str = "ferry") -> float:
    return geometric_mean([speedup(medians, subject) for medians in rows.values()])


def geometric_mean(ratios: list[float]) -> float:
    return statistics.geometric_mean(ratios) if all(ratios) else 0.0


def print_heading(title: str, names: list[str]) -> None:
    print(f"{title:28}" + "".join(f"{name:>11}" for name in ["hop", *names]) + f"{'speed-up':>10}")


def print_rows(rows: Rows, names: list[str], subject: str = "ferry") -> None:
    for row, medians in rows.items():
        cells = "".join(f"{readable(medians.get(name)):>11}" for name in ["hop", *names])
        print(f"  {row:26}{cells}{speedup(medians, subject):9.2f}x", flush=True)
