#include "training/run/assignment.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "data/tables/text.h"

namespace gyrus {

Shard parse_shard(const std::string& text) {
  const std::vector<std::string> parts = split(text, "/");
  const auto number = [&](int i) { return parts.size() == 2 ? parse_integer(parts[i]).value_or(-1) : -1; };
  if (number(1) < 1 || number(0) < 0 || number(0) > number(1))
    throw InputError("--shard {}: write I/N, such as 2/5, with I from 0 to N - 1 or from 1 to N", text);
  return {number(0) % number(1), number(1)};  // job arrays count from 0 or from 1
}

Assignment::Assignment(const std::vector<Fold>& folds, Shard shard, std::vector<ArmShare> arms)
    : shard_(shard), arms_(std::move(arms)) {
  for (const Fold& fold : folds) {
    if (fold.is_wanted) wanted_folds_.push_back(fold.folder);
  }
}

// Folds are dealt out first, so that with as many shards as folds no arm waits for another shard's stage.
int Assignment::shard_of(std::size_t wanted_fold, std::size_t arm) const {
  return static_cast<int>((arm * wanted_folds_.size() + wanted_fold) % shard_.count);
}

bool Assignment::has(const Fold& fold, std::size_t arm) const {
  const auto found = std::ranges::find(wanted_folds_, fold.folder);
  return found != wanted_folds_.end() && shard_of(found - wanted_folds_.begin(), arm) == shard_.index;
}

std::vector<Path> Assignment::names() const {
  std::vector<Path> names;
  for (std::size_t fold = 0; fold < wanted_folds_.size(); ++fold) {
    for (std::size_t arm = 0; arm < arms_.size(); ++arm) {
      if (shard_of(fold, arm) == shard_.index) names.push_back(wanted_folds_[fold] / arms_[arm].name);
    }
  }
  return names;
}

double Assignment::heaviest_load() const {
  std::map<int, double> loads;
  double heaviest = 0;
  for (std::size_t fold = 0; fold < wanted_folds_.size(); ++fold) {
    std::map<int, double> shares;
    for (std::size_t arm = 0; arm < arms_.size(); ++arm) shares[shard_of(fold, arm)] += arms_[arm].share;
    for (const auto& [shard, share] : shares)
      heaviest = std::max(heaviest, loads[shard] += std::min(share, 1.0));
  }
  return heaviest;
}

}  // namespace gyrus
