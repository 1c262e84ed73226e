import json
import os
import shutil
import signal
import threading

import gyrus
import h5py
import numpy as np
import pytest

SMALL = {"steps": 150, "crop": 16, "batch": 2, "seed": 7, "modalities": "flair,t2", "device": "cpu"}


def weights_of(run):
    arrays = {}
    with h5py.File(run / "model.h5") as file:
        file.visititems(lambda name, item: arrays.update({name: item[()]}) if isinstance(item, h5py.Dataset) else None)
    assert len(arrays) > 10
    return arrays


@pytest.fixture(scope="module")
def unbroken(command_line, phantom_data, tmp_path_factory):
    """The weights that the program trains with those options."""
    run = tmp_path_factory.mktemp("unbroken")
    command_line("train", phantom_data, "--out", run, *(f"--{name}={value}" for name, value in SMALL.items()))
    return weights_of(run)


def test_ctrl_c_stops_training_and_the_same_call_ends_with_the_programs_weights(
    phantom_data, unbroken, tmp_path, capsys
):
    steps, callers = [], set()

    def press_ctrl_c(task, done, total):
        if task == "train":
            os.kill(os.getpid(), signal.SIGINT)

    def note(task, done, total):
        callers.add(threading.current_thread())
        if task == "train":
            steps.append((done, total))

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        gyrus.train(phantom_data, out=tmp_path, progress=press_ctrl_c, **SMALL)
    assert "interrupted after step" in capsys.readouterr().err
    assert (tmp_path / "checkpoint.h5").exists()
    assert not (tmp_path / "model.h5").exists()
    assert threading.active_count() == threads

    assert gyrus.train(phantom_data, out=tmp_path, progress=note, **SMALL) == tmp_path
    assert steps[0][0] > 1
    assert steps[-1] == (150, 150)
    assert callers == {threading.main_thread()}
    np.testing.assert_equal(weights_of(tmp_path), unbroken)
    assert gyrus.Model(tmp_path).channels == ["flair", "t2"]


def test_stopping_one_call_leaves_another_thread_at_work(phantom_data, unbroken, tmp_path):
    """Python runs during both calls, or neither `progress` could end the other's wait."""
    other_is_training = threading.Event()

    def other_progress(task, done, total):
        if task == "train":
            other_is_training.set()

    def give_up(task, done, total):
        if other_is_training.is_set():
            raise ZeroDivisionError

    other = threading.Thread(
        target=gyrus.train, args=(phantom_data, tmp_path / "other"), kwargs={"progress": other_progress, **SMALL}
    )
    other.start()
    with pytest.raises(ZeroDivisionError):
        gyrus.train(phantom_data, out=tmp_path / "own", progress=give_up, **{**SMALL, "steps": 4000})
    other.join()
    assert not (tmp_path / "own/model.h5").exists()
    np.testing.assert_equal(weights_of(tmp_path / "other"), unbroken)


def test_keywords_are_options(phantom_data, tmp_path, capfd):
    gyrus.train(phantom_data, tmp_path / "run", from_="glioma", spacing=[4, 4, 5], steps=3, rate=None, dry_run=True)
    printed = "".join(capfd.readouterr())
    assert "3 steps" in printed
    assert "4x4x5" in printed.replace(" ", "")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stepz": 3}, "--stepz"),
        ({"steps": -3}, "--steps"),
        ({"steps": True}, "--steps"),
        ({"steps": 3, "minutes": 1}, "excludes"),
        ({"holdout": ""}, "--holdout has an empty value"),
    ],
)
def test_bad_options_are_refused(phantom_data, tmp_path, options, message):
    with pytest.raises(gyrus.InputError, match=message):
        gyrus.train(phantom_data, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_predict_and_evaluate_are_the_programs(command_line, phantom_data, phantom_masks, tmp_path):
    masks = gyrus.predict(phantom_data, out=tmp_path / "masks", flips=False)
    assert (masks / "volumes.csv").read_text() == (phantom_masks / "volumes.csv").read_text()
    summary = gyrus.evaluate(masks, phantom_data, out=tmp_path / "scores")
    command_line("evaluate", phantom_masks, phantom_data, "--out", tmp_path / "expected")
    assert summary == json.loads((tmp_path / "expected/summary.json").read_text())
    assert list(summary["regions"]) == ["whole", "core", "enhancing"]


def test_a_case_that_fails_among_others_is_named(phantom_data, phantom_cases, phantom_masks, tmp_path):
    masks = shutil.copytree(phantom_masks, tmp_path / "masks")
    (masks / f"{phantom_cases[0].name}.nii.gz").write_text("no image")
    with pytest.raises(gyrus.InputError, match=phantom_cases[0].name):
        gyrus.evaluate(masks, phantom_data, out=tmp_path / "scores")
    assert (tmp_path / "scores/cases.csv").exists()
