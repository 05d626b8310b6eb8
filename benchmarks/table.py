"""The rows of a section, as Markdown."""

from dataclasses import dataclass

from benchmarks.bench import Cost

HEADER = "| Work | Time | Peak MiB | Beside | Its time | Ratio |\n|---|--:|--:|---|--:|--:|"


@dataclass(frozen=True)
class Row:
    work: str
    cost: Cost
    beside: str = ""
    floor: float | None = None  # the seconds of what it is beside

    def __str__(self) -> str:
        cost, comparison = self.cost, ["", ""]
        if self.floor:
            ratio = cost.seconds / self.floor
            faster = f" ({1 / ratio:.1f}× as fast)" if 0.1 < ratio < 0.9 else ""
            comparison = [_time(self.floor), f"{ratio:.{2 if ratio >= 0.1 else 3}f}{faster}"]
        memory = f"{cost.mebibytes:,.0f}" if cost.mebibytes else ""
        return f"| {' | '.join([self.work, _time(cost.seconds), memory, self.beside, *comparison])} |"


def _time(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
