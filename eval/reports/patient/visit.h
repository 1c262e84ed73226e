#pragma once

#include <string>
#include <vector>

#include "base/named_list.h"
#include "data/images/mask.h"
#include "eval/reports/patient/case_views.h"

namespace gyrus {

// What the tables and the plot say of one case.
struct Visit {
  std::string id;
  std::string patient;
  std::string date;                // may be empty
  NamedList<double> ml;            // only of the regions that its mask can tell
  std::vector<std::string> notes;  // every warning
};

// What else its part of the patient's page shows.
struct VisitDetails {
  CaseViews views;                 // without channels there are no pictures
  std::vector<std::string> steps;  // what reading chose, and what preparation did
  bool is_seen = false;            // in the model's training
};

// That part, in HTML. `scheme` has only the regions of Visit::ml.
std::string visit_section(const Visit& visit, const VisitDetails& details, const Mask& mask,
                          const LabelScheme& scheme);

// The mask over the first channel, for previews/.
Png draw_preview(const std::string& id, const CaseViews& views, const Mask& mask, const LabelScheme& scheme);

}  // namespace gyrus
