#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/files.h"
#include "base/named_list.h"
#include "eval/reports/table.h"
#include "eval/scoring/statistics.h"

namespace gyrus {

using Comparison = NamedList<PairedComparison>;  // by region

// The Dice of two evaluations, each its folder or its cases.csv, paired by case and counted by patient.
// Refuses unequal sets of cases. Leaves out, with a warning, the regions that only one has and the cases that
// either model trained on. With a list, only its cases count.
Comparison compare_evaluations(const Path& a, const Path& b, std::uint64_t seed = 0,
                               const Path& case_list = {});

Cell p_cell(double p);
Table comparison_table(const Comparison& comparison);
std::string comparison_json(const Comparison& comparison);

}  // namespace gyrus
