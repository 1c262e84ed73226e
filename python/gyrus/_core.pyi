from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Path: TypeAlias = str | PathLike[str]
_Fields: TypeAlias = tuple[NDArray[np.uint8], NDArray[np.float64], dict[str, float], list[str]]

__version__: str

class Error(RuntimeError): ...
class InputError(Error, ValueError): ...

class Monitor:
    def __init__(
        self, on_line: Callable[[str], None] | None, on_progress: Callable[[str, int, int], None] | None
    ) -> None: ...
    def stop(self) -> None: ...

class Predictor:
    @staticmethod
    def open(
        monitor: Monitor,
        model: _Path,
        device: str,
        precision: str,
        threads: int,
        flips: bool,
        post_process: bool,
        grade: str,
        /,
    ) -> Predictor: ...
    def channels(self) -> list[str]: ...
    def predict(self, monitor: Monitor, folder: _Path, /) -> _Fields: ...
    def predict_arrays(
        self, monitor: Monitor, images: Mapping[str, NDArray[Any]], affine: NDArray[np.float64], /
    ) -> _Fields: ...
    def predict_all(self, monitor: Monitor, data: _Path, /) -> dict[str, _Fields]: ...
    def forward(self, monitor: Monitor, images: NDArray[Any], /) -> NDArray[np.float32]: ...

def call_command(
    monitor: Monitor, command: str, operands: Sequence[_Path], options: Sequence[tuple[str, _Path]], /
) -> None: ...
