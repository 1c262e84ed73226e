#include "eval/reports/table.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "eval/reports/markup.h"

namespace gyrus {
namespace {

// The apostrophe is among them so that guarding can be undone.
bool needs_guard(std::string_view text) { return text.find_first_of("=+-@\t\r\n '") == 0; }

std::string csv_field(const Cell& cell) {
  if (cell.is_number) return cell.text;
  std::string text = needs_guard(cell.text) ? "'" + cell.text : cell.text;
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos && !text.ends_with(' ')) return text;
  std::string quoted = "\"";
  for (const char character : text) quoted.append(character == '"' ? 2 : 1, character);
  return quoted + '"';
}

// Counts the first byte of each UTF-8 sequence.
std::size_t characters(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

Cell::Cell(double value, int decimals)
    : text(std::isnan(value) ? "" : fmt::format("{:.{}f}", value, decimals)), is_number(true) {}

void Table::add_row(std::vector<Cell> cells) {
  if (cells.size() != rows_[0].size()) {
    throw Error("a row of {} cells does not fit a table of {} columns", cells.size(), rows_[0].size());
  }
  rows_.push_back(std::move(cells));
}

bool Table::is_numeric(std::size_t column) const {
  return std::any_of(rows_.begin(), rows_.end(), [&](const auto& row) { return row[column].is_number; });
}

std::string Table::text() const {
  std::vector<std::string> lines(rows_.size());
  for (std::size_t column = 0; column < rows_[0].size(); ++column) {
    std::size_t width = 0;
    for (const auto& row : rows_) width = std::max(width, characters(row[column].text));
    const bool numeric = is_numeric(column);
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      const std::string& cell = rows_[row][column].text;
      const std::string padding(width - characters(cell), ' ');
      lines[row].append(numeric ? padding : cell).append(numeric ? cell : padding).append("  ");
    }
  }
  std::string result;
  for (const std::string& line : lines) result.append(line, 0, line.find_last_not_of(' ') + 1) += '\n';
  return result;
}

std::string Table::csv() const {
  std::string result;
  for (const auto& row : rows_) {
    for (const Cell& cell : row) result.append(csv_field(cell)) += &cell == &row.back() ? '\n' : ',';
  }
  return result;
}

std::string Table::html() const {
  std::vector<const char*> classes;
  classes.reserve(rows_[0].size());
  for (std::size_t column = 0; column < rows_[0].size(); ++column) {
    classes.push_back(is_numeric(column) ? " class=\"number\"" : "");
  }
  std::string result = "<table>\n";
  for (const auto& row : rows_) {
    result += "<tr>";
    for (std::size_t column = 0; column < row.size(); ++column) {
      result += fmt::format("<{0}{1}>{2}</{0}>", &row == rows_.data() ? "th" : "td", classes[column],
                            escape_markup(row[column].text));
    }
    result += "</tr>\n";
  }
  return result + "</table>\n";
}

std::string unguard_csv_text(std::string_view field) {
  return std::string(field.starts_with('\'') && needs_guard(field.substr(1)) ? field.substr(1) : field);
}

}  // namespace gyrus
