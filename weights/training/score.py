"""Prints the held-out scores of the `glioma` model's card."""

import argparse
import csv
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import nibabel
import numpy as np
from gliomas import ENHANCING, MODALITIES, NECROSIS, OEDEMA, healthy_half, read_case
from scanner import Image
from scipy.spatial.transform import Rotation

SUBSETS = [MODALITIES, ("flair", "t1", "t2"), ("flair", "t1ce"), ("flair",), ("t2",)]


def save(image: Image, folder: Path, part: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stored = nibabel.Nifti1Image(image.values.astype(np.float32), image.affine)
    nibabel.save(stored, folder / f"{folder.name}_{part}.nii")


def in_thick_slices(image: Image) -> Image:
    """From slices of 2 mm to those of 5 mm."""
    thin = np.repeat(image.values, 2, axis=2)
    thin = thin[:, :, : thin.shape[2] // 5 * 5]
    to_thin = nibabel.affines.from_matvec(np.diag([1, 1, 2.5]), [0, 0, 0.75])
    return Image(thin.reshape(*thin.shape[:2], -1, 5).mean(3), image.affine @ to_thin)


def write_hospital_copy(case: Path, folder: Path) -> None:
    """In 5 mm slices, with T1ce turned by 6 degrees and shifted by 8 mm."""
    for modality in MODALITIES:
        image = in_thick_slices(Image.read(case / f"{case.name}_{modality}.nii.gz"))
        if modality == "t1ce":
            turn, middle = Rotation.from_rotvec([4, -2, 4], degrees=True).as_matrix(), image.middle()
            image.affine = nibabel.affines.from_matvec(turn, middle - turn @ middle + [5, -4, 5]) @ image.affine
        save(image, folder, modality)
    truth = Image.read(case / f"{case.name}_seg.nii.gz")
    thick = in_thick_slices(Image(0 * truth.values, truth.affine))
    for value, parts in (OEDEMA, [1, 2, 4]), (NECROSIS, [1, 4]), (ENHANCING, [4]):
        thick.values[in_thick_slices(Image(np.isin(truth.values, parts), truth.affine)).values > 0.5] = value
    save(thick, folder, "seg")


def read_rows(table: Path) -> list[dict[str, str]]:
    with table.open() as text:
        return list(csv.DictReader(text))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gyrus", type=Path)
    parser.add_argument("data", type=Path, help="holds brats2018-2mm and test-cases.txt")
    parser.add_argument("--model", default="glioma")
    options = parser.parse_args()
    names = (options.data / "test-cases.txt").read_text().split()
    cases = [it.resolve() for it in sorted(options.data.glob("brats2018-2mm/*/*")) if it.name in names]

    def gyrus(*arguments: str | Path) -> None:
        subprocess.run([options.gyrus, *arguments], check=True, capture_output=True)

    def predict(folder: Path) -> Path:
        gyrus("predict", folder / "data", "--model", options.model, "--out", folder / "masks")
        return folder / "masks"

    def print_dice(title: str, folder: Path) -> None:
        gyrus("evaluate", predict(folder), folder / "data", "--out", folder / "scores")
        dice = defaultdict(list)
        for row in read_rows(folder / "scores/cases.csv"):
            dice[row["region"]].append(float(row["dice"]))
        print(f"{title}:", *(f"{region} {np.mean(values):.3f}" for region, values in dice.items()))

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for number, subset in enumerate(SUBSETS):
            for case in cases:
                folder = work / str(number) / "data" / case.name
                folder.mkdir(parents=True)
                for file in (f"{case.name}_{part}.nii.gz" for part in (*subset, "seg")):
                    (folder / file).symlink_to(case / file)
            print_dice(", ".join(subset), work / str(number))

        for case in cases:
            write_hospital_copy(case, work / "thick/data" / case.name)
            if healthy := healthy_half(read_case(case)):
                for modality, image in healthy.images.items():
                    save(image, work / "healthy/data" / case.name, modality)
        print_dice("5 mm slices, T1ce out of line", work / "thick")
        for row in read_rows(predict(work / "healthy") / "volumes.csv"):
            print(f"healthy half of {row['case']}: {row['whole_ml']} ml. {row['notes']}")


if __name__ == "__main__":
    main()
