"""Gyrus's 3D U-Net and its loss in PyTorch, for timing and as the reference of the parity test."""

from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Axes = tuple[int, int, int]


class Level(NamedTuple):
    width: int
    stride: Axes = (2, 2, 2)
    kernel: Axes = (3, 3, 3)


WORKLOAD_LEVELS = (Level(16, (1, 1, 1)), Level(32), Level(64), Level(128))


class UNet3d(nn.Module):
    """Keeps its layers in `named`, under the names that Gyrus gives them.

    `norm="group"` computes instance norm as a group norm with one channel in each group. That is the same function,
    and PyTorch has a channels-last kernel for it.
    """

    def __init__(
        self, inputs: int = 1, outputs: int = 3, levels: tuple[Level, ...] = WORKLOAD_LEVELS, norm: str = "instance"
    ) -> None:
        super().__init__()
        self.depth = len(levels)
        self.named = nn.ModuleDict()

        def add_block(name: str, channels: int, level: Level) -> None:
            width, padding = level.width, tuple(side // 2 for side in level.kernel)
            self.named[f"{name}/conv1"] = nn.Conv3d(channels, width, level.kernel, level.stride, padding, bias=False)
            self.named[f"{name}/conv2"] = nn.Conv3d(width, width, level.kernel, 1, padding, bias=False)
            for layer in "norm1", "norm2":
                self.named[f"{name}/{layer}"] = (
                    nn.GroupNorm(width, width) if norm == "group" else nn.InstanceNorm3d(width, affine=True)
                )

        for i, level in enumerate(levels):
            add_block(f"encoder{i}", levels[i - 1].width if i else inputs, level)
        for i, (level, below) in enumerate(pairwise(levels)):
            self.named[f"up{i}"] = nn.ConvTranspose3d(below.width, level.width, below.stride, below.stride, bias=False)
            add_block(f"decoder{i}", 2 * level.width, level._replace(stride=(1, 1, 1)))
        self.named["head"] = nn.Conv3d(levels[0].width, outputs, 1)

    def block(self, name: str, x: Tensor) -> Tensor:
        for i in 1, 2:
            x = F.leaky_relu(self.named[f"{name}/norm{i}"](self.named[f"{name}/conv{i}"](x)), 0.01, inplace=True)
        return x

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for i in range(self.depth):
            x = self.block(f"encoder{i}", x)
            skips.append(x)
        for i in reversed(range(self.depth - 1)):
            x = self.block(f"decoder{i}", torch.cat([self.named[f"up{i}"](x), skips[i]], 1))
        return self.named["head"](x)


def one_hot_labels(batch: int, depth: int, height: int, width: int, classes: int = 3) -> Tensor:
    return F.one_hot(torch.randint(classes, (batch, depth, height, width)), classes).movedim(-1, 1).float()


def softmax_and_dice(logits: Tensor, targets: Tensor, known: Tensor | None = None) -> Tensor:
    """Dice is per class over the whole batch, smoothed by 1, and averaged over all classes but the first.

    `known` is 1 at the targets that count. None means all of them.
    """
    log_p = F.log_softmax(logits.to(targets.dtype), 1)
    p, voxels = log_p.exp(), targets[:, 0].numel()
    if known is not None:
        p, targets, voxels = p * known, targets * known, known[:, 0].sum()
    dice = (2 * (p * targets).sum((0, 2, 3, 4)) + 1) / ((p + targets).sum((0, 2, 3, 4)) + 1)
    return -(targets * log_p).sum() / voxels + (1 - dice[1:]).mean()
