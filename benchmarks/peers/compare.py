"""Times Gyrus and its peers at their best, in turn, and prints the ratios as a Markdown table.

Example: python benchmarks/peers/compare.py --gyrus build/release/gyrus --data BRATS_FOLDER
"""

import argparse
import os
import tempfile
from importlib.metadata import version
from pathlib import Path

import engine_races
from command_races import CommandRaces

WORKLOADS = engine_races.RESNETS + engine_races.DENSE_NETS + engine_races.UNETS
ROWS = WORKLOADS + ["mil-loss", "load", "predict", "evaluate"]
MODES = {"cpu": ["eager", "compile"], "cuda": ["eager", "compile", "graph"]}
PRECISIONS = {"cpu": ["fp32", "bf16"], "cuda": ["fp32", "bf16", "fp16"]}
NORMS = ["instance", "group"]
COLUMNS = "Job", "Gyrus", "Peer", "Speed", "By round", "Gyrus, MB", "Peer, MB", "Memory", "The peer"


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS) + "; all by default")
    parser.add_argument("--gyrus", type=Path, required=True, help="the program, with gyrus_benchmarks beside it")
    parser.add_argument("--data", type=Path, help="cases in the BraTS 2018 layout; phantoms by default")
    parser.add_argument("--model", type=Path, help="a `compact` run or model file; by default one is trained briefly")
    parser.add_argument("--device", choices=MODES, default="cpu")
    parser.add_argument("--precision", choices=["auto", *PRECISIONS["cuda"]], default="auto", help="of Gyrus")
    parser.add_argument("--peer-precisions", nargs="+", choices=PRECISIONS["cuda"], help="by default all")
    parser.add_argument("--batch", type=int, help="by default each workload's own")
    parser.add_argument("--size", metavar="[Dx]HxW", help="of the workloads with so many axes; by default their own")
    parser.add_argument("--modes", nargs="+", choices=MODES["cuda"], help="graph: compiled, and one CUDA graph")
    parser.add_argument("--stems", nargs="+", choices=["2d", "3d"], default=["2d", "3d"], help="of the dense nets")
    parser.add_argument("--norms", nargs="+", choices=NORMS, default=NORMS, help="layers for the U-Net's instance norm")
    parser.add_argument("--rounds", type=int, default=3, help="turns of each side, of which the median counts")
    parser.add_argument("--seconds", type=float, default=2, help="of steps in each turn")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for both sides")
    parser.add_argument("--warm-cache", action="store_true", help="only fill torch.compile's cache for these options")
    parser.add_argument("--jobs", type=int, default=1, help="compilations at once, with --warm-cache")
    options = parser.parse_args()
    options.rows = options.rows or ROWS
    options.gyrus = options.gyrus.resolve()
    options.peer_precisions = options.peer_precisions or PRECISIONS[options.device]
    options.modes = options.modes or MODES[options.device]
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"{', '.join(unknown)}: no such row; use {', '.join(ROWS)}")
    if not set(options.modes) <= set(MODES[options.device]):
        parser.error("the mode graph needs --device cuda")
    if min(options.rounds, options.threads, options.jobs) < 1:
        parser.error("--rounds, --threads and --jobs must be at least 1")
    return options


def races(options, folder):
    commands = CommandRaces(options, folder)
    for name in options.rows:
        if name in WORKLOADS:
            yield engine_races.race_step(options, name)
        elif name == "mil-loss":
            yield from (engine_races.race_mil_loss(options, cells) for cells in engine_races.MIL_MAPS)
        else:
            yield getattr(commands, name)()


def cells_of(row):
    def speed(side):
        if row.samples:
            return f"{row.samples / side.seconds:,.2f} /s"
        unit, scale = ("s", 1) if side.seconds >= 1 else ("ms", 1e3) if side.seconds >= 1e-3 else ("µs", 1e6)
        return f"{side.seconds * scale:.3g} {unit}"

    ours, theirs = row.ours.peak_bytes, row.theirs.peak_bytes
    memory = [f"{ours / 2**20:,.0f}", f"{theirs / 2**20:,.0f}", f"{ours / theirs:.0%}"] if theirs else [""] * 3
    if ours and not theirs:
        memory[0] = f"{ours / 2**20:,.0f}"
    ratios = f"{row.theirs.seconds / row.ours.seconds:.2f}×", f"{min(row.ratios):.2f}–{max(row.ratios):.2f}"
    return [row.what, speed(row.ours), speed(row.theirs), *ratios, *memory, row.rival]


def print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    options = parse_options()
    os.environ["OMP_NUM_THREADS"] = str(options.threads)
    os.environ["KINETO_LOG_LEVEL"] = "6"  # silences the profiler that measures memory
    if options.warm_cache:
        return engine_races.warm_cache(options)
    print(f"{options.device}, {options.threads} threads, PyTorch {version('torch')}\n")
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    with tempfile.TemporaryDirectory() as folder:
        for row in races(options, Path(folder)):
            print_row(cells_of(row))


if __name__ == "__main__":
    main()
