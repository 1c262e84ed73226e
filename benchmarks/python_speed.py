"""Times the installed Python package against the program, on one case and on twenty.

Usage: python benchmarks/python_speed.py build/release/gyrus CASE_FOLDER [--rounds 5]

Each figure is a whole new process, so Python's includes its start, its imports and loading the model. The ways
take turns, so that a machine that drifts favours none. The twenty cases are copies of the one.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Each has the data's folder as `data`, and may write to `out`.
WAYS = {
    "gyrus.predict": "gyrus.predict(data, out=out)",
    "Model.predict_all": "gyrus.Model().predict_all(data)",
    "Model.predict, in a loop": "model = gyrus.Model()\nfor case in data.iterdir(): model.predict(case)",
}


def copy_case(case: Path, data: Path, count: int) -> None:
    for number in range(count):
        name = f"case{number:02}"
        (data / name).mkdir(parents=True)
        for file in case.iterdir():
            shutil.copy(file, data / name / file.name.replace(case.name, name))


def seconds_for(command: list[str | Path], out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return time.perf_counter() - start


def race(program: Path, data: Path, out: Path, rounds: int) -> dict[str, list[float]]:
    opening = "import gyrus, pathlib, sys\ndata, out = map(pathlib.Path, sys.argv[1:])\n"
    commands: dict[str, list[str | Path]] = {"the program": [program, "predict", data, "--out", out]}
    commands |= {way: [sys.executable, "-c", opening + code, data, out] for way, code in WAYS.items()}
    commands["Python's imports alone"] = [sys.executable, "-c", opening, data, out]
    times = [{way: seconds_for(command, out) for way, command in commands.items()} for _ in range(rounds)]
    return {way: [each[way] for each in times] for way in commands}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("case", type=Path, help="a folder of one case's NIfTI files")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()

    print("| Cases | Way | Median, s | Range, s | Share of the program's time |\n|---|---|---|---|---|")
    for count in (1, 20):
        with tempfile.TemporaryDirectory() as work:
            data = Path(work, "data")
            copy_case(options.case.resolve(), data, count)
            times = race(options.program.resolve(), data, Path(work, "out"), options.rounds)
        for way, seconds in times.items():
            median = statistics.median(seconds)
            share = median / statistics.median(times["the program"])
            print(f"| {count} | {way} | {median:.2f} | {min(seconds):.2f} to {max(seconds):.2f} | {share:.0%} |")


if __name__ == "__main__":
    main()
