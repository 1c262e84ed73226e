#pragma once

#include <string>
#include <vector>

#include "data/dicom/studies.h"
#include "data/layouts/dataset.h"

// Which series of a study become a case's images.
namespace gyrus {

// Gives the case its images, its date and a line for each choice. What stands in the way of an image becomes
// that image's problem. Returns false, and gives no image, if no series is of any use.
bool choose_series(const Study& study, const ChannelHints& hints, Case& scan_case);

// The same for one channel, from a folder that the user gave for it. A lone series is taken whatever its
// name.
void choose_given_series(const Study& study, const std::string& channel, const ChannelHints& hints,
                         Case& scan_case);

// Why choose_series returned false.
std::string why_nothing_is_chosen(const Study& study);

// An image that cannot be read, for the reason given.
ImageFile refused_image(const Path& name, const std::string& problem);

}  // namespace gyrus
