#include "data/preparation/image_survey.h"

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/random.h"
#include "data/parallel.h"
#include "data/tables/text.h"
#include "data/wide_vectors.h"

namespace gyrus {
namespace {

// A sum, so that the order of the voxels does not matter. A zero adds nothing.
std::uint64_t hash_values(const float* values, int count) {
  std::uint64_t sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int x = 0; x < count; ++x) {
    const std::uint64_t spread = std::bit_cast<std::uint32_t>(values[x]) * 0x9E3779B97F4A7C15;
    sum += spread ^ (spread >> 29);
  }
  return sum;
}

std::uint64_t hash_with_place(std::uint64_t hash, const Vector3& place) {
  // The odd shift keeps round coordinates away from where they would be rounded either way.
  for (const double along : place) hash = Random(hash, std::llround(along + 0.137)).bits();
  return hash;
}

ImageHash place_hash(std::uint64_t values, const Grid& grid, const Box& box) {
  const Vector3 corner = grid.cropped(box).in_ras_order().to_world({0, 0, 0});
  return {hash_with_place(values, corner),
          hash_with_place(~values, grid.in_ras_order().to_world.inverse()(corner))};
}

}  // namespace

void ImageHash::add_to(Content& content) const {
  if (in_world != 0) content.insert({in_world, in_grid});
}

GYRUS_WIDE_VECTORS ImageSurvey survey_image(const Image& image, const ImageFile& file) {
  const ImageHeader& header = image.header();
  if (header.frames != file.frames) {
    throw InputError(
        "{}: holds {} volumes instead of {}. Give each modality a 3D file, or describe the channels in "
        "dataset.json",
        file.path.string(), header.frames, file.frames);
  }
  const int width = header.grid.size[0];
  const float zero = header.zero_tolerance;
  const auto is_set = [](float value) { return value != 0; };
  ImageSurvey survey;
  std::uint64_t sum = 0;
  std::vector<float> row(width);
  for (int z = 0; z < header.grid.size[2]; ++z) {
    for (int y = 0; y < header.grid.size[1]; ++y) {
      if (image.row_is_zero(y, z, file.frame)) continue;
      float* const values = row.data();
      image.read_row(y, z, file.frame, values);
      int finite = 0;
#pragma omp simd reduction(+ : finite)
      for (int x = 0; x < width; ++x) {
        finite += static_cast<int>(std::abs(values[x]) <= std::numeric_limits<float>::max());
        values[x] = holds_value(values[x], zero) ? values[x] : 0;
      }
      survey.non_finite += width - finite;
      const int first = std::ranges::find_if(row, is_set) - row.begin();
      if (first == width) continue;
      const int end = row.rend() - std::find_if(row.rbegin(), row.rend(), is_set);
      survey.box.include({{first, y, z}, {end, y + 1, z + 1}});
      sum += hash_values(values + first, end - first);
    }
  }
  if (!survey.box.empty()) survey.hash = place_hash(sum, header.grid, survey.box);
  return survey;
}

void add_other_visits(std::vector<Case>& cases, const std::vector<Case>& all,
                      const std::vector<std::string>& modalities) {
  std::map<std::string, std::vector<Case*>> by_patient;
  for (Case& scan_case : cases) by_patient[lower_case(scan_case.patient)].push_back(&scan_case);
  std::vector<ImageHash> hashes(all.size());
  parallel_for(all.size(), [&](int i) {
    const Case& visit = all[i];
    const auto chosen = by_patient.find(lower_case(visit.patient));
    if (chosen == by_patient.end() || (chosen->second.size() == 1 && chosen->second[0]->id == visit.id))
      return;
    const auto modality =
        std::ranges::find_if(modalities, [&](const std::string& it) { return visit.images.contains(it); });
    if (modality == modalities.end()) return;
    const ImageFile& file = visit.images.at(*modality);
    Findings().attempt([&] { hashes[i] = survey_image(*file.read(), file).hash; });
  });
  for (std::size_t i = 0; i < all.size(); ++i) {
    for (Case* scan_case : by_patient[lower_case(all[i].patient)]) hashes[i].add_to(scan_case->other_visits);
  }
}

}  // namespace gyrus
