#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/dicom/series.h"
#include "data/images/image.h"

namespace gyrus {

// The series as an image, which the program dcm2niix makes each time that it is read. So a data set of any
// size needs memory and temporary files only for the images in use. `name` is for messages.
std::shared_ptr<const ImageSource> convert_on_demand(const ImageSeries& series, std::string name,
                                                     std::vector<std::string> warnings);

}  // namespace gyrus
