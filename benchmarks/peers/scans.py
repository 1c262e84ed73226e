"""Gyrus's reading and preprocessing in nibabel and NumPy, for the BraTS 2018 layout and slices that are not thick."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import nibabel
import numpy as np
from nibabel import orientations

MODALITIES = "flair", "t1", "t1ce", "t2"
MARGIN = 8  # voxels by which a model's box may pass the image's edge


class Scan(NamedTuple):
    voxels: np.ndarray  # (modality, z, y, x) in RAS order, z-scored, over the brain's box
    brain: np.ndarray
    box: tuple  # slices of the source in RAS order
    ratios: list  # of the model's voxel to the source's, along z, y and x
    source: nibabel.Nifti1Image


def case_folders(data):
    return sorted(path.parent for path in Path(data).glob("*/*/*_flair.nii.gz"))


def in_ras_order(array, image):
    """A view as (z, y, x)."""
    return orientations.apply_orientation(array, orientations.io_orientation(image.affine)).T


def read(folder, kind):
    image = nibabel.load(folder / f"{folder.name}_{kind}.nii.gz")
    return in_ras_order(np.asanyarray(image.dataobj), image), image


def resampling_matrix(inputs, outputs, ratio):
    """Averages down, or interpolates up."""
    index, place = np.arange(inputs), np.arange(outputs)[:, None]
    if ratio >= 1:
        return (np.minimum((place + 1) * ratio, index + 1) - np.maximum(place * ratio, index)).clip(0) / ratio
    return (1 - abs(((place + 0.5) * ratio - 0.5).clip(0, inputs - 1) - index)).clip(0)


def resample(volumes, shape, ratios):
    for axis, size, ratio in zip((-3, -2, -1), shape, ratios):
        if ratio != 1:
            matrix = resampling_matrix(volumes.shape[axis], size, ratio).astype(np.float32)
            volumes = np.moveaxis(np.tensordot(matrix, volumes, (1, axis)), 0, axis)
    return volumes


def z_score(volume, rim=None):
    """By an even sample of the voxels that are not zero, nor `rim` from a zero, with its outer 0.5% pulled in."""
    counted = volume
    for axis, reach in enumerate(rim or ()):
        padded = np.moveaxis(np.pad(volume != 0, [(reach * (a == axis),) * 2 for a in range(3)]), axis, 0)
        counted = counted * np.moveaxis(padded[: -2 * reach] & padded[2 * reach :], 0, axis)
    sample = counted.ravel()[:: volume.size >> 17 | 1]
    sample = sample[sample != 0]
    sample = sample.clip(*np.percentile(sample, (0.5, 99.5), method="nearest"))
    return (volume - sample.mean()) / sample.std() * (volume != 0)


def brain_box(brain):
    found = (np.flatnonzero(brain.any(others)) for others in ((1, 2), (0, 2), (0, 1)))
    return tuple(slice(places[0], places[-1] + 1) for places in found)


def find_brain(volumes):
    """The voxels that lie between bright ones along every axis. The background must be zero."""
    bright = np.logical_or.reduce([volume >= 0.35 * np.median(volume[volume > 0]) for volume in volumes])
    since = [np.logical_or.accumulate(bright, axis) for axis in range(3)]
    until = [np.flip(np.logical_or.accumulate(np.flip(bright, axis), axis), axis) for axis in range(3)]
    return np.logical_and.reduce(since + until), bright


def box_in_step(brain, bright, periods):
    """The brain's box, grown to an even number of periods about its centre."""
    box = []
    for part, places, period in zip(brain_box(bright), np.nonzero(brain), periods):
        border = round(places.mean() + 0.637)
        start, stop = part.start - (part.start - border) % period, part.stop + (border - part.stop) % period
        box.append(slice(start, stop + (stop - start) % (2 * period)))
    return tuple(box)


def load_scan(folder):
    """The least that a loader must do: no brain is looked for, and the voxels keep their size."""
    volumes, images = zip(*(read(folder, modality) for modality in MODALITIES))
    box = brain_box(np.logical_or.reduce([volume != 0 for volume in volumes]))
    voxels = np.stack([volume[box] for volume in volumes], dtype=np.float32)
    return Scan(np.stack([z_score(volume) for volume in voxels]), voxels.any(0), box, [1, 1, 1], images[0])


def load_for_model(folder, spacing):
    """As `gyrus predict` prepares a clean scan. `spacing` is along x, y and z. The box counts from MARGIN outside."""
    volumes, images = zip(*(read(folder, modality) for modality in MODALITIES))
    volumes = [np.pad(volume, MARGIN) for volume in volumes]
    own = np.array(images[0].header.get_zooms())[orientations.io_orientation(images[0].affine)[:, 0].argsort()]
    ratios = [1 if abs(ratio - 1) < 0.02 else ratio for ratio in np.divide(spacing, own)[::-1]]
    brain, bright = find_brain(volumes)
    box = box_in_step(brain, bright, [max(1, round(2 * ratio)) for ratio in ratios])
    voxels = np.stack([(volume * brain)[box] for volume in volumes], dtype=np.float32)
    voxels = resample(voxels, [int(np.ceil(size / ratio - 1e-3)) for size, ratio in zip(voxels.shape[1:], ratios)], ratios)
    rim = [int(np.ceil(4 / mm - 0.2)) for mm in spacing[::-1]]
    return Scan(np.stack([z_score(volume, rim) for volume in voxels]), voxels.any(0), box, ratios, images[0])


class LoadTimer:
    """Returns the seconds that all cases take with their masks, one case to a thread."""

    def __init__(self, data, threads):
        self.folders, self.pool = case_folders(data), ThreadPoolExecutor(threads)
        self()  # fills the file cache

    @staticmethod
    def load(folder):
        scan = load_scan(folder)
        np.ascontiguousarray(read(folder, "seg")[0][scan.box], np.uint8)

    def __call__(self):
        start = time.perf_counter()
        list(self.pool.map(self.load, self.folders))
        return time.perf_counter() - start


class Agreement:
    """Of the voxels that either of two folders' masks marks, the share that have the same label. NaN if none does."""

    def __init__(self, folder):
        self.files = sorted(folder.glob("*.nii.gz"))

    def __call__(self, other_folder):
        marked = equal = 0
        for file in self.files:
            one, other = (np.asanyarray(nibabel.load(path).dataobj) for path in (file, other_folder / file.name))
            marked += np.count_nonzero(one | other)
            equal += np.count_nonzero((one == other) & (one != 0))
        return float(equal / marked) if marked else float("nan")
