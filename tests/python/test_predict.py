import csv
import os
import shutil
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import gyrus
import nibabel
import numpy as np
import pytest


@pytest.fixture(scope="module")
def model():
    return gyrus.Model()


@pytest.fixture(scope="module")
def scan(phantom_cases):
    """The first case's arrays, in whole numbers that every type holds, and their affine."""
    folder = phantom_cases[0]
    images = {name: nibabel.load(folder / f"{folder.name}_{name}.nii.gz") for name in ("flair", "t1", "t1ce", "t2")}
    arrays = {name: np.ceil(image.get_fdata() * 120 / image.get_fdata().max()) for name, image in images.items()}
    return arrays, images["flair"].affine


@pytest.fixture(scope="module")
def scan_mask(model, scan):
    mask = model.predict(scan[0], affine=scan[1]).mask
    assert mask.any()
    return mask


def assert_same_as_file(result, masks, case):
    written = nibabel.load(masks / f"{case}.nii.gz")
    assert result.mask.any()
    np.testing.assert_array_equal(result.mask, np.asarray(written.dataobj), strict=True)
    np.testing.assert_allclose(result.affine, written.affine, atol=1e-5, equal_nan=False)
    with open(masks / "volumes.csv") as table:
        row = next(row for row in csv.DictReader(table) if row["case"] == case)
    volumes = {name.removesuffix("_ml"): float(text) for name, text in row.items() if name.endswith("_ml") and text}
    assert result.volumes_ml == pytest.approx(volumes, abs=1e-3)


def test_a_folder_gives_the_command_lines_mask(model, phantom_cases, phantom_masks):
    assert_same_as_file(model.predict(phantom_cases[0]), phantom_masks, phantom_cases[0].name)


def test_arrays_give_the_command_lines_mask(model, phantom_cases, phantom_masks):
    folder = phantom_cases[0]
    images = {name: nibabel.load(folder / f"{folder.name}_{name}.nii.gz") for name in model.channels}
    result = model.predict({name: image.dataobj for name, image in images.items()}, affine=images["flair"].affine)
    assert_same_as_file(result, phantom_masks, folder.name)


def test_a_data_set_gives_the_command_lines_masks(model, phantom_data, phantom_cases, phantom_masks):
    steps = []
    results = model.predict_all(phantom_data, progress=lambda *step: steps.append(step))
    assert sorted(results) == sorted(folder.name for folder in phantom_cases)
    assert steps == [("predict", done, 3) for done in (1, 2, 3)]
    for case, result in results.items():
        assert_same_as_file(result, phantom_masks, case)


def test_the_mask_is_in_the_labels_of_the_folders_layout(model, command_line, phantom_cases, tmp_path):
    source, case = phantom_cases[0], "BraTS-GLI-00001-000"
    (tmp_path / case).mkdir()
    for old, new in {"flair": "t2f", "t1": "t1n", "t1ce": "t1c", "t2": "t2w"}.items():
        shutil.copy(source / f"{source.name}_{old}.nii.gz", tmp_path / case / f"{case}-{new}.nii.gz")
    command_line("predict", tmp_path / case, "--out", tmp_path / "masks")
    result = model.predict(tmp_path / case)
    assert result.mask.max() == 3  # enhancing tumour, which BraTS 2018 calls 4
    assert_same_as_file(result, tmp_path / "masks", case)


def test_options_are_the_command_lines(command_line, phantom_cases, tmp_path):
    options = ["--flips", "--no-post-process", "--precision", "fp32"]
    command_line("predict", phantom_cases[1], "--out", tmp_path, *options)
    model = gyrus.Model("glioma", flips=True, post_process=False, precision="fp32", threads=1)
    assert_same_as_file(model.predict(phantom_cases[1]), tmp_path, phantom_cases[1].name)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def in_a_record(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", "f4")])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "C": np.ascontiguousarray,
    "backwards": lambda array: array[::-1, :, ::-1].copy()[::-1, :, ::-1],
    "strided": lambda array: np.stack([array, -array], axis=-1)[..., 0],
    "read-only": read_only,
    "unaligned": in_a_record,
    "lists": np.ndarray.tolist,
}


@pytest.mark.parametrize("arrange", LAYOUTS.values(), ids=LAYOUTS)
def test_any_order_gives_one_mask(model, scan, scan_mask, arrange):
    result = model.predict({name: arrange(array) for name, array in scan[0].items()}, affine=scan[1].tolist())
    np.testing.assert_array_equal(result.mask, scan_mask)


@pytest.mark.parametrize("types", ["i1 u1 i2 u2", "i4 u4 i8 u8", "f2 f4 longdouble >i2"])
def test_any_type_gives_one_mask(model, scan, scan_mask, types):
    arrays = {name: array.astype(dtype) for (name, array), dtype in zip(scan[0].items(), types.split(), strict=True)}
    np.testing.assert_array_equal(model.predict(arrays, affine=scan[1]).mask, scan_mask)


@pytest.mark.parametrize(("dtype", "order", "is_copied"), [("f4", "F", False), ("i2", "C", False), ("f2", "F", True)])
def test_numpy_copies_only_the_types_that_cpp_lacks(model, scan, dtype, order, is_copied):
    flair = scan[0]["flair"].astype(dtype, order=order)
    tracemalloc.start()
    model.predict({"flair": flair}, affine=scan[1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak >= flair.nbytes) == is_copied


def test_a_missing_modality_is_noted_and_shown(model, scan, capsys):
    result = model.predict({"FLAIR": scan[0]["flair"]}, affine=scan[1])
    assert list(result.volumes_ml) == ["whole"]
    assert any("no t1ce image" in note for note in result.notes)
    assert "no t1ce image" in capsys.readouterr().err


CUBE = np.ones((8, 8, 8))


@pytest.mark.parametrize(
    ("images", "affine", "message"),
    [
        ({"flair": CUBE}, None, "their affine"),
        (CUBE, np.eye(4), "give a folder alone"),
        ("folder", np.eye(4), "give a folder alone"),
        ({}, np.eye(4), "needs FLAIR or T2"),
        ({"t1": CUBE}, np.eye(4), "needs FLAIR or T2"),
        ({"flair": 0 * CUBE}, np.eye(4), "all zero"),
        ({"flair": np.nan * CUBE}, np.eye(4), "all zero"),
        ({"flari": CUBE, "t2": CUBE}, np.eye(4), "flari: no such channel"),
        ({"flair": CUBE, "t2f": CUBE}, np.eye(4), "both the flair"),
        ({"flair": CUBE[0]}, np.eye(4), r"flair: has the shape \(8, 8\)"),
        ({"flair": 1.0}, np.eye(4), r"flair: has the shape \(\)"),
        ({"flair": CUBE[:0]}, np.eye(4), r"flair: has the shape \(0, 8, 8\)"),
        ({"flair": np.broadcast_to(1.0, (2048,) * 3)}, np.eye(4) * [0.1, 0.1, 0.1, 1], r"under 2\^31 voxels"),
        ({"flair": CUBE, "t2": CUBE[1:]}, np.eye(4), r"t2 has the shape \(7, 8, 8\)"),
        ({"flair": CUBE.astype(complex)}, np.eye(4), "flair: holds complex128"),
        ({"flair": "flair.nii.gz"}, np.eye(4), "flair: holds str"),
        ({"flair": None}, np.eye(4), "flair: holds object"),
        ({"flair": CUBE}, np.eye(3), "4 x 4"),
        ({"flair": CUBE}, np.ones((4, 4)), "last row"),
        ({"flair": CUBE}, np.diag([1, 0, 1, 1]), "singular"),
        ({"flair": CUBE}, np.diag([1, np.nan, 1, 1]), "not finite"),
    ],
)
def test_bad_arrays_are_refused(model, images, affine, message):
    with pytest.raises(gyrus.InputError, match=message):
        model.predict(images, affine=affine)


@pytest.mark.parametrize("option", [{"device": "tpu"}, {"precision": "fp8"}, {"threads": -1}, {"grade": "unknown"}])
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        gyrus.Model(**option)


def test_bad_paths_are_named(model, phantom_data, tmp_path):
    with pytest.raises(gyrus.InputError, match="3 cases"):
        model.predict(phantom_data)
    with pytest.raises(gyrus.InputError, match="absent-\udcff"):
        model.predict(tmp_path / os.fsdecode(b"absent-\xff"))
    (tmp_path / "model.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(range(256)) * 8)
    with pytest.raises(gyrus.InputError, match="model.h5: is cut short or damaged"):
        gyrus.Model(tmp_path)


def test_threads_share_a_model(model, scan, scan_mask):
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(lambda _: model.predict(scan[0], affine=scan[1]), range(3)):
            np.testing.assert_array_equal(result.mask, scan_mask)
