"""Training steps and the MIL loss, against each of PyTorch's modes."""

import json
import sys
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

from racing import Remote, Sample, race, run

RESNETS = ["multiscale", "mil", "classifier", "resnet50"]
DENSE_NETS = ["compact", "deepscan", "deepscan-deep"]
UNETS = ["unet3d"]
MIL_MAPS = {12: ((32, 44, 36), 10), 65536: ((32, 256, 256), 1)}  # by cells: the logits, and the pool
FINALISTS = 2  # so that one unlucky timing cannot put out the best mode


def bench(options, name, steps):
    command = [options.gyrus, "bench", name, "--json", "--steps", steps, "--device", options.device]
    command += ["--precision", options.precision]
    command += ["--batch", options.batch] if options.batch else []
    if options.size and (options.size.lower().count("x") == 2) == (name in UNETS):
        command += ["--size", options.size]
    return json.loads(run(*command)[0])


def benchmark(options, name, *arguments):
    """One of gyrus_benchmarks, the last that matches `name`."""
    command = [options.gyrus.with_name("gyrus_benchmarks"), f"--benchmark_filter={name}", "--benchmark_format=json"]
    command += [f"--device={options.device}", f"--precision={mil_precision(options)}", *arguments]
    result = json.loads(run(*command)[0])["benchmarks"][-1]
    return Sample(result["real_time"] * {"us": 1e-6, "ms": 1e-3}[result["time_unit"]])


def sides_of(name, ours):
    return [ours[side] for side in ("depth", "height", "width") if side != "depth" or name in UNETS]


def forms_of(options, name):
    """The equivalent ways to write a network in PyTorch, as arguments of its constructor."""
    if name in UNETS:
        return [{"norm": norm} for norm in options.norms]
    return [{"stem": stem} for stem in options.stems] if name in DENSE_NETS else [{}]


def step_variants(options, name, ours):
    """A module and its Timer's arguments by label, for the shape that Gyrus reports."""
    shape = ours["batch"], *sides_of(name, ours)
    return {
        f"PyTorch {mode}, {precision}" + "".join(f", {value} {key}" for key, value in form.items()): (
            ("torch_step", "step", options.device, precision, mode, name, shape, form)
        )
        for precision in options.peer_precisions
        for mode in options.modes
        for form in forms_of(options, name)
    }


def mil_precision(options):
    """On a CPU, autocast leaves a loss in fp32."""
    return "fp32" if options.device == "cpu" else options.precision.replace("auto", "bf16")


def mil_variants(options, cells):
    arguments = "torch_step", "mil-loss", options.device, mil_precision(options)
    return {f"PyTorch {mode}": (*arguments, mode, *MIL_MAPS[cells]) for mode in options.modes}


def start(options, variant):
    return Remote(variant[0], "Timer", options.threads, *variant[1:])


def race_best(options, what, ours, variants, samples=None):
    """Tries each variant once. The fastest stay in memory for the rounds."""
    finalists = []
    for label, variant in variants.items():
        try:
            timer = start(options, variant)
            seconds, peak_bytes = timer(options.seconds)
        except BrokenExecutor:
            print(f"{what}, {label}: crashed, and is left out", file=sys.stderr)
            continue
        memory = f", {peak_bytes / 2**20:.0f} MB" if peak_bytes else ""
        print(f"{what}, {label}: {seconds * 1e3:.3f} ms{memory}", file=sys.stderr)
        finalists = sorted([*finalists, (seconds, label, timer)])
        if len(finalists) > FINALISTS:
            finalists.pop()[2].close()
    if not finalists:
        sys.exit(f"{what}: every peer crashed. Try other --modes, --stems or --peer-precisions")
    rivals = {label: lambda timer=timer: Sample(*timer(options.seconds)) for _, label, timer in finalists}
    row = race(what, ours, rivals, options.rounds, samples)
    for _, _, timer in finalists:
        timer.close()
    return row


def race_step(options, name):
    first = bench(options, name, 1)
    steps = max(1, round(options.seconds * 1e3 / first["step_ms"]))

    def ours():
        result = bench(options, name, steps)
        return Sample(result["step_ms"] / 1e3, result["peak_bytes"])

    what = f"`{name}`, {first['batch']} × {'×'.join(map(str, sides_of(name, first)))}, {first['precision']}"
    return race_best(options, what, ours, step_variants(options, name, first), first["batch"])


def race_mil_loss(options, cells):
    def ours():
        return benchmark(options, f"ladders/mil_{cells}_cells/select")

    return race_best(options, f"MIL loss, 32 × {cells:,} cells", ours, mil_variants(options, cells))


def warm_cache(options):
    """Fills torch.compile's cache on disk for the same options, and times nothing."""
    variants = []
    for name in options.rows:
        if name in RESNETS + DENSE_NETS + UNETS:
            variants += [(name, *item) for item in step_variants(options, name, bench(options, name, 1)).items()]
        elif name == "mil-loss":
            variants += [(name, *item) for cells in MIL_MAPS for item in mil_variants(options, cells).items()]

    def compile_one(name, label, variant):
        start(options, variant).close()
        print(f"compiled {name}, {label}", file=sys.stderr)

    # The mode `graph` compiles the same code as `compile`.
    wanted = "compile" if "compile" in options.modes else "graph"
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda item: compile_one(*item), [item for item in variants if wanted in item[1]]))
