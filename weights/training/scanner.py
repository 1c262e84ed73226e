"""Imitates other scanners: the same anatomy in another pose, on another grid, with other intensities."""

from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation


@dataclass
class Image:
    values: np.ndarray  # (x, y, z)
    affine: np.ndarray  # from a voxel's index to mm

    @staticmethod
    def read(path: Path) -> "Image":
        stored = nibabel.as_closest_canonical(nibabel.load(path))
        return Image(stored.get_fdata(dtype=np.float32), stored.affine)

    def middle(self) -> np.ndarray:
        """The centre of mass of the voxels that are not zero, in mm."""
        return nibabel.affines.apply_affine(self.affine, ndimage.center_of_mass(self.values != 0))

    def at(self, points: np.ndarray) -> np.ndarray:
        """Interpolates at points of shape (3, x, y, z), in mm."""
        to_index = np.linalg.inv(self.affine).astype(np.float32)
        indices = np.tensordot(to_index[:3, :3], points, 1) + to_index[:3, 3, None, None, None]
        return ndimage.map_coordinates(self.values.astype(np.float32), indices, order=1)


def smooth_noise(random: Generator, shape: tuple[int, ...], knots: int) -> np.ndarray:
    """Normal noise at that many knots along each axis, interpolated between them."""
    noise = random.standard_normal((knots,) * 3)
    for side in shape:
        spline = ndimage.zoom(np.eye(knots), (1, side / knots), order=2, mode="nearest")  # (knot, voxel)
        noise = np.tensordot(noise, spline, (0, 0))
    return noise.astype(np.float32)


class Acquisition:
    """A grid of slices through a patient who is turned, stretched and bent at random."""

    def __init__(self, random: Generator, middle: np.ndarray, view_mm: list[int], pixel_mm: float, slice_mm: float):
        self.axis = random.choice(3, p=[0.1, 0.1, 0.8])  # most slices are axial
        self.layers = round(slice_mm / 2.2)  # a slice is the mean of so many thin ones
        self.spacing = np.full(3, pixel_mm)
        self.spacing[self.axis] = slice_mm
        step, shape = self.spacing.copy(), (view_mm / self.spacing).astype(int)
        step[self.axis] /= self.layers
        shape[self.axis] *= self.layers
        offsets = (np.indices(shape, np.float32) - shape[:, None, None, None] / 2) * step[:, None, None, None]

        turn = Rotation.from_euler("xyz", random.normal(0, [10, 5, 6]), degrees=True).as_matrix()
        stretch = np.diag(random.uniform(0.9, 1.1) * random.uniform(0.93, 1.07, 3))
        bend = np.stack([smooth_noise(random, tuple(shape), 7) for _ in range(3)]) * random.uniform(0, 3)
        self.points = (np.tensordot(turn @ stretch, offsets, 1) + bend + middle[:, None, None, None]).astype(np.float32)

    def slices_of(self, thin: np.ndarray) -> np.ndarray:
        shape = list(thin.shape)
        shape[self.axis : self.axis + 1] = [-1, self.layers]
        return thin.reshape(shape).mean(self.axis + 1)

    def save(self, values: np.ndarray, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(values, np.diag([*self.spacing, 1])), path)


def with_artefacts(random: Generator, image: np.ndarray) -> np.ndarray:
    """Another curve of contrast, a bias field, blur or sharpening, and noise. Tissue is about 1, before and after."""
    image = np.maximum(image, 0) ** np.exp(random.normal(0, 0.2))
    image = image * np.exp(smooth_noise(random, image.shape, 3) * random.uniform(0, 0.15))
    image = image + (image - ndimage.gaussian_filter(image, 0.8)) * random.uniform(-0.4, 1)
    return np.abs(image + random.standard_normal(image.shape, np.float32) * random.uniform(0, 0.22) ** 2)


def scaled_to_tissue(image: Image, brain: np.ndarray) -> Image:
    """With a median of 1 in the brain."""
    return Image(image.values / np.median(image.values[brain & (image.values > 0)]), image.affine)
