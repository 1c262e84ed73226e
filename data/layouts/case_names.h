#pragma once

#include <string>
#include <vector>

#include "data/layouts/dataset.h"

// What a case is called, and whose it is.
namespace gyrus {

// The name of the case whose files lie in `folder` and all start with `prefix`, which may be empty. It is the
// folder's own name, unless that is a word such as "nifti" or a visit such as "2024-01-10". Then it is the
// prefix or the nearest folder above that tells more, with any visit after it.
std::string name_case(const Path& folder, const std::string& prefix);

// Whether a folder's name says only what it holds, as "nifti" and "MRI scans" do.
bool is_generic_name(const std::string& name);
// Whether it is what archives call a DICOM study, and so does not say whose: "ST0001", "01-21-2020-MR HEAD".
bool is_study_name(const std::string& name);

// The date in a name, as 2024-01-10. Empty if there is none, or if day and month could be either way round.
std::string date_in(const std::string& name);

// Where several cases have one name, and their folders show why, names them after the folder above too.
void tell_namesakes_apart(std::vector<Case>& cases);

// The name without its visit: "sub-01" for "sub-01_ses-2", "p01" for "p01_visit2" or "p01_2024-01-10".
std::string patient_of(const std::string& id);
// Whether it ends as "BraTS-GLI-00002-001" does.
bool has_brats_time_point(const std::string& id);

// Makes cases that share an image one patient's, with a warning. Returns whether any changed its patient.
bool join_copies(std::vector<Case>& cases, Findings& findings);

// Such as "6 cases of 3 patients; for example, p01 is p01_visit1, p01_visit2".
std::string describe_patients(const std::vector<Case>& cases);

}  // namespace gyrus
