#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A channel is one of a case's images, such as "flair" or "CT". Data sets and models name them freely.
namespace gyrus {

// The MRI sequences of brain tumour imaging, which have many spellings.
inline constexpr std::array<const char*, 4> kModalities{"flair", "t1", "t1ce", "t2"};

// Takes any letter case and the usual other spellings (t2f, T1-Gd).
std::optional<std::string> find_modality(std::string_view text);
bool has_modality(const std::vector<std::string>& channels);

// The name that we know a channel by: one of kModalities, or else the text itself.
std::string channel_name(std::string_view text);

// A list such as "flair,t2". Refuses an empty one, and repeated names.
std::vector<std::string> parse_channels(std::string_view list);

// kModalities come first, and the rest by the alphabet. Letter case and punctuation do not count.
struct ChannelOrder {
  bool operator()(const std::string& a, const std::string& b) const;
};

inline bool same_channel(const std::string& a, const std::string& b) {
  return !ChannelOrder()(a, b) && !ChannelOrder()(b, a);
}

template <class Value>
using ByChannel = std::map<std::string, Value, ChannelOrder>;

}  // namespace gyrus
