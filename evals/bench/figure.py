"""A benchmark's table, and its lines."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    ratio: float
    at_least: float | None = None
    at_most: float | None = None

    def __str__(self) -> str:
        bounds = {"≥": self.at_least, "≤": self.at_most}
        target = ", ".join(f"{sign} {bound:g}" for sign, bound in bounds.items() if bound)
        is_met = (self.at_least or 0) <= self.ratio <= (self.at_most or self.ratio)
        ratio = f"{self.ratio:.{3 if self.ratio < 0.1 else 2 if self.ratio < 10 else 1}f}"
        return f"| {self.what} | {self.measured} | {ratio if is_met else f'**{ratio}**, missed'} | {target} |"


def print_table(parts: Iterable[Iterable[Figure]]) -> None:
    """Print each figure as soon as it is measured."""
    print("| What | Measured | Ratio | Target |\n| --- | --- | --- | --- |")
    for part in parts:
        for figure in part:
            print(figure, flush=True)
