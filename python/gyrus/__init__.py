"""Segments brain tumours and other 3D medical images, and trains the models that do so.

result = gyrus.Model().predict("patient-folder")
result.mask, result.affine, result.volumes_ml
"""

from ._commands import evaluate, predict, train
from ._core import Error, InputError, __version__
from ._model import Model, Result

__all__ = ["Error", "InputError", "Model", "Result", "__version__", "evaluate", "predict", "train"]
