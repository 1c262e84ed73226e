"""`gyrus predict` with a `compact` model, in PyTorch: python predict.py DATA MODEL.h5 OUT DEVICE PRECISION

It is written for speed: normalisation is folded into the convolutions, tensors are channels-last, and other threads
read the next case and write the last. It runs eagerly, since torch.compile takes longer than a few cases do.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import networks
import nibabel
import numpy as np
import scans
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch.nn.utils.fusion import fuse_conv_bn_eval

ROLES = {"weights": "weight", "bias": "bias", "gamma": "weight", "beta": "bias"}
ROLES |= {"mean": "running_mean", "variance": "running_var"}
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
BACKGROUND = -12
LABELS = np.array([0, 2, 1, 4], np.uint8)  # by how many of whole, core and enhancing a voxel is in


def read_model(path):
    network = networks.DenseNet(networks.COMPACT, flips=False, stem="2d").eval().requires_grad_(False)
    with h5py.File(path) as file:
        description = json.loads(bytes(file["description"][()]))
        for name, layer in network.named.items():
            for role, array in file["arrays"][name].items():
                target = getattr(layer, ROLES[role])
                target.copy_(torch.from_numpy(array[()]).permute(0, 3, 1, 2).reshape(target.shape))
    if description["net"] != "compact" or description["knows_flips"] or "task" not in description:
        sys.exit(f"{path}: is not a `compact` model as `gyrus train` makes it by default")
    for name in [name for name in network.named if name + "_norm" in network.named and name not in network.units]:
        network.named[name] = fuse_conv_bn_eval(network.named[name], network.named[name + "_norm"])
        network.named[name + "_norm"] = torch.nn.Identity()
    return network, description["spacing"], description["smallest_lesion_mm3"]


def plane_logits(network, volume):
    """(slice, row, column, modality) to (slice, row, column, region). Slices are centred in frames as Gyrus's are."""
    multiple, pixels = (32, 1 << 20) if volume.is_cuda else (8, 1 << 16)
    slices, rows, columns, _ = volume.shape
    down, across = -rows % multiple, -columns % multiple
    top, left = down // 2, across // 2
    padded = F.pad(volume, (0, 0, left, across - left, top, down - top, 2, 2))
    windows = padded.unfold(0, 5, 1).transpose(3, 4)
    batches = windows.split(max(1, pixels // (rows * columns)))
    logits = torch.cat([network(batch.flatten(3).permute(0, 3, 1, 2)).permute(0, 2, 3, 1) for batch in batches])
    return logits[:, top : top + rows, left : left + columns].float()


def mean_logits(network, volume):
    """(z, y, x, modality) to (region, z, y, x), over the three planes."""
    total = sum(plane_logits(network, volume.movedim(axis, 0)).movedim(0, axis) for axis in range(3))
    return (total / 3).permute(3, 0, 1, 2).cpu().numpy()


def write_mask(scan, logits, smallest_mm3, path):
    shape = [part.stop - part.start for part in scan.box]
    logits = scans.resample(np.where(scan.brain, logits, BACKGROUND), shape, [1 / ratio for ratio in scan.ratios])
    labels = LABELS[np.logical_and.accumulate(logits > 0).sum(0, dtype=np.uint8)]
    components, count = ndimage.label(labels, np.ones((3, 3, 3)))
    if count > 1:
        mm3 = np.bincount(components[labels != 0]) * np.prod(scan.source.header.get_zooms())
        labels[(mm3 < min(smallest_mm3, mm3.max()))[components]] = 0
    mask = np.zeros(scan.source.shape, np.uint8, order="F")
    padded = np.pad(scans.in_ras_order(mask, scan.source), scans.MARGIN)
    padded[scan.box] = labels
    scans.in_ras_order(mask, scan.source)[:] = padded[(slice(scans.MARGIN, -scans.MARGIN),) * 3]
    nibabel.save(nibabel.Nifti1Image(mask, scan.source.affine), path)


@torch.no_grad()
def main(data, model, out, device, precision):
    torch.backends.cudnn.allow_tf32 = False
    folders = scans.case_folders(data)
    network, spacing, smallest_mm3 = read_model(model)
    network.to(device, DTYPES[precision], memory_format=torch.channels_last)
    Path(out).mkdir()
    with ThreadPoolExecutor(2) as pool:
        upcoming, written = pool.submit(scans.load_for_model, folders[0], spacing), []
        for folder, following in zip(folders, [*folders[1:], None]):
            scan = upcoming.result()
            upcoming = following and pool.submit(scans.load_for_model, following, spacing)
            volume = torch.from_numpy(scan.voxels).permute(1, 2, 3, 0).to(device, DTYPES[precision])
            logits = mean_logits(network, volume.contiguous())
            written.append(pool.submit(write_mask, scan, logits, smallest_mm3, Path(out) / f"{folder.name}.nii.gz"))
        for job in written:
            job.result()


if __name__ == "__main__":
    main(*sys.argv[1:])
