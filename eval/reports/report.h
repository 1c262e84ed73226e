#pragma once

#include <string>
#include <string_view>

#include "eval/reports/chart.h"
#include "eval/reports/picture.h"
#include "eval/reports/table.h"

namespace gyrus {

inline constexpr const char* kReportFile = "report.html";

// One self-contained HTML page, built from the top down. All text is escaped. Charts and pictures that follow
// one another share a line where they fit.
class Report {
 public:
  explicit Report(std::string_view title);

  Report& heading(std::string_view text);
  Report& paragraph(std::string_view text);
  Report& warning(std::string_view text);
  Report& table(const Table& table);
  Report& chart(const AgreementChart& chart);
  Report& chart(const LineChart& chart);
  Report& chart(const DistributionChart& chart);
  Report& picture(const Png& png, std::string_view caption);
  // HTML as it is, so the caller must have escaped any text in it.
  Report& markup(std::string_view html);

  std::string html(std::string_view more_style = {}) const;

 private:
  Report& element(std::string_view tag, std::string_view style, std::string_view markup);

  std::string title_;  // escaped
  std::string body_;
};

}  // namespace gyrus
