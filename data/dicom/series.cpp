#include "data/dicom/series.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gyrus {
namespace {

constexpr int kFewestSlices = 4;
constexpr double kSamePlaceMm = 0.01;

bool is_same_series(const DicomTags& a, const DicomTags& b) {
  return a.series_uid == b.series_uid && a.series_number == b.series_number && a.study_uid == b.study_uid &&
         a.patient == b.patient && a.description == b.description;
}

bool is_same_contrast(const DicomTags& a, const DicomTags& b) {
  return std::abs(a.echo_ms - b.echo_ms) < 1 && a.image_type == b.image_type;
}

bool is_parallel(const DicomTags& a, const DicomTags& b) {
  return std::ranges::equal(a.orientation, b.orientation,
                            [](double x, double y) { return std::abs(x - y) < 0.005; });
}

bool is_same_plane(const DicomTags& a, const DicomTags& b) {
  return a.rows == b.rows && a.columns == b.columns && is_parallel(a, b) &&
         std::abs(a.pixel_mm[0] - b.pixel_mm[0]) + std::abs(a.pixel_mm[1] - b.pixel_mm[1]) < 0.002;
}

bool is_same_stack(const DicomTags& a, const DicomTags& b) {
  return is_same_series(a, b) && is_same_contrast(a, b) && is_same_plane(a, b);
}

bool holds(const ImageSeries& series, const SliceFile& file) {
  return std::ranges::any_of(series.files, [&](const SliceFile& it) {
    return it.number == file.number && it.positions == file.positions && it.uid == file.uid;
  });
}

// Each slice's place along the normal of the slices, then along their rows and columns; sorted.
std::vector<Vector3> places_of(const ImageSeries& series) {
  const auto [rx, ry, rz, cx, cy, cz] = series.tags.orientation;
  const Affine turn{
      {{{ry * cz - rz * cy, rz * cx - rx * cz, rx * cy - ry * cx, 0}, {rx, ry, rz, 0}, {cx, cy, cz, 0}}}};
  std::vector<Vector3> places;
  for (const SliceFile& file : series.files) {
    for (const Vector3& position : file.positions) places.push_back(turn(position));
  }
  std::ranges::sort(places);
  return places;
}

Stack measure_places(const ImageSeries& series) {
  const std::vector<Vector3> places = places_of(series);
  if (series.slices() < kFewestSlices)
    return {.fault = fmt::format("has only {} of a volume's slices. Copy the whole series", series.slices())};
  if (std::ssize(places) != series.slices() || series.tags.orientation == std::array<double, 6>{})
    return {.fault = "does not say where its slices lie. Export it again with its position tags"};

  std::vector<double> steps;
  for (std::size_t i = 1; i < places.size(); ++i) steps.push_back(places[i][0] - places[i - 1][0]);
  Stack stack{.step_mm = std::ranges::min(steps)};
  stack.extent_mm = places.back()[0] - places[0][0] + stack.step_mm;
  if (stack.step_mm < kSamePlaceMm) {
    stack.fault = "has several images of one slice, so it mixes scans or time points. Export one alone";
    return stack;
  }
  double missing = 0;
  for (const double step : steps) missing += std::round(step / stack.step_mm) - 1;
  const double drift = std::hypot(places.back()[1] - places[0][1], places.back()[2] - places[0][2]);
  if (missing > 0) {
    stack.fault = fmt::format("is incomplete: {} of its {} slices are missing. Copy the whole series",
                              missing, missing + series.slices());
  } else if (std::ranges::max(steps) > 1.1 * stack.step_mm + 0.02) {
    stack.fault = "has slices that are unevenly spaced, or missing. Export it again";
  } else if (drift > 1 + 0.01 * stack.extent_mm) {
    stack.fault = "has slices that are shifted against each other, as by a tilted gantry. Resample it";
  }
  return stack;
}

// Slices that are missing at an end leave no gap.
std::string doubt_ends(const ImageSeries& series, const Stack& stack, const std::vector<ImageSeries>& study) {
  int images = 0, first = series.files[0].number;
  for (const ImageSeries& other : study) {
    if (!is_same_series(other.tags, series.tags)) continue;
    images += other.slices();
    for (const SliceFile& file : other.files) first = std::min(first, file.number);
  }
  if (images < series.tags.images_expected)
    return fmt::format("it has {} images, and its tags say {}", images, series.tags.images_expected);
  for (const ImageSeries& other : study) {
    if (other.slices() > series.slices() && is_same_plane(other.tags, series.tags) &&
        std::abs(measure_places(other).step_mm - stack.step_mm) < kSamePlaceMm)
      return fmt::format("it has {}, and {} has {}", series.slices(), other.name(), other.slices());
  }
  // Some scanners number the images of a whole study in one run.
  if (first > 1 && first <= images && series.files.size() > 1)
    return fmt::format("its first image is number {}", first);
  return "";
}

}  // namespace

int ImageSeries::slices() const {
  int count = 0;
  for (const SliceFile& file : files) count += file.frames;
  return count;
}

std::string ImageSeries::name() const {
  return fmt::format("series {}", tags.series_number) + (tags.shown.empty() ? "" : " \"" + tags.shown + "\"");
}

void add_series(std::vector<ImageSeries>& all, ImageSeries more) {
  const auto same =
      std::ranges::find_if(all, [&](const ImageSeries& it) { return is_same_stack(it.tags, more.tags); });
  if (same == all.end()) return all.push_back(std::move(more));
  for (SliceFile& file : more.files) {
    if (!holds(*same, file)) same->files.push_back(std::move(file));
  }
  if (same->damage.empty()) same->damage = more.damage;
}

std::vector<ImageSeries> sort_into_series(const std::vector<DicomFile>& files) {
  std::vector<ImageSeries> all;
  const auto add = [&](const DicomFile& file) {
    add_series(all, {file.tags, {{file.path, file.uid, file.number, file.frames, file.positions}}});
  };
  for (const DicomFile& file : files) {
    if (file.damage.empty()) add(file);
  }
  for (const DicomFile& file : files) {
    if (file.damage.empty()) continue;
    // A file that ends before it names its series may be of any.
    const auto may_own = [&](const ImageSeries& series) {
      return file.tags.series_uid.empty() || series.tags.series_uid == file.tags.series_uid;
    };
    if (std::ranges::none_of(all, may_own)) add(file);
    for (ImageSeries& series : all) {
      if (may_own(series) && series.damage.empty()) series.damage = file.path.string() + " " + file.damage;
    }
  }
  const auto is_like_first = [&](const ImageSeries& it) { return is_same_series(it.tags, all[0].tags); };
  if (std::ranges::all_of(all, is_like_first)) {
    for (ImageSeries& series : all) series.folder_name = files[0].path.parent_path().filename().string();
  }
  return all;
}

bool share_a_slice(const ImageSeries& a, const ImageSeries& b) {
  return is_same_stack(a.tags, b.tags) &&
         std::ranges::any_of(b.files, [&](const SliceFile& file) { return holds(a, file); });
}

Stack measure_stack(const ImageSeries& series, const std::vector<ImageSeries>& study) {
  Stack stack = measure_places(series);
  // One odd image is a picture of where the slices lie, which some scanners add.
  const auto is_other_part = [&](const ImageSeries& other) {
    return is_same_series(other.tags, series.tags) && is_same_contrast(other.tags, series.tags) &&
           !is_same_plane(other.tags, series.tags) && other.slices() > 1;
  };
  if (!series.damage.empty()) {
    stack.fault = "is damaged: " + series.damage + ". Copy or export it again";
  } else if (std::ranges::any_of(study, is_other_part)) {
    stack.fault = "mixes slices of different sizes or directions. Export it again";
  } else if (stack.fault.empty()) {
    stack.doubt = doubt_ends(series, stack, study);
  }
  // Where every other slice is missing, the rest are evenly spaced.
  const double stated = series.tags.slice_step_mm;
  if (stack.fault.empty() && stated > 0 && stack.step_mm > 1.9 * std::max(stated, series.tags.thickness_mm))
    stack.doubt = fmt::format("they lie {:.3g} mm apart, and its tags say {:.3g}", stack.step_mm, stated);
  return stack;
}

}  // namespace gyrus
