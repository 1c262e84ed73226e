#include <gyrus/prediction.h>

#include <algorithm>

#include "base/interruption.h"
#include "base/progress.h"
#include "data/images/nifti.h"
#include "data/preparation/image_survey.h"
#include "data/tables/text.h"
#include "eval/prediction/array_image.h"
#include "eval/prediction/brain_finder.h"
#include "eval/prediction/case_workers.h"
#include "eval/prediction/ensemble.h"
#include "eval/prediction/forward_pass.h"
#include "eval/prediction/output/output_labels.h"
#include "eval/scoring/metrics.h"
#include "kernels/device_choices.h"
#include "kernels/open_device.h"
#include "weights/child_process.h"

namespace gyrus {
namespace {

Compute open_compute(const PredictorOptions& options) {
  forbid_forking();
  Compute compute{open_device(options.device)};
  compute.precision = precision_for(*compute.device, options.precision);
  return compute;
}

std::optional<Grade> parse_grade(const std::string& text) {
  if (text.empty()) return std::nullopt;
  const std::optional<Grade> grade = find_grade(text);
  if (!grade || grade == Grade::kUnknown) throw InputError("--grade {}: no such grade; use hgg or lgg", text);
  return grade;
}

}  // namespace

struct Predictor::State {
  Path model;
  PredictorOptions options;
  std::optional<Grade> grade = parse_grade(options.grade);
  Compute compute = open_compute(options);
  Ensemble ensemble{{model}, compute};
  std::shared_ptr<const RawOptions> raw = raw_options({});
  std::mutex forward_mutex;
  std::optional<ForwardPass> forward_pass;  // made on first use

  State(Path run_or_file, PredictorOptions given)
      : model(std::move(run_or_file)), options(std::move(given)) {}

  Segmentation predict(Case scan_case, const LabelScheme& scheme, const std::vector<Region>& regions,
                       const Scheduler& schedule) {
    stop_if_interrupted();
    scan_case.raw = raw;
    scan_case.grade = grade.value_or(scan_case.grade);
    Prediction prediction =
        ensemble.predict(scan_case, {.flips = options.flips, .post_process = options.post_process}, schedule);
    auto& [grid, labels] = prediction.mask;
    translate_labels(labels, ensemble.scheme(), scheme);
    Segmentation result{.geometry = {grid.size, grid.to_world.rows}, .notes = std::move(prediction.notes)};
    for (const Region& region : regions) {
      if (find_region(prediction.regions, region.name()) != nullptr)
        result.volumes_ml.emplace_back(region.name(), volume_ml(labels, grid, region));
    }
    for (std::uint8_t& label : labels) label = scheme.encode(label);
    result.mask = std::move(labels);
    return result;
  }

  std::map<std::string, Segmentation> predict(Dataset data) {
    const ThreadCountScope threads(options.threads);
    const ModelSpec& spec = ensemble.principal();
    const LabelScheme scheme = output_scheme(data, spec);
    const std::vector<Region> regions = output_regions(data, scheme, ensemble.regions());
    if (!spec.seen.empty()) add_other_visits(data.cases, data.cases, spec.task.preprocessing.channel_names());

    const auto count = static_cast<int>(data.cases.size());
    std::vector<Segmentation> results(count);
    std::map<std::string, Segmentation> by_name;
    Progress progress("predict", "cases");
    const CaseWorkers workers = choose_workers(*compute.device, data.cases);
    run_in_order(
        count, workers.count, workers.threads_each,
        [&](int i, const Scheduler& schedule) {
          results[i] = predict(data.cases[i], scheme, regions, schedule);
        },
        [&](int i, const std::exception_ptr& failure) {
          if (failure) std::rethrow_exception(failure);
          by_name[data.cases[i].id] = std::move(results[i]);
          progress.update(i + 1, count);
        });
    return by_name;
  }

  // Arrays belong to no layout, so their mask is in the model's own values.
  Segmentation predict(const std::map<std::string, std::shared_ptr<const Image>>& images) {
    Case scan_case{.id = "given", .source = "the arrays"};
    for (const auto& [name, image] : images) {
      if (!scan_case.images.emplace(channel_name(name), ImageFile{.path = name, .source = hold_image(image)})
               .second)
        throw InputError("two arrays are both the {}", channel_name(name));
    }
    return std::move(predict(Dataset{.source = scan_case.source, .cases = {scan_case}}).begin()->second);
  }
};

void Segmentation::save(const std::filesystem::path& file) const {
  Volume<std::uint8_t> volume({geometry.size, {geometry.affine}});
  if (mask.size() != volume.voxels.size())
    throw Error("{}: the mask does not fill its geometry", file.string());
  volume.voxels = mask;
  write_nifti(file, volume, NiftiHeader::for_grid(volume.grid));
}

Predictor::Predictor(const std::filesystem::path& model, const PredictorOptions& options) {
  const ThreadCountScope threads(options.threads);
  state_ = std::make_unique<State>(model, options);
}

Predictor::Predictor(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

std::vector<std::string> Predictor::channels() const {
  return state_->ensemble.principal().task.preprocessing.channel_names();
}

Segmentation Predictor::predict(const std::map<std::string, std::span<const float>>& images,
                                const Geometry& geometry) const {
  std::map<std::string, std::shared_ptr<const Image>> views;
  for (const auto& [name, values] : images)
    views[name] = view_as_image(values, {geometry.size, {geometry.affine}}, name);
  return state_->predict(views);
}

Segmentation Predictor::predict_arrays(const std::map<std::string, ArrayView>& images,
                                       const AffineRows& affine) const {
  std::vector<std::string> known = state_->ensemble.principal().data_channels;
  known.append_range(channels());
  std::map<std::string, std::shared_ptr<const Image>> views;
  for (const auto& [name, array] : images) {
    // A misspelt name must not pass for a missing image, which some models do without.
    if (!find_modality(name) && std::ranges::none_of(known, std::bind_front(same_channel, name)))
      throw InputError("{}: no such channel. The model takes {}", name, join(channels(), ", "));
    views[name] = view_as_image(array, {affine}, name);
    if (const auto& [first_name, first] = *images.begin(); array.shape != first.shape) {
      throw InputError("{} has the shape {}, and {} has {}. Give arrays on one grid, or the case's folder",
                       name, shape_text(array), first_name, shape_text(first));
    }
  }
  return state_->predict(views);
}

Segmentation Predictor::predict(const std::filesystem::path& case_folder) const {
  Findings findings;
  const Dataset data = open_dataset(case_folder, findings, state_->ensemble.channel_hints());
  findings.raise();
  if (data.cases.size() != 1) {
    throw InputError("{}: holds {} cases. Name the folder of one, or call predict_all", case_folder.string(),
                     data.cases.size());
  }
  Segmentation result = std::move(state_->predict(data).begin()->second);
  result.notes.insert_range(result.notes.begin(), findings.warnings);
  return result;
}

std::map<std::string, Segmentation> Predictor::predict_all(const std::filesystem::path& data) const {
  return state_->predict(open_dataset(data, state_->ensemble.channel_hints()));
}

FloatArray Predictor::forward(const ArrayView& images) const {
  const ThreadCountScope threads(state_->options.threads);
  const std::lock_guard turn(state_->forward_mutex);
  if (!state_->forward_pass) {
    const std::optional<Model> model = state_->ensemble.only_model();
    if (!model) {
      throw InputError("{}: holds several models, and forward runs one. Name the {} of one fold",
                       state_->model.string(), kModelFile);
    }
    state_->forward_pass.emplace(
        *model, open_device(state_->compute.device->is_gpu() ? state_->options.device : "cpu"));
  }
  return (*state_->forward_pass)(images);
}

}  // namespace gyrus
