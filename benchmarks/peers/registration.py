"""Races rigid registration against SimpleITK's: python registration.py GYRUS DATA.

DATA holds raw/ms-native, raw/references and heads. Each image is registered to FLAIR as scanned, and again with its
header moved by 15 degrees and 20 mm. Gyrus is timed as a whole process, which also resamples and writes the images.
SimpleITK is timed from reading the images to having the transform, at each of several settings. The error is the mean
distance over the brain from where the reference transform puts each point.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk


class Setting(NamedTuple):
    shrinks: tuple[int, ...]  # of each level, from coarse to fine
    samples: int  # at each level
    voxel_mm: float  # finer images are first averaged down to about this


SETTINGS = {
    "SimpleITK, quick": Setting(shrinks=(4, 2, 1), samples=5_000, voxel_mm=3),
    "SimpleITK, middle": Setting(shrinks=(4, 2, 1), samples=20_000, voxel_mm=1.5),
    "SimpleITK, fine": Setting(shrinks=(8, 4, 1), samples=100_000, voxel_mm=0),
}


def read_shrunk(path: Path, voxel_mm: float) -> sitk.Image:
    image = sitk.ReadImage(path, sitk.sitkFloat32)
    return sitk.BinShrink(image, [max(round(voxel_mm / side), 1) for side in image.GetSpacing()])


def middle_of(image: sitk.Image) -> tuple[float, ...]:
    return image.TransformContinuousIndexToPhysicalPoint([(size - 1) / 2 for size in image.GetSize()])


def with_simpleitk(setting: Setting, fixed_path: Path, moving_path: Path) -> sitk.Transform:
    fixed, moving = read_shrunk(fixed_path, setting.voxel_mm), read_shrunk(moving_path, setting.voxel_mm)
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    shares = [min(setting.samples * shrink**3 / fixed.GetNumberOfPixels(), 1) for shrink in setting.shrinks]
    method.SetMetricSamplingPercentagePerLevel(shares, seed=1)
    # Gradients at the samples alone cost less than those of the whole images.
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.01, 200, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(setting.shrinks)
    method.SetSmoothingSigmasPerLevel([shrink // 2 * min(fixed.GetSpacing()) for shrink in setting.shrinks])
    method.SetInitialTransform(sitk.Euler3DTransform(middle_of(fixed)))
    return method.Execute(fixed, moving)


def with_gyrus(program: Path, fixed: Path, moving: Path) -> sitk.Transform:
    contrast = moving.name.removesuffix(".nii.gz").rsplit("_", 1)[1]
    with tempfile.TemporaryDirectory() as scratch:
        case, out = Path(scratch, "pair"), Path(scratch, "out")
        case.mkdir()
        (case / "pair_flair.nii.gz").symlink_to(fixed.resolve())
        (case / f"pair_{contrast}.nii.gz").symlink_to(moving.resolve())
        command = [str(program), "prepare", str(case), "--out", str(out), "--register", "--keep-skulls"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
        return sitk.ReadTransform(out / "pair" / f"pair_{contrast}.tfm")


def move_header(source: Path, target: Path, random: np.random.Generator) -> sitk.Transform:
    """Writes a copy whose header is moved by 15 degrees and 20 mm, and returns that motion."""
    image = sitk.ReadImage(source)
    axis, direction = (vector / np.linalg.norm(vector) for vector in random.normal(size=(2, 3)))
    motion = sitk.VersorRigid3DTransform(axis.tolist(), np.radians(15), (20 * direction).tolist(), middle_of(image))
    turn = np.array(motion.GetMatrix()).reshape(3, 3)
    image.SetOrigin(motion.TransformPoint(image.GetOrigin()))
    image.SetDirection((turn @ np.array(image.GetDirection()).reshape(3, 3)).ravel().tolist())
    sitk.WriteImage(image, target)
    return motion


def brain_points(path: Path) -> list[tuple[float, ...]]:
    mask = sitk.ReadImage(path)
    indices = np.argwhere(sitk.GetArrayViewFromImage(mask))[::101, ::-1]
    return [mask.TransformIndexToPhysicalPoint(index) for index in indices.tolist()]


def race(
    runners: dict[str, Callable[[], sitk.Transform]],
    truth: sitk.Transform,
    points: list[tuple[float, ...]],
    rounds: int,
) -> None:
    """Takes turns, so that a machine that drifts favours nobody. The first round only warms up."""
    right = np.array([truth.TransformPoint(point) for point in points])
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    errors: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds + 1):
        for name, runner in runners.items():
            start = time.perf_counter()
            found = runner()
            seconds[name].append(time.perf_counter() - start)
            placed = np.array([found.TransformPoint(point) for point in points])
            errors[name].append(float(np.linalg.norm(placed - right, axis=1).mean()))
    for name in runners:
        print(f"  {name:20}{statistics.median(seconds[name][1:]):6.2f} s{statistics.median(errors[name]):8.2f} mm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gyrus", type=Path, help="the program")
    parser.add_argument("data", type=Path, help="the folder of real scans")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--motions", type=int, default=2, help="how many moved headers to try for each image")
    options = parser.parse_args()

    fixed = options.data / "raw/ms-native/ms_flair.nii.gz"
    points = brain_points(options.data / "heads/ms04a_flair_brain.nii.gz")
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        for contrast in ("t1", "t2"):
            scanned = options.data / f"raw/ms-native/ms_{contrast}.nii.gz"
            reference = sitk.ReadTransform(options.data / f"raw/references/ms-native_{contrast}.txt")
            for trial in range(options.motions + 1):
                moving, truth = scanned, reference
                if trial > 0:
                    moving = Path(scratch, scanned.name)
                    # The last transform of the list is applied first.
                    truth = sitk.CompositeTransform([move_header(scanned, moving, random), reference])
                print(f"{contrast} to FLAIR, {'with its header moved' if trial > 0 else 'as scanned'}", flush=True)
                runners: dict[str, Callable[[], sitk.Transform]] = {
                    "Gyrus": partial(with_gyrus, options.gyrus, fixed, moving)
                }
                for name, setting in SETTINGS.items():
                    runners[name] = partial(with_simpleitk, setting, fixed, moving)
                race(runners, truth, points, options.rounds)


if __name__ == "__main__":
    main()
