"""A trained model, over C++'s Predictor."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import InputError, Predictor
from ._worker import Progress, run


@dataclass(frozen=True, eq=False)
class Result:
    """One case's segmentation, on the grid of its first image."""

    mask: NDArray[np.uint8]  # indexed [x, y, z], as nibabel does
    affine: NDArray[np.float64]  # 4 x 4, from those indices to mm
    volumes_ml: dict[str, float]  # by region
    notes: list[str]  # the warnings, and what post-processing removed


def readable(name: str, values: ArrayLike) -> NDArray[Any]:
    """The same memory if C++ has the array's type, and otherwise a float32 copy."""
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name}: holds {array.dtype.name} values. Give an array of real numbers")
    is_native = array.dtype.isnative and array.dtype not in (np.bool_, np.float16, np.longdouble)
    return array if is_native and array.flags.aligned else array.astype(np.float32)


class Model:
    """A run's folder, a model file, or the name of a built-in model. Threads may share it.

    The options are those of `gyrus predict`. With `threads=0` it uses every core.
    """

    def __init__(
        self,
        model: str | PathLike[str] = "built-in:glioma",
        *,
        device: str = "auto",
        precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto",
        threads: int = 0,
        flips: bool = False,
        post_process: bool = True,
        grade: Literal["hgg", "lgg"] | None = None,
    ) -> None:
        self._predictor = run(
            lambda monitor: Predictor.open(monitor, model, device, precision, threads, flips, post_process, grade or "")
        )

    @property
    def channels(self) -> list[str]:
        """The names of the images that it takes, in the network's order."""
        return self._predictor.channels()

    def predict(self, case: str | PathLike[str] | Mapping[str, ArrayLike], affine: ArrayLike | None = None) -> Result:
        """Segments one case: its folder, or a 3D array for each channel with the `affine` that they share."""
        if isinstance(case, str | PathLike) and affine is None:
            return Result(*run(lambda monitor: self._predictor.predict(monitor, case)))
        if not isinstance(case, Mapping) or affine is None:
            raise InputError('give a folder alone, or arrays and their affine: predict({"flair": a}, affine=affine)')
        images = {str(name): readable(name, values) for name, values in case.items()}
        matrix = np.ascontiguousarray(readable("affine", affine), dtype=np.float64)
        return Result(*run(lambda monitor: self._predictor.predict_arrays(monitor, images, matrix)))

    def predict_all(self, data: str | PathLike[str], *, progress: Progress | None = None) -> dict[str, Result]:
        """Segments every case of a data set, reading some while the network runs on others. A bad case raises."""
        results = run(lambda monitor: self._predictor.predict_all(monitor, data), progress)
        return {name: Result(*fields) for name, fields in results.items()}

    def forward(self, images: ArrayLike) -> NDArray[np.float32]:
        """The network alone, in fp32, as in its ONNX file: from images (N, C, [D,] H, W) to their logits."""
        array = readable("images", images)
        return run(lambda monitor: self._predictor.forward(monitor, array))
