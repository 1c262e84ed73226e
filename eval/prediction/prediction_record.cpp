#include "eval/prediction/prediction_record.h"

#include <libdeflate.h>

#include "eval/json_file.h"
#include "eval/prediction/mask_stamp.h"

namespace gyrus {
namespace {

constexpr int kFormat = 2;

PredictionRecord parse_record(const OrderedJson& json, const Path& path) {
  PredictionRecord record{.scheme = LabelScheme::parse(json.at("labels").get<std::string>()),
                          .model = json.at("model"),
                          .cases = json.at("cases"),
                          .seen = json.at("seen_in_training"),
                          .outdated = json.value("outdated", std::set<std::string>()),
                          .notes = json.value("notes", std::map<std::string, std::string>())};
  for (const std::string& text : json.at("regions").get<std::vector<std::string>>()) {
    const std::optional<Region> region = find_region(text);
    if (!region) throw InputError("{}: '{}' is not a region. Run `predict` again", path.string(), text);
    record.regions.push_back(*region);
  }
  return record;
}

}  // namespace

std::uint32_t PredictionRecord::settings() const {
  std::string all = model + " " + scheme.text();
  for (const Region region : regions) all += fmt::format(" {}", name(region));
  return libdeflate_crc32(0, all.data(), all.size());
}

std::string PredictionRecord::text() const {
  auto names = OrderedJson::array();
  for (const Region region : regions) names.push_back(name(region));
  return json_text({{"format", kFormat},
                    {"model", model},
                    {"labels", scheme.text()},
                    {"regions", names},
                    {"cases", cases},
                    {"seen_in_training", seen},
                    {"outdated", outdated},
                    {"notes", notes}});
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
  }
  return record;
}

}  // namespace gyrus
