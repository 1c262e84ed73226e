#include "eval/prediction/output/prediction_record.h"

#include <libdeflate.h>

#include "data/label_json.h"
#include "eval/prediction/output/mask_stamp.h"

namespace gyrus {
namespace {

constexpr int kFormat = 2;

PredictionRecord parse_record(const OrderedJson& json, const Path& path) {
  // A data set's own names may hold any letters, so they are not parsed from the text.
  PredictionRecord record{.scheme = json.contains("named_labels")
                                        ? named_scheme(json["named_labels"])
                                        : parse_labels(json.at("labels").get<std::string>()),
                          .model = json.at("model"),
                          .cases = json.at("cases"),
                          .seen = json.at("seen_in_training"),
                          .outdated = json.value("outdated", std::set<std::string>()),
                          .notes = json.value("notes", std::map<std::string, std::string>())};
  for (const std::string& text : json.at("regions").get<std::vector<std::string>>()) {
    const Region* const region = find_region(record.scheme.regions, text);
    if (region == nullptr)
      throw InputError("{}: '{}' is not a region. Run `predict` again", path.string(), text);
    record.regions.push_back(*region);
  }
  return record;
}

}  // namespace

std::uint32_t PredictionRecord::settings() const {
  std::string all = model + " " + scheme.text();
  for (const Region& region : regions) all += fmt::format(" {}", region.name());
  return libdeflate_crc32(0, all.data(), all.size());
}

std::string PredictionRecord::text() const {
  OrderedJson json({{"format", kFormat},
                    {"model", model},
                    {"labels", scheme.text()},
                    {"regions", names_of(regions)},
                    {"cases", cases},
                    {"seen_in_training", seen},
                    {"outdated", outdated},
                    {"notes", notes}});
  if (!scheme.is_tumour) json["named_labels"] = scheme.labels;
  return json_text(json);
}

std::optional<PredictionRecord> read_prediction_record(const Path& folder) {
  const Path path = folder / kRecordFile;
  if (!std::filesystem::exists(path)) return std::nullopt;
  PredictionRecord record = read_json_file(path, "predict", kFormat,
                                           [&](const OrderedJson& json) { return parse_record(json, path); });
  std::set<std::string> ids = record.cases;
  ids.merge(std::set(record.outdated));
  for (const std::string& id : ids) {
    if (!std::filesystem::exists(folder / mask_name(id))) record.outdated.erase(id);
    const std::optional<MaskStamp> stamp = MaskStamp::read(folder / mask_name(id));
    if (!stamp) continue;
    if (stamp->settings != record.settings()) {
      record.outdated.insert(id);
      continue;
    }
    record.outdated.erase(id);
    record.cases.insert(id);
    record.seen.erase(id);
    if (stamp->is_seen) record.seen.insert(id);
    if (stamp->is_whole_only) record.whole_only.insert(id);
  }
  return record;
}

}  // namespace gyrus
