#include "data/tables/spreadsheet.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"
#include "data/channels.h"
#include "data/tables/text.h"

namespace gyrus {
namespace {

constexpr std::uintmax_t kMaxTextBytes = 16 << 20;

bool contains(const std::vector<std::string>& names, std::string_view name) {
  return std::ranges::contains(names, name);
}

// Empty unless the row is the header.
std::vector<std::string> as_header(const SheetRow& row, const std::vector<std::string>& required) {
  std::vector<std::string> columns;
  columns.reserve(row.cells.size());
  for (const std::string& heading : row.cells) columns.push_back(column_name(heading));
  if (!contains(columns, "case")) std::ranges::replace(columns, "patient", "case");
  const bool complete =
      std::ranges::all_of(required, [&](const auto& name) { return contains(columns, name); });
  if (!complete || columns.size() < 2) columns.clear();
  return columns;
}

}  // namespace

std::string read_text(const Path& path) {
  std::string text = read_file(path, kMaxTextBytes);
  if (const std::size_t fault = std::min(text.find('\0'), utf8_length(text)); fault < text.size()) {
    throw InputError(
        "{}, line {}: is not UTF-8 text. If it is a workbook, UTF-16 or a Windows code page, save it as "
        "\"CSV UTF-8\"",
        path.string(), 1 + std::ranges::count(text.substr(0, fault), '\n'));
  }
  return text;
}

std::vector<SheetRow> parse_rows(std::string_view text, char delimiter) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  std::vector<SheetRow> rows;
  SheetRow row{.line = 1};
  std::string cell;
  bool quoted = false;
  bool blank = true;  // so far in this cell
  int line = 1;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const char letter = i < text.size() ? text[i] : '\n';
    const char next = i + 1 < text.size() ? text[i + 1] : '\0';
    if (letter == '\r' && next == '\n') continue;
    const bool line_end = letter == '\n' || letter == '\r';
    if (line_end) ++line;

    if (letter == '"' && quoted && next == '"') {
      cell += text[++i];
    } else if (letter == '"' && (quoted || blank)) {
      quoted = !quoted;
      blank = false;
    } else if ((quoted && i < text.size()) || (letter != delimiter && !line_end)) {
      cell += letter;
      blank = blank && (letter == ' ' || letter == '\t');
    } else {
      // A quote that never closes stays in the cell, so that the rows it swallowed cannot pass as a note.
      row.cells.emplace_back((quoted ? "\"" : "") + std::string(trim(cell)));
      cell.clear();
      blank = true;
      if (!line_end) continue;
      while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
      if (!row.cells.empty()) rows.push_back(std::move(row));
      row = {.line = line};
    }
  }
  return rows;
}

std::string column_name(std::string_view heading) {
  constexpr std::array<std::string_view, 7> kSpellings{" case cases caseid casename id name ",
                                                       " patient patientid subject subjectid ",
                                                       " mask seg segm segmentation label labels truth gt ",
                                                       " first firstslice start from ",
                                                       " last lastslice end to ",
                                                       " slices slice range slicerange ",
                                                       " grade tumourgrade tumorgrade "};
  std::string word = keyword(heading);
  for (const std::string_view suffix : {"path", "file"}) {
    if (word.ends_with(suffix) && word != suffix) word.resize(word.size() - suffix.size());
  }
  if (const auto modality = find_modality(word)) return *modality;
  for (const std::string_view spellings : kSpellings) {
    if (spellings.contains(" " + word + " ")) return split(spellings, " ")[0];
  }
  return word;
}

Spreadsheet::Spreadsheet(std::string_view text, std::string name, const std::vector<std::string>& required)
    : name_(std::move(name)) {
  for (const char delimiter : kDelimiters) {
    std::vector<SheetRow> rows = parse_rows(text, delimiter);
    const auto header =
        std::ranges::find_if(rows, [&](const SheetRow& row) { return !as_header(row, required).empty(); });
    if (header == rows.end() || header->cells.size() <= columns_.size()) continue;
    columns_ = as_header(*header, required);
    rows.erase(rows.begin(), header + 1);
    rows_ = std::move(rows);
  }
  if (columns_.empty()) {
    throw InputError("{}: has no header row with the columns {}. Add one", name_, join(required, ", "));
  }
  if (rows_.empty()) throw InputError("{}: has no rows below its header", name_);
  for (const SheetRow& row : rows_) {
    if (row.cells.size() > columns_.size()) {
      throw InputError("{}: has more cells than the header. Put a cell that holds a separator in quotes",
                       where(row));
    }
    if (row.cells.back().starts_with('"') && row.cells.back().find_first_of("\r\n") != std::string::npos) {
      throw InputError("{}: opens a quote that is never closed", where(row));
    }
  }
}

std::string_view Spreadsheet::cell(const SheetRow& row, std::string_view column) const {
  if (std::ranges::count(columns_, column) > 1) {
    throw InputError("{}: has two columns that mean '{}'. Remove or rename one", name_, column);
  }
  const std::size_t index = std::ranges::find(columns_, column) - columns_.begin();
  return index < row.cells.size() ? std::string_view(row.cells[index]) : std::string_view();
}

double Spreadsheet::number(const SheetRow& row, std::string_view column, double most) const {
  std::string text(cell(row, column));
  std::ranges::replace(text, ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(value >= 0 && value <= most)) {
    throw InputError("{}: the {} '{}' must be a number from 0 to {:g}", where(row), column, cell(row, column),
                     most);
  }
  return value;
}

std::string Spreadsheet::where(const SheetRow& row) const {
  return fmt::format("{}, line {}", name_, row.line);
}

std::vector<std::string> Spreadsheet::unused_columns(const std::vector<std::string>& used) const {
  std::vector<std::string> unused = columns_;
  std::erase_if(unused, [&](const std::string& column) { return column.empty() || contains(used, column); });
  if (unused.empty()) return {};
  return {fmt::format("{}: the columns {} are not used; the known ones are {}", name_, join_few(unused),
                      join(used, ", "))};
}

Spreadsheet read_spreadsheet(const Path& path, const std::vector<std::string>& required) {
  return {read_text(path), path.string(), required};
}

}  // namespace gyrus
