"""One training step, or the MIL loss alone, in PyTorch in one mode. Each is made and timed in a process of its own."""

import statistics
import time
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Callable

import losses
import networks
import torch
import unet

HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Workload:
    network: Callable
    loss: Callable
    labels: Callable  # from the batch and the sides
    channels: int = 3


def a_quarter_positive(*shape, value=1):
    return (torch.rand(shape) < 0.25).float() * value


def dense(shape, loss):
    network = partial(networks.DenseNet, shape, flips=loss is losses.label_uncertainty)
    return Workload(network, loss, lambda n, h, w: a_quarter_positive(n, shape.targets, h, w), channels=20)


WORKLOADS = {
    "multiscale": Workload(
        networks.MultiScale, losses.cross_entropy, lambda n, h, w: a_quarter_positive(n, 1, h // 4, w // 4)
    ),
    "mil": Workload(networks.MultiScale, losses.top_k_mil, lambda n, h, w: a_quarter_positive(n, value=4)),
    "classifier": Workload(networks.Classifier, losses.cross_entropy, lambda n, h, w: a_quarter_positive(n, 1, 1, 1)),
    "resnet50": Workload(
        partial(networks.Classifier, "torch", classes=1000),
        losses.softmax_cross_entropy,
        lambda n, h, w: torch.randint(1000, (n,)),
    ),
    "compact": dense(networks.COMPACT, losses.cross_entropy_and_dice),
    "deepscan": dense(networks.DEEPSCAN, losses.label_uncertainty),
    "deepscan-deep": dense(networks.DEEPSCAN_DEEP, losses.label_uncertainty),
    "unet3d": Workload(unet.UNet3d, unet.softmax_and_dice, unet.one_hot_labels, channels=1),
}


def channels_last(tensor):
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return tensor.to(memory_format=formats.get(tensor.dim(), torch.preserve_format))


def in_mode(function, mode):
    return function if mode == "eager" else torch.compile(function, fullgraph=True, dynamic=False)


class Step:
    """Forward, loss, backward and fused Adam on one batch of random data."""

    def __init__(self, device, precision, mode, name, shape, form):
        workload, half = WORKLOADS[name], HALF_TYPES.get(precision)
        self.network = network = workload.network(**form).to(device)
        for parameter in network.parameters():
            parameter.data = channels_last(parameter.data)
        images = torch.randn(shape[0], workload.channels, *shape[1:], device=device, dtype=half)
        self.batch = channels_last(images), channels_last(workload.labels(*shape).to(device))
        self.adam = torch.optim.Adam(network.parameters(), 1e-4, eps=1e-7, fused=True, capturable=mode == "graph")
        self.scaler = torch.amp.GradScaler(device, enabled=precision == "fp16")

        def loss(images, labels):
            with torch.autocast(device, half, enabled=half is not None, cache_enabled=False):
                return workload.loss(network(images), labels)

        self.loss = in_mode(loss, mode)

    def __call__(self):
        self.scaler.scale(self.loss(*self.batch)).backward()
        self.scaler.step(self.adam)
        self.scaler.update()
        self.adam.zero_grad()

    def tensors(self):
        moments = [tensor for state in self.adam.state.values() for tensor in state.values()]
        return *self.network.state_dict().values(), *moments, *self.batch


class MilLoss:
    """The loss and its gradient, on the maps of benchmarks/kernels/ladders: K is 4 and 0 in turn."""

    def __init__(self, device, precision, mode, shape, pool):
        self.logits = torch.randn(shape[0], 1, *shape[1:], device=device, dtype=HALF_TYPES.get(precision))
        self.logits.requires_grad_()
        self.top_k = torch.arange(1, shape[0] + 1, device=device) % 2 * 4.0
        self.loss = in_mode(partial(losses.top_k_mil, pool=pool), mode)

    def __call__(self):
        torch.autograd.grad(self.loss(self.logits, self.top_k), self.logits)

    def tensors(self):
        return self.logits, self.top_k


def cpu_peak_bytes(work):
    """The most that PyTorch's allocator holds during a step, without the interpreter and the libraries."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        work()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return sum(tensor.nbytes for tensor in work.tensors()) + max(accumulate(event.nbytes() for event in events))


def warm_up_on_gpu(work, capture):
    """Returns the function to time, and the peak memory of a step once cuDNN has tried its algorithms."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work()
        torch.cuda.reset_peak_memory_stats()
        work()
    torch.cuda.synchronize()
    peak = torch.cuda.max_memory_allocated()
    if not capture:
        return work, peak
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay, peak


class Timer:
    """Compiles and warms up one of the classes above, by its name."""

    def __init__(self, threads, kind, device, precision, mode, *details):
        torch.manual_seed(0)
        torch.set_num_threads(threads)
        torch.set_flush_denormal(True)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # Gyrus's fp32 is strict too
        self.on_gpu = device == "cuda"
        self.work = {"step": Step, "mil-loss": MilLoss}[kind](device, precision, mode, *details)
        if self.on_gpu:
            self.run, self.peak_bytes = warm_up_on_gpu(self.work, capture=mode == "graph")
        else:
            self.work()
            self.run, self.peak_bytes = self.work, cpu_peak_bytes(self.work)

    def __call__(self, budget):
        """The median seconds of the steps that fit in `budget` seconds, and the peak memory."""
        steps = 10 if self.on_gpu else 1  # a GPU's queue stays full within a sample
        seconds, end = [], time.perf_counter() + budget
        while not seconds or time.perf_counter() < end:
            start = time.perf_counter()
            for _ in range(steps):
                self.run()
            if self.on_gpu:
                torch.cuda.synchronize()
            seconds.append((time.perf_counter() - start) / steps)
        return statistics.median(seconds), self.peak_bytes
