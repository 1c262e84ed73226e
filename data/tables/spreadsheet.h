#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

// Tables as spreadsheets save them.
namespace gyrus {

inline constexpr std::string_view kDelimiters = ",;\t";

struct SheetRow {
  int line = 0;                    // from 1
  std::vector<std::string> cells;  // trimmed; the last is not empty
};

// Refuses a file that is too large, or is not text.
std::string read_text(const Path& path);

// The rows that are not empty.
std::vector<SheetRow> parse_rows(std::string_view text, char delimiter);

// The name that we know a column by: "Case ID" is "case", "T1-Gd" is "t1ce".
std::string column_name(std::string_view heading);

class Spreadsheet {
 public:
  // The header is the first row of two or more cells that has all `required` columns. `name` is for messages.
  Spreadsheet(std::string_view text, std::string name, const std::vector<std::string>& required);

  const std::vector<std::string>& columns() const { return columns_; }
  const std::vector<SheetRow>& rows() const { return rows_; }
  // Empty if the table lacks that column.
  std::string_view cell(const SheetRow& row, std::string_view column) const;
  // Refuses what is not from 0 to `most`. For columns with no thousands separator: a comma is a decimal one.
  double number(const SheetRow& row, std::string_view column, double most = 1e12) const;
  // Such as "cases.csv, line 3".
  std::string where(const SheetRow& row) const;
  // A warning, or none, about the columns that are not among `used`.
  std::vector<std::string> unused_columns(const std::vector<std::string>& used) const;

 private:
  std::string name_;
  std::vector<std::string> columns_;
  std::vector<SheetRow> rows_;
};

Spreadsheet read_spreadsheet(const Path& path, const std::vector<std::string>& required);

}  // namespace gyrus
