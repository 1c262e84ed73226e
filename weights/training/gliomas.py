"""Writes the training set of the built-in `glioma` model: real cases, and altered copies of them."""

import argparse
import csv
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scanner import Acquisition, Image, scaled_to_tissue, smooth_noise, with_artefacts
from scipy import ndimage

MODALITIES = "flair", "t1", "t1ce", "t2"
NECROSIS, OEDEMA, ENHANCING = 1, 2, 4


@dataclass
class Brain:
    images: dict[str, Image]  # by modality
    inside: Image
    labels: np.ndarray  # on the grid of `inside`


def read_brain(files: dict[str, Path], mask: Path | None = None, labels: Path | None = None) -> Brain:
    """All on the FLAIR's grid, and stripped by `mask` if there is one."""
    images = {modality: Image.read(path) for modality, path in files.items()}
    flair = images["flair"]
    points = (
        np.tensordot(flair.affine[:3, :3], np.indices(flair.values.shape), 1) + flair.affine[:3, 3, None, None, None]
    )
    values = {modality: image.at(points) for modality, image in images.items()}
    inside = Image.read(mask).values > 0 if mask else values["t2"] > 0.2 * np.median(values["t2"][values["t2"] > 1])
    inside = ndimage.binary_fill_holes(inside)
    scaled = {name: scaled_to_tissue(Image(image * inside, flair.affine), inside) for name, image in values.items()}
    return Brain(scaled, Image(inside, flair.affine), Image.read(labels).values if labels else np.zeros(inside.shape))


def read_case(folder: Path) -> Brain:
    files = {modality: next(folder.glob(f"*_{modality}.nii.gz")) for modality in MODALITIES}
    return read_brain(files, labels=next(folder.glob("*_seg.nii.gz"), None))


def healthy_half(brain: Brain) -> Brain | None:
    """The hemisphere without tumour and its mirror image, if the tumour keeps clear of the midline."""
    midline = round(ndimage.center_of_mass(brain.inside.values)[0])
    columns = np.flatnonzero(brain.labels.any(axis=(1, 2)))
    if columns.min() - 1 <= midline <= columns.max() + 1:
        return None
    distance = np.abs(np.arange(len(brain.labels)) - midline)
    chosen = np.clip(midline + distance * np.sign(midline - columns[0]), 0, len(brain.labels) - 1)
    images = {modality: Image(image.values[chosen], image.affine) for modality, image in brain.images.items()}
    return Brain(images, Image(brain.inside.values[chosen], brain.inside.affine), brain.labels[chosen])


def paste_tumour(random: Generator, donor: Brain, host: Brain) -> None:
    """So that the model cannot tell by the scanner that a brain is free of tumour."""
    affine = host.inside.affine
    points = np.tensordot(affine[:3, :3], np.indices(host.labels.shape), 1) + affine[:3, 3, None, None, None]
    middle = host.inside.middle()[:, None, None, None]
    points = (points - middle) * random.uniform(1, 1.4) + donor.inside.middle()[:, None, None, None]
    labels = labels_at(donor, points, lambda thin: thin) * host.inside.values
    share = ndimage.gaussian_filter(ndimage.binary_dilation(labels > 0).astype(np.float32), 0.8) * host.inside.values
    share *= donor.inside.at(points)
    for modality, image in host.images.items():
        image.values = image.values * (1 - share) + donor.images[modality].at(points) * share
    host.labels = labels


def remove_enhancement(brain: Brain) -> None:
    """Most low-grade gliomas do not enhance, and the cases have few of those."""
    near = ndimage.gaussian_filter(ndimage.binary_dilation(brain.labels > 0, iterations=2).astype(np.float32), 1)
    contrast = brain.images["t1ce"]
    contrast.values = contrast.values * (1 - near) + brain.images["t1"].values * near
    brain.labels = np.where(brain.labels == ENHANCING, NECROSIS, brain.labels)


def labels_at(brain: Brain, points: np.ndarray, average: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Each nested region is interpolated by itself."""
    labels = np.zeros(average(points[0]).shape, np.uint8)
    for value, parts in (OEDEMA, [1, 2, 4]), (NECROSIS, [1, 4]), (ENHANCING, [4]):
        labels[average(Image(np.isin(brain.labels, parts), brain.inside.affine).at(points)) > 0.5] = value
    return labels


def write_copy(random: Generator, brain: Brain, folder: Path) -> None:
    slice_mm = 2 if random.random() < 0.6 else random.uniform(3, 7)
    scan = Acquisition(random, brain.inside.middle(), [170, 204, 170], 2, slice_mm)
    inside = brain.inside.at(scan.points)
    # A rough brain mask cuts into the cortex in places, and keeps fluid and bone in others.
    edge = 0.5 + smooth_noise(random, inside.shape, 8) * random.uniform(0, 0.2) + random.uniform(-0.3, 0.1)
    kept = scan.slices_of(ndimage.gaussian_filter(inside, 1.2) - edge.clip(0.08, 0.8)) > 0

    for modality, image in brain.images.items():
        misaligned = random.normal(0, 0.6, (3, 1, 1, 1)).astype(np.float32) * (modality != "flair")
        thin = image.at(scan.points + misaligned)
        thin += (1 - inside) * random.uniform(0.1, 1.6 if modality in ("t2", "t1ce") else 0.7)
        if random.random() < 0.25:  # its own slices were thicker, and were interpolated
            thin = ndimage.gaussian_filter1d(thin, random.uniform(0.5, 1.1), axis=random.choice(3, p=[0.15, 0.15, 0.7]))
        values = (with_artefacts(random, scan.slices_of(thin)) * 500 + 1).clip(0, 30000) * kept
        scan.save(values.astype(np.int16), folder / f"{folder.name}_{modality}.nii.gz")
    scan.save(labels_at(brain, scan.points, scan.slices_of) * kept, folder / f"{folder.name}_seg.nii.gz")


def write_tumour_copies(folder: Path, out: Path, copies: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    # Training draws from each case equally, so the real one is there several times.
    for copy in range(copies * 2 // 3):
        name = f"real{seed}x{copy}"
        (out / name).mkdir(parents=True)
        for part in *MODALITIES, "seg":
            (out / name / f"{name}_{part}.nii.gz").symlink_to(next(folder.glob(f"*_{part}.nii.gz")).resolve())
    for copy in range(copies):
        brain = read_case(folder)
        if random.random() < 0.12:
            remove_enhancement(brain)
        write_copy(random, brain, out / f"tumour{seed}x{copy}")
    if healthy := healthy_half(read_case(folder)):
        for copy in range(max(copies // 3, 1)):
            write_copy(random, healthy, out / f"half{seed}x{copy}")


def write_clear_copies(source: Path | dict[str, Path], donors: list[Path], out: Path, copies: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    for copy in range(copies):
        if isinstance(source, Path):
            brain = read_case(source)
        else:
            brain = read_brain(source, mask=Path(str(source["flair"]).replace(".nii", "_brain.nii")))
        if copy % 2 == 1:
            paste_tumour(random, read_case(random.choice(np.array(donors))), brain)
        write_copy(random, brain, out / f"clear{seed}x{copy}")


def heads_without_tumour(folder: Path) -> list[dict[str, Path]]:
    """The visits of patients with multiple sclerosis, except ms04, who is held out."""
    visits: dict[str, dict[str, Path]] = {}
    with (folder / "heads.csv").open() as table:
        for row in csv.DictReader(table):
            if row["patient"].startswith("ms") and row["patient"] != "ms04":
                visits.setdefault(row["case"].split("_")[0], {})[row["contrast"]] = folder / row["image"]
    return list(visits.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds brats2018-2mm, test-cases.txt, tumour-free and heads")
    parser.add_argument("out", type=Path)
    parser.add_argument("--copies", type=int, default=6, help="altered ones, of each case")
    options = parser.parse_args()
    held_out = (options.data / "test-cases.txt").read_text().split()
    tumours = [it for it in sorted(options.data.glob("brats2018-2mm/*/*")) if it.name not in held_out]
    clear = [*sorted(options.data.glob("tumour-free/*")), *heads_without_tumour(options.data / "heads")]
    with ProcessPoolExecutor() as pool:
        jobs = [
            pool.submit(write_clear_copies, source, tumours, options.out, options.copies, seed)
            for seed, source in enumerate(clear, 100)
        ]
        jobs += [
            pool.submit(write_tumour_copies, folder, options.out, options.copies, seed)
            for seed, folder in enumerate(tumours)
        ]
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()
