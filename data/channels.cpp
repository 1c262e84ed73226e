#include "data/channels.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "data/tables/text.h"

namespace gyrus {

std::optional<std::string> find_modality(std::string_view text) {
  constexpr std::array<std::string_view, kModalities.size()> kSpellings{
      " flair t2f t2flair t2wflair flairt2 ", " t1 t1n t1w t1pre ",
      " t1ce t1c t1gd t1wce t1wgd t1post t1contrast cet1 cet1w gdt1 gdt1w postt1 ", " t2 t2w "};
  const std::string word = " " + keyword(text) + " ";
  for (std::size_t i = 0; i < kSpellings.size(); ++i) {
    if (kSpellings[i].contains(word)) return kModalities[i];
  }
  return std::nullopt;
}

bool has_modality(const std::vector<std::string>& channels) {
  return std::ranges::any_of(channels,
                             [](const std::string& name) { return find_modality(name).has_value(); });
}

std::string channel_name(std::string_view text) {
  return find_modality(text).value_or(std::string(trim(text)));
}

std::vector<std::string> parse_channels(std::string_view list) {
  std::vector<std::string> channels;
  std::set<std::string, ChannelOrder> seen;
  for (const std::string& word : split(list, list.find(',') == std::string_view::npos ? " " : ",")) {
    if (!seen.insert(channels.emplace_back(channel_name(word))).second)
      throw InputError("the modalities '{}' name {} twice", list, channels.back());
  }
  if (channels.empty()) throw InputError("no modality is named. List some, such as flair,t2");
  return channels;
}

bool ChannelOrder::operator()(const std::string& a, const std::string& b) const {
  const auto key = [](const std::string& name) {
    const std::string word = keyword(name);
    return std::pair(std::ranges::find(kModalities, word), word);
  };
  return key(a) < key(b);
}

}  // namespace gyrus
