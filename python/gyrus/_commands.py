"""The commands of the `gyrus` program. C++ parses their options, so `gyrus COMMAND --help` lists them all."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ._core import call_command
from ._worker import Progress, run

StrPath: TypeAlias = str | os.PathLike[str]
Option: TypeAlias = StrPath | float | Sequence[StrPath | float] | None


def as_words(options: dict[str, Option]) -> Iterator[tuple[str, str]]:
    """dry_run=True is --dry-run=True, and from_ is --from. A list repeats the option, and None leaves it out."""
    for name, given in options.items():
        option = name.removesuffix("_").replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is not None:
                yield option, os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def call(command: str, operands: list[StrPath], options: dict[str, Option], progress: Progress | None) -> None:
    words = list(as_words(options))
    run(lambda monitor: call_command(monitor, command, operands, words), progress)


def train(data: StrPath, out: StrPath, *, progress: Progress | None = None, **options: Option) -> Path:
    """`gyrus train`. Returns the run's folder, for Model. After Ctrl-C, the same call resumes the run."""
    call("train", [data], {"out": out, **options}, progress)
    return Path(out)


def predict(data: StrPath, out: StrPath, *, progress: Progress | None = None, **options: Option) -> Path:
    """`gyrus predict`, which writes masks, volumes and pages. Returns their folder, for evaluate."""
    call("predict", [data], {"out": out, **options}, progress)
    return Path(out)


def evaluate(
    predictions: StrPath, data: StrPath, out: StrPath, *, progress: Progress | None = None, **options: Option
) -> dict[str, Any]:
    """`gyrus evaluate`. Returns the summary.json that it wrote."""
    call("evaluate", [predictions, data], {"out": out, **options}, progress)
    summary: dict[str, Any] = json.loads(Path(out, "summary.json").read_bytes())
    return summary
