#include "apps/segmentation/training_commands.h"

#include "apps/distributed.h"
#include "apps/segmentation/data_options.h"
#include "training/cross_validation.h"
#include "training/grade/protocol.h"
#include "training/weak/protocol.h"

namespace gyrus {
namespace {

constexpr int kPaperContours = 250;

Spacing parse_spacing(const std::vector<float>& mm) {
  if (mm.size() == 2) throw InputError("--spacing takes one value or three");
  return mm.size() == 1 ? Spacing{mm[0], mm[0], mm[0]} : Spacing{mm[0], mm[1], mm[2]};
}

PixelObjective parse_objective(const std::string& loss) {
  return loss == "bce"    ? PixelObjective::kCrossEntropy
         : loss == "dice" ? PixelObjective::kDice
                          : PixelObjective::kUncertainty;
}

GradeUse parse_grade_use(const std::string& use) {
  return use == "inject" ? GradeUse::kInject : use == "hgg" ? GradeUse::kOnlyHigh : GradeUse::kOnlyLow;
}

void add_cluster(CommandLine& line, ExperimentOptions& options) {
  line.group("Long runs");
  line.option("--checkpoint-every", options.checkpoint_every,
              "Save after every so many steps, and not by time")
      ->type_name("STEPS")
      ->check(between(1, 1e9));
  line.option("--shard", line.parsed(options.split.shard, parse_shard),
              "Train one share of the folds and arms; a call without it joins them")
      ->type_name("I/N");
  line.flag("--alone", options.alone, "Do not join other copies that mpirun or srun launched");
}

void add_experiment(CommandLine& line, ExperimentOptions& options, const std::string& command) {
  options.command = command;
  line.input("DATA", options.data.path, kDataHelp)->required();
  line.option("--out", options.out, "The run's folder")->required();
  line.flag("--dry-run", options.dry_run, "Check the input and show the plan, but write nothing");

  line.group("Data");
  line.input("--cases", options.data.cases, kCasesHelp);
  line.setting("--labels", line.parsed(options.data.labels, parse_labels), kLabelsHelp);
  line.setting("--modalities", line.parsed(options.data.channels, parse_channels),
               "The channels to use, such as flair,t2");
  line.setting("--spacing", line.parsed<std::vector<float>>(options.data.spacing, parse_spacing),
               "Voxel size in mm, one value or three; by default the data's median")
      ->expected(1, 3)
      ->delimiter(',')
      ->check(between(0.1, 20));
  if (command != "grade") add_slices(line, options.data.slices, options.data.slice_base);
  add_raw_scans(line, options.data.raw);
  line.input_flag("--with-skulls", options.data.with_skulls, "Learn from heads as they are, and strip none");
  CLI::Option* cache =
      line.option("--cache", options.data.cache,
                  "Map preprocessed scans from this folder, for data that memory cannot hold");
  line.option("--cache-limit", options.data.cache_limit,
              "The most that the cache may hold, in GB; 100 by default")
      ->check(between(1e-6, 1e6))
      ->needs(cache);

  line.group("Split");
  CLI::Option* holdout =
      line.input("--holdout", options.split.holdout, "Test on the cases in this text file");
  CLI::Option* splits =
      line.input("--splits", options.split.splits, "Folds from a CSV file of case,fold")->excludes(holdout);
  line.setting("--folds", options.split.folds, "Cross-validate by patient")
      ->check(between(2, 100))
      ->excludes(splits, holdout);
  line.option("--fold", options.split.fold, "Run only this fold, counted from 0")->check(between(0, 1000));

  add_cluster(line, options);

  line.group("Training");
  CLI::Option* steps =
      line.setting("--steps", options.budget.steps, "Steps for each fold")->check(between(1, 1e9));
  line.setting("--minutes", options.budget.minutes, "Fit the whole command into about this long")
      ->check(between(0.001, 1e6))
      ->excludes(steps);
  line.option("--schedule", options.budget.schedule, "")
      ->group("");  // hidden: it comes from a run's config.json
  if (command != "weak") {
    line.setting("--passes", options.budget.passes, "Passes over the data, without --steps or --minutes")
        ->check(between(0.001, 1e5));
    const auto find_net = [](const std::string& name) { return &find_architecture(name); };
    line.setting("--net", line.parsed(options.model.architecture, find_net),
                 "By default compact for brain tumours, else unet3d")
        ->transform(one_of(architecture_names()));
    line.setting("--crop", options.model.crop,
                 "The side of a crop in voxels; for a 3D net, of a cube as large as its patch")
        ->check(between(16, 1024));
    line.setting("--loss", line.parsed(options.model.objective, parse_objective),
                 "By default the network's own; dice adds to bce")
        ->transform(one_of({"bce", "dice", "uncertainty"}));
  }
  CLI::Option* weights = line.input("--weights", options.model.weights,
                                    "Start the multi-scale net from this ImageNet ResNet-50");
  line.input("--from", options.model.from, "Fine-tune this run, model file or built-in model (glioma)")
      ->excludes(weights);
  line.setting("--batch", options.model.batch, "Samples in a step")->check(between(2, 65536));
  line.setting("--rate", options.model.rate, "Adam's peak rate for learning from contours")
      ->check(between(1e-12, 1e6));
}

// Parses, opens the device, and calls run(compute, group).
template <class Run>
int finish_experiment(CommandLine& line, ExperimentOptions& options, const Run& run) {
  DeviceOptions device;
  if (!line.parse(device, options.seed)) return 0;
  options.recorded = line.settings();
  options.inputs = line.inputs();
  // It shapes the result too, but a run of 0.2.0 has no such setting.
  if (options.inputs.contains("drop-modalities"))
    options.recorded["drop-modalities"] = fmt::format("{}", options.model.drop_share);
  return run_on_a_fit_device(device, [&] {
    ProcessGroup& group = join_process_group(options.alone);
    run(open_compute(device, options, group), group);
    return 0;
  });
}

}  // namespace

int train_command(CommandLine& line) {
  ExperimentOptions options;
  GradeUse grade_use = GradeUse::kIgnore;
  add_experiment(line, options, "train");
  options.model.drop_share = 0.2F;
  line.input("--drop-modalities", options.model.drop_share,
             "The share of samples that lose some, so that the model can do without them; 0.2 by default")
      ->check(between(0, 1));
  line.setting("--grade", line.parsed(grade_use, parse_grade_use),
               "Give the network the grade, or train on one grade")
      ->transform(one_of({"inject", "hgg", "lgg"}));
  return finish_experiment(line, options, [&](const Compute& compute, ProcessGroup& group) {
    train_folds(options, compute, group, grade_use);
  });
}

int weak_command(CommandLine& line) {
  ExperimentOptions options;
  std::string study = "protocol", objective = "ours";
  int contours = 0, contoured_patients = 0;  // 0: not given
  double min_tumour = 0;
  StageSettings stages;
  add_experiment(line, options, "weak");
  line.group("Protocol");
  line.setting("--study", study, "What to compare the protocol with")
      ->transform(one_of(
          {"protocol", "objectives", "contours", "sets", "no-classifier", "reversed", "baseline", "paper"}));
  line.setting("--objective", objective, "The weak stage: self-training, or top-K MIL")
      ->transform(one_of({"ours", "paper"}));
  line.setting("--contours", contours, "Drawn slices to use: 250, or with --slices all")
      ->check(between(2, 1e9));
  line.setting("--contoured-patients", contoured_patients, "Take them from this many patients")
      ->check(between(2, 1e9));
  line.setting("--min-tumour", min_tumour, "Keep tumour slices where it covers this share of the brain")
      ->check(between(0, 1));
  line.setting("--top-k", stages.top_k, "The MIL loss's K, of 12 cells")->check(between(1, 12));
  line.setting("--classifier-rate", stages.classifier_rate, "The classifier stage's rate")
      ->check(between(1e-12, 1));
  line.setting("--mil-rate", stages.weak_rate, "The MIL stage's rate")->check(between(1e-12, 1));
  line.setting("--reversed-rate", stages.reversed_rate, "The rate for contours after MIL")
      ->check(between(1e-12, 1));
  return finish_experiment(line, options, [&](const Compute& compute, ProcessGroup& group) {
    const int usual = options.data.slices.empty() ? kPaperContours : Supervision::kAll;
    const Supervision supervision{contours > 0 ? contours : usual,
                                  contoured_patients > 0 ? contoured_patients : Supervision::kAll,
                                  min_tumour};
    const StageKind weak_stage = objective == "paper" ? StageKind::kTopK : StageKind::kSelfTraining;
    compare_weak_arms(options, compute, group, study_arms(study, supervision, weak_stage), stages);
  });
}

int grade_command(CommandLine& line) {
  ExperimentOptions options;
  int curve_points = 4;
  add_experiment(line, options, "grade");
  line.setting("--curve-points", curve_points, "How often in training the test folds are scored")
      ->check(between(1, 100));
  return finish_experiment(line, options, [&](const Compute& compute, ProcessGroup& group) {
    compare_grade_arms(options, compute, group, curve_points);
  });
}

}  // namespace gyrus
