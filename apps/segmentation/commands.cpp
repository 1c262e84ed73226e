// The options of the commands that work on scans and models.
#include "apps/command.h"
#include "apps/engine/classify.h"
#include "apps/engine/import.h"
#include "apps/segmentation/compare.h"
#include "apps/segmentation/demo.h"
#include "apps/segmentation/evaluate.h"
#include "apps/segmentation/grade.h"
#include "apps/segmentation/inspect.h"
#include "apps/segmentation/phantom.h"
#include "apps/segmentation/predict.h"
#include "apps/segmentation/train.h"
#include "apps/segmentation/weak.h"

namespace gyrus {
namespace {

constexpr const char* kDataHelp = "A data set's folder, one case's folder, or a CSV file of paths";
constexpr const char* kCasesHelp = "Only the cases in this text file";
constexpr const char* kLabelsHelp =
    "What mask values mean, such as necrosis=1,oedema=2,enhancing=4, whole=1-255 or paediatric-2024";

void add_slices(CommandLine& line, Path& slices, std::optional<int>& base) {
  CLI::Option* table = line.input("--slices", slices, "Slice labels: a CSV file of case,first,last[,kind]");
  line.input("--slice-base", base, "Whether that file counts slices from 0 or 1")
      ->check(between(0, 1))
      ->needs(table);
}

void add_cluster(CommandLine& line, ExperimentOptions& options) {
  line.group("Long runs");
  line.option("--checkpoint-every", options.checkpoint_every,
              "Save after every so many steps, and not by time")
      ->type_name("STEPS")
      ->check(between(1, 1e9));
  line.option("--shard", options.shard, "Train one share of the folds and arms; a call without it joins them")
      ->type_name("I/N");
  line.flag("--alone", options.alone, "Do not join other copies that mpirun or srun launched");
}

void add_experiment(CommandLine& line, ExperimentOptions& options, const std::string& command) {
  options.command = command;
  line.input("DATA", options.data, kDataHelp)->required();
  line.option("--out", options.out, "The run's folder")->required();
  line.flag("--dry-run", options.dry_run, "Check the input and show the plan, but write nothing");

  line.group("Data");
  line.input("--cases", options.cases, kCasesHelp);
  line.setting("--labels", options.labels, kLabelsHelp);
  line.setting("--modalities", options.modalities, "Some of flair,t1,t1ce,t2");
  line.setting("--spacing", options.spacing,
               "Voxel size in mm, one value or three; by default the data's median")
      ->expected(1, 3)
      ->delimiter(',')
      ->check(between(0.1, 20));
  if (command != "grade") add_slices(line, options.slices, options.slice_base);
  CLI::Option* cache = line.option(
      "--cache", options.cache, "Map preprocessed scans from this folder, for data that memory cannot hold");
  line.option("--cache-limit", options.cache_limit, "The most that the cache may hold, in GB; 100 by default")
      ->check(between(1e-6, 1e6))
      ->needs(cache);

  line.group("Split");
  CLI::Option* holdout = line.input("--holdout", options.holdout, "Test on the cases in this text file");
  CLI::Option* splits =
      line.input("--splits", options.splits, "Folds from a CSV file of case,fold")->excludes(holdout);
  line.setting("--folds", options.folds, "Cross-validate by patient")
      ->check(between(2, 100))
      ->excludes(splits, holdout);
  line.option("--fold", options.fold, "Run only this fold, counted from 0")->check(between(0, 1000));

  add_cluster(line, options);

  line.group("Training");
  CLI::Option* steps = line.setting("--steps", options.steps, "Steps for each fold")->check(between(1, 1e9));
  line.setting("--minutes", options.minutes, "Fit the whole command into about this long")
      ->check(between(0.001, 1e6))
      ->excludes(steps);
  line.option("--schedule", options.schedule, "")->group("");  // hidden: it comes from a run's config.json
  if (command != "weak") {
    line.setting("--passes", options.passes, "Passes over the data, without --steps or --minutes")
        ->check(between(0.001, 1e5));
    line.setting("--net", options.net, "By default compact")
        ->transform(one_of({"compact", "multiscale", "deepscan", "deepscan-deep"}));
    line.setting("--crop", options.crop, "A dense net's crop size in voxels")->check(between(16, 1024));
    line.setting("--loss", options.loss, "By default the network's own; dice adds to bce")
        ->transform(one_of({"bce", "dice", "uncertainty"}));
  }
  CLI::Option* weights =
      line.input("--weights", options.weights, "Start the multi-scale net from this ImageNet ResNet-50");
  line.input("--from", options.from, "Fine-tune this run or model file")->excludes(weights);
  line.setting("--batch", options.batch, "Samples in a step")->check(between(2, 65536));
  line.setting("--rate", options.rate, "Adam's peak rate for learning from contours")
      ->check(between(1e-12, 1e6));
}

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
  line.option("--labels", options.labels, kLabelsHelp);
  line.option("--modalities", options.modalities, "Those that every case must have");
  add_slices(line, options.slices, options.slice_base);
  line.option("--out", options.out, "A folder for pictures of each slice range's ends");
  return finish(line, options, run_inspect);
}

int train(CommandLine& line) {
  TrainOptions options;
  add_experiment(line, options.experiment, "train");
  line.setting("--grade", options.grade, "Give the network the grade, or train on one grade")
      ->transform(one_of({"inject", "hgg", "lgg"}));
  return finish(line, options, run_train);
}

int predict(CommandLine& line) {
  PredictOptions options;
  line.option("DATA", options.data, kDataHelp);
  line.option("--model", options.models, "Runs or model files; several form an ensemble")->required();
  line.option("--out", options.out, "The folder for the masks")->required();
  line.option("--cases", options.cases, kCasesHelp);
  for (const Modality modality : kModalities) {
    line.option(fmt::format("--{}", name(modality)), options.loose_files[modality],
                "One case's image, in place of DATA");
  }
  line.option("--grade", options.grade, "The cases' grade, for models that need it")
      ->transform(one_of({"hgg", "lgg"}));
  line.option("--labels", options.labels,
              "The values to write; by default the model's --labels, else the input layout's");
  line.flag("--replace", options.replace, "Replace these cases' masks from another model or other options");
  line.flag("--with-skulls", options.settings.with_skulls,
            "The model is from 0.2.0, and learnt from heads with their skulls");
  line.flag("--flips", options.settings.flips, "Average with mirror images, in twice the time");
  line.flag("--post-process,!--no-post-process", options.settings.post_process,
            "--no-post-process keeps small components");
  line.flag("--probabilities", options.settings.probabilities, "Also write each region's probability");
  line.flag("--uncertainty", options.settings.uncertainty, "Also write the chance that each label is wrong");
  return finish(line, options, run_predict);
}

int evaluate(CommandLine& line) {
  EvaluateOptions options;
  line.option("PREDICTIONS", options.predictions, "A folder of masks")->required();
  line.option("DATA", options.data, "The data set with the true masks")->required();
  line.option("--out", options.out, "The folder for scores and the report")->required();
  line.option("--cases", options.cases, kCasesHelp);
  line.option("--labels", options.labels, kLabelsHelp);
  line.option("--prediction-labels", options.prediction_labels,
              "The same for masks that another program wrote");
  line.option("--controls", options.controls, "The cases in this text file have no tumour, and need no mask");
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

int weak(CommandLine& line) {
  WeakOptions options;
  add_experiment(line, options.experiment, "weak");
  line.group("Protocol");
  line.setting("--study", options.study, "What to compare the protocol with")
      ->transform(
          one_of({"protocol", "objectives", "contours", "sets", "no-classifier", "reversed", "baseline"}));
  line.setting("--objective", options.objective, "The weak stage: self-training, or top-K MIL")
      ->transform(one_of({"ours", "paper"}));
  line.setting("--contours", options.contours, "Drawn slices to use: 250, or with --slices all")
      ->check(between(2, 1e9));
  line.setting("--contoured-patients", options.contoured_patients, "Take them from this many patients")
      ->check(between(2, 1e9));
  line.setting("--min-tumour", options.min_tumour,
               "Keep tumour slices where it covers this share of the brain")
      ->check(between(0, 1));
  line.setting("--top-k", options.stages.top_k, "The MIL loss's K, of 12 cells")->check(between(1, 12));
  line.setting("--classifier-rate", options.stages.classifier_rate, "The classifier stage's rate")
      ->check(between(1e-12, 1));
  line.setting("--mil-rate", options.stages.weak_rate, "The MIL stage's rate")->check(between(1e-12, 1));
  line.setting("--reversed-rate", options.stages.reversed_rate, "The rate for contours after MIL")
      ->check(between(1e-12, 1));
  return finish(line, options, run_weak);
}

int grade(CommandLine& line) {
  GradeOptions options;
  add_experiment(line, options.experiment, "grade");
  line.setting("--curve-points", options.curve_points, "How often in training the test folds are scored")
      ->check(between(1, 100));
  return finish(line, options, run_grade);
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
    {"train", "Train a model", "BraTS2018 --out run --minutes 10 --holdout test.txt", train},
    {"predict", "Segment cases", "new-cases --model run --out masks", predict},
    {"evaluate", "Score masks against the truth", "masks BraTS2018 --out scores", evaluate},
    {"compare", "Compare two evaluations case by case", "scores-new scores-old", compare},
    {"weak", "Learn from a few contours and many slice labels",
     "cases --out run --slices slices.csv --slice-base 1 --weights resnet50.safetensors", weak},
    {"grade", "Test whether knowing the tumour's grade helps", "BraTS2018 --out run --minutes 60", grade},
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
