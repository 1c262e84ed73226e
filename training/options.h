#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "eval/prediction/brain_finder.h"
#include "models/architecture.h"

// What `train`, `weak` and `grade` share. Zero or empty means that the value is derived or not used.
namespace gyrus {

// Which cases, and how to read them.
struct DataOptions {
  Path path;
  Path cases;  // a list of those to keep
  std::optional<LabelScheme> labels;
  std::vector<std::string> channels;
  std::optional<Spacing> spacing;
  Path slices;  // a table of slice labels
  std::optional<int> slice_base;
  RawSettings raw;
  bool with_skulls = false;  // heads are learnt from as they are
  Path cache;
  double cache_limit = 100;  // GB
};

// One of `count` calls that share an experiment's folds and arms.
struct Shard {
  int index = 0, count = 1;
};

// Which cases are tested on, and which part of the work this call does.
struct SplitOptions {
  Path holdout, splits;
  int folds = 0;
  std::optional<int> fold;
  std::optional<Shard> shard;
};

// The network, what it starts from, and how it learns.
struct ModelOptions {
  const Architecture* architecture = nullptr;
  Path weights;  // ImageNet's
  Path from;     // an earlier run
  int batch = 0;
  int crop = 0;
  float rate = 0;
  std::optional<PixelObjective> objective;
  float drop_share = 0;  // of the samples, from which a random subset of the modalities is dropped
};

// How long each fold trains.
struct Budget {
  int steps = 0;
  double minutes = 0;    // for the whole call
  double passes = 40;    // over the data, without either
  std::string schedule;  // JSON: the steps that an earlier run took in its minutes, to repeat it
};

struct ExperimentOptions {
  DataOptions data;
  SplitOptions split;
  ModelOptions model;
  Budget budget;

  Path out;
  std::uint64_t seed = 0;
  bool dry_run = false;
  int checkpoint_every = 0;  // steps; 0: by time
  bool alone = false;        // whatever launched it

  // The command and each of its settings that shapes the result, as config.json records them.
  std::string command;
  std::map<std::string, std::string> recorded;
  // The options that name its files, which may move between calls.
  std::map<std::string, std::string> inputs;
};

}  // namespace gyrus
