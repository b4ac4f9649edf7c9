"""The rows of the benchmark's three tables."""

from collections.abc import Sequence
from dataclasses import dataclass


def amount(value: float, unit: str) -> str:
    if unit == "s" and abs(value) < 1:
        value, unit = value * 1000, "ms"
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{number}x" if unit == "x" else f"{number} {unit}"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


@dataclass
class Ratio:
    """jobexec beside a peer. The ratio is the peer's figure over ours, so more is better."""

    what: str
    ours: float
    peer: str
    theirs: float
    goal: float | None = None
    unit: str = "s"

    HEADINGS = ("Beside the peers", "jobexec", "Peer", "Its figure", "Ratio", "Goal")

    def cells(self) -> list[str]:
        ratio = self.theirs / self.ours
        goal = f"{self.goal:g}x: {verdict(ratio >= self.goal)}" if self.goal else ""
        figures = (amount(self.ours, self.unit), self.peer, amount(self.theirs, self.unit))
        return [self.what, *figures, f"{ratio:.2f}x", goal]


@dataclass
class Bound:
    """A figure of jobexec's alone, and the most that it may be."""

    what: str
    value: float
    limit: float | None = None
    unit: str = "s"

    HEADINGS = ("On its own", "jobexec", "Goal")

    def cells(self) -> list[str]:
        goal = ""
        if self.limit:
            goal = f"at most {amount(self.limit, self.unit)}: {verdict(self.value <= self.limit)}"
        return [self.what, amount(self.value, self.unit), goal]


@dataclass
class Growth:
    """The seconds of one command on a small input, the usual one and one ten times that."""

    what: str
    sizes: Sequence[int]
    seconds: Sequence[float]

    HEADINGS = ("As the input grows", "Sizes", "Small", "Usual", "Ten times", "Last step")

    def cells(self) -> list[str]:
        sizes = " / ".join(f"{size:,}" for size in self.sizes)
        times = [amount(seconds, "s") for seconds in self.seconds]
        return [self.what, sizes, *times, f"{self.seconds[2] / self.seconds[1]:.1f}x"]


Figure = Ratio | Bound | Growth


def tables(figures: Sequence[Figure]) -> str:
    lines = []
    for headings in (Ratio.HEADINGS, Bound.HEADINGS, Growth.HEADINGS):
        rows = [figure.cells() for figure in figures if figure.HEADINGS == headings]
        if rows:
            head = [list(headings), ["---"] * len(headings)]
            lines += [f"| {' | '.join(row)} |" for row in head + rows] + [""]
    return "\n".join(lines)
