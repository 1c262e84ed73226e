#pragma once

#include <cstdint>
#include <vector>

#include "base/files.h"
#include "data/layouts/dataset.h"

// Every split keeps a patient's cases on one side, and depends on the seed and the cases alone.
namespace gyrus {

struct Split {
  CaseIndices train;
  CaseIndices test;
};

struct Folds {
  int count = 0;
  std::vector<int> of_case;  // from 0

  Split split(int fold) const;
};

// Stratified by grade. The patients of the cases in `spread` are also dealt evenly among the folds.
Folds make_folds(const std::vector<Case>& cases, int count, std::uint64_t seed,
                 const CaseIndices& spread = {});

// From a table of `case,fold` that gives every case a fold. Folds are numbered from 0 in the order of the
// table's numbers. Refuses a patient in two folds.
Folds read_folds(const Path& table, const std::vector<Case>& cases);

// Tests on the cases of a list. Refuses one that splits a patient or leaves nothing to train on.
Split hold_out(const Path& list, const std::vector<Case>& cases);

// Sets about `share` of the patients in `train` aside as Split::test, stratified as in make_folds. Each side
// gets at least one patient, and at least one from `spread` if that has two; a lone one stays in training.
Split take_validation(const std::vector<Case>& cases, const CaseIndices& train, double share,
                      std::uint64_t seed, const CaseIndices& spread = {});

}  // namespace gyrus
