#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "data/images/volume.h"

namespace gyrus::testing {

// The tags of a series. An empty text or a time of 0 is left out of its files.
struct DicomSeries {
  int number = 1;
  std::string description;
  double repetition_ms = 0, echo_ms = 0, inversion_ms = 0;
  std::string scanning_sequence = "SE";
  std::string agent;
  std::string modality = "MR";
  std::string image_type = "ORIGINAL\\PRIMARY\\M";

  int study = 1;  // is part of every identifier
  std::string date = "20240110";
  std::string patient_name = "Quixote^Alonso", patient_id = "HX7654321", birth_date = "19470929";

  std::string ending = ".dcm";
  bool has_types = true;     // "explicit VR"
  bool has_preamble = true;  // and the file meta group
  bool is_one_file = false;  // the enhanced format
};

// With the usual description and timings of "flair", "t1", "t1ce" or "t2", and numbers 1 to 4 in that order.
DicomSeries usual_series(const std::string& modality);

// Writes a file for each slice of z, with values rounded to 0..32767. Returns them in that order.
std::vector<Path> write_dicom(const Path& folder, const Volume<float>& volume, const DicomSeries& series);

}  // namespace gyrus::testing
