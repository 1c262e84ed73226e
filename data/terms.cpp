#include "data/terms.h"

#include <algorithm>

#include "base/error.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

// `spellings` holds the keywords of each enumerator in turn.
template <class Enum>
std::optional<Enum> find_spelling(std::string_view text, std::initializer_list<std::string_view> spellings) {
  const std::string word = " " + keyword(text) + " ";
  for (const std::string_view& known : spellings) {
    if (known.find(word) != std::string_view::npos) return static_cast<Enum>(&known - spellings.begin());
  }
  return std::nullopt;
}

}  // namespace

std::string_view name(Modality modality) {
  return std::array{"flair", "t1", "t1ce", "t2"}[static_cast<int>(modality)];
}

std::string_view name(Grade grade) { return std::array{"unknown", "HGG", "LGG"}[static_cast<int>(grade)]; }

std::string_view name(Region region) {
  return std::array{"whole", "core", "enhancing"}[static_cast<int>(region)];
}

std::optional<Modality> find_modality(std::string_view text) {
  return find_spelling<Modality>(
      text, {" flair t2f t2flair t2wflair flairt2 ", " t1 t1n t1w t1pre ",
             " t1ce t1c t1gd t1wce t1wgd t1post t1contrast cet1 cet1w gdt1 gdt1w postt1 ", " t2 t2w "});
}

std::optional<Grade> find_grade(std::string_view text) {
  return find_spelling<Grade>(text, {"  unknown na ", " hgg high highgrade ", " lgg low lowgrade "});
}

std::optional<Region> find_region(std::string_view text) {
  return find_spelling<Region>(text, {" whole ", " core ", " enhancing "});
}

std::vector<Modality> parse_modalities(std::string_view list) {
  std::vector<Modality> modalities;
  for (const std::string& word : split(list, ", ")) {
    const auto modality = find_modality(word);
    if (!modality) throw InputError("'{}' is not a modality: choose from flair, t1, t1ce and t2", word);
    if (std::ranges::count(modalities, *modality) != 0) {
      throw InputError("the modalities '{}' name {} twice", list, name(*modality));
    }
    modalities.push_back(*modality);
  }
  if (modalities.empty()) throw InputError("no modality is named: choose from flair, t1, t1ce and t2");
  return modalities;
}

}  // namespace gyrus
