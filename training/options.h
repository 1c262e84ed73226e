#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace gyrus {

// What `train`, `weak` and `grade` share. Zero or empty means that the value is derived or not used.
struct ExperimentOptions {
  Path data, out;
  Path cases;
  std::string labels;
  Path slices;
  std::optional<int> slice_base;
  Path cache;
  double cache_limit = 100;  // GB

  Path holdout, splits;
  int folds = 0;
  std::optional<int> fold;

  std::string net;
  Path weights, from;
  std::string modalities;
  std::vector<float> spacing;  // one value, or three

  int steps = 0;
  double minutes = 0;
  double passes = 40;  // without --steps or --minutes
  int batch = 0;
  int crop = 0;
  float rate = 0;
  std::string loss;
  std::uint64_t seed = 0;
  bool dry_run = false;

  int checkpoint_every = 0;  // steps; 0: by time
  std::string schedule;      // JSON: the steps that an earlier run under --minutes took, to repeat it
  std::string shard;         // I/N
  bool alone = false;        // whatever launched it

  // The command and each of its settings that shapes the result, as config.json records them.
  std::string command;
  std::map<std::string, std::string> recorded;
  // The options that name its files, which may move between calls.
  std::map<std::string, std::string> inputs;
};

}  // namespace gyrus
