"""`gyrus export`, judged by ONNX's checker, two runtimes, and the masks of examples/onnx_predict.py."""

import functools
import gzip
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

# Both runtimes would otherwise report their use over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

import gyrus
import nibabel as nib
import numpy as np
import onnx
import onnxruntime
import openvino
import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("GYRUS_PROGRAM", ROOT / "build/release/gyrus"))
TEST_MODELS = PROGRAM.with_name("onnx_test_models")  # from tests/onnx/
CPU = ("--device", "cpu", "--precision", "fp32")

# Two shapes of images for each model.
SHAPES = {
    "built-in:glioma": [(2, 20, 24, 32), (1, 20, 46, 18)],
    "format-1": [(2, 5, 24, 32), (1, 5, 46, 18)],
    "compact": [(2, 20, 24, 32), (1, 20, 46, 18)],
    "compact-graded": [(2, 25, 24, 32), (1, 25, 46, 18)],
    "deepscan": [(2, 20, 12, 16), (1, 20, 22, 10)],
    "deepscan-deep": [(2, 20, 12, 16), (1, 20, 28, 8)],
    "multiscale-keras-old": [(2, 3, 32, 48), (1, 3, 80, 32)],
    "multiscale-keras-new": [(2, 3, 32, 48), (1, 3, 80, 32)],
    "multiscale-torch": [(2, 3, 32, 48), (1, 3, 80, 32)],
    "unet3d": [(2, 2, 8, 12, 16), (1, 2, 14, 20, 8)],
    "own-2d": [(2, 12, 12, 16), (3, 12, 22, 10)],
    "own-3d": [(2, 2, 4, 12, 16), (1, 2, 6, 10, 8)],
    "own-global-pool": [(2, 4, 32, 32), (3, 4, 64, 32)],
}


def run(*command, status=0, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, check=False, **options)
    assert result.returncode == status, result.stderr.decode()
    return result


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    @functools.cache
    def make(name):
        if name.startswith("built-in:"):
            return name
        file = folder / f"{name}.h5"
        if name == "format-1":
            file.write_bytes(gzip.decompress((ROOT / "tests/apps/format-1/model.h5.gz").read_bytes()))
        else:
            run(TEST_MODELS, "write", name, file)
        return file

    return make


@pytest.fixture(scope="module")
def exported(tmp_path_factory, model_file):
    folder = tmp_path_factory.mktemp("exported")

    @functools.cache
    def export(name):
        file = folder / f"{name}.onnx"
        run(TEST_MODELS if name.startswith("own-") else PROGRAM, "export", model_file(name), "--out", file)
        return file

    return export


@pytest.fixture(scope="module")
def phantom(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantom") / "data"
    run(PROGRAM, "phantom", "--out", folder, "--cases", 1, "--lgg-share", 0, "--size", 56, 64, 44)
    return next(folder.rglob("*_flair.nii.gz")).parent


def gyrus_logits(name, file, images):
    """The Python package lacks the networks that the test registers, so the test program runs those."""
    if not name.startswith("own-"):
        return gyrus.Model(file, device="cpu", precision="fp32", threads=1).forward(images)
    sides = images.shape[2:] if images.ndim == 5 else (1, *images.shape[2:])
    result = run(TEST_MODELS, "forward", file, len(images), *sides, input=np.moveaxis(images, 1, -1).tobytes())
    sides = (1, 1) if name == "own-global-pool" else images.shape[2:]
    return np.moveaxis(np.frombuffer(result.stdout, np.float32).reshape(len(images), *sides, -1), -1, 1)


def in_onnx_runtime(file):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    return lambda images: session.run(None, {session.get_inputs()[0].name: images})[0]


def in_openvino(file):
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = openvino.Core().compile_model(file, "CPU", settings)
    return lambda images: compiled([images])[0]


@pytest.mark.parametrize("runtime", [in_onnx_runtime, in_openvino])
@pytest.mark.parametrize("name", SHAPES)
def test_runtime_gives_the_logits_at_two_sizes(name, runtime, model_file, exported):
    forward = runtime(exported(name))
    for shape in SHAPES[name]:
        images = np.random.default_rng(1).standard_normal(shape, np.float32)
        expected = gyrus_logits(name, model_file(name), images)
        # Logits that hardly depended on the images would let a wrong graph pass.
        assert abs(forward(-images) - expected).max() > 0.01
        np.testing.assert_allclose(forward(images), expected, rtol=0, atol=1e-4, equal_nan=False, strict=True)


@pytest.mark.parametrize("name", SHAPES)
def test_file_is_valid_and_only_its_channels_are_fixed(name, exported):
    onnx.checker.check_model(exported(name), full_check=True)
    graph = onnx.load(exported(name)).graph
    assert [port.name for port in graph.input] == ["images"]
    has_flips = name in ("compact-graded", "deepscan", "deepscan-deep")
    assert [port.name for port in graph.output] == ["logits", "flip_logits"][: 1 + has_flips]
    shape = SHAPES[name][0]
    sides = ["depth", "height", "width"][5 - len(shape) :]
    axes = [axis.dim_param or axis.dim_value for axis in graph.input[0].type.tensor_type.shape.dim]
    assert axes == ["batch", shape[1], *sides]


def test_metadata_of_the_built_in_model(exported):
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load(exported("built-in:glioma")).metadata_props}
    assert metadata["preprocessing"]["spacing"] == [2, 2, 2]
    assert metadata["input"]["channels"] == ["flair", "t1", "t1ce", "t2"]
    assert metadata["output"]["channels"] == ["whole", "core", "enhancing"]
    assert {label["name"]: label["values"] for label in metadata["labels"]["names"]} == {
        "necrosis": [1],
        "oedema": [2],
        "enhancing": [4],
    }


def test_metadata_keeps_its_released_format(tmp_path):
    frozen = ROOT / "tests/apps/format-2/unet3d"
    (tmp_path / "model.h5").write_bytes(gzip.decompress((frozen / "model.h5.gz").read_bytes()))
    run(PROGRAM, "export", tmp_path / "model.h5", "--out", tmp_path / "model.onnx")
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load(tmp_path / "model.onnx").metadata_props}
    assert metadata == json.loads((frozen / "expected/onnx-metadata.json").read_text())


def assert_example_gives_the_mask(model, onnx_file, case, folder, *options):
    # Loose files have no layout whose label values predict would prefer to the model's.
    images = [f"--{name}={file}" for name in ("flair", "t1", "t1ce", "t2") for file in case.glob(f"*_{name}.nii.gz")]
    options = ("--threads", 1, *options)
    run(PROGRAM, "predict", *images, "--model", model, "--out", folder / "masks", *CPU, *options)
    run(sys.executable, ROOT / "examples/onnx_predict.py", onnx_file, case, folder / "mask.nii.gz", *options)
    (expected,), actual = map(nib.load, (folder / "masks").glob("*.nii.gz")), nib.load(folder / "mask.nii.gz")
    np.testing.assert_allclose(actual.affine, expected.affine, atol=1e-4)
    expected, actual = np.asarray(expected.dataobj), np.asarray(actual.dataobj)
    marked = np.count_nonzero(expected)
    assert 50 < marked < 0.99 * expected.size
    # Rounding may decide a voxel whose logit is all but zero.
    assert np.count_nonzero(actual != expected) <= marked // 1000
    return np.unique(expected).tolist()


@pytest.mark.parametrize(
    ("name", "options", "labels"),
    [
        ("built-in:glioma", [], [0, 1, 2, 4]),
        ("format-1", [], [0, 1]),
        ("compact-graded", ["--grade", "hgg"], [0, 1, 2, 4]),
        ("multiscale-torch", [], [0, 2]),
        ("unet3d", [], [0, 1, 2, 5]),
        ("unet3d-nested", [], [0, 1, 2, 3]),
    ],
)
def test_example_gives_the_mask_of_predict(name, options, labels, model_file, exported, phantom, tmp_path):
    found = assert_example_gives_the_mask(model_file(name), exported(name), phantom, tmp_path, *options)
    assert found == labels


def test_example_on_thick_slices_in_another_orientation_without_t1ce(exported, phantom, tmp_path):
    case = tmp_path / "case"
    case.mkdir()
    for channel in ("flair", "t2"):
        image = nib.load(next(phantom.glob(f"*_{channel}.nii.gz"))).slicer[:, ::2]
        nib.save(image.as_reoriented([[2, -1], [0, 1], [1, -1]]), case / f"case_{channel}.nii.gz")
    assert assert_example_gives_the_mask("glioma", exported("built-in:glioma"), case, tmp_path) == [0, 2]


def test_run_gives_the_bytes_of_its_model_and_replaces_an_earlier_export(model_file, exported, tmp_path):
    shutil.copy(model_file("compact"), tmp_path / "model.h5")
    out = shutil.copy(exported("unet3d"), tmp_path / "out.onnx")
    result = run(PROGRAM, "export", tmp_path, "--out", out)
    assert out.read_bytes() == exported("compact").read_bytes()
    assert "images (batch, 20, height, width) -> logits (batch, 3, height, width)" in result.stdout.decode()


def test_other_files_are_not_replaced(model_file, tmp_path):
    file = shutil.copy(model_file("compact"), tmp_path / "model.h5")
    assert "is not replaced" in run(PROGRAM, "export", file, "--out", file, status=2).stderr.decode()
    assert file.read_bytes() == model_file("compact").read_bytes()


@pytest.mark.parametrize("parts", [("fold-0", "fold-1"), ("hgg", "lgg")])
def test_run_of_several_models_names_each(parts, model_file, tmp_path):
    for part in parts:
        (tmp_path / part).mkdir()
        shutil.copy(model_file("compact"), tmp_path / part / "model.h5")
    out = tmp_path / "out.onnx"
    message = run(PROGRAM, "export", tmp_path, "--out", out, status=2).stderr.decode()
    assert all(str(tmp_path / part) in message for part in parts)
    assert not out.exists()
    run(PROGRAM, "export", tmp_path / parts[1], "--out", out)


@pytest.mark.parametrize(
    ("name", "cause"), [("own-taps", "the op taps.fwd has no ONNX form"), ("own-size-dependent", "change their size")]
)
def test_network_with_no_onnx_form_is_refused(name, cause, model_file, tmp_path):
    message = run(TEST_MODELS, "export", model_file(name), "--out", tmp_path / "out.onnx", status=2).stderr.decode()
    assert cause in message
    assert str(model_file(name)) in message
    assert not (tmp_path / "out.onnx").exists()
