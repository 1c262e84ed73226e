#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "data/images/grid.h"

// The few tags that it takes to sort DICOM files into series, and to name and check those. The pixels are
// left to dcm2niix.
namespace gyrus {

struct DicomTags {
  std::size_t patient = 0;  // a hash of the name and number, which are not kept
  std::string study_uid, series_uid;
  std::string date;  // the study's, as 2024-01-10
  int series_number = 0;

  // For naming the sequence. They are free text and may hold a name, so only `shown` may be printed.
  std::string description, protocol;
  std::string shown;  // the description, without the patient's name, numbers and date of birth

  std::string modality;           // "MR", "CT"...
  std::string image_type;         // such as ORIGINAL\PRIMARY\M
  std::string scanning_sequence;  // SE for spin echo, GR for gradient echo, IR for inversion recovery...
  double repetition_ms = 0, echo_ms = 0, inversion_ms = 0;  // TR, TE and TI; 0 if not given
  bool has_agent = false;                                   // a contrast agent was given

  bool has_pixels = false;
  bool is_colour = false;
  std::string compression;  // its name, if it is one that some builds of dcm2niix cannot unpack
  int rows = 0, columns = 0;
  int images_expected = 0;  // in the series; 0 if not given
  std::array<double, 2> pixel_mm{};
  double thickness_mm = 0, slice_step_mm = 0;
  std::array<double, 6> orientation{};  // the directions of a row and of a column
};

struct DicomFile {
  Path path;
  DicomTags tags;
  std::string uid;
  int number = 0;                  // within its series
  int frames = 1;                  // the "enhanced" format has all slices in one file
  std::vector<Vector3> positions;  // of each frame's first pixel, in mm
  std::string damage;              // if not empty, `tags` has only what came before it
};

// Nothing if it is no DICOM file, whatever its name.
std::optional<DicomFile> read_dicom_file(const Path& path);

}  // namespace gyrus
