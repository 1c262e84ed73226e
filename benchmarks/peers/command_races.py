"""Loading, `predict` and `evaluate`, against Python scripts that do the same. Times are for one case."""

import csv
import json
import shutil
import sys
from functools import cached_property
from pathlib import Path

from engine_races import benchmark, race_best
from racing import Remote, Sample, race, run

HERE = Path(__file__).resolve().parent
LEAST_AGREEMENT = 0.99  # of the voxels that either side marks


class CommandRaces:
    def __init__(self, options, folder):
        self.options, self.folder = options, folder

    def gyrus(self, *arguments):
        return run(self.options.gyrus, *arguments, "--device", self.options.device)[1]

    def fresh(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return self.folder / name

    @cached_property
    def data(self):
        if not self.options.data:
            self.gyrus("phantom", "--out", self.folder / "phantoms", "--cases", 3, "--size", 160, 180, 140)  # 1 mm
        return self.options.data or self.folder / "phantoms"

    @cached_property
    def cases(self):
        found = len(list(self.data.glob("*/*/*_seg.nii.gz")))
        return found or sys.exit(f"{self.data}: holds no GRADE/CASE/CASE_seg.nii.gz. Use the BraTS 2018 layout")

    @cached_property
    def model(self):
        if not self.options.model:
            print("training a model to predict with", file=sys.stderr)
            self.gyrus("train", self.data, "--out", self.folder / "run", "--net", "compact", "--steps", 300)
        model = self.options.model or self.folder / "run"
        return model / "model.h5" if model.is_dir() else model

    def per_case(self, sample):
        return sample._replace(seconds=sample.seconds / self.cases)

    def race(self, what, ours, rival_name, rival):
        return race(f"{what}, a case of {self.cases}", ours, {rival_name: rival}, self.options.rounds)

    def load(self):
        def ours():
            return benchmark(self.options, "data/load_case", f"--data={self.data}")

        timer = Remote("scans", "LoadTimer", self.data, self.options.threads)
        row = self.race("Loading", ours, "nibabel, NumPy", lambda: self.per_case(Sample(timer())))
        timer.close()
        return row

    def predict_ours(self):
        arguments = "--model", self.model, "--out", self.fresh("masks"), "--precision", self.options.precision
        return self.per_case(self.gyrus("predict", self.data, *arguments))

    def predict(self):
        engines = [f"PyTorch {precision}" for precision in self.options.peer_precisions]
        engines += ["OpenVINO", "ONNX Runtime"] if self.options.device == "cpu" else []
        arguments = self.options.device, self.data, self.model, self.folder
        variants = {engine: ("inference", engine, *arguments) for engine in engines}
        row = race_best(self.options, f"`predict`, a case of {self.cases}", self.predict_ours, variants)
        # The rivals run this script's network, so its masks show that both sides do the same job.
        peer_masks = self.fresh("peer-masks")
        run(sys.executable, HERE / "predict.py", self.data, self.model, peer_masks, self.options.device, "fp32")
        masks = Remote("scans", "Agreement", self.folder / "masks")
        agreement = masks(self.folder / "peer-masks")
        masks.close()
        if not agreement >= LEAST_AGREEMENT:
            sys.exit(f"predict: the two sides' masks agree in only {agreement:.2%} of the marked voxels")
        return row._replace(rival=f"{row.rival}; {agreement:.2%} of marked voxels agree")

    def evaluate(self):
        """The script's imports are not timed, and it computes only Dice and HD95."""
        masks, scores = self.folder / "masks", {}
        if not masks.exists():
            self.predict_ours()

        def ours():
            return self.per_case(self.gyrus("evaluate", masks, self.data, "--out", self.fresh("scores")))

        def theirs():
            output, process = run(sys.executable, HERE / "evaluate.py", masks, self.data)
            scores.update(json.loads(output))
            return self.per_case(process._replace(seconds=scores["seconds"]))

        row = self.race("`evaluate`", ours, "MONAI", theirs)
        with open(self.folder / "scores" / "cases.csv", newline="") as file:
            for line in csv.DictReader(file):
                dice = scores["cases"][line["case"]][line["region"]]["dice"]
                # MONAI has no Dice for a region that the truth lacks.
                if float(line["truth_ml"]) > 0 and not abs(dice - float(line["dice"])) < 1e-4:
                    sys.exit(f"evaluate: {line['case']}, {line['region']}: Dice is {line['dice']}, and {dice} in MONAI")
        return row
