#include "eval/prediction/output/patient_pages.h"

#include <libdeflate.h>

#include <fstream>
#include <map>

#include "base/json_file.h"
#include "eval/reports/patient/page.h"

namespace gyrus {
namespace {

constexpr std::uintmax_t kMostBytes = std::uintmax_t{1} << 34;

std::string first_line(const Path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string line;
  std::getline(stream, line);
  return line;
}

// JSON holds only UTF-8, and a file's name may be in any encoding. So each byte is stored as the letter of
// that number.
std::string widen(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes) {
    if (byte >= 0x80) text += static_cast<char>(0xC0 | byte >> 6);
    text += static_cast<char>(byte >= 0x80 ? byte & 0xBF : byte);
  }
  return text;
}

std::string narrow(const std::string& text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    bytes += byte < 0x80 ? text[i] : static_cast<char>(byte << 6 | (text[++i] & 0x3F));
  }
  return bytes;
}

// A comment that differs whenever the page would.
std::string signature(const Path& folder, const std::vector<Visit>& visits, const std::string& model) {
  std::string all = model;
  for (const Visit& visit : visits) all += visit.id + first_line(folder / visit_file_name(visit.id));
  return fmt::format("<!-- {:08x} -->", libdeflate_crc32(0, all.data(), all.size()));
}

}  // namespace

std::uint32_t file_checksum(const Path& file) {
  const std::string bytes = read_file(file, kMostBytes);
  return libdeflate_crc32(0, bytes.data(), bytes.size());
}

std::string visit_file_name(const std::string& id) { return ".gyrus-predict/visits/" + id + ".txt"; }

std::string visit_file_text(const StoredVisit& stored, std::string_view section) {
  const Visit& visit = stored.visit;
  OrderedJson json{
      {"patient", widen(visit.patient)}, {"date", widen(visit.date)},
      {"mask", stored.mask_checksum},    {"section", libdeflate_crc32(0, section.data(), section.size())},
      {"ml", OrderedJson::object()},     {"notes", OrderedJson::array()},
      {"files", OrderedJson::array()}};
  for (const auto& [region, ml] : visit.ml) json["ml"][widen(region)] = ml;
  for (const std::string& note : visit.notes) json["notes"].push_back(widen(note));
  for (const std::string& file : stored.files) json["files"].push_back(widen(file));
  return json.dump().append("\n").append(section);
}

std::optional<StoredVisit> read_stored_visit(const Path& folder, const std::string& id) {
  try {
    const auto json = OrderedJson::parse(first_line(folder / visit_file_name(id)));
    StoredVisit stored{{id, narrow(json.at("patient")), narrow(json.at("date"))}, json.at("mask")};
    for (const auto& entry : json.at("ml").items()) stored.visit.ml[narrow(entry.key())] = entry.value();
    for (const OrderedJson& note : json.at("notes")) stored.visit.notes.push_back(narrow(note));
    for (const OrderedJson& file : json.at("files")) stored.files.push_back(narrow(file));
    return stored;
  } catch (const OrderedJson::exception&) {
    return std::nullopt;
  }
}

std::vector<Visit> update_pages(OutputFolder& folder, const std::vector<StoredVisit>& visits,
                                const LabelScheme& scheme, const std::string& model) {
  std::map<std::string, std::vector<Visit>> by_page;
  for (const StoredVisit& stored : visits) by_page[page_name(stored.visit.patient)].push_back(stored.visit);
  for (const std::string& file : folder.earlier_files()) {
    if (file.starts_with("patients/") && !by_page.contains(file)) folder.remove(file);
  }
  std::vector<Visit> in_order;
  for (auto& [name, own] : by_page) {
    sort_visits(own);
    in_order.insert(in_order.end(), own.begin(), own.end());
    const std::string mark = signature(folder.path(), own, model);
    if (first_line(folder.path() / name) == mark) continue;
    std::vector<std::string> sections;
    for (const Visit& visit : own) {
      std::string& text =
          sections.emplace_back(read_file(folder.path() / visit_file_name(visit.id), kMostBytes));
      text.erase(0, text.find('\n') + 1);
    }
    folder.write(name, mark + "\n" + patient_page(own, sections, scheme, model));
  }
  return in_order;
}

}  // namespace gyrus
