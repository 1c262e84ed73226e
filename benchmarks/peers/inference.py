"""The rivals of `gyrus predict`: a `compact` model's network alone, on every slice of the brain's box in three planes.

Reading, cropping, writing, imports and compilation are not timed, and so a rival's figure is its best possible.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import predict
import scans
import torch

# Runs the network on so many slices of the size that it was made for.
Runner = Callable[[int], None]
# From the network, the path of its ONNX file, one slice as (1, 20, H, W), and the number of threads.
Engine = Callable[[torch.nn.Module, Path, np.ndarray, int], Runner]


def openvino_runner(_: torch.nn.Module, onnx_file: Path, image: np.ndarray, threads: int) -> Runner:
    """Throughput mode, in the precision that OpenVINO chooses."""
    import openvino

    core = openvino.Core()
    model = core.read_model(onnx_file)
    model.reshape(list(image.shape))
    settings: dict[str, Any] = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_NUM_THREADS": threads}
    queue = openvino.AsyncInferQueue(core.compile_model(model, "CPU", settings))

    def run(slices: int) -> None:
        for _ in range(slices):
            queue.start_async([image], share_inputs=True)
        queue.wait_all()

    return run


def onnx_runtime_runner(_: torch.nn.Module, onnx_file: Path, image: np.ndarray, threads: int) -> Runner:
    """Each thread takes whole slices. On a CPU, ONNX Runtime's convolutions have no bf16."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_free_dimension_override_by_name("height", image.shape[2])
    options.add_free_dimension_override_by_name("width", image.shape[3])
    session = onnxruntime.InferenceSession(onnx_file, options, providers=["CPUExecutionProvider"])

    def run(slices: int) -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: session.run(None, {"slices": image}), range(slices)))

    return run


def pytorch_runner(device: str, precision: str) -> Engine:
    def make(network: torch.nn.Module, _: Path, image: np.ndarray, threads: int) -> Runner:
        dtype = predict.DTYPES[precision]
        network.to(device, dtype, memory_format=torch.channels_last)
        size = max(1, (1 << 20 if device == "cuda" else 1 << 15) // image[0, 0].size)
        batch = torch.from_numpy(image).repeat(size, 1, 1, 1).to(device, dtype, memory_format=torch.channels_last)

        @torch.inference_mode()
        def run(slices: int) -> None:
            for first in range(0, slices, size):
                network(batch[: slices - first])
            if device == "cuda":
                torch.cuda.synchronize()

        return run

    return make


def export(network: torch.nn.Module, path: Path) -> None:
    example, sizes = torch.zeros(1, 20, 64, 64), {"slices": {2: "height", 3: "width"}}
    torch.onnx.export(network, (example,), path, input_names=["slices"], dynamic_axes=sizes, dynamo=False)


def planes_of(box: Sequence[int]) -> list[tuple[int, int, int]]:
    """(slices, height, width) across each axis. The network needs even sides."""
    z, y, x = box
    return [(slices, h + h % 2, w + w % 2) for slices, h, w in ((z, y, x), (y, z, x), (x, z, y))]


class Timer:
    """`engine` is "OpenVINO", "ONNX Runtime" or "PyTorch PRECISION"."""

    def __init__(self, threads: int, engine: str, device: str, data: Path, model: Path, scratch: Path) -> None:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)
        torch.backends.cudnn.benchmark = True
        network, spacing, _ = predict.read_model(model)
        onnx_file = scratch / "compact.onnx"
        if engine.startswith("PyTorch"):
            make = pytorch_runner(device, engine.split()[1])
        else:
            export(network, onnx_file)
            make = openvino_runner if engine == "OpenVINO" else onnx_runtime_runner

        folders = scans.case_folders(data)
        self.cases = len(folders)
        self.work: list[tuple[Runner, int]] = []
        random = np.random.default_rng(0)
        for folder in folders:
            for slices, height, width in planes_of(scans.load_for_model(folder, spacing).brain.shape):
                run = make(network, onnx_file, random.standard_normal((1, 20, height, width), np.float32), threads)
                run(slices if device == "cuda" else 2 * threads)
                self.work.append((run, slices))

    def __call__(self, _budget: float) -> tuple[float, None]:
        """Seconds a case. Memory is not measured, since the rest of the job is missing."""
        start = time.perf_counter()
        for run, slices in self.work:
            run(slices)
        return (time.perf_counter() - start) / self.cases, None
