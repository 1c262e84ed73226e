#pragma once

#include <optional>
#include <string>
#include <vector>

#include "eval/output_folder.h"
#include "eval/reports/patient/visit.h"

// Each case leaves its part of its patient's page in a hidden file. Pages are put together from those at the
// end of a call, so visits from separate calls meet on one page, and no picture stays in memory.
namespace gyrus {

struct StoredVisit {
  Visit visit;
  std::uint32_t mask_checksum = 0;  // of the mask's file. The rest is true only of that very file
  std::vector<std::string> files;   // that were written with the mask
};

std::uint32_t file_checksum(const Path& file);

std::string visit_file_name(const std::string& id);
// A line of JSON, and then the visit_section.
std::string visit_file_text(const StoredVisit& stored, std::string_view section);
// Nothing if the file is absent or damaged.
std::optional<StoredVisit> read_stored_visit(const Path& folder, const std::string& id);

// Writes the pages that these visits have changed, and removes those of patients who have none. Returns the
// visits by patient, and each patient's in order.
std::vector<Visit> update_pages(OutputFolder& folder, const std::vector<StoredVisit>& visits,
                                const LabelScheme& scheme, const std::string& model);

}  // namespace gyrus
