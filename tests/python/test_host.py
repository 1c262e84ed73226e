"""Gyrus as a guest in a process. Each test that cares what was loaded first starts a Python of its own."""

import importlib.metadata
import importlib.util
import subprocess
import sys
from pathlib import Path

import gyrus
import nibabel
import numpy as np
import pytest

USES = {
    "h5py": "with h5py.File('own.h5', 'w') as file: assert file.create_dataset('a', data=[1, 2])[1] == 2",
    "torch": "assert torch.conv2d(torch.ones(2, 8, 64, 64), torch.ones(8, 8, 3, 3)).mean() == 72",
}


def run_python(folder, *lines):
    done = subprocess.run([sys.executable, "-c", "\n".join(lines)], cwd=folder, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("library", USES)
def test_it_works_beside_a_library(library, is_first, phantom_cases, phantom_masks, tmp_path):
    if importlib.util.find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    theirs = f"import {library}\n{USES[library]}"
    ours = f"import gyrus, numpy\nnumpy.save('mask', gyrus.Model().predict({str(phantom_cases[0])!r}).mask)"
    train = f"gyrus.Model(gyrus.train({str(phantom_cases[0].parent)!r}, 'run', net='unet3d', crop=16, steps=1))"
    run_python(tmp_path, *([theirs, ours, train, theirs] if is_first else [ours, theirs, train, ours]))
    expected = nibabel.load(phantom_masks / f"{phantom_cases[0].name}.nii.gz")
    np.testing.assert_array_equal(np.load(tmp_path / "mask.npy"), expected.dataobj)


def test_it_leaves_the_process_as_it_was(phantom_data, tmp_path):
    run_python(
        tmp_path,
        "import os, resource, sys, numpy",
        # glibc takes two signals for itself when the first thread starts.
        "import threading; threading.Thread().start()",
        "def state():",
        "    signals = [line for line in open('/proc/self/status') if line.startswith(('SigIgn', 'SigCgt'))]",
        "    children = resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt",
        "    return signals, children, os.getcwd(), sorted(os.listdir('/proc/self/fd'))",
        "before, modules = state(), set(sys.modules)",
        "import gyrus",
        f"gyrus.Model(gyrus.train({str(phantom_data)!r}, 'run', steps=1, crop=16, device='cpu'), device='cpu')",
        "assert state() == before",
        "new = {name.partition('.')[0] for name in set(sys.modules) - modules} - sys.stdlib_module_names",
        "assert new <= {'gyrus', 'numpy'}, new",
    )


def test_ctrl_c_stops_the_network(tmp_path):
    """Unless it does, the alarm ends the process long before these images are through."""
    run_python(
        tmp_path,
        "import gyrus, numpy, os, signal, threading",
        "signal.alarm(60)",
        "signal.signal(signal.SIGINT, signal.default_int_handler)",
        "model = gyrus.Model()",
        "threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()",
        "try: model.forward(numpy.broadcast_to(1.0, (400_000, 20, 16, 16)))",
        "except KeyboardInterrupt: assert model.forward(numpy.ones((1, 20, 2, 2))).shape == (1, 3, 2, 2)",
        "else: raise SystemExit('it ran to its end')",
    )


def test_the_package_has_its_types_and_the_programs_version(command_line):
    assert {"py.typed", "_core.pyi"} <= {file.name for file in Path(gyrus.__file__).parent.iterdir()}
    assert command_line("--version").split()[1] == gyrus.__version__ == importlib.metadata.version("gyrus")
    assert importlib.metadata.requires("gyrus") == ["numpy>=1.26"]


def test_the_cuda_module_loads():
    if not Path(gyrus.__file__).with_name("libgyrus_cuda.so").exists():
        pytest.skip("the package was built without CUDA")
    # It is the module that then misses the driver, or finds too few GPUs.
    with pytest.raises(gyrus.InputError, match="no NVIDIA driver|GPU") as refusal:
        gyrus.Model(device="cuda:999")
    assert "libgyrus_cuda" not in str(refusal.value)
