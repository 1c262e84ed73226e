#include "eval/prediction/output/mask_stamp.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "data/images/nifti.h"
#include "data/tables/text.h"

namespace gyrus {

MaskStamp MaskStamp::of(std::uint32_t settings, const Scan& scan, bool is_seen) {
  MaskStamp stamp{.settings = settings, .is_seen = is_seen};
  // A header has room for 79 letters, so each hash keeps 12 digits.
  for (const auto& [channel, hash] : scan.hashes) {
    std::size_t place = std::ranges::find(kModalities, channel) - kModalities.begin();
    for (const unsigned char letter : place == kModalities.size() ? keyword(channel) : "") place += letter;
    stamp.images[place % kModalities.size()] ^= hash.in_world >> 16;
  }
  return stamp;
}

std::optional<MaskStamp> MaskStamp::read(const Path& mask) {
  std::istringstream words;
  Findings().attempt([&] { words.str(read_nifti_header(mask).description); });
  MaskStamp stamp;
  std::string mark, seen, extent;
  words >> mark >> std::hex >> stamp.settings;
  for (std::uint64_t& image : stamp.images) words >> image;
  if (!(words >> seen) || mark != "gyrus") return std::nullopt;
  stamp.is_seen = seen == "seen";
  stamp.is_whole_only = (words >> extent) && extent == "whole";
  return stamp;
}

std::string MaskStamp::text() const {
  std::string text = fmt::format("gyrus {:08x}", settings);
  for (const std::uint64_t image : images) text += fmt::format(" {:x}", image);
  return text + (is_seen ? " seen" : " unseen") + (is_whole_only ? " whole" : "");
}

bool MaskStamp::is_of_other_scans(const MaskStamp& other) const {
  bool share_one = false;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (images[i] == 0 || other.images[i] == 0) continue;
    if (images[i] != other.images[i]) return true;
    share_one = true;
  }
  return !share_one && settings == other.settings && images != other.images;
}

}  // namespace gyrus
