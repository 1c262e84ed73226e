#include "eval/prediction/ensemble.h"

#include <algorithm>
#include <cmath>

#include "base/log.h"
#include "base/memory.h"
#include "diagnostics/step_check.h"
#include "eval/scoring/components.h"

namespace gyrus {
namespace {

Scan load(const Case& scan_case, Preprocessing preprocessing, const PredictionSettings& settings,
          const Scheduler& schedule, std::vector<std::string>& notes) {
  if (settings.with_skulls && preprocessing.normalisation == Normalisation::kWithRim) {
    preprocessing.normalisation = Normalisation::kNonZero;
    preprocessing.anatomy = Anatomy::kHead;
  }
  Findings findings;
  Scan scan = load_scan(scan_case, preprocessing, std::nullopt, findings);
  schedule([warnings = Findings{.warnings = findings.warnings}] { warnings.raise(); });
  Findings{.problems = findings.problems}.raise();
  notes.insert(notes.end(), findings.warnings.begin(), findings.warnings.end());
  // Sums and weights of logits on the scan's grid, then each region's logits on the source's.
  constexpr std::size_t kBytesPerVoxel = 36;
  require_memory(
      kBytesPerVoxel * std::max(scan.grid().voxel_count(), Grid{scan.source_box.size()}.voxel_count()),
      "case " + scan_case.id);
  return scan;
}

float sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

// The mean over models of one map, in the box of the brain that the first one saw.
class MeanVolume {
 public:
  void add(Volume<float> volume) {
    if (count_++ == 0) {
      mean_ = std::move(volume);
      return;
    }
    for (std::size_t i = 0; i < mean_.voxels.size(); ++i)
      mean_.voxels[i] += (volume.voxels[i] - mean_.voxels[i]) / count_;
  }
  const Volume<float>& mean() const { return mean_; }

 private:
  Volume<float> mean_;
  float count_ = 0;
};

// The chance that each voxel's label is wrong: the model's own estimate, or else the lesser probability.
std::vector<float> chance_of_error(const Logits& logits) {
  std::vector<float> chances(logits.values.size());
  for (std::size_t i = 0; i < chances.size(); ++i) {
    chances[i] = sigmoid(logits.flips.empty() ? -std::abs(logits.values[i]) : logits.flips[i]);
  }
  return chances;
}

Mask decide_mask(const std::map<Region, MeanVolume>& logits, const std::vector<Region>& regions) {
  std::vector<const float*> maps;
  maps.reserve(logits.size());
  for (const auto& entry : logits) maps.push_back(entry.second.mean().voxels.data());
  Mask mask(logits.begin()->second.mean().grid);
  for (std::size_t i = 0; i < mask.voxels.size(); ++i) {
    float voxel[kRegions.size()];
    for (std::size_t region = 0; region < maps.size(); ++region) voxel[region] = maps[region][i];
    mask.voxels[i] = decide_labels(voxel, regions);
  }
  return mask;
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
  std::set<Region> regions;
  for (const Path& run : runs) {
    auto& members = runs_.emplace_back();
    for (const Path& file : find_models(run)) {
      const ModelSpec& spec =
          members.emplace_back(std::make_unique<Member>(read_model(file), compute))->spec();
      require_step_matches_cpu(name(spec.net), compute);
      for (const Region region : spec.reported_regions()) regions.insert(region);
    }
  }
  regions_.assign(regions.begin(), regions.end());
  if (regions_.empty())
    throw InputError("{}: marks only enhancing tumour, and has no T1ce to show it. Train with T1ce",
                     runs.at(0).string());
}

Ensemble::~Ensemble() = default;

bool Ensemble::leaves_out_enhancing() const {
  return regions_.back() != Region::kEnhancing && scheme().labels(Region::kEnhancing) &&
         std::ranges::count(principal().preprocessing.modalities, Modality::kT1ce) == 0;
}

const ModelSpec& Ensemble::principal() const {
  const auto regions_of = [](const auto& run) { return run[0]->spec().regions.size(); };
  return (*std::ranges::max_element(runs_, {}, regions_of))[0]->spec();
}

std::string Ensemble::identity() const {
  std::string text;
  for (const auto& run : runs_) {
    text += fmt::format("{}{}", text.empty() ? "" : " + ", name(run[0]->spec().net));
    for (const auto& member : run) text += fmt::format(" {:08x}", member->weights_checksum);
  }
  return text;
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
                             const Scheduler& schedule) {
  // Which folds have seen the case shows only once its images are read.
  const Preprocessing& first = choose(scan_case)[0]->spec().preprocessing;
  Prediction prediction;
  prediction.scan = load(scan_case, first, settings, schedule, prediction.notes);
  Case known = scan_case;
  known.content = prediction.scan.content();

  std::map<Region, MeanVolume> logits, errors;
  double smallest_mm3 = kSmallComponentMm3;
  for (Member* member : choose(known)) {
    const ModelSpec& spec = member->spec();
    std::optional<Scan> own;
    if (std::vector<std::string> repeated; spec.preprocessing != first) {
      own = load(scan_case, spec.preprocessing, settings, schedule, repeated);
      known.content.merge(own->content());
    }
    prediction.is_seen = prediction.is_seen || spec.has_seen(known);
    smallest_mm3 = std::min(smallest_mm3, spec.smallest_lesion_mm3);
    const Scan& scan = own ? *own : prediction.scan;
    const Logits found = segment(*member, scan, scan_case.grade, settings.flips);
    const auto add = [&](std::map<Region, MeanVolume>& means, std::span<const float> values, float fill) {
      std::vector<Volume<float>> volumes = to_source_box(scan, values);
      const Grid box = prediction.scan.source.grid.cropped(prediction.scan.source_box);
      for (std::size_t i = 0; i < volumes.size(); ++i) {
        if (std::ranges::count(spec.reported_regions(), spec.regions[i]) == 0) continue;
        means[spec.regions[i]].add(own ? realign(volumes[i], box, fill) : std::move(volumes[i]));
      }
    };
    add(logits, found.values, Logits::kBackground);
    if (settings.uncertainty) add(errors, chance_of_error(found), 0);
  }
  if (logits.size() != regions_.size()) {
    throw InputError(
        "case {}: the models for its grade mark fewer regions than the others. Predict with each run alone",
        scan_case.id);
  }

  const Grid& grid = prediction.scan.source.grid;
  Mask mask = decide_mask(logits, regions_);
  const Removal removed =
      settings.post_process ? drop_small_components(mask.voxels, mask.grid, smallest_mm3) : Removal();
  if (removed.components > 0) {
    prediction.notes.push_back(fmt::format(
        "post-processing removed {} part{} under {:.0f} mm3, {:.3f} ml in all", removed.components,
        removed.components == 1 ? "" : "s", smallest_mm3, removed.mm3 / 1000));
    schedule([id = scan_case.id, note = prediction.notes.back()] { inform("case {}: {}", id, note); });
  }
  prediction.mask = realign(mask, grid);
  for (const Region region : regions_) {
    if (settings.uncertainty) prediction.uncertainties.push_back(realign(errors[region].mean(), grid));
    if (!settings.probabilities) continue;
    Volume<float> probability = logits[region].mean();
    for (float& value : probability.voxels) value = value <= Logits::kBackground ? 0 : sigmoid(value);
    prediction.probabilities.push_back(realign(probability, grid));
  }
  return prediction;
}

}  // namespace gyrus
