"""Tiny cases and models, made once by the program that GYRUS_PROGRAM names."""

import os
import subprocess
from pathlib import Path

import nibabel
import numpy as np
import pytest

PROGRAM = Path(os.environ.get("GYRUS_PROGRAM", Path(__file__).parents[2] / "build/release/gyrus")).resolve()


@pytest.fixture(scope="session")
def command_line():
    def run(*words):
        done = subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def phantom_data(command_line, tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms") / "data"
    command_line("phantom", "--out", folder, "--cases", 3, "--size", 40, 48, 32)
    # The built-in model works at 1 mm, so brains of half the width take an eighth of the time.
    for file in folder.rglob("*.nii.gz"):
        image = nibabel.load(file)
        nibabel.Nifti1Image(np.asarray(image.dataobj), np.diag([0.5, 0.5, 0.5, 1]) @ image.affine).to_filename(file)
    return folder


@pytest.fixture(scope="session")
def phantom_cases(phantom_data):
    """Each case's folder."""
    return sorted(mask.parent for mask in phantom_data.rglob("*_seg.nii.gz"))


@pytest.fixture(scope="session")
def phantom_masks(command_line, phantom_data, tmp_path_factory):
    """What the program's built-in model makes of them."""
    folder = tmp_path_factory.mktemp("predicted") / "masks"
    command_line("predict", phantom_data, "--out", folder)
    return folder
