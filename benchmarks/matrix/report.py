"""Writes the results as tables and a plot."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import matplotlib.pyplot as plt
from contenders import MODELS
from measure import Figures


@dataclass(frozen=True)
class Row:
    cell: str
    # By contender, for those that could run the cell.
    figures: dict[str, Figures]

    @property
    def best_peer(self) -> str | None:
        peers = [name for name in self.figures if name not in MODELS]
        return max(peers, key=lambda name: self.figures[name].per_second, default=None)

    def ratio(self, model: str) -> float | None:
        if self.best_peer is None or model not in self.figures:
            return None
        return self.figures[model].per_second / self.figures[self.best_peer].per_second


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def summary_row(row: Row) -> list[str]:
    def entry(name: str) -> str:
        ratio = row.ratio(name) if name in MODELS else None
        return f"{row.figures[name].per_second:,.0f}" + (f" ({ratio:.2f}×)" if ratio else "") if name in row.figures else ""

    return [row.cell, *map(entry, MODELS), f"{entry(row.best_peer)} {row.best_peer}" if row.best_peer else ""]


def detail_row(cell: str, name: str, figures: Figures) -> list[str]:
    latencies = (f"{latency:,.0f}" for latency in (figures.p50_us, figures.p99_us, figures.p999_us))
    return [cell, name, f"{figures.per_second:,.0f}", f"{figures.cpu_us:,.2f}", *latencies, f"{figures.server_mib:.0f}"]


def plot(rows: list[Row], path: Path) -> None:
    figure, axes = plt.subplots(figsize=(8, 1.2 + 0.22 * len(rows)), layout="constrained")
    for model, marker in zip(MODELS, "osD^"):
        axes.scatter([row.ratio(model) for row in rows], [row.cell for row in rows], label=model, marker=marker, s=18)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_xlabel("Calls a second, as a multiple of the best peer's")
    axes.margins(y=0.02)
    axes.grid(color="0.9")
    axes.set_axisbelow(True)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=100)


def read(folder: Path) -> list[Row]:
    rows = json.loads((folder / "matrix.json").read_text())
    return [Row(row["cell"], {name: Figures(**figures) for name, figures in row["figures"].items()}) for row in rows]


def write(rows: list[Row], folder: Path) -> None:
    (folder / "matrix.json").write_text(json.dumps([asdict(row) for row in rows]))
    details = [detail_row(row.cell, name, figures) for row in rows for name, figures in row.figures.items()]
    (folder / "matrix.md").write_text(
        table(["Calls a second", *MODELS, "Best peer"], [summary_row(row) for row in rows])
        + "\n"
        + table(["Cell", "Contender", "Calls/s", "CPU µs a call", "p50 µs", "p99 µs", "p99.9 µs", "Server MiB"], details)
    )
    if compared := [row for row in rows if row.ratio(MODELS[0])]:
        plot(sorted(compared, key=lambda row: row.ratio(MODELS[0]) or 0), folder / "matrix.png")
