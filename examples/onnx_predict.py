"""Segments a case with ONNX Runtime as `gyrus predict` does on a CPU, from nothing but an exported file.

    gyrus export glioma --out glioma.onnx
    python onnx_predict.py glioma.onnx CASE_FOLDER mask.nii.gz

The folder has a NIfTI file for each channel, such as CASE_flair.nii.gz. They are on one grid, and a brain has no
skull: `gyrus prepare` makes such folders. This needs numpy, scipy, nibabel and onnxruntime.

Volumes are indexed (x, y, z) along RAS axes, as the metadata's sizes are, and any channels come first.
"""

import argparse
import itertools
import json
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or ONNX Runtime reports its use to its makers

import nibabel as nib
import numpy as np
import onnxruntime
from nibabel.affines import voxel_sizes
from scipy import ndimage

Array = Any  # of NumPy
Json = dict[str, Any]
Box = list[tuple[int, int]]  # along each axis, the first voxel and the one after the last

NORMALS = {"sagittal": 0, "coronal": 1, "axial": 2}
ROUNDING = 1e-4  # of a voxel


class Model:
    """The network, and the metadata that say how to use it."""

    def __init__(self, path: Path, grade: str | None, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(path, options)
        texts = self.session.get_modelmeta().custom_metadata_map
        if texts.get("format") != "1":
            sys.exit(f"{path}: lacks the metadata that this script reads. Make it with `gyrus export`")
        self.preprocessing, self.input, self.tiling, self.output, self.labels, self.postprocessing = (
            json.loads(texts[key]) for key in ("preprocessing", "input", "tiling", "output", "labels", "postprocessing")
        )
        grades = self.input["grade"] or [self.preprocessing["only_grade"] or grade]
        if grade not in grades:
            sys.exit(f"{path}: needs --grade {' or '.join(grades)}")
        self.grade = grade

    def __call__(self, slices: Array) -> tuple[Array, Array]:
        """From (slice, channel, x, y[, z]) to the logits (output, x, y[, z]), and any flip logits."""
        names = [channel["name"] for channel in self.preprocessing["channels"]]
        slices = slices[:, [names.index(name) for name in self.input["channels"]]] * self.input["scale"]
        if self.input["grade"]:
            slices = np.concatenate([slices, np.full_like(slices[:, :1], self.input["grade"][self.grade])], axis=1)
        # A tensor's axes are ([z,] y, x).
        image = np.array([channel.T for channel in np.concatenate(slices)], np.float32)
        outputs = self.session.run(None, {"images": image[None]})
        logits, *flips = (np.array([channel.T for channel in output[0]]) for output in outputs)
        if self.output["activation"] == "softmax":
            logits = logits - logits[0]  # a region then beats the background where its logit is positive
        return logits, flips[0] if flips else None


# ---- Boxes and interpolation ----


def bounding_box(mask: Array) -> Box:
    return [(part.start, part.stop) for part in ndimage.find_objects(mask.astype(np.uint8))[0]]


def crop(volume: Array, box: Box) -> Array:
    """Cuts the box from the last axes. Where it overhangs there are zeros."""
    for axis, (first, end) in enumerate(box, start=volume.ndim - len(box)):
        places = np.arange(first, end)
        exists = (places >= 0) & (places < volume.shape[axis])
        volume = volume.take(places, axis, mode="clip")
        np.moveaxis(volume, axis, 0)[~exists] = 0
    return volume


def uncrop(part: Array, box: Box, shape: tuple[int, ...]) -> Array:
    return crop(part, [(-first, size - first) for (first, _), size in zip(box, shape, strict=True)])


def linear_weights(places: Array, size: int) -> Array:
    """The matrix (place, voxel) that interpolates a line of voxels, with zeros beyond its ends."""
    return np.maximum(1 - abs(places[:, None] - np.arange(size)), 0)


def resampling_weights(inputs: int, outputs: int, ratio: float) -> Array:
    """The same for voxels `ratio` times as long, from the same edge. Longer ones average what they cover."""
    output, voxel = np.arange(outputs)[:, None], np.arange(inputs)
    if ratio >= 1:
        weights = np.minimum((output + 1) * ratio, voxel + 1) - np.maximum(output * ratio, voxel)
    else:
        weights = linear_weights(np.clip((output[:, 0] + 0.5) * ratio - 0.5, 0, inputs - 1), inputs)
    return np.where(weights > ROUNDING, weights, 0) / max(ratio, 1)


def apply_weights(volume: Array, matrices: list[Array]) -> Array:
    """Applies a matrix along each of the last axes."""
    for axis, matrix in enumerate(matrices, start=-len(matrices)):
        volume = np.moveaxis(np.tensordot(matrix.astype(np.float32), volume, (1, axis)), 0, axis)
    return volume


def resample(volume: Array, shape: Array, ratios: Array) -> Array:
    return apply_weights(volume, [resampling_weights(*axis) for axis in zip(volume.shape[-3:], shape, ratios)])


# ---- Telling a stripped brain from its background, as data/brain/ does ----


class Levels(NamedTuple):
    background: float
    brightness: Array  # in per cent of ordinary tissue; 0 for the background
    is_faint: bool  # much of the image is nearly background


def percentile(values: Array, percent: float) -> float:
    return float(np.percentile(values, percent, method="lower"))


def measure_levels(image: Array) -> Levels:
    own = crop(image, bounding_box(image != 0))
    stride = max(1, round((own.size / 20000) ** (1 / 3)))
    sample = own[::stride, ::stride, ::stride]
    squared_radius = sum(np.ix_(*(((2 * np.arange(0, size, stride) + 1) / size - 1) ** 2 for size in own.shape)))
    values, corners = sample[sample != 0], sample[(sample != 0) & (squared_radius > 1.21)]

    # The background is zero, unless the corners of the box are alike and far darker than the brightest voxels.
    background = noise = 0.0
    if corners.size > values.size // 10:
        middle, spread = percentile(corners, 50), percentile(corners, 75) - percentile(corners, 25)
        if spread < 0.06 * (percentile(values, 99) - middle):
            background, noise = middle, 4.5 * spread
    values = values - background
    brightest = max(percentile(values, 99), -percentile(values, 1))
    tissue = values[abs(values) > max(noise, brightest / 20)]
    is_signed = percentile(tissue, 15) < -0.15 * percentile(tissue, 85)  # it has been z-scored
    level = brightest if is_signed else percentile(tissue, 50)

    above = image - background
    percent = 100 if is_signed else np.clip(above * (np.float32(100) / level), 1, 255)
    brightness = np.where((image != 0) & (abs(above) > noise), percent, 0).astype(np.uint8)
    return Levels(background, brightness, bool(np.mean(abs(values) < max(noise, 0.03 * level)) > 0.1))


def enclosed(bright: Array) -> Array:
    """The voxels that have a bright one on both sides along all three axes. This fills the ventricles."""
    inside = np.ones_like(bright)
    for axis in range(3):
        inside &= np.logical_or.accumulate(bright, axis)
        inside &= np.flip(np.logical_or.accumulate(np.flip(bright, axis), axis), axis)
    return inside


def with_rim(brain: Array, brightness: Array, spacing: Array) -> Array:
    """Adds the brightest voxels near the brain, as many as averaging a sharp scan would leave round it."""
    room = 0.2 * spacing.prod() ** (1 / 3) * 4 * brain.sum() ** (2 / 3)
    outside = brightness[~brain & (brightness > 0)]
    least = min(level for level in range(1, 36) if np.sum(outside >= level) <= room)
    near = np.zeros_like(brain)
    near[tuple(slice(max(first - 4, 0), end + 4) for first, end in bounding_box(brain))] = True
    return brain | (near & (brightness >= least))


def box_in_step(brain: Array, bright: Array, periods: Array, row_axis: int) -> Box:
    """The brain's box, grown to whole periods of pooling from its centre. `row_axis` is the file's first."""
    centre = list(ndimage.center_of_mass(brain))
    # Along the file's rows, each voxel counts as lying midway between the ends of its row's bright part.
    middles = (bright.argmax(row_axis) + bright.shape[row_axis] - 1 - np.flip(bright, row_axis).argmax(row_axis)) / 2
    centre[row_axis] = np.average(middles, weights=brain.sum(row_axis))
    box = []
    for (first, end), middle, period in zip(bounding_box(brain), centre, periods, strict=True):
        border = round(middle + 0.637)
        first, end = border - round_up(border - first, period), border + round_up(end - border, period)
        box.append((first, end + (end - first) % (2 * period) if period > 1 else end))
    return box


def round_up(value: Array, multiple: int) -> Array:
    return -(-value // multiple) * multiple


def keep_brain(images: Array, spacing: Array, row_axis: int, settings: Json) -> Box:
    """Clears all but the brain in each of the images, and returns the box to cut out."""
    levels = {c: measure_levels(image) for c, image in enumerate(images) if image.any()}
    brightness = np.max([own.brightness for own in levels.values()], axis=0)
    bright = brightness >= 35
    brain = enclosed(bright)
    voxels = brain.sum()
    if settings["channels"][0]["normalisation"] == "zscore-with-rim":
        brain = with_rim(brain, brightness, spacing)
        box = bounding_box(brain)
    else:
        periods = np.clip(np.floor(2 * np.array(settings["spacing"]) / spacing + 0.5), 1, 16).astype(int)
        box = box_in_step(brain, bright, periods, row_axis)
    for c, own in levels.items():
        kept = brain & (images[c] != 0)
        if own.is_faint and (covered := enclosed(own.brightness >= 5)).sum() <= 0.98 * voxels:
            kept &= covered  # this modality misses a part of the brain
        images[c] = np.where(kept, images[c] - own.background, 0)
    return box


# ---- Z-scores, as data/preparation/ makes them ----


def every_nth(volume: Array, count: int) -> Array:
    """About `count` voxels, evenly spaced with x running fastest."""
    return volume.ravel("F")[:: volume.size // count | 1]


def clip_tails(sample: Array) -> Array:
    """Pulls each tail in to its last 0.5%."""
    ordered, tail = np.sort(sample).astype(np.float64), sample.size // 200
    return np.clip(ordered, ordered[tail], ordered[-1 - tail])


def brain_zscores(image: Array, spacing: Array, normalisation: str) -> Array:
    """From the voxels that are not zero. The others stay zero."""
    shown = image != 0
    if not shown.any():
        return image
    interior = shown.copy()  # those with no zero 4 mm away along any axis
    for axis, reach in enumerate(np.ceil(4 / spacing - 0.2).astype(int)):
        for shift in (-reach, reach):
            interior &= crop(shown, [(0, n) if a != axis else (shift, n + shift) for a, n in enumerate(shown.shape)])
    choices = [interior, shown] if normalisation == "zscore-interior" else [shown]
    samples = (every_nth(image, 2**17)[every_nth(chosen, 2**17)] for chosen in choices)
    sample = clip_tails(next((sample for sample in samples if sample.size > 1000), image[shown]))
    return np.where(shown, (image - sample.mean()) / sample.std(), 0)


def other_zscores(image: Array, channel: Json) -> Array:
    if channel["normalisation"] == "fixed":
        return (np.clip(image, channel["low"], channel["high"]) - channel["mean"]) / channel["deviation"]
    # From the image's own voxels, less its darkest, which are air or padding.
    sample = every_nth(image, 2**16)
    low, high = clip_tails(sample)[[0, -1]]
    extent = high - low or np.ptp(image)
    bright = clip_tails(sample[sample >= low + 0.02 * extent])
    return (image - bright.mean()) / max(bright.std(), 0.05 * extent)


def thick_axes(spacing: Array) -> Array:
    return spacing > 0.999 * max(3, 1.5 * spacing.min())


class Scan(NamedTuple):
    zscores: Array  # (channel, x, y, z), at the model's voxel size
    inside: Array  # (x, y, z): where there is something to predict
    box: Box  # of the source's voxels
    ratios: Array  # of its voxels' sides to the source's


def preprocess(images: Array, spacing: Array, row_axis: int, settings: Json) -> Scan:
    channels = settings["channels"]
    normalisation = channels[0]["normalisation"]
    is_brain = normalisation not in ("zscore", "fixed")
    box = bounding_box(images.any(axis=0))
    if is_brain and normalisation != "zscore-nonzero":
        box = keep_brain(images, spacing, row_axis, settings)
    images = crop(images, box)

    ratios = np.array(settings["spacing"]) / spacing
    stays_thick = thick_axes(spacing) & (ratios < 1) & (not settings["upsamples_thick_slices"])
    ratios[(abs(ratios - 1) < 0.02) | stays_thick] = 1
    shape = np.ceil(images.shape[1:] / ratios - 10 * ROUNDING).astype(int)
    if is_brain:
        images = resample(images, shape, ratios)
        inside = images.any(axis=0)
        zscores = np.array([brain_zscores(image, spacing * ratios, normalisation) for image in images])
    else:
        inside = np.ones(shape, bool)
        zscores = resample(np.array([other_zscores(*pair) for pair in zip(images, channels)]), shape, ratios)
    step = settings["zscore_step"]  # they are held as 16-bit integers
    return Scan((np.clip(np.round(zscores / step), -32767, 32767) * step).astype(np.float32), inside, box, ratios)


# ---- Running the network over a scan, as eval/prediction/ does ----

# A slice's number, and where the image's columns and rows lie among the slice's voxels
Tile = tuple[int, list[Array]]


def slice_crops(inside: Array, model: Model) -> Iterator[Tile]:
    """A window round each slice's own brain. A window shares the size of larger ones, unless that wastes much."""
    multiple, margin = math.lcm(4, model.input["size_multiple"][0]), model.tiling["margin"]
    # The windows lie in a frame that is centred on the scan, and keep to the frame's grid of pooling.
    voxels = np.array(inside.shape[1:])
    frame = round_up(voxels, math.lcm(8, multiple))
    corner = -((frame - voxels) // 2)
    windows = []
    for number in np.flatnonzero(inside.any(axis=(1, 2))):
        first, end = np.array(bounding_box(inside[number])).T - corner
        first = np.maximum(first - margin, 0) // multiple * multiple
        windows.append((number, first, np.minimum(round_up(end + margin, multiple), frame) - first))
    windows.sort(key=lambda window: -window[2].prod())

    size = frame
    for i, (number, first, own_size) in enumerate(windows):
        needed = np.max([window[2] for window in windows[i:]], axis=0)
        if i == 0 or (size.prod() - needed.prod()) * (len(windows) - i) > model.tiling["pixels_per_plan"]:
            size = needed
        first = corner + np.clip(first - (size - own_size) // 2 // multiple * multiple, 0, frame - size)
        yield number, [start + np.arange(pixels) for start, pixels in zip(first, size, strict=True)]


def resized_slices(inside: Array, model: Model) -> Iterator[Tile]:
    """Each whole slice, stretched over a box at the frame's corner or, if there is no box, centred in the frame."""
    places: list[Array] = [
        (np.arange(pixels) + 0.5) * voxels / box - 0.5 if box else np.arange(pixels) - int((pixels - voxels) / 2)
        for voxels, pixels, box in zip(inside.shape[1:], model.tiling["frame"], model.tiling["box"], strict=True)
    ]
    return ((number, places) for number in range(len(inside)))


def add_slices(model: Model, scan: Scan, normal: int, sums: Array, totals: Array) -> None:
    inside = np.moveaxis(scan.inside, normal, 0)
    zscores, sums, totals = (np.moveaxis(volume, normal + 1, 0) for volume in (scan.zscores, sums, totals))
    reach, cell = model.input["slices"] // 2, model.output["cell"]
    zscores = np.pad(zscores, [(reach, reach), (0, 0), (0, 0), (0, 0)])
    tiles = slice_crops if model.tiling["form"] == "slice-crops" else resized_slices
    for number, places in tiles(inside, model):
        to_pixels, to_voxels = [], []
        for pixels, voxels in zip(places, inside.shape[1:], strict=True):
            to_pixels.append(linear_weights(pixels, voxels))
            cells = pixels.reshape(-1, cell).mean(axis=1)  # where the logits lie
            to_voxels.append(linear_weights(np.interp(range(voxels), cells, range(len(cells))), len(cells)))
        logits, flips = model(apply_weights(zscores[number : number + 2 * reach + 1], to_pixels))
        # A flip logit says how likely the logit is to be wrong: weight = -log sigmoid(flip).
        weights = 1 if flips is None else np.logaddexp(0, np.clip(-apply_weights(flips, to_voxels), -10, 50))
        sums[number] += weights * apply_weights(logits, to_voxels)
        totals[number] += weights


def patch_starts(voxels: int, side: int) -> list[int]:
    """Evenly spread, so that patches overlap by at least half. One that is too long is centred."""
    spare = voxels - side
    gaps = math.ceil(2 * spare / side)
    return [spare * i // gaps for i in range(gaps + 1)] if spare > 0 else [int(spare / 2)]


def add_patches(model: Model, scan: Scan, sums: Array, totals: Array) -> None:
    sides, shape = model.tiling["patch"], scan.inside.shape
    # A patch counts most in its middle: a Gaussian, whose sigma is an eighth of the side.
    weights: Array = math.prod(np.ix_(*(np.exp(-0.5 * ((np.arange(n) - (n - 1) / 2) / (n / 8)) ** 2) for n in sides)))
    for corner in itertools.product(*map(patch_starts, shape, sides)):
        box = [(first, first + side) for first, side in zip(corner, sides, strict=True)]
        patch = crop(scan.zscores, box)
        logits, _ = model(patch[None])
        if model.tiling["mirrors_x"]:
            logits = (logits + model(patch[None, :, ::-1])[0][:, ::-1]) / 2
        within = [(max(first, 0), min(end, size)) for (first, end), size in zip(box, shape, strict=True)]
        in_scan = (..., *(slice(*ends) for ends in within))
        in_patch = (..., *(slice(first - at, end - at) for (first, end), at in zip(within, corner, strict=True)))
        sums[in_scan] += (weights * logits)[in_patch]
        totals[in_scan] += weights[in_patch]


def mean_logits(model: Model, scan: Scan, spacing: Array) -> Array:
    """(output, x, y, z), on the scan's grid."""
    sums = np.zeros((len(model.output["channels"]), *scan.inside.shape), np.float32)
    totals = np.zeros_like(sums)
    if model.tiling["form"] == "patches":
        add_patches(model, scan, sums, totals)
    else:
        # Thick slices are taken only in their own plane.
        normals = [spacing.argmax()] if thick_axes(spacing).any() else [NORMALS[it] for it in model.tiling["planes"]]
        for normal in normals:
            add_slices(model, scan, normal, sums, totals)
    return np.divide(sums, totals, out=np.full_like(sums, model.output["outside_logit"]), where=scan.inside)


# ---- From logits to a mask ----


def decide_labels(logits: Array, regions: list[Json], classes: list[Json]) -> Array:
    """Outer regions come first. A voxel joins one whose logit is positive, if some class lies in just those that it
    has then joined. If none does, it leaves the region's rivals, provided that the new logit is the larger."""
    names = [region["name"] for region in regions]
    homes = [set(entry["regions"]) & set(names) for entry in classes]
    states: list[set[str]] = [set()]  # the sets of regions that some voxel has joined,
    values = [0]  # and the label of each
    state, last_logit = np.zeros(logits.shape[1:], np.int16), np.zeros_like(logits[0])
    for count, region in enumerate(regions, start=1):
        logit, name, so_far = logits[region["output"]], region["name"], set(names[:count])
        compatible = set().union(*(home for home in homes if name in home))
        before = np.where(logit > 0, state, -1)
        for old in np.unique(before[before >= 0]):
            for joined, least in ((states[old] | {name}, 0), (states[old] & compatible | {name}, last_logit)):
                if fitting := [i for i, home in enumerate(homes) if home & so_far == joined]:
                    voxels = (before == old) & (logit > least)
                    state[voxels], last_logit[voxels] = len(states), logit[voxels]
                    states.append(joined)
                    values.append(classes[min(fitting, key=lambda i: len(homes[i]))]["value"])
                    break
    return np.array(values, np.uint8)[state]


def postprocess(mask: Array, peak_logit: float, voxel_mm3: float, settings: Json) -> None:
    """Clears a small mask of which the model is nowhere sure, and then all small parts but the largest."""
    is_doubtful = settings["least_peak_logit"] != 0 and peak_logit < settings["least_peak_logit"]
    if is_doubtful and np.count_nonzero(mask) * voxel_mm3 / 1000 <= settings["largest_doubtful_ml"]:
        mask[...] = 0
    parts, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    sizes = np.bincount(parts[parts > 0], minlength=1)
    mask[((sizes * voxel_mm3 < settings["smallest_lesion_mm3"]) & (sizes < sizes.max()))[parts]] = 0


# ---- Files ----


def open_images(folder: Path, settings: Json) -> dict[str, Any]:
    """The channels that the case has, by name."""
    names = [channel["name"] for channel in settings["channels"]]
    found = {}
    for name in names:
        files = [file for file in folder.glob("*.nii*") if f"_{file.name}".split(".nii")[0].endswith(f"_{name}")]
        if len(files) > 1:
            sys.exit(f"{folder}: has more than one {name} image. Give the folder of one case")
        if files:
            found[name] = nib.load(files[0])
    if len(found) < len(names) and not (settings["takes_subsets"] and found.keys() & {"flair", "t2"}):
        sys.exit(f"{folder}: lacks {', '.join(f'CASE_{name}.nii.gz' for name in names if name not in found)}")
    first, *others = found.values()
    if any(it.shape != first.shape or not np.allclose(it.affine, first.affine, atol=1e-3) for it in others):
        sys.exit(f"{folder}: its images are not on one grid. Run `gyrus prepare` first")
    return found


def predict(model: Model, folder: Path) -> Any:
    """The mask as a NIfTI image, on the case's own grid."""
    found = open_images(folder, model.preprocessing)
    source = next(iter(found.values()))
    to_ras = nib.io_orientation(source.affine)
    in_ras = source.as_reoriented(to_ras)
    spacing = voxel_sizes(in_ras.affine)
    images = np.zeros((len(model.preprocessing["channels"]), *in_ras.shape), np.float32)  # a missing one stays zero
    for c, channel in enumerate(model.preprocessing["channels"]):
        if channel["name"] in found:
            values = found[channel["name"]].get_fdata(dtype=np.float32)
            images[c] = nib.apply_orientation(np.nan_to_num(values, posinf=0, neginf=0), to_ras)
    present = [it["name"] for it, image in zip(model.preprocessing["channels"], images, strict=True) if image.any()]

    scan = preprocess(images, spacing, int(to_ras[0, 0]), model.preprocessing)
    logits = mean_logits(model, scan, spacing * scan.ratios)
    peak_logit = logits[model.postprocessing["peak_output"]].max()
    logits = resample(logits, [end - first for first, end in scan.box], 1 / scan.ratios)
    regions = [region for region in model.labels["regions"] if region["needs"] in (None, *present)]
    mask = decide_labels(logits, regions, model.labels["classes"])
    postprocess(mask, peak_logit, spacing.prod(), model.postprocessing)

    from_ras = nib.orientations.ornt_transform(nib.io_orientation(in_ras.affine), to_ras)
    return nib.Nifti1Image(nib.apply_orientation(uncrop(mask, scan.box, in_ras.shape), from_ras), source.affine)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path, help="a file from `gyrus export`")
    parser.add_argument("case", type=Path, help="the folder of one prepared case")
    parser.add_argument("mask", type=Path, help="the NIfTI file to write")
    parser.add_argument("--grade", type=str.upper, choices=["HGG", "LGG"], help="for a model that needs it")
    parser.add_argument("--threads", type=int, default=0, help="by default one for each core")
    arguments = parser.parse_args()
    if arguments.mask.exists():
        sys.exit(f"{arguments.mask}: exists, and is not replaced. Choose another name")
    nib.save(predict(Model(arguments.model, arguments.grade, arguments.threads), arguments.case), arguments.mask)


if __name__ == "__main__":
    main()
