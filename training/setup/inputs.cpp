#include "training/setup/inputs.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "data/preparation/scan_statistics.h"
#include "data/tables/text.h"
#include "training/setup/recipe.h"
#include "training/setup/starting_model.h"

namespace gyrus {
namespace {

// Format 1 lists its training cases by name, and format 2 by image hash. Only cases that are here can be
// converted.
void inherit_seen_cases(const Cohort& cohort, ModelSpec& spec) {
  std::set<std::string> absent = spec.seen_cases;
  for (const Case& scan_case : cohort.data.cases) {
    if (spec.has_seen(scan_case)) spec.add_seen(scan_case);
    absent.erase(scan_case.id);
  }
  if (absent.empty()) return;
  warn(
      "the parent has only the names of its training cases, and {} are not among these. The new model will "
      "not know those as seen",
      absent.size());
}

// Whether training drops modalities, so that the model can later do without them.
bool learns_subsets(const Task& task, float drop_share) {
  const std::vector<std::string> channels = task.preprocessing.channel_names();
  return drop_share > 0 && channels.size() > 1 && std::ranges::any_of(channels, shows_oedema) &&
         std::ranges::contains(task.targets, whole_tumour());
}

void load_brains(Cohort& cohort, Task& task, const ExperimentOptions& options, bool is_format_1) {
  if (options.data.with_skulls) task.preprocessing.anatomy = Anatomy::kHead;
  Preprocessing reading = task.preprocessing;
  if (is_format_1) {
    // It goes on with the very voxels that it began with.
    task.preprocessing.set_normalisation(Normalisation::kWithRim);
    reading.set_normalisation(Normalisation::kNonZero);
    reading.anatomy = Anatomy::kAny;
  } else {
    task.targets = task.visible_targets();
    if (task.targets.empty())
      throw InputError("the labels mark only enhancing tumour, which only T1ce shows. Add it");
    reading.takes_subsets = task.preprocessing.takes_subsets = learns_subsets(task, options.model.drop_share);
  }
  cohort.load(reading);
}

NetworkPlan plan_network(const ModelSpec& spec, const Cohort& cohort, int crop, bool on_gpu) {
  const DataSummary data{median_size(cohort.scans), spec.task.preprocessing.spacing.value(), on_gpu, crop};
  const Architecture& architecture = *spec.architecture;
  const int multiple = architecture.size_multiple;
  return architecture.plan != nullptr ? architecture.plan(data)
                                      : NetworkPlan{plan_patch(data, {multiple, multiple, multiple})};
}

}  // namespace

Inputs load_inputs(const ExperimentOptions& options, const ExperimentKind& kind, const EarlierRun& earlier,
                   bool on_gpu) {
  Cohort cohort(options, kind.folds, earlier.is_format_1);
  if (!kind.needed_grades.empty()) cohort.require_grades(kind.needed_grades);
  if (kind.trains_classifier && !cohort.scheme.is_tumour && cohort.scheme.regions.size() > 1) {
    cohort.scheme = merged_scheme(cohort.scheme);
    warn("slice labels tell only foreground from background, so the labels are joined: {}",
         cohort.scheme.text());
  }
  std::optional<Model> parent = read_parent(options.model);
  ModelSpec spec = choose_spec(options, cohort, parent, kind.architecture);
  spec.knows_flips = choose_objective(options.model.objective, spec) == PixelObjective::kUncertainty;

  if (!spec.seen.empty()) cohort.find_other_visits(spec.task.preprocessing.channel_names());
  if (spec.task.preprocessing.is_of_brains()) {
    load_brains(cohort, spec.task, options, earlier.is_format_1);
  } else {
    cohort.load(spec.task.preprocessing);
  }
  inherit_seen_cases(cohort, spec);

  spec.is_sided = !spec.task.scheme.is_tumour && has_sided_class(cohort.scans, cohort.folds[0].split.train);
  if (spec.architecture->input == InputForm::kPatches && !parent) {
    // A run keeps its network when it moves to another device.
    const std::optional<NetworkPlan> kept = plan_from_json(earlier.starting_model);
    spec.plan = kept ? *kept : plan_network(spec, cohort, options.model.crop, on_gpu);
  }
  Model start = starting_model(std::move(spec), options, std::move(parent), kind.injects_grade);
  return {std::move(cohort), std::move(start), earlier.is_format_1};
}

}  // namespace gyrus
