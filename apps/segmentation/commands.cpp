// The options of the commands that work on scans and models.
#include "apps/command.h"
#include "apps/engine/classify.h"
#include "apps/engine/import.h"
#include "apps/segmentation/compare.h"
#include "apps/segmentation/data_options.h"
#include "apps/segmentation/demo.h"
#include "apps/segmentation/evaluate.h"
#include "apps/segmentation/export.h"
#include "apps/segmentation/inspect.h"
#include "apps/segmentation/phantom.h"
#include "apps/segmentation/predict.h"
#include "apps/segmentation/prepare.h"
#include "apps/segmentation/training_commands.h"

namespace gyrus {
namespace {

int demo(CommandLine& line) {
  DemoOptions options;
  line.option("DATA", options.data, "Labelled cases; by default synthetic ones");
  line.option("--out", options.out, "The folder for the model, masks and scores")->required();
  line.option("--cases", options.cases, kCasesHelp);
  line.option("--labels", options.labels, kLabelsHelp);
  line.option("--steps", options.steps, "Train for this many steps, and not for a minute")
      ->check(between(1, 1e9));
  return finish(line, options, run_demo);
}

int phantom(CommandLine& line) {
  PhantomOptions options;
  PhantomSettings& settings = options.settings;
  line.option("--out", options.out, "The data set's folder")->required();
  line.setting("--cases", settings.cases, "How many")->check(between(1, 9999));
  line.option("--size", settings.size, "Voxels along x, y and z");
  line.setting("--lgg-share", settings.lgg_share, "The share of low-grade cases")->check(between(0, 1));
  line.setting("--clear-share", settings.clear_share, "The share of cases with no tumour")
      ->check(between(0, 1));
  line.flag("--labels-by-grade", settings.labels_depend_on_grade,
            "Draw low-grade labels smaller, on the same images");
  return finish(line, options, run_phantom);
}

int inspect(CommandLine& line) {
  InspectOptions options;
  line.option("PATH", options.path, "A data set, an image, a model file or a run")->required();
  line.flag("--json", options.json, "Print JSON");
  line.option("--cases", options.cases, kCasesHelp);
  line.option("--labels", line.parsed(options.labels, parse_labels), kLabelsHelp);
  line.option("--modalities", line.parsed(options.channels, parse_channels),
              "Those that every case must have");
  add_slices(line, options.slices, options.slice_base);
  add_raw_scans(line, options.raw);
  line.option("--out", options.out, "A folder for pictures of each slice range's ends");
  return finish(line, options, run_inspect);
}

int predict(CommandLine& line) {
  PredictOptions options;
  line.option("DATA", options.data, kDataHelp);
  line.option("--model", options.models,
              "Runs or model files, of which several form an ensemble; by default the built-in glioma");
  line.option("--out", options.out, "The folder for the masks")->required();
  line.option("--cases", options.cases, kCasesHelp);
  for (const char* modality : kModalities) {
    line.option(fmt::format("--{}", modality), options.loose_files[modality],
                "One case's image, in place of DATA");
  }
  line.option("--grade", options.grade, "The cases' grade, for models that need it")
      ->transform(one_of({"hgg", "lgg"}));
  line.option("--labels", line.parsed(options.labels, parse_labels),
              "The values to write; by default the model's --labels, else the input layout's");
  line.flag("--replace", options.replace, "Replace these cases' masks from another model or other options");
  line.flag("--with-skulls", options.settings.with_skulls,
            "The model is from 0.2.0, and learnt from heads with their skulls");
  add_raw_scans(line, options.raw);
  line.flag("--flips", options.settings.flips, "Average with mirror images, in twice the time");
  line.flag("--post-process,!--no-post-process", options.settings.post_process,
            "--no-post-process keeps small components and doubtful masks");
  line.flag("--probabilities", options.settings.probabilities, "Also write each region's probability");
  line.flag("--uncertainty", options.settings.uncertainty, "Also write the chance that each label is wrong");
  line.flag("--each-grid", options.each_grid, "Also write the mask on each other image's own grid");
  return finish(line, options, run_predict);
}

int prepare(CommandLine& line) {
  PrepareOptions options;
  line.option("DATA", options.data, kDataHelp)->required();
  line.option("--out", options.out, "The folder for the prepared data set")->required();
  line.option("--cases", options.cases, kCasesHelp);
  line.option("--labels", line.parsed(options.labels, parse_labels), kLabelsHelp);
  add_raw_scans(line, options.raw);
  line.flag("--keep-skulls", options.keeps_skulls, "Only bring the images onto one grid");
  return finish(line, options, run_prepare);
}

int evaluate(CommandLine& line) {
  EvaluateOptions options;
  line.option("PREDICTIONS", options.predictions, "A folder of masks")->required();
  line.option("DATA", options.data, "The data set with the true masks")->required();
  line.option("--out", options.out, "The folder for scores and the report")->required();
  line.option("--cases", options.cases, kCasesHelp);
  line.option("--labels", line.parsed(options.labels, parse_labels), kLabelsHelp);
  line.option("--prediction-labels", line.parsed(options.prediction_labels, parse_labels),
              "The same for masks that another program wrote");
  line.option("--controls", options.controls,
              "The cases in this text file have nothing to mark, and need no mask");
  line.option("--challenge", options.challenge,
              "Whose lesion-wise rules to use, such as metastases; by default the names say");
  return finish(line, options, run_evaluate);
}

int compare(CommandLine& line) {
  CompareOptions options;
  line.option("A", options.a, "An evaluation's folder, or its cases.csv")->required();
  line.option("B", options.b, "The one that A may be better than")->required();
  line.option("--cases", options.cases, kCasesHelp);
  line.flag("--json", options.json, "Print JSON");
  return finish(line, options, run_compare);
}

int export_onnx(CommandLine& line) {
  ExportOptions options;
  line.option("RUN_OR_FILE", options.model, "A run, a model file, or the built-in glioma")->required();
  line.option("--out", options.out, "The ONNX file to write")->required();
  return finish(line, options, run_export);
}

int import_weights(CommandLine& line) {
  ImportOptions options;
  line.option("FILE", options.file, "ResNet-50 weights: Keras HDF5, or safetensors")->required();
  line.option("--out", options.out, "The HDF5 file to write")->required();
  return finish(line, options, run_import);
}

int classify(CommandLine& line) {
  ClassifyOptions options;
  line.option("IMAGE", options.image, "A PNG or JPEG picture")->required();
  line.option("--weights", options.weights, "ResNet-50 weights, imported or original")->required();
  line.flag("--json", options.json, "Print JSON, with all the logits");
  return finish(line, options, run_classify);
}

constexpr Command kCommands[] = {
    {"demo", "Train, predict and evaluate in under two minutes", "--out demo", demo},
    {"phantom", "Make synthetic cases", "--out phantoms --cases 20", phantom},
    {"inspect", "Show what a data set, image or model holds, and all of its problems", "BraTS2018", inspect},
    {"train", "Train a model", "BraTS2018 --out run --minutes 10 --holdout test.txt", train_command},
    {"predict", "Segment cases, with the built-in model or your own", "dicom-folder --out results", predict},
    {"prepare", "Only register raw scans and strip their skulls", "dicom-folder --out prepared", prepare},
    {"evaluate", "Score masks against the truth", "masks BraTS2018 --out scores", evaluate},
    {"compare", "Compare two evaluations case by case", "scores-new scores-old", compare},
    {"weak", "Learn from a few contours and many slice labels",
     "cases --out run --slices slices.csv --slice-base 1 --weights resnet50.safetensors", weak_command},
    {"grade", "Test whether knowing the tumour's grade helps", "BraTS2018 --out run --minutes 60",
     grade_command},
    {"export", "Write a model as ONNX, for other programs to run", "run --out model.onnx", export_onnx},
    {"import", "Convert ImageNet ResNet-50 weights", "model.safetensors --out resnet50.h5", import_weights},
    {"classify", "Name a picture's ImageNet classes, to check weights", "cat.jpg --weights resnet50.h5",
     classify},
};

}  // namespace

std::vector<Command> commands() {
  std::vector<Command> all(std::begin(kCommands), std::end(kCommands));
  std::ranges::copy(engine_commands(), std::back_inserter(all));
  return all;
}

}  // namespace gyrus
