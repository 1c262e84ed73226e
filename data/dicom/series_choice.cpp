#include "data/dicom/series_choice.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "data/dicom/converter.h"
#include "data/dicom/sequence_names.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr double kBrainMm = 140;  // a stack that is longer holds no more of the brain

class RefusedSource : public ImageSource {
 public:
  explicit RefusedSource(std::string problem) : problem_(std::move(problem)) {}
  std::shared_ptr<const Image> read() const override { throw InputError("{}", problem_); }
  ImageHeader header() const override { throw InputError("{}", problem_); }

 private:
  std::string problem_;
};

struct Candidate {
  const ImageSeries* series;
  SequenceName name;
  Stack stack;

  const std::string& fault() const { return stack.fault.empty() ? name.contradiction : stack.fault; }
  double voxel_mm3() const { return series->tags.pixel_mm[0] * series->tags.pixel_mm[1] * stack.step_mm; }
};
using Candidates = std::vector<Candidate>;

// In the order of their numbers.
Candidates candidates_in(const Study& study) {
  Candidates all;
  for (const ImageSeries& series : study.series)
    all.push_back({&series, name_sequence(series), measure_stack(series, study.series)});
  std::ranges::stable_sort(all, {}, [](const Candidate& it) { return it.series->tags.series_number; });
  return all;
}

Candidates those(Candidates candidates, const std::function<bool(const Candidate&)>& is_kept) {
  std::erase_if(candidates, std::not_fn(is_kept));
  return candidates;
}

std::string list(const Candidates& candidates) {
  std::vector<std::string> names;
  for (const Candidate& candidate : candidates) {
    if (!std::ranges::contains(names, candidate.series->name())) names.push_back(candidate.series->name());
  }
  return join(names, ", ");
}

// Narrows them by one measure after another. More than one is a tie.
Candidates best_of(Candidates left) {
  const auto keep_near_best = [&](double share, const std::function<double(const Candidate&)>& merit) {
    double best = 0;
    for (const Candidate& candidate : left) best = std::max(best, merit(candidate));
    if (best > 0) left = those(left, [&](const Candidate& it) { return merit(it) >= share * best; });
  };
  keep_near_best(1, [](const Candidate& it) { return it.fault().empty(); });
  keep_near_best(0.85, [](const Candidate& it) { return std::min(it.stack.extent_mm, kBrainMm); });
  keep_near_best(1, [](const Candidate& it) { return !it.name.is_derived && !it.name.is_guess; });
  keep_near_best(0.8, [](const Candidate& it) { return 1 / (it.stack.step_mm + 1e-6); });
  keep_near_best(0.95, [](const Candidate& it) { return 1 / (it.voxel_mm3() + 1e-6); });
  keep_near_best(0.99, [](const Candidate& it) { return it.stack.extent_mm; });
  return left;
}

// Gives the channel the best of the candidates. Returns it, or null for a tie.
const ImageSeries* take_best(const Study& study, const std::string& channel, const Candidates& candidates,
                             Case& scan_case) {
  const Candidates best = best_of(candidates);
  const Candidate& chosen = best[0];
  const ImageSeries& series = *chosen.series;
  const std::string folder = study.folder.string();
  // Two echoes of a series have one name, and a path must tell images apart.
  const Path name = fmt::format("{} ({}, series {})", folder, channel, series.tags.series_number);
  if (!chosen.fault().empty()) {
    scan_case.images[channel] =
        refused_image(name, fmt::format("{}: its {}, {}, {}. Or choose with --series {}=NUMBER, or {}=none",
                                        folder, channel, series.name(), chosen.fault(), channel, channel));
    return &series;
  }
  if (best.size() > 1) {
    scan_case.images[channel] = refused_image(
        name, fmt::format("{}: {} series are equally good as its {}: {}. Choose one with --series {}={}",
                          folder, best.size(), channel, list(best), channel, series.tags.series_number));
    return nullptr;
  }
  std::vector<std::string> warnings;
  if (!chosen.stack.doubt.empty())
    warnings.push_back(
        fmt::format("{}: may be incomplete, with slices missing: {}", name.string(), chosen.stack.doubt));
  scan_case.images[channel] = {.path = name, .source = convert_on_demand(series, name.string(), warnings)};
  scan_case.choices.push_back(fmt::format(
      "{} is {}, {}: {} slices, {:.2g} x {:.2g} x {:.2g} mm", channel, series.name(), chosen.name.reason,
      series.slices(), series.tags.pixel_mm[1], series.tags.pixel_mm[0], chosen.stack.step_mm));
  return &series;
}

// Those that the user means by a number, or by a part of a description or of a folder's name.
Candidates asked_for(const Candidates& all, const std::string& channel, const std::string& wish) {
  const std::optional<int> number = parse_integer(wish);
  Candidates found = those(all, [&](const Candidate& it) {
    const DicomTags& tags = it.series->tags;
    if (number) return tags.series_number == *number;
    const auto has_wish = [&](const std::string& text) {
      return lower_case(text).contains(lower_case(wish));
    };
    return has_wish(tags.description.empty() ? tags.protocol : tags.description) ||
           has_wish(it.series->folder_name);
  });
  const Candidates named = those(found, [&](const Candidate& it) { return it.name.modality == channel; });
  if (!named.empty()) found = named;
  for (Candidate& candidate : found) candidate.name = {channel, "as --series says"};
  return found;
}

const ImageSeries* take_wish(const Study& study, const Candidates& all, const std::string& channel,
                             const std::string& wish, Case& scan_case) {
  if (lower_case(wish) == "none") {
    scan_case.choices.push_back(channel + " is left out, as --series says");
    return nullptr;
  }
  if (const Candidates found = asked_for(all, channel, wish); !found.empty())
    return take_best(study, channel, found, scan_case);
  scan_case.images[channel] = refused_image(fmt::format("{} ({})", study.folder.string(), channel),
                                            fmt::format("{}: no series matches --series {}={}. It has {}",
                                                        study.folder.string(), channel, wish, list(all)));
  return nullptr;
}

std::string why_left_out(const Candidate& candidate) {
  if (candidate.name.modality.empty())
    return candidate.series->damage.empty() ? candidate.name.reason : candidate.stack.fault;
  return candidate.fault().empty() ? "is not the chosen " + candidate.name.modality : candidate.fault();
}

// The channel of a model for CT, if it has one.
std::string ct_channel(const ChannelHints& hints) {
  const auto found = std::ranges::find(hints.names, "ct", keyword);
  return found == hints.names.end() ? "" : *found;
}

}  // namespace

ImageFile refused_image(const Path& name, const std::string& problem) {
  return {.path = name, .problems = {problem}, .source = std::make_shared<RefusedSource>(problem)};
}

bool choose_series(const Study& study, const ChannelHints& hints, Case& scan_case) {
  Candidates all = candidates_in(study);
  for (Candidate& candidate : all) {
    if (candidate.series->tags.modality == "CT" && !ct_channel(hints).empty())
      candidate.name = {ct_channel(hints), "by its modality"};
  }
  scan_case.date = study.tags().date;
  const auto is_met = [&](const auto& wish) { return !asked_for(all, wish.first, wish.second).empty(); };
  const auto is_named = [](const Candidate& it) { return !it.name.modality.empty(); };
  if (std::ranges::none_of(all, is_named) && std::ranges::none_of(hints.series, is_met)) return false;

  std::set<const ImageSeries*> taken;
  for (const auto& [channel, wish] : hints.series)
    taken.insert(take_wish(study, all, channel, wish, scan_case));

  ByChannel<Candidates> by_channel;
  for (const Candidate& candidate : all) {
    const std::string& channel = candidate.name.modality;
    if (!channel.empty() && !hints.series.contains(channel) && !taken.contains(candidate.series))
      by_channel[channel].push_back(candidate);
  }
  for (const auto& [channel, candidates] : by_channel)
    taken.insert(take_best(study, channel, candidates, scan_case));
  if (scan_case.images.empty()) return false;

  for (const Candidate& candidate : all) {
    const std::string line =
        fmt::format("left out {}, which {}", candidate.series->name(), why_left_out(candidate));
    if (!taken.contains(candidate.series) && !std::ranges::contains(scan_case.choices, line))
      scan_case.choices.push_back(line);
  }
  return true;
}

void choose_given_series(const Study& study, const std::string& channel, const ChannelHints& hints,
                         Case& scan_case) {
  const Candidates all = candidates_in(study);
  if (scan_case.date.empty()) scan_case.date = study.tags().date;
  scan_case.images.erase(channel);
  if (hints.series.contains(channel)) {
    take_wish(study, all, channel, hints.series.at(channel), scan_case);
    return;
  }
  Candidates found = those(all, [&](const Candidate& it) { return it.name.modality == channel; });
  if (found.empty()) {
    found = those(all, [&](const Candidate& it) {
      const DicomTags& tags = it.series->tags;
      const bool is_mri = tags.modality == "MR" || tags.modality.empty();
      return (tags.has_pixels || !it.series->damage.empty()) && (is_mri || !find_modality(channel));
    });
    if (found.size() > 1) found.clear();
  }
  if (found.size() == 1) found[0].name = {channel, "as given"};
  if (!found.empty()) {
    take_best(study, channel, found, scan_case);
    return;
  }
  std::vector<std::string> kinds;
  for (const Candidate& it : all)
    kinds.push_back(it.series->name() + " " +
                    (it.name.modality.empty() ? it.name.reason : "is a " + it.name.modality));
  scan_case.images[channel] =
      refused_image(study.folder, fmt::format("{}: holds no {} series: {}. Name the folder of one series",
                                              study.folder.string(), channel, join(kinds, "; ")));
}

std::string why_nothing_is_chosen(const Study& study) {
  std::vector<std::string> reasons;
  for (const Candidate& candidate : candidates_in(study))
    reasons.push_back(candidate.series->name() + " " + why_left_out(candidate));
  return fmt::format(
      "{}: holds no FLAIR, T1 or T2 series of MRI: {}. If one is, name it as in --series flair=NUMBER",
      study.folder.string(), join(reasons, "; "));
}

}  // namespace gyrus
