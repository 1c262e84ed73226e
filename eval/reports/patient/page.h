#pragma once

#include <string>
#include <vector>

#include "eval/reports/patient/visit.h"

namespace gyrus {

// By date if all have one, and else by name, with "visit2" before "visit10".
void sort_visits(std::vector<Visit>& visits);

// Where a patient's page lies in the folder of predictions. Any name gives a plain one that needs no
// escaping.
std::string page_name(const std::string& patient);

// One patient's visits in order, and each one's visit_section. `scheme` has the regions that the model marks.
std::string patient_page(const std::vector<Visit>& visits, const std::vector<std::string>& sections,
                         const LabelScheme& scheme, const std::string& model);

// The list that leads to each patient's page.
std::string index_page(const std::vector<Visit>& visits, const LabelScheme& scheme, const std::string& model);

}  // namespace gyrus
