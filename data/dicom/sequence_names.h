#pragma once

#include <string>

#include "data/dicom/series.h"

namespace gyrus {

// Which of the four MRI sequences a series is.
struct SequenceName {
  std::string modality;       // one of kModalities; empty if the series is left out
  std::string reason;         // such as "by its description", or "is a localiser"
  std::string contradiction;  // between its name and its timings
  bool is_derived = false;    // resampled from another series, which is better if it is there
  bool is_guess = false;      // a T1 by its timings alone, which an angiogram has too
};
SequenceName name_sequence(const ImageSeries& series);

// Whether a folder's name is that of a series, such as "3-AxFLAIR" or "SE0004", and not of a patient.
bool is_series_name(const std::string& name);

}  // namespace gyrus
