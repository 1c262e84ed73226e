#include "eval/prediction/ensemble.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/log.h"
#include "base/memory.h"
#include "diagnostics/step_check.h"
#include "eval/prediction/confidence.h"
#include "eval/prediction/model_mean.h"
#include "eval/scoring/components.h"

namespace gyrus {
namespace {

Scan load(const Case& scan_case, const ModelSpec& spec, const PredictionSettings& settings,
          const Scheduler& schedule, std::vector<std::string>& notes, const ImagesVisitor& visit = {}) {
  Preprocessing preprocessing = spec.task.preprocessing;
  if (settings.with_skulls && preprocessing.channels[0].normalisation == Normalisation::kWithRim) {
    preprocessing.set_normalisation(Normalisation::kNonZero);
    preprocessing.anatomy = Anatomy::kHead;
  }
  Findings findings;
  Scan scan = load_scan(scan_case, preprocessing, std::nullopt, findings, visit);
  schedule([warnings = Findings{.warnings = findings.warnings}] { warnings.raise(); });
  Findings{.problems = findings.problems}.raise();
  notes.insert(notes.end(), findings.warnings.begin(), findings.warnings.end());
  // Sums and weights of the logits on the scan's grid; then a few targets' at a time, or all maps, on the
  // source's.
  const std::size_t targets = spec.task.targets.size();
  const std::size_t maps = (settings.probabilities ? targets : 0) + (settings.uncertainty ? targets : 0);
  require_memory(
      sizeof(float) * (2 * targets * scan.labels.size() + 4 * Grid{scan.source_box.size()}.voxel_count() +
                       maps * scan.source.voxel_count()),
      "case " + scan_case.id);
  return scan;
}

}  // namespace

struct Ensemble::Member {
  Network network;
  ParameterStore store;
  Segmenter segmenter;
  std::uint32_t weights_checksum;

  Member(const Model& model, const Compute& compute)
      : network(model.spec),
        store(network.parameters(), *compute.device, compute.precision),
        segmenter(network, store, compute.fusion),
        weights_checksum(checksum(model.arrays)) {
    store.load(model.arrays);
  }
  const ModelSpec& spec() const { return network.spec(); }
};

Ensemble::Ensemble(const std::vector<Path>& runs, const Compute& compute) {
  std::vector<Region> marked;
  for (const Path& run : runs) {
    auto& members = runs_.emplace_back();
    for (const Path& file : find_models(run)) {
      const ModelSpec& spec =
          members.emplace_back(std::make_unique<Member>(read_model(file), compute))->spec();
      require_step_matches_cpu(spec.architecture->name, compute);
      std::ranges::copy(spec.task.visible_targets(), std::back_inserter(marked));
      const LabelScheme &own = spec.task.scheme, &first = runs_[0][0]->spec().task.scheme;
      if (own.regions != first.regions && !(own.is_tumour && first.is_tumour)) {
        throw InputError("{}: marks {}, and another model {}. Predict with each alone", file.string(),
                         own.text(), first.text());
      }
    }
  }
  for (const Region& region : scheme().is_tumour ? tumour_regions() : scheme().regions) {
    if (std::ranges::contains(marked, region)) regions_.push_back(region);
  }
  if (regions_.empty())
    throw InputError("{}: marks only enhancing tumour, and has no T1ce to show it. Train with T1ce",
                     runs.at(0).string());
}

Ensemble::~Ensemble() = default;

bool Ensemble::leaves_out_enhancing() const {
  const Preprocessing& preprocessing = principal().task.preprocessing;
  return scheme().is_tumour && scheme().has_region(enhancing_tumour().name()) &&
         regions_.back() != enhancing_tumour() && preprocessing.is_of_brains() &&
         !std::ranges::contains(preprocessing.channels, "t1ce", &Channel::name);
}

const ModelSpec& Ensemble::principal() const {
  const auto regions_of = [](const auto& run) { return run[0]->spec().task.targets.size(); };
  return (*std::ranges::max_element(runs_, {}, regions_of))[0]->spec();
}

ChannelHints Ensemble::channel_hints() const {
  const ModelSpec& spec = principal();
  if (spec.task.preprocessing.is_of_brains()) return {spec.task.preprocessing.channel_names()};
  return {spec.data_channels, true};
}

std::string Ensemble::identity() const {
  std::string text;
  for (const auto& run : runs_) {
    text += fmt::format("{}{}", text.empty() ? "" : " + ", run[0]->spec().architecture->name);
    for (const auto& member : run) text += fmt::format(" {:08x}", member->weights_checksum);
  }
  return text;
}

std::optional<Model> Ensemble::only_model() {
  if (runs_.size() > 1 || runs_[0].size() > 1) return std::nullopt;
  const std::lock_guard turn(device_mutex_);
  return Model{runs_[0][0]->spec(), runs_[0][0]->store.save()};
}

std::vector<Ensemble::Member*> Ensemble::choose(const Case& scan_case) const {
  std::vector<Member*> chosen;
  for (const auto& run : runs_) {
    std::vector<Member*> fresh, seen;
    for (const auto& member : run) {
      const ModelSpec& spec = member->spec();
      const bool needs_grade = spec.takes_grade || spec.only_grade != Grade::kUnknown;
      if (needs_grade && scan_case.grade == Grade::kUnknown) {
        throw InputError("case {}: its grade is unknown, and the model needs it. Give --grade hgg or lgg",
                         scan_case.id);
      }
      if (spec.only_grade != Grade::kUnknown && spec.only_grade != scan_case.grade) continue;
      (spec.has_seen(scan_case) ? seen : fresh).push_back(member.get());
    }
    std::ranges::copy(fresh.empty() ? seen : fresh, std::back_inserter(chosen));
  }
  if (chosen.empty()) {
    throw InputError(
        "case {}: is {}, and the model was trained on the other grade alone. Use a model for {}, or "
        "override the grade with --grade",
        scan_case.id, name(scan_case.grade), name(scan_case.grade));
  }
  return chosen;
}

Logits Ensemble::segment(Member& member, const Scan& scan, Grade grade, bool flips) {
  std::unique_lock turn(device_mutex_);
  Logits logits = member.segmenter.unchecked(scan, grade, {.flips = flips});
  turn.unlock();
  logits.require_finite();
  return logits;
}

Prediction Ensemble::predict(const Case& scan_case, const PredictionSettings& settings,
                             const Scheduler& schedule, const ImagesVisitor& visit) {
  // Which folds have seen the case shows only once its images are read.
  const ModelSpec& first = choose(scan_case)[0]->spec();
  Prediction prediction;
  prediction.scan = load(scan_case, first, settings, schedule, prediction.notes, visit);
  Case known = scan_case;
  known.content = prediction.scan.content();

  ModelMean mean(prediction.scan, settings.uncertainty);
  double smallest_mm3 = std::numeric_limits<double>::infinity();
  Confidence confidence;  // the mean over the models
  bool is_whole_only = false;
  const std::vector<Member*> members = choose(known);
  for (Member* member : members) {
    const ModelSpec& spec = member->spec();
    std::vector<std::string> repeated;
    const Scan scan = spec.task.preprocessing == first.task.preprocessing
                          ? prediction.scan
                          : load(scan_case, spec, settings, schedule, repeated);
    known.content.merge(scan.content());
    is_whole_only = is_whole_only || lacks_contrast(spec.task, scan);
    prediction.is_seen = prediction.is_seen || spec.has_seen(known);
    smallest_mm3 = std::min(smallest_mm3, spec.smallest_lesion_mm3);
    Logits logits = segment(*member, scan, scan_case.grade, settings.flips);
    const auto count = static_cast<float>(members.size());
    confidence.peak += peak_logit(logits.values, spec.task.targets.size()) / count;
    confidence.least_peak += spec.least_peak_logit / count;
    mean.add(spec.task, scan, std::move(logits));
  }
  if (!std::ranges::all_of(regions_, [&](const Region& region) { return mean.has(region); })) {
    throw InputError(
        "case {}: the models for its grade mark fewer regions than the others. Predict with each run alone",
        scan_case.id);
  }

  const Grid& grid = prediction.scan.source;
  prediction.regions = regions_;
  if (is_whole_only && regions_.size() > 1) {
    prediction.regions.erase(prediction.regions.begin() + 1, prediction.regions.end());
    prediction.notes.emplace_back("without T1ce only the whole tumour is reported");
    schedule([id = scan_case.id, text = prediction.notes.back()] { warn("case {}: {}", id, text); });
  }
  Mask mask = mean.decide(prediction.regions);
  if (const auto note =
          settings.post_process ? drop_doubtful_mask(mask.voxels, mask.grid, confidence) : std::nullopt) {
    prediction.notes.push_back(*note);
    schedule([id = scan_case.id, text = *note] { warn("case {}: {}", id, text); });
  }
  const Removal removed =
      settings.post_process ? drop_small_components(mask.voxels, mask.grid, smallest_mm3) : Removal();
  if (removed.components > 0) {
    prediction.notes.push_back(fmt::format(
        "post-processing removed {} part{} under {:.0f} mm3, {:.3f} ml in all", removed.components,
        removed.components == 1 ? "" : "s", smallest_mm3, removed.mm3 / 1000));
    schedule([id = scan_case.id, note = prediction.notes.back()] { inform("case {}: {}", id, note); });
  }
  if (leaves_out_enhancing()) prediction.notes.emplace_back(kNoEnhancing);
  prediction.mask = realign(mask, grid);
  if (settings.probabilities) prediction.probabilities = mean.probabilities(prediction.regions);
  if (settings.uncertainty) prediction.uncertainties = mean.uncertainties(prediction.regions);
  return prediction;
}

}  // namespace gyrus
