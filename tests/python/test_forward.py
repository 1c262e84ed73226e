"""Model.forward by its own properties. test_onnx.py holds it to other programs' results."""

import gyrus
import numpy as np
import pytest


@pytest.fixture(scope="module")
def model():
    return gyrus.Model()


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def test_logits_have_a_channel_for_each_output_at_any_size(model):
    for height, width in [(16, 24), (2, 2), (30, 18)]:
        logits = model.forward(noise(2, 20, height, width))
        assert (logits.shape, logits.dtype) == ((2, 3, height, width), np.float32)
        assert np.isfinite(logits).all()
        assert np.ptp(logits) > 0


def test_samples_keep_apart_and_any_order_will_do(model):
    images = noise(3, 20, 16, 24)
    logits = model.forward(images)
    assert not np.array_equal(logits[0], logits[1])
    np.testing.assert_array_equal(model.forward(images[::-1]), logits[::-1])
    np.testing.assert_array_equal(model.forward(np.asfortranarray(images, np.float64)), logits)


def test_it_is_fp32_whatever_the_models_precision():
    images = noise(1, 20, 16, 16)
    logits = [gyrus.Model(device="cpu", precision=name).forward(images) for name in ("fp32", "bf16")]
    np.testing.assert_array_equal(*logits)


def test_a_bright_patch_of_flair_and_t2_is_tumour_where_it_lies(model):
    images = 0.3 * noise(1, 5, 4, 48, 64)  # 5 slices of flair, t1, t1ce, t2
    images[:, :, [0, 3], 8:20, 40:56] += 3
    whole = model.forward(images.reshape(1, 20, 48, 64))[0, 0]
    assert whole[10:18, 42:54].min() > 0 > whole[28:].max()


def test_a_3d_net_takes_volumes(phantom_data, tmp_path):
    model = gyrus.Model(gyrus.train(phantom_data, out=tmp_path, net="unet3d", crop=16, steps=1))
    images = noise(2, 4, 8, 16, 32)
    logits = model.forward(images)
    assert logits.shape == (2, 3, 8, 16, 32)
    np.testing.assert_array_equal(model.forward(np.asfortranarray(images[1:])), logits[1:])
    with pytest.raises(gyrus.InputError, match="multiples of"):
        model.forward(images[..., 1:])
    with pytest.raises(gyrus.InputError, match=r"takes \(N, 4, D, H, W\)"):
        model.forward(images[0])


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (noise(1, 4, 16, 16), r"takes \(N, 20, H, W\)"),
        (noise(20, 16, 16), r"takes \(N, 20, H, W\)"),
        (noise(0, 20, 16, 16), r"shape \(0, 20, 16, 16\)"),
        (noise(1, 20, 16, 15), "multiples of 2"),
        (np.full((1, 20, 16, 16), np.nan), "NaN"),
        (np.broadcast_to(1.0, (1, 20, 8192, 8192)), "too large"),
    ],
)
def test_bad_images_are_refused(model, images, message):
    with pytest.raises(gyrus.InputError, match=message):
        model.forward(images)


def test_a_run_of_several_folds_is_refused(phantom_data, tmp_path):
    run = gyrus.train(phantom_data, out=tmp_path, folds=2, steps=1, crop=16)
    with pytest.raises(gyrus.InputError, match="several models"):
        gyrus.Model(run).forward(noise(1, 20, 16, 16))
