#include "training/run/training_log.h"

#include <algorithm>
#include <cmath>

#include "data/tables/spreadsheet.h"

namespace gyrus {

std::string TrainingLog::csv() const {
  Table table({"stage", "step", "seconds", "loss", "rate", "validation"});
  for (const auto& [phase, entry, seconds] : rows) {
    const double validation = entry.validation_loss.value_or(NAN);
    table.add_row({phase,
                   entry.step,
                   {seconds, 1},
                   {entry.loss, 6},
                   {entry.rate, 9},
                   {std::isfinite(validation) ? validation : NAN, 6}});
  }
  return table.csv();
}

TrainingLog& TrainingLog::append(const Path& folder) {
  const int earlier_steps = steps();
  const double earlier_seconds = seconds();
  const Spreadsheet sheet =
      read_spreadsheet(folder / kLogFile, {"stage", "step", "seconds", "loss", "rate", "validation"});
  for (const SheetRow& row : sheet.rows()) {
    const auto number = [&](std::string_view column) { return sheet.number(row, column, INFINITY); };
    LogEntry entry{earlier_steps + static_cast<int>(number("step")), number("loss"), number("rate")};
    if (!sheet.cell(row, "validation").empty()) entry.validation_loss = number("validation");
    rows.push_back({std::string(sheet.cell(row, "stage")), entry, earlier_seconds + number("seconds")});
  }
  return *this;
}

LineChart TrainingLog::chart(const std::string& title) const {
  LineChart chart{title, "step", "loss"};
  const auto plot = [&](const std::string& name, int step, double loss) {
    auto series = std::ranges::find(chart.series, name, &Series::name);
    if (series == chart.series.end()) series = chart.series.insert(series, {name});
    series->x.push_back(step);
    series->y.push_back(loss);
  };
  for (const Row& row : rows) {
    plot(row.phase, row.entry.step, row.entry.loss);
    if (row.entry.validation_loss)
      plot(row.phase + ", validation", row.entry.step, *row.entry.validation_loss);
  }
  return chart;
}

}  // namespace gyrus
