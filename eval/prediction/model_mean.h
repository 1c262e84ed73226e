#pragma once

#include <vector>

#include "data/images/mask.h"
#include "eval/prediction/logit_mean.h"

namespace gyrus {

// The mean of several models' logits for one case, brought back to the voxels of its source image.
class ModelMean {
 public:
  // The mask covers what `first` does.
  ModelMean(const Scan& first, bool keeps_errors)
      : source_(first.source), box_(source_.cropped(first.source_box)), keeps_errors_(keeps_errors) {}

  void add(const Task& task, const Scan& scan, Logits logits);
  bool has(const Region& region) const;

  // Over the first scan's box.
  Mask decide(const std::vector<Region>& regions) const;
  // For each region, over the whole source.
  std::vector<Volume<float>> probabilities(const std::vector<Region>& regions) const;
  // The chance that each voxel's label is wrong: the model's own estimate, or else the lesser probability.
  std::vector<Volume<float>> uncertainties(const std::vector<Region>& regions) const;

 private:
  // Models with one task, such as the folds of a run, are averaged on the grid that they share.
  struct Group {
    const Task* task;
    Scan scan;
    std::vector<float> logits, errors;  // (z, y, x, target)
    float models = 0;
  };

  // `fill` stands for the voxels that a group's scan does not cover.
  Volume<float> mean_of(std::vector<float> Group::* values, const Region& region, float fill) const;

  Grid source_, box_;
  bool keeps_errors_;
  std::vector<Group> groups_;
};

}  // namespace gyrus
