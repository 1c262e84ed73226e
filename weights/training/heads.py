"""Writes the training set of the built-in `brain` model: real heads, and copies in other poses and contrasts."""

import argparse
import csv
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scanner import Acquisition, Image, scaled_to_tissue, smooth_noise, with_artefacts
from scipy import ndimage

LEVELS = [0, 0.15, 0.4, 0.7, 0.9, 1.1, 1.4, 2, 4]  # of the intensities, where tissue is 1


def with_other_contrast(random: Generator, image: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """The brain and the rest get separate curves. Bone and air stay dark, as in every sequence."""
    inner = random.uniform(0.2, 1.8, len(LEVELS)) if random.random() < 0.35 else LEVELS
    outer = np.multiply(LEVELS, np.exp(random.normal(0, 0.35) + random.normal(0, 0.2, len(LEVELS))))
    return np.interp(image, LEVELS, inner) * brain + np.interp(image, LEVELS, outer) * (1 - brain)


def with_lesion(random: Generator, image: np.ndarray, brain: np.ndarray) -> np.ndarray:
    """A bright or dark mass with a rim, which may reach the brain's surface."""
    field = smooth_noise(random, image.shape, 6) + 0.15 * smooth_noise(random, image.shape, 24)
    depth = (field - np.quantile(field[brain > 0.5], random.uniform(0.85, 0.99))) * brain
    for start in 0, random.uniform(0.1, 0.5):
        share = np.clip((depth - start) * 10, 0, 1)
        image = image * (1 - share) + random.uniform(0.2, 2.2) * (0.7 + 0.3 * image) * share
    return image


def texture(random: Generator, shape: tuple[int, ...]) -> np.ndarray:
    blobs = smooth_noise(random, shape, int(random.integers(8, 30))) + 0.4 * smooth_noise(random, shape, 45)
    return np.interp(blobs, np.linspace(-2, 2, 7), random.uniform(0, 1.8, 7))


def with_neck(random: Generator, head: Image, brain: Image) -> tuple[Image, Image]:
    """Most of the heads end just below the brain, and other scans go on."""
    added = round(70 / np.linalg.norm(head.affine[:3, 2]))
    outline = ndimage.binary_fill_holes(ndimage.gaussian_filter(head.values[:, :, 1], 3) > 0.2)
    neck = texture(random, (*outline.shape, added)) * outline[:, :, None]
    affine = head.affine.copy()
    affine[:3, 3] -= added * affine[:3, 2]
    return Image(np.dstack([neck, head.values]), affine), Image(np.dstack([0 * neck, brain.values]), affine)


def write_copy(random: Generator, head: Image, brain: Image, folder: Path) -> None:
    slice_mm = 3 if random.random() < 0.5 else random.uniform(4, 7.5)
    view = random.integers([180, 210, 130], [250, 260, 200])
    middle = brain.middle() + random.normal(0, 6, 3)
    if random.random() < 0.3:
        head, brain = with_neck(random, head, brain)
        view[2] += 60
        middle[2] -= 25
    scan = Acquisition(random, middle, list(view), 1.5, slice_mm)
    image, inside = head.at(scan.points), brain.at(scan.points)

    if random.random() < 0.6:
        image = with_other_contrast(random, image, inside)
    if random.random() < 0.4:
        image = with_lesion(random, image, inside)
    kind = random.random()
    if kind < 0.06:  # some other part of the body
        image = texture(random, image.shape) * (ndimage.gaussian_filter(image, 5) > 0.25)
        inside *= 0
    image, inside = with_artefacts(random, scan.slices_of(image)), scan.slices_of(inside) > 0.5
    if kind > 0.94:  # stripped already
        image *= inside
    scan.save((image * 500).clip(0, 30000).astype(np.int16), folder / "image.nii.gz")
    scan.save(inside.astype(np.uint8), folder / "mask.nii.gz")


def link_original(image: Path, mask: Path, out: Path, copies: int, seed: int) -> None:
    """As often as it was altered, since training draws from each case equally."""
    for copy in range(copies):
        folder = out / f"real{seed}x{copy}"
        folder.mkdir(parents=True)
        (folder / "image.nii.gz").symlink_to(image.resolve())
        (folder / "mask.nii.gz").symlink_to(mask.resolve())


def write_copies(image: Path, mask: Path, out: Path, copies: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    brain = Image.read(mask)
    head = scaled_to_tissue(Image.read(image), brain.values > 0)
    for copy in range(copies):
        write_copy(random, head, brain, out / f"head{seed}x{copy}")
    link_original(image, mask, out, copies, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds heads/heads.csv, with the columns patient, image and mask")
    parser.add_argument("out", type=Path)
    parser.add_argument("--copies", type=int, default=40, help="of each patient")
    options = parser.parse_args()
    folder = options.data / "heads"
    with (folder / "heads.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["patient"] != "ms04"]  # who is held out
    patients = [row["patient"] for row in rows]
    with ProcessPoolExecutor() as pool:
        jobs = []
        for seed, row in enumerate(rows):
            copies = max(options.copies // patients.count(row["patient"]), 1)
            jobs.append(
                pool.submit(write_copies, folder / row["image"], folder / row["mask"], options.out, copies, seed)
            )
        for job in jobs:
            job.result()


if __name__ == "__main__":
    main()
