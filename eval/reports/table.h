#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gyrus {

// Text or a number: table.add_row({name, count, {dice, 3}}).
struct Cell {
  Cell(std::string words) : text(std::move(words)) {}
  Cell(std::string_view words) : text(words) {}
  Cell(const char* words) : text(words) {}
  Cell(std::integral auto count) : text(std::to_string(count)), is_number(true) {}
  // NaN leaves the cell empty.
  Cell(double value, int decimals);

  std::string text;
  bool is_number = false;
};

// A table of results, built once for the terminal, a CSV file and a report.
class Table {
 public:
  explicit Table(const std::vector<std::string>& columns) : rows_{{columns.begin(), columns.end()}} {}

  void add_row(std::vector<Cell> cells);
  bool empty() const { return rows_.size() == 1; }

  std::string text() const;
  // Text that a spreadsheet would take for a formula gets an apostrophe in front.
  std::string csv() const;
  std::string html() const;

 private:
  bool is_numeric(std::size_t column) const;

  std::vector<std::vector<Cell>> rows_;  // the header first
};

// A field of Table::csv() without the apostrophe that guards it.
std::string unguard_csv_text(std::string_view field);

}  // namespace gyrus
