#include "eval/scoring/scoring_task.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.h"
#include "data/images/formats.h"
#include "data/layouts/case_names.h"
#include "data/layouts/label_names.h"
#include "data/preparation/raw_steps.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

const Path& existing_folder(const Path& folder) {
  std::error_code error;
  if (!std::filesystem::is_directory(folder, error)) {
    throw InputError("{}: is not a folder. Name the folder that holds the predicted masks", folder.string());
  }
  return folder;
}

// The case of a file named CASE, or CASE with an ending that other programs add.
std::optional<std::string> case_of(const std::string& stem, const std::set<std::string>& ids) {
  if (ids.contains(stem)) return stem;
  const std::size_t cut = stem.find_last_of("_-.");
  if (cut == std::string::npos || !ids.contains(stem.substr(0, cut))) return std::nullopt;
  const std::string ending = lower_case(stem.substr(cut + 1));
  for (const char* known : {"seg", "segmentation", "pred", "prediction", "mask"}) {
    if (ending == known) return stem.substr(0, cut);
  }
  return std::nullopt;
}

// Specificity and the diagonal belong to the whole image, which a mask that was cropped does not fill.
Grid image_grid(const Case& scan_case, const Grid& truth) {
  try {
    const Grid image = case_grid(scan_case);
    return image.voxel_count() > truth.voxel_count() && match_voxels(truth, image) ? image : truth;
  } catch (const InputError&) {
    return truth;  // scoring needs no image
  }
}

}  // namespace

ScoringTask::ScoringTask(const EvaluationSettings& settings)
    : folder_(existing_folder(settings.predictions)),
      data_(open_dataset(settings.data)),
      truth_scheme_(settings.labels ? *settings.labels : mask_scheme(data_)),
      record_(read_prediction_record(folder_)) {
  if (record_ && settings.prediction_labels)
    throw InputError("{}: records its own labels. Leave out --prediction-labels", folder_.string());
  outline_.seed = settings.seed;
  outline_.edition = settings.challenge.empty() ? edition_of(data_) : find_edition(settings.challenge);
  if (record_) outline_.model = record_->model;
  if (data_.synthetic)
    outline_.warnings.emplace_back("These cases are synthetic: the scores say nothing about real scans");
  if (!settings.controls.empty()) {
    for (const int i : read_case_list(settings.controls, data_.cases)) controls_.insert(data_.cases[i].id);
  }
  choose_cases(settings);
  outline_.patients = describe_patients(data_.cases);
  find_predictions(!record_ && !settings.cases);
  refuse_self_scoring();
  prediction_scheme_ = record_ ? record_->scheme : foreign_scheme(settings.prediction_labels);
  choose_regions();
}

void ScoringTask::refuse_self_scoring() const {
  for (const Case& scan_case : data_.cases) {
    if (!scan_case.mask || !files_.contains(scan_case.id)) continue;
    for (const Path& file : files_.at(scan_case.id)) {
      if (std::error_code unreadable; !std::filesystem::equivalent(file, *scan_case.mask, unreadable))
        continue;
      throw InputError(
          "{}: would be scored against itself. Name the folder of predictions first, and then the data set "
          "with the true masks",
          file.string());
    }
  }
}

// What the values mean in masks that another program wrote.
LabelScheme ScoringTask::foreign_scheme(const std::optional<LabelScheme>& labels) {
  if (labels) return *labels;
  if (const Path description = folder_ / "dataset.json"; std::filesystem::exists(description)) {
    try {
      return read_predicted_labels(description, truth_scheme_);
    } catch (const InputError& error) {
      throw InputError("{}. Say what the values mean with --prediction-labels", error.what());
    }
  }
  if (!truth_scheme_.is_tumour) return truth_scheme_;
  std::vector<Path> files;
  files.reserve(files_.size());
  for (const auto& entry : files_) files.push_back(entry.second[0]);
  const std::bitset<256> only_one(0b10);
  if (truth_scheme_.regions.size() == 1 && truth_scheme_.decode(1).value_or(0) != 0) return truth_scheme_;
  if (survey_mask_values(files, [&](const auto& seen) { return (seen & ~only_one).any(); }) != only_one)
    return truth_scheme_;
  outline_.warnings.push_back(folder_.string() +
                              ": its masks hold only 1, and are read as outlines of the whole tumour");
  return parse_labels("whole=1");
}

void ScoringTask::choose_regions() {
  // Without any true mask, as when all cases are controls, the truth has no scheme to narrow them.
  const bool has_truth = std::ranges::any_of(data_.cases, &Case::has_mask);
  // Labels that are only numbered are those that occur, and these masks may lack one that the model marks.
  const auto is_numbered = [](const LabelScheme& scheme) {
    return std::ranges::all_of(
        scheme.labels, [](const NamedValues& it) { return it.name == fmt::format("label{}", it.values[0]); });
  };
  if (is_numbered(truth_scheme_) && is_numbered(prediction_scheme_)) {
    std::vector<NamedValues> labels = prediction_scheme_.labels;
    labels.insert(labels.end(), truth_scheme_.labels.begin(), truth_scheme_.labels.end());
    truth_scheme_ = named_scheme(labels);
  }
  if (!has_truth) truth_scheme_ = prediction_scheme_;
  if (names_of(prediction_scheme_.regions) == std::vector{foreground().name()} &&
      !truth_scheme_.has_region(foreground().name()))
    truth_scheme_ = merged_scheme(truth_scheme_);
  outline_.regions = truth_scheme_.regions;
  std::erase_if(outline_.regions, [&](const Region& region) {
    return find_region(record_ ? record_->regions : prediction_scheme_.regions, region.name()) == nullptr;
  });
  if (outline_.regions.empty()) {
    throw InputError("{}: predicts none of the regions that {} labels ({}). Check --labels", folder_.string(),
                     data_.source.string(), truth_scheme_.text());
  }
}

void ScoringTask::choose_cases(const EvaluationSettings& settings) {
  if (settings.cases) select_cases(data_, *settings.cases);
  if (!record_) return;
  std::set<std::string> absent = record_->cases;
  for (const Case& scan_case : data_.cases) absent.erase(scan_case.id);
  if (settings.cases) {
    if (absent.empty()) return;
    outline_.warnings.push_back(fmt::format("{} leaves out {} of the {} cases that `predict` was asked for",
                                            settings.cases->string(), absent.size(), record_->cases.size()));
    return;
  }
  std::erase_if(data_.cases, [&](const Case& it) { return !record_->cases.contains(it.id); });
  if (data_.cases.empty()) {
    throw InputError(
        "{}: has none of the cases that were predicted in {}. Name the data set that `predict` read",
        data_.source.string(), folder_.string());
  }
  for (const std::string& id : absent) {
    outline_.problems.push_back(
        fmt::format("{} is not scored: {} has no such case. Name its data set, or leave it out with --cases",
                    id, data_.source.string()));
  }
}

void ScoringTask::find_predictions(bool every_file_counts) {
  std::set<std::string> ids;
  for (const Case& scan_case : data_.cases) ids.insert(scan_case.id);
  std::set<std::string> strays;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    const std::string stem(trim(image_stem(entry.path())));
    if (stem.empty() || stem.starts_with("._")) continue;
    const std::optional<std::string> id = case_of(stem, ids);
    // A record vouches only for the files that `predict` writes.
    if (id && (!record_ || (record_->cases.contains(*id) && entry.path().filename() == mask_name(*id)))) {
      files_[*id].push_back(entry.path());
    } else {
      strays.insert(entry.path().filename().string());
    }
  }
  if (files_.empty() && !record_) {
    throw InputError("{}: holds no mask of any case to score. Name each after its case, such as {}.nii.gz",
                     folder_.string(), *ids.begin());
  }
  if (every_file_counts && !strays.empty()) {
    outline_.warnings.push_back(fmt::format("{}: files that match no case are not scored ({}, such as {})",
                                            folder_.string(), strays.size(), *strays.begin()));
  }
}

Path ScoringTask::prediction_of(const Case& scan_case) const {
  const auto found = files_.find(scan_case.id);
  if (found == files_.end()) {
    throw InputError("{}: has no prediction for it. Predict it, or leave it out with --cases",
                     folder_.string());
  }
  if (record_ && record_->outdated.contains(scan_case.id)) {
    throw InputError(
        "{}: is of another model or other options than the rest. Predict it again with --replace",
        found->second[0].string());
  }
  const std::vector<Path>& files = found->second;
  if (files.size() > 1)
    throw InputError("{} and {} both predict it. Remove one", files[0].string(), files[1].string());
  return files[0];
}

Mask ScoringTask::truth_of(const Case& scan_case) const {
  if (!scan_case.mask && is_control(scan_case.id)) return Mask(case_grid(scan_case));
  if (!scan_case.mask) {
    throw InputError("{}: case {} has no mask. If it has nothing to mark, list it in --controls",
                     scan_case.source.string(), scan_case.id);
  }
  Mask truth = read_mask(scan_case, truth_scheme_);
  if (is_control(scan_case.id) && foreground().count(truth.voxels) > 0)
    throw InputError("{}: is not empty, so its case is no control. Correct --controls",
                     scan_case.mask->string());
  return truth;
}

MaskPair ScoringTask::load(const Case& scan_case) const {
  MaskPair pair{truth_of(scan_case)};
  Grid grid = image_grid(scan_case, pair.truth.grid);
  try {
    const Path file = prediction_of(scan_case);
    Mask prediction = read_mask(file, prediction_scheme_);
    translate_labels(prediction.voxels, prediction_scheme_, truth_scheme_);
    // The truth may be drawn on another of a raw case's images than the first, which has the prediction's
    // grid.
    if (!match_voxels(prediction.grid, grid) && scan_case.images.size() > 1 &&
        match_voxels(prediction.grid, case_grid(scan_case))) {
      pair.truth = register_mask(pair.truth, scan_case);
      grid = pair.truth.grid;
    }
    // With no image to tell, the prediction shows how much was cropped from the truth.
    const bool larger =
        prediction.grid.voxel_count() > grid.voxel_count() && match_voxels(grid, prediction.grid);
    if (larger && scan_case.images.empty()) grid = prediction.grid;
    pair.prediction = align_mask(std::move(prediction), grid, file);
  } catch (const InputError& error) {
    pair.problem = error.what();
    // The reader's advice names the option for the truth.
    if (const std::size_t option = pair.problem.rfind(" --labels,"); option != std::string::npos)
      pair.problem.insert(option + 3, "prediction-");
  }
  pair.truth = align_mask(std::move(pair.truth), grid, scan_case.mask.value_or(""));
  return pair;
}

}  // namespace gyrus
