#!/usr/bin/python3
"""Times every cell on each thread model and each peer, on loopback, and writes matrix.md, .json and .png.

The contenders take turns, and each one's figures are those of its median round. See docs/benchmarking.md.
"""

import argparse
import re
import resource
import sys
import tempfile
from pathlib import Path

import report
from cells import CELLS, Cell
from contenders import MODELS, Contender, Files, Ours, Peer
from measure import Bench, Failed, Figures


def run_cell(bench: Bench, cell: Cell, contenders: list[Contender], rounds: int) -> report.Row:
    runs: dict[Contender, list[Figures]] = {contender: [] for contender in contenders}
    for _ in range(rounds):
        for contender in list(runs):
            try:
                runs[contender].append(bench.measure(contender, cell))
            except Failed as failure:
                del runs[contender]
                if not failure.unsupported:
                    print(f"{cell.name} failed on {contender.name}: {failure}", file=sys.stderr)
    by_rate = {contender.name: sorted(figures, key=lambda run: run.per_second) for contender, figures in runs.items()}
    return report.Row(cell.name, {name: figures[rounds // 2] for name, figures in by_rate.items()})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder of optimised programs")
    parser.add_argument("--only", default="", metavar="PATTERN", help="runs the cells whose names match")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--peer", action="append", default=[], metavar="NAME=PREFIX", help="has PREFIXserver and PREFIXclient")
    parser.add_argument("--seconds", type=float, default=1, help="of each run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--update", action="store_true", help="keeps the last run's figures for the other cells")
    parser.add_argument("--out", type=Path, help="the folder to write to; by default the one above the programs")
    options = parser.parse_args()

    programs = options.programs.resolve()
    contenders: list[Contender] = [Ours(model, programs) for model in options.models]
    for name, _, prefix in (peer.partition("=") for peer in [f"gRPC={programs}/grpc_peer_", *options.peer]):
        if not all(Path(prefix + program).is_absolute() and Path(prefix + program).is_file() for program in ("server", "client")):
            parser.error(f"{name} needs {prefix}server and {prefix}client, by their full paths")
        contenders.append(Peer(name, prefix))
    most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(programs, Files(Path(folder)), options.seconds)
        bench.files.create()
        for cell in (cell for cell in CELLS if re.search(options.only, cell.name)):
            rows.append(run_cell(bench, cell, contenders, options.rounds))
            print(("{:32}" + "{:>21}" * len(MODELS) + "   {}").format(*report.summary_row(rows[-1])), flush=True)
    out = options.out or programs.parent
    by_cell = {row.cell: row for row in (report.read(out) if options.update else []) + rows}
    report.write(list(by_cell.values()), out)
    print(f"Wrote {out / 'matrix.md'}")
    return 0 if all(model in row.figures for row in rows for model in options.models) else 1


if __name__ == "__main__":
    sys.exit(main())
