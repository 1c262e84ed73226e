#pragma once

#include <string>
#include <vector>

#include "training/cohort.h"

namespace gyrus {

// From "I/N".
Shard parse_shard(const std::string& text);

// An arm of an experiment, as a piece of each fold's work.
struct ArmShare {
  std::string name;
  double share = 1;  // of a fold's steps, with what it has in common with other arms
};

// Which arms of which folds one call trains: those of --fold, and of these its shard's.
class Assignment {
 public:
  Assignment(const std::vector<Fold>& folds, Shard shard, std::vector<ArmShare> arms = {{}});

  bool has(const Fold& fold, std::size_t arm = 0) const;
  // One for each arm of a fold that this call has, such as "fold-0/lgg".
  std::vector<Path> names() const;
  // The work of the busiest shard, in whole folds.
  double heaviest_load() const;

 private:
  int shard_of(std::size_t wanted_fold, std::size_t arm) const;

  std::vector<Path> wanted_folds_;
  Shard shard_;
  std::vector<ArmShare> arms_;
};

}  // namespace gyrus
