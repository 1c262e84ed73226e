#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "eval/prediction/output/prediction_folder.h"
#include "eval/scoring/evaluation.h"
#include "tests/support/files.h"

// A small data set, with folders for its predictions and their scores.
namespace gyrus::folder_tests {

inline const Grid kGrid{{16, 12, 10}, Affine::scaling({2, 2, 2})};

inline std::string contents(const Path& file) { return read_file(file, 1 << 24); }

// A bar of 8x4x4 voxels from x = `start`, whose first half is enhancing.
inline Mask tumour(int start = 2) {
  Mask mask(kGrid);
  for (int z = 2; z < 6; ++z) {
    for (int y = 2; y < 6; ++y) {
      std::fill_n(&mask.at(start, y, z), 8, kWhole);
      std::fill_n(&mask.at(start, y, z), 4, kWhole | kCore | kEnhancing);
    }
  }
  return mask;
}

inline void save(const Path& file, const Mask& mask, const LabelScheme& scheme = brats2018_scheme()) {
  write_mask(file, mask, scheme, NiftiHeader::for_grid(mask.grid));
}

inline Scan plain_scan() {
  Scan scan{kGrid.size, {2, 2, 2}, 1, std::vector<std::int16_t>(kGrid.voxel_count(), 1)};
  scan.to_world = kGrid.to_world;
  static const testing::ScratchFolder folder;
  scan.source = kGrid;
  scan.source_file = folder / "source.nii";
  write_nifti(scan.source_file, Mask(kGrid), NiftiHeader::for_grid(kGrid));
  return scan;
}

inline PredictionRecord record(const std::string& model, const std::set<std::string>& cases,
                               const std::set<std::string>& seen = {}) {
  return {brats2018_scheme(), tumour_regions(), model, cases, seen};
}

// Masks alone, in the BraTS 2018 layout: the cases a and b are HGG, and c is LGG.
class Folders : public ::testing::Test {
 protected:
  Folders() {
    for (const char* id : {"a", "b"}) save(truth_file("HGG", id), tumour());
    save(truth_file("LGG", "c"), tumour());
  }

  Path truth_file(const char* grade, const std::string& id) const {
    return settings_.data / grade / id / (id + "_seg.nii.gz");
  }
  Path mask_file(const std::string& id) const { return masks_ / (id + ".nii.gz"); }

  // Seen cases are predicted perfectly, and the others two voxels off.
  void predict(const PredictionRecord& asked, Replace replace = Replace::kOwnResults) const {
    PredictionFolder folder(masks_, asked, {}, replace);
    for (const std::string& id : asked.cases)
      folder.write_case(
          id, plain_scan(),
          {.mask = tumour(asked.seen.contains(id) ? 2 : 4), .is_seen = asked.seen.contains(id)});
    folder.finish();
  }

  nlohmann::json summary() const { return nlohmann::json::parse(contents(settings_.out / "summary.json")); }

  Path scores(const std::string& name, const std::string& text) const {
    write_file(scratch_ / name, text);
    return scratch_ / name;
  }

  testing::ScratchFolder scratch_;
  Path masks_ = scratch_ / "masks";
  EvaluationSettings settings_{masks_, scratch_ / "data", scratch_ / "scores"};
};

}  // namespace gyrus::folder_tests
